/*
 * insert.c
 *	  Inserts one entry.
 *
 * An attempt locks the leaves that it needs, checks uniqueness, and adds the
 * entry if nothing is in the way.  Otherwise it lets go of everything, removes
 * the obstacle, and the next attempt starts from the beginning.
 */
#include "postgres.h"

#include "storage/predicate.h"
#include "utils/snapmgr.h"

#include "base/observer.h"
#include "base/stop_point.h"
#include "format/meta.h"
#include "insert/avoid_split.h"
#include "insert/growth.h"
#include "insert/insert.h"
#include "insert/posting.h"
#include "insert/unique.h"
#include "tree/cache.h"
#include "tree/search.h"
#include "tree/split.h"
#include "tree/summary.h"
#include "wal/change.h"

/* Lives as long as the statement's IndexInfo. */
typedef struct Inserter
{
	KiIndex *index;
	KiTreeCache cache;
	KiTidier tidier;
} Inserter;

typedef struct Insertion
{
	Inserter *inserter;
	const KiIndex *index;
	IndexTuple entry;
	KiKey key;
	IndexUniqueCheck check;
	bool new_version; /* does the key probably have an older entry? */
	bool maybe_duplicate;
	KiConflict conflict;
	int space; /* the free space that the leaf needs */
} Insertion;

typedef enum Outcome
{
	INSERTED,
	NEEDS_SPLIT,
	NEEDS_SUMMARY_CLEARED,
	NEEDS_TO_WAIT,
	IS_DUPLICATE
} Outcome;

/*
 * Returns the last leaf of the index, locked exclusively, if this backend's
 * previous insert went there and the key belongs there too, as with ascending
 * keys.  Otherwise returns InvalidBuffer.
 */
static Buffer
try_last_leaf(const KiIndex *index, const KiKey *key)
{
	BlockNumber block = RelationGetTargetBlock(index->rel);
	Buffer buffer;
	Page page;

	if (block == InvalidBlockNumber)
		return InvalidBuffer;

	buffer = ReadBuffer(index->rel, block);
	page = BufferGetPage(buffer);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	ki_check_page(index, page, block);
	if (!ki_page_is_free(page) && ki_page_is_leaf(page) &&
		ki_page_is_rightmost(page) && ki_page_nitems(page) > 0 &&
		ki_compare_entry(index, page, key, KI_FIRST_ITEM) > 0)
		return buffer;

	UnlockReleaseBuffer(buffer);
	RelationSetTargetBlock(index->rel, InvalidBlockNumber);
	return InvalidBuffer;
}

/* Finds the key on a locked leaf.  On the last leaf, try the end first. */
static KiSpot
find_spot(const Insertion *insertion, Page page)
{
	OffsetNumber end = ki_page_end(page);

	if (ki_page_is_rightmost(page) && end > KI_FIRST_ITEM &&
		ki_compare_entry(insertion->index, page, &insertion->key, end - 1) > 0)
		return (KiSpot){end, 0};
	return ki_leaf_search(insertion->index, page, &insertion->key);
}

/* Locks the key's leaf exclusively, and finds the key's spot on it. */
static Buffer
lock_leaf(Insertion *insertion, KiSpot *spot)
{
	const KiIndex *index = insertion->index;
	Buffer buffer = try_last_leaf(index, &insertion->key);

	if (BufferIsValid(buffer))
	{
		*spot = find_spot(insertion, BufferGetPage(buffer));
		return buffer;
	}

	buffer = ki_cache_find_leaf(&insertion->inserter->cache, &insertion->key,
								false, KI_EXCLUSIVE, spot);
	if (!BufferIsValid(buffer))
	{
		buffer = ki_find_page(index, &insertion->key, false, 0, KI_EXCLUSIVE);
		*spot = find_spot(insertion, BufferGetPage(buffer));
	}
	if (ki_page_is_rightmost(BufferGetPage(buffer)))
		RelationSetTargetBlock(index->rel, BufferGetBlockNumber(buffer));
	return buffer;
}

static bool
has_key_at(const Insertion *insertion, Page page, OffsetNumber offset)
{
	return offset < ki_page_end(page) &&
		   ki_compare_columns(insertion->index, ki_page_block(page),
							  &insertion->key,
							  ki_item(insertion->index, page, offset).tuple,
							  insertion->key.nterms) == 0;
}

static void
add_entry(const Insertion *insertion, Buffer buffer, KiSpot spot)
{
	const KiIndex *index = insertion->index;
	Page page = BufferGetPage(buffer);

	AssertBufferExclusive(buffer);
	Assert(!ki_page_is_summarised(page));
	Assert(ki_page_free_space(page) >=
		   KI_ITEM_SPACE(ki_tuple_size(insertion->entry)));
	if (spot.offset < ki_page_end(page) &&
		ki_tid_number(ki_entry_tid(ki_item(index, page, spot.offset),
								   spot.slot)) == insertion->key.tid &&
		has_key_at(insertion, page, spot.offset))
		ki_report_damage(index, ki_page_block(page),
						 "item %d already points at a new row", spot.offset);

	CheckForSerializableConflictIn(index->rel, NULL, ki_page_block(page));
	ki_change_page(index, KI_RECORD_INSERT, buffer,
				   spot.slot > 0 ? ki_edit_into_posting(index, page, spot,
														insertion->entry) :
								   ki_edit(KI_EDIT_INSERT, 0, spot.offset,
										   insertion->entry,
										   ki_tuple_size(insertion->entry)));
	if (ki_observer != NULL)
		ki_observer->inserted(index->rel, ki_page_block(page),
							  &insertion->entry->t_tid,
							  insertion->new_version);
}

/*
 * Equal values may be stored differently: compressed or not, or with more
 * padding.  A TID must not join a posting list that has another form, so such
 * a list is divided around it.  Returns whether the entry then fits.
 */
static bool
keep_stored_form(Insertion *insertion, Buffer buffer, KiSpot *spot)
{
	const KiIndex *index = insertion->index;
	Page page = BufferGetPage(buffer);
	IndexTuple posting = ki_item(index, page, spot->offset).tuple;
	int extra = KI_ITEM_SPACE(ki_tuple_size(posting));

	if (ki_same_key_bytes(posting, insertion->entry))
		return true;
	if (ki_page_free_space(page) < extra)
	{
		insertion->space = extra;
		return false;
	}
	ki_divide_posting(index, buffer, *spot);
	*spot = (KiSpot){spot->offset + 1, 0};
	return ki_page_free_space(page) >= insertion->space;
}

/* The leaf is locked exclusively, and "spot" is the entry's place on it. */
static Outcome
insert_at(Insertion *insertion, Buffer buffer, KiSpot spot)
{
	Page page = BufferGetPage(buffer);

	AssertBufferExclusive(buffer);
	if (ki_page_is_summarised(page))
		return NEEDS_SUMMARY_CLEARED;

	insertion->space = KI_ITEM_SPACE(ki_tuple_size(insertion->entry));
	if (ki_page_free_space(page) < insertion->space)
	{
		if (!ki_avoid_split(&insertion->inserter->tidier, buffer,
							insertion->space, insertion->new_version))
			return NEEDS_SPLIT;
		spot = find_spot(insertion, page);
	}
	if (spot.slot > 0 && !keep_stored_form(insertion, buffer, &spot))
		return NEEDS_SPLIT;
	add_entry(insertion, buffer, spot);
	return INSERTED;
}

/*
 * Inserts the entry once the uniqueness check has passed.  "first", the first
 * leaf that could hold the key, stays locked, but the entry may belong many
 * leaves further right.  A descent is the quickest way there.  It must not wait
 * while we hold a leaf, so if it meets a busy page we walk right instead.
 */
static Outcome
insert_after_check(Insertion *insertion, Buffer first)
{
	const KiIndex *index = insertion->index;
	KiKey *key = &insertion->key;
	Buffer buffer;
	Outcome outcome;

	AssertBufferExclusive(first);
	if (!ki_key_is_past_page(index, BufferGetPage(first), key, false))
		return insert_at(insertion, first,
						 find_spot(insertion, BufferGetPage(first)));

	buffer = ki_find_page(index, key, false, 0, KI_EXCLUSIVE | KI_NO_WAIT);
	if (!BufferIsValid(buffer))
		buffer = ki_move_right(index,
							   ki_lock_right(index, BufferGetPage(first),
											 KI_EXCLUSIVE),
							   key, false, KI_EXCLUSIVE);
	outcome = insert_at(insertion, buffer,
						find_spot(insertion, BufferGetPage(buffer)));
	UnlockReleaseBuffer(buffer);
	return outcome;
}

/* Decides what to do now that the check has found a row with the same key. */
static Outcome
insert_despite_conflict(Insertion *insertion, Buffer first)
{
	Relation heap = insertion->inserter->tidier.heap;

	/* For ON CONFLICT, the executor checks again and may undo the row. */
	if (insertion->check == UNIQUE_CHECK_PARTIAL)
	{
		insertion->maybe_duplicate = true;
		return insert_after_check(insertion, first);
	}
	if (TransactionIdIsValid(insertion->conflict.xid))
		return NEEDS_TO_WAIT;

	/* A concurrent build inserts rows that may have been deleted since. */
	if (!ki_row_is_visible(heap, insertion->entry->t_tid, SnapshotSelf))
		return insert_after_check(insertion, first);

	/* A serialization failure comes first, because it can be retried. */
	CheckForSerializableConflictIn(insertion->index->rel, NULL,
								   BufferGetBlockNumber(first));
	return IS_DUPLICATE;
}

/* One attempt with a uniqueness check.  No page is locked before or after. */
static Outcome
attempt_unique(Insertion *insertion)
{
	KiKey *key = &insertion->key;
	KiTid tid = key->tid;
	Buffer first;
	Page page;
	KiSpot spot;
	bool is_new;
	Outcome outcome;

	key->tid = KI_TID_BEFORE_ALL;
	first = lock_leaf(insertion, &spot);
	page = BufferGetPage(first);
	key->tid = KI_TID_AFTER_ALL;
	is_new = spot.offset < ki_page_end(page) ?
				 !has_key_at(insertion, page, spot.offset) :
				 !ki_key_is_past_page(insertion->index, page, key, true);
	key->tid = tid;

	/* If no entry has the key, the search has already found its place. */
	if (is_new)
		outcome = insert_at(insertion, first, spot);
	else
	{
		insertion->new_version = true;
		if (ki_find_conflict(&insertion->inserter->tidier, first, spot.offset,
							 key, &insertion->conflict))
			outcome = insert_despite_conflict(insertion, first);
		else
			outcome = insert_after_check(insertion, first);
	}
	UnlockReleaseBuffer(first);
	return outcome;
}

static Outcome
attempt_insertion(Insertion *insertion)
{
	Buffer buffer;
	KiSpot spot;
	Outcome outcome;

	AssertNoPageLocked();
	if (insertion->check != UNIQUE_CHECK_NO)
		return attempt_unique(insertion);

	buffer = lock_leaf(insertion, &spot);
	outcome = insert_at(insertion, buffer, spot);
	UnlockReleaseBuffer(buffer);
	return outcome;
}

/* Returns false if a live row has the key. */
static bool
insert_entry(Insertion *insertion)
{
	const KiIndex *index = insertion->index;
	KiNewItem new_item = {.key = &insertion->key, .entry = insertion->entry};
	uint64 steps = 0;

	for (;;)
	{
		switch (attempt_insertion(insertion))
		{
			case INSERTED:
				return true;
			case IS_DUPLICATE:
				return false;
			case NEEDS_TO_WAIT:
				ki_wait_for_conflict(&insertion->conflict,
									 insertion->inserter->tidier.heap,
									 &insertion->entry->t_tid);
				continue;
			case NEEDS_SPLIT:
				new_item.space = insertion->space;
				ki_split(index, &new_item);
				break;
			case NEEDS_SUMMARY_CLEARED:
				ki_clear_summary(index, &insertion->key);
				break;
		}
		ki_stop_point("insert-before-retry");
		ki_count_step(index, KI_ROOT_BLOCK, &steps);
	}
}

static Inserter *
get_inserter(Relation rel, Relation heap, IndexInfo *info)
{
	Inserter *inserter = info->ii_AmCache;

	if (inserter == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(info->ii_Context);

		inserter = palloc(sizeof(Inserter));
		inserter->index = ki_index_open_for_inserts(rel);
		ki_cache_init(&inserter->cache, inserter->index);
		ki_tidier_init(&inserter->tidier, inserter->index, heap);
		info->ii_AmCache = inserter;
		MemoryContextSwitchTo(caller);
	}
	return inserter;
}

/* Nulls are distinct from each other unless the index says otherwise. */
static bool
can_conflict(const KiIndex *index, const bool *isnull)
{
	for (int i = 0; i < index->nkeys; i++)
	{
		if (isnull[i])
			return index->rel->rd_index->indnullsnotdistinct;
	}
	return true;
}

/* The result only matters for UNIQUE_CHECK_PARTIAL: is the key surely unique? */
bool
ki_insert(Relation rel, Datum *values, bool *isnull, ItemPointer tid,
		  Relation heap, IndexUniqueCheck check, bool key_unchanged,
		  IndexInfo *info)
{
	Inserter *inserter = get_inserter(rel, heap, info);
	const KiIndex *index = inserter->index;
	Insertion insertion;
	bool inserted;

	/* Only deferrable constraints ask for this, and those must be btrees. */
	if (check == UNIQUE_CHECK_EXISTING)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("killidx does not support deferred uniqueness checks"),
				 errhint("Use a deferrable exclusion constraint.")));

	insertion.inserter = inserter;
	insertion.index = index;
	insertion.entry = ki_form_entry(index, values, isnull, tid);
	ki_key_from_entry(&insertion.key, index, InvalidBlockNumber,
					  insertion.entry);
	insertion.check = can_conflict(index, isnull) ? check : UNIQUE_CHECK_NO;
	insertion.new_version = key_unchanged;
	insertion.maybe_duplicate = false;

	inserted = insert_entry(&insertion);
	ki_tidier_unpin(&inserter->tidier);
	ki_tidy_follow_up(&inserter->tidier);
	if (!inserted)
		ki_report_duplicate(rel, heap, values, isnull);

	pfree(insertion.entry);
	ki_notice_growth(rel, heap, ItemPointerGetBlockNumber(tid));
	return !insertion.maybe_duplicate;
}
