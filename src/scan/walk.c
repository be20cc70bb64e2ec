/*
 * walk.c
 *	  Takes a scan from leaf to leaf.
 *
 * Whichever way we come to a leaf, we search it for the cursor's key and read
 * strictly beyond that.  So splits and merges can neither repeat an entry nor
 * hide one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/predicate.h"

#include "base/stop_point.h"
#include "format/disorder.h"
#include "scan/match.h"
#include "scan/read.h"
#include "scan/upkeep.h"
#include "scan/walk.h"
#include "tree/search.h"

typedef struct ScanSkipper
{
	KiSkipper base;
	KiScan *scan;
} ScanSkipper;

/* One arrival at a leaf. */
typedef struct Visit
{
	KiScan *scan;
	KiCursor *cursor;
	bool backward;
	KiRoute route; /* that we came by */
	KiSpot spot;
	KiKey key;
} Visit;

void
ki_cursor_reset(KiCursor *cursor)
{
	cursor->state = KI_CURSOR_START;
	cursor->route = KI_ROUTE_DESCEND;
	cursor->sibling = KI_NO_LINK;
}

void
ki_cursor_copy(KiCursor *to, const KiCursor *from)
{
	memcpy(to, from, offsetof(KiCursor, position));
	if (from->state == KI_CURSOR_AT || from->state == KI_CURSOR_SEEK)
		ki_position_copy(&to->position, &from->position);
}

static bool
worth_skipping(KiScan *scan, Page page)
{
	return ki_horizon_is_past(&ki_tail(page)->kpt_horizon, &scan->snap) &&
		   !ki_upkeep_wants_leaves(scan, page);
}

/*
 * True once the server will have replaced the scan's predicate locks on leaves
 * with one on the whole index, as it would for a btree.
 */
static bool
has_locked_index(const KiScan *scan)
{
	int most = max_predicate_locks_per_relation;

	if (most < 0)
		most = max_predicate_locks_per_xact / -most;
	return scan->leaves_locked > most;
}

static bool
may_skip(KiSkipper *skipper, Page page)
{
	KiScan *scan = ((ScanSkipper *) skipper)->scan;
	int level = ki_tail(page)->kpt_level;

	ki_test_for_old_snapshot(scan->desc->xs_snapshot, scan->index->rel, page);

	/* Only a leaf's parent can name it for a predicate lock. */
	if (level > 1 && IsolationIsSerializable() && !has_locked_index(scan))
		return false;
	if (worth_skipping(scan, page))
		return true;
	if (level == 1)
		scan->summaries_barred = ki_tail(page)->kpt_marked;
	return false;
}

/*
 * A serializable scan has read what it skips.  An insert there must first lock
 * the page that we hold, and so will find these locks.
 */
static void
lock_skipped(KiScan *scan, Page page, OffsetNumber from, OffsetNumber to)
{
	const KiIndex *index = scan->index;

	scan->leaves_locked += to - from;
	if (has_locked_index(scan))
	{
		PredicateLockRelation(index->rel, scan->desc->xs_snapshot);
		return;
	}
	Assert(ki_tail(page)->kpt_level == 1);
	for (OffsetNumber offset = from; offset < to; offset++)
		PredicateLockPage(index->rel,
						  ki_downlink_child(index, page, offset).block,
						  scan->desc->xs_snapshot);
}

static void
note_skipped(KiSkipper *skipper, Page page, OffsetNumber from, OffsetNumber to)
{
	KiScan *scan = ((ScanSkipper *) skipper)->scan;

	scan->counts.summaries += to - from;
	if (IsolationIsSerializable())
		lock_skipped(scan, page, from, to);
	ki_upkeep_note_skip(scan, page);
}

static KiSpot
search_from_near_end(const Visit *visit, Page page)
{
	return ki_leaf_search_from(visit->scan->index, page, &visit->key,
							   visit->backward ? ki_page_end(page) :
												 KI_FIRST_ITEM);
}

/*
 * Sets *limit to the end of the range that the scan reads from its key on, with
 * no gap that a skip could run into.  Returns false if we cannot tell.
 */
static bool
find_skip_limit(const Visit *visit, KiKey *limit)
{
	const KiConditions *conditions = &visit->scan->conditions;

	/* The position may be a separator that lies between two array elements. */
	if (visit->cursor->state == KI_CURSOR_AT && visit->route != KI_ROUTE_SKIP)
		return false;
	return ki_find_range_end(conditions, &visit->key, visit->backward,
							 IsolationIsSerializable(), limit);
}

/*
 * Descends for the key, which moves past any summarised subtrees on the way.  The
 * limit may point into the cursor, so that is updated only afterwards.
 */
static Buffer
descend_past_summaries(Visit *visit)
{
	KiScan *scan = visit->scan;
	KiPosition moved_to;
	KiKey limit;
	ScanSkipper skipper = {{may_skip, note_skipped,
							&scan->conditions.ends[!visit->backward],
							&moved_to},
						   scan};
	KiDescent descent = {scan->index, &visit->key, visit->backward,
						 0,			  KI_SHARE,	   &skipper.base};
	Buffer buffer;

	if (!scan->conditions.contiguous)
	{
		skipper.base.limit = &limit;
		if (!find_skip_limit(visit, &limit))
			descent.skipper = NULL;
	}
	buffer = ki_descend(&descent);
	if (!skipper.base.moved)
	{
		visit->spot =
			ki_leaf_search(scan->index, BufferGetPage(buffer), &visit->key);
		return buffer;
	}

	visit->cursor->state = KI_CURSOR_AT;
	ki_position_copy(&visit->cursor->position, &moved_to);
	ki_key_from_position(&visit->key, scan->index, &visit->cursor->position);
	visit->spot = search_from_near_end(visit, BufferGetPage(buffer));
	return buffer;
}

/*
 * Always finds a leaf.  Copies of internal pages know nothing of summaries, so a
 * descent that is meant to skip does not use them.
 */
static Buffer
descend(Visit *visit)
{
	KiScan *scan = visit->scan;
	Buffer buffer = InvalidBuffer;

	if (visit->route != KI_ROUTE_SKIP && visit->cursor->state != KI_CURSOR_AT)
	{
		ki_count_search(scan->desc);
		buffer = ki_cache_find_leaf(&scan->cache, &visit->key, visit->backward,
									KI_SHARE, &visit->spot);
	}
	if (!BufferIsValid(buffer))
		buffer = descend_past_summaries(visit);

	if (BufferGetBlockNumber(buffer) == visit->cursor->sibling.block)
		scan->seeks_far = false;
	visit->route = KI_ROUTE_DESCEND;
	return buffer;
}

/* True if the entry after which the last batch ended is still where it was. */
static bool
last_entry_is_in_place(const Visit *visit, Page page)
{
	KiPosition *position = &visit->cursor->position;
	OffsetNumber offset = visit->cursor->last_read;
	KiItem entry;

	if (offset < KI_FIRST_ITEM || offset >= ki_page_end(page))
		return false;
	entry = ki_item(visit->scan->index, page, offset);
	return ki_same_key_bytes(entry.tuple, &position->buffer.tuple) &&
		   position->tid == (visit->backward ?
								 ki_tid_number(&entry.tuple->t_tid) :
								 ki_entry_last_tid(entry) + 1);
}

/* Returns InvalidBuffer if the leaf that was read last has been freed. */
static Buffer
return_to_leaf(Visit *visit)
{
	const KiIndex *index = visit->scan->index;
	Buffer buffer = ki_follow_link(index, visit->cursor->leaf, 0, KI_SHARE);

	if (!BufferIsValid(buffer))
		return InvalidBuffer;
	if (last_entry_is_in_place(visit, BufferGetPage(buffer)))
	{
		visit->spot = (KiSpot){visit->cursor->last_read + !visit->backward, 0};
		return buffer;
	}
	buffer =
		ki_move_right(index, buffer, &visit->key, visit->backward, KI_SHARE);
	visit->spot = ki_leaf_search(index, BufferGetPage(buffer), &visit->key);
	return buffer;
}

/*
 * A position on the leaf that was read last must lie before all of its sibling.
 * If it does not, reading on from it would lose or repeat rows.
 */
static void
check_sibling_order(const Visit *visit, Page page)
{
	const KiIndex *index = visit->scan->index;
	OffsetNumber near_end =
		visit->backward ? ki_page_end(page) : KI_FIRST_ITEM;

	if (visit->spot.offset != near_end || visit->spot.slot != 0 ||
		ki_key_is_past_page(index, page, &visit->key, false) !=
			visit->backward)
		ki_report_disorder(index, visit->cursor->leaf.block,
						   "its sibling, block %u, is out of order",
						   ki_page_block(page));
}

/* Returns InvalidBuffer if the link to the sibling is stale. */
static Buffer
step_to_sibling(Visit *visit)
{
	const KiIndex *index = visit->scan->index;
	const KiCursor *cursor = visit->cursor;
	Buffer buffer =
		visit->backward ?
			ki_follow_left(index, cursor->sibling.block, cursor->leaf) :
			ki_follow_link(index, cursor->sibling, 0, KI_SHARE);

	if (!BufferIsValid(buffer))
		return InvalidBuffer;
	visit->spot = search_from_near_end(visit, BufferGetPage(buffer));
	if (cursor->state == KI_CURSOR_AT)
		check_sibling_order(visit, BufferGetPage(buffer));
	return buffer;
}

static void
make_key(Visit *visit)
{
	KiScan *scan = visit->scan;
	KiPosition *position = &visit->cursor->position;

	if (visit->cursor->state == KI_CURSOR_START)
		ki_key_copy(&visit->key, &scan->conditions.ends[visit->backward]);
	else if (visit->cursor->state == KI_CURSOR_AT)
		ki_key_from_position(&visit->key, scan->index, position);
	else if (ki_match_rules(&scan->conditions, position->source,
							&position->buffer.tuple, visit->backward,
							&visit->key) != KI_MATCH_SEEK)
		elog(ERROR, "comparisons for index \"%s\" are not repeatable",
			 RelationGetRelationName(scan->index->rel));
}

/* Was there nothing to read on the leaf from where we came in? */
static bool
missed_leaf(const Visit *visit, Page page)
{
	if (visit->backward)
		return visit->spot.offset == KI_FIRST_ITEM && visit->spot.slot == 0;
	return visit->spot.offset == ki_page_end(page);
}

/*
 * Decides whether to descend again instead of going on to the sibling.  Seeks go
 * by way of the sibling until one finds that its key lies further away.
 */
static KiRoute
choose_route(Visit *visit, Page page)
{
	KiScan *scan = visit->scan;

	/*
	 * A backward descent that found nothing to read has not moved the cursor,
	 * so another would end on this leaf again.
	 */
	bool skip_is_stuck = visit->backward && visit->route == KI_ROUTE_DESCEND &&
						 missed_leaf(visit, page);

	if (visit->cursor->can_skip && !skip_is_stuck)
	{
		if (scan->summaries_barred > 0)
			scan->summaries_barred--;
		else if (worth_skipping(scan, page))
			return KI_ROUTE_SKIP;
	}
	if (visit->cursor->state != KI_CURSOR_SEEK)
		return KI_ROUTE_SIBLING;

	if (missed_leaf(visit, page))
	{
		if (visit->route == KI_ROUTE_DESCEND)
			return KI_ROUTE_SIBLING;
		scan->seeks_far = true;
	}
	return scan->seeks_far ? KI_ROUTE_DESCEND : KI_ROUTE_SIBLING;
}

/*
 * Goes to the cursor's leaf, fills the empty batch from it and moves the
 * cursor on.  Returns the leaf still share-locked.
 */
Buffer
ki_visit_next_leaf(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	Buffer buffer = InvalidBuffer;
	Visit visit;
	Page page;

	AssertNoPageLocked();
	Assert(batch->cursor.state != KI_CURSOR_END);
	visit.scan = scan;
	visit.cursor = &batch->cursor;
	visit.backward = batch->backward;
	visit.route = batch->cursor.route;
	make_key(&visit);

	ki_stop_point("scan-before-leaf");
	if (visit.route == KI_ROUTE_SAME_LEAF)
		buffer = return_to_leaf(&visit);
	else if (visit.route == KI_ROUTE_SIBLING)
		buffer = step_to_sibling(&visit);
	if (!BufferIsValid(buffer))
		buffer = descend(&visit);

	page = BufferGetPage(buffer);
	ki_count_step(scan->index, ki_page_block(page), &scan->steps);
	ki_test_for_old_snapshot(scan->desc->xs_snapshot, scan->index->rel, page);
	PredicateLockPage(scan->index->rel, ki_page_block(page),
					  scan->desc->xs_snapshot);
	batch->leaf = ki_tail(page)->kpt_self;
	batch->right = ki_tail(page)->kpt_right;

	ki_stop_point("scan-under-lock");
	ki_read_leaf(scan, page, visit.spot, &visit.key);

	/* The key is now useless: the position that it pointed into has moved. */
	if (batch->cursor.state != KI_CURSOR_END &&
		batch->cursor.route == KI_ROUTE_SIBLING)
		batch->cursor.route = choose_route(&visit, page);
	return buffer;
}
