/*
 * state.h
 *	  The state of a scan, shared by the files of this folder.
 *
 * A scan copies matching TIDs from one leaf into a batch, and hands them out
 * with no lock held.  Between batches, its place is a key and a TID.  Links are
 * kept too, but only as short cuts.
 */
#ifndef KILLIDX_SCAN_STATE_H
#define KILLIDX_SCAN_STATE_H

#include "base/scan_counts.h"
#include "scan/conditions.h"
#include "scan/prefetch.h"
#include "tidy/tidy.h"
#include "tree/cache.h"

typedef enum KiCursorState
{
	KI_CURSOR_START, /* at the near end of the conditions */
	KI_CURSOR_AT,	 /* at the position */
	KI_CURSOR_SEEK, /* wherever the rules lead from the entry in the position */
	KI_CURSOR_END
} KiCursorState;

/* How to get to the next leaf.  If a link turns out to be stale, we descend. */
typedef enum KiRoute
{
	KI_ROUTE_DESCEND,
	KI_ROUTE_SKIP, /* descend in order to pass summarised leaves */
	KI_ROUTE_SAME_LEAF,
	KI_ROUTE_SIBLING
} KiRoute;

/* Where the next batch begins.  It holds no pointers, so workers can share it. */
typedef struct KiCursor
{
	KiCursorState state;
	KiRoute route;
	bool can_skip;	/* the last leaf was summarised, and our range goes on */
	KiLink leaf;	/* last read */
	KiLink sibling; /* going backward, only the block is known */
	OffsetNumber last_read; /* on that leaf, if the route leads back there */
	KiPosition position;
} KiCursor;

typedef struct KiBatchItem
{
	ItemPointerData tid;
	uint16 offset; /* on the leaf, with the flags below */
} KiBatchItem;

#define KI_ITEM_CANDIDATE 0x8000  /* its row was seen to be deleted */
#define KI_ITEM_CHECK_HEAP 0x4000 /* the visibility map cannot be trusted */
#define KI_ITEM_FLAGS (KI_ITEM_CANDIDATE | KI_ITEM_CHECK_HEAP)

typedef struct KiBatch
{
	/* The items are in the order of reading. */
	bool backward;
	int count;
	int current;	   /* last handed out */
	int fast_path_end; /* items before it need only be handed out */
	int group_end; /* items before it are in the page group: see page_group.h */
	int capacity;
	KiBatchItem *items;

	/* For index-only scans: the items' tuples, placed as on the page. */
	char *tuples;
	uint16 *tuple_offsets;

	/* The leaf, as it was when read. */
	KiLink leaf;
	KiLink right;
	Buffer pin; /* keeps VACUUM from freeing the TIDs, where that matters */

	bool has_retired; /* the snapshot is too old to skip the leaf's marks */
	bool has_candidates;
	bool sample_hit; /* a sample was deleted: check all that was handed out */

	KiPosition first; /* of item 0, for turning round */
	KiCursor cursor;
} KiBatch;

/* What is to be done to a leaf before its batch is handed out. */
typedef enum KiLeafWork
{
	KI_WORK_NONE,
	KI_WORK_TIDY, /* kill or remove what is marked already */
	KI_WORK_CHECK /* ask the heap about the whole batch too */
} KiLeafWork;

/* What a scan keeps for the sake of upkeep: see upkeep.c. */
typedef struct KiUpkeep
{
	bool allowed;		 /* may this scan change the index at all? */
	bool is_planner;	 /* it is the planner's look at a column's extremes */
	bool checks_ahead;	 /* most rows of the last batch were deleted */
	bool leaf_has_marks; /* the leaf just read had some already */
	KiLeafWork work;	 /* planned for the leaf just read */
	int sample_at;		 /* the next item to sample */
	int sample_interval;
	BlockNumber nearly_empty_leaf; /* the last such that it read, or zero */

	/* For bitmap scans */
	int batches_unchecked; /* since a sample last found a deleted row */
	List *postponed;	   /* checks that the budget did not cover */
	int64 bitmap_done_at;  /* the count of accesses from which they are paid */
} KiUpkeep;

typedef struct KiScan
{
	IndexScanDesc desc;
	KiIndex *index;
	MemoryContext context;
	KiBatch *batch;

	/* The saved position is in "saved_batch" if it is aside, or else in "batch". */
	bool has_saved;
	bool saved_is_aside;
	int saved_item;
	KiBatch *saved_batch;

	/* These are set at the first fetch after each restart. */
	bool has_started;
	Relation heap; /* NULL if the caller gave none */
	bool is_bitmap;
	bool keeps_pin;
	bool distrusts_map; /* it is an index-only scan that began on a standby */
	Buffer map_buffer; /* which then has a page of the visibility map pinned */
	KiSnapshot snap;

	/* What the scan has learnt since it began. */
	int batch_limit;
	bool seeks_far;		  /* the sibling was no use for the last seek */
	int summaries_barred; /* leaves to go until we try summaries again */
	int leaves_locked;	  /* by a serializable scan, as it skipped them */
	bool is_long; /* it has used up a batch, and so is worth prefetching for */
	uint64 steps;
	int rescans;
	bool was_announced;			  /* to ki_long_scan_hook */
	struct KiPageScan *page_scan; /* that hook's; freed with the scan */
	KiScanCounts
		counts; /* but for what the tidier counts: see ki_scan_counts */
	KiUpkeep upkeep;
	KiPrefetcher prefetcher;

	/* The fields from here on are not zeroed when the scan begins. */
	KiTreeCache cache;
	KiConditions conditions;
	KiTidier tidier;
	KiBatch first_batch; /* a second is made only for a saved position */
} KiScan;

static inline BlockNumber
ki_item_block(const KiBatch *batch, int item)
{
	return ItemPointerGetBlockNumberNoCheck(&batch->items[item].tid);
}

/* For closing up a batch from which items are being dropped. */
static inline void
ki_move_item(KiBatch *batch, int from, int to)
{
	batch->items[to] = batch->items[from];
	if (batch->tuples != NULL)
		batch->tuple_offsets[to] = batch->tuple_offsets[from];
}

#endif /* KILLIDX_SCAN_STATE_H */
