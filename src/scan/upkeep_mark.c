/*
 * upkeep_mark.c
 *	  Has the entries of a batch's deleted rows marked on their leaf.
 *
 * The leaf has been unlocked since the batch was read.  So the TIDs are looked
 * up on it afresh, and the heap is asked about them again with the leaf locked.
 * It then does not matter what has become of them in between.
 */
#include "postgres.h"

#include "base/stop_point.h"
#include "format/compare.h"
#include "format/skip.h"
#include "scan/upkeep_parts.h"
#include "tree/search.h"

/* How many leaves a batch's entries may have spread over and still be found. */
#define MAX_LEAVES 8

/* What a bitmap scan earns for a leaf that it frees: see docs/costs.md. */
#define CREDIT_PER_FREED_LEAF 20

/* The heap pages that it takes to fetch a batch's first items in turn. */
int
ki_count_heap_visits(const KiBatch *batch, int count)
{
	int visits = count > 0;

	for (int i = 1; i < count; i++)
		visits += ki_item_block(batch, i) != ki_item_block(batch, i - 1);
	return visits;
}

/* Lists the flagged items and the first "nguesses", and clears the flags. */
static void
list_items(KiBatch *batch, int nguesses, KiCandidates *wanted)
{
	int end = batch->has_candidates ? batch->count : nguesses;

	wanted->count = 0;
	for (int i = 0; i < end; i++)
	{
		KiBatchItem *item = &batch->items[i];

		if ((item->offset & KI_ITEM_CANDIDATE) || i < nguesses)
			wanted->items[wanted->count++] =
				(KiCandidate){ki_tid_number(&item->tid),
							  {item->offset & ~KI_ITEM_FLAGS, 0}};
		item->offset &= ~KI_ITEM_CANDIDATE;
	}
	batch->has_candidates = batch->sample_hit = false;
}

static bool
find_in_entry(const KiIndex *index, Page page, int offset, KiTid tid,
			  KiCandidates *found)
{
	KiItem entry;
	int slot;

	if (offset >= ki_page_end(page))
		return false;
	entry = ki_item(index, page, offset);
	slot = ki_entry_search(entry, tid);
	if (slot == ki_entry_ntids(entry) ||
		ki_tid_number(ki_entry_tid(entry, slot)) != tid)
		return false;
	ki_add_candidate(found, index, page, entry, (KiSpot){offset, slot});
	return true;
}

/* Is the candidate still where it was read, alone in its entry and unmarked? */
static inline bool
is_plain_at_spot(Page page, const KiCandidate *candidate)
{
	IndexTuple entry;

	if (candidate->spot.offset >= ki_page_end(page))
		return false;
	entry = ki_plain_entry(page, *PageGetItemId(page, candidate->spot.offset));
	return entry != NULL && ki_tid_number(&entry->t_tid) == candidate->tid;
}

/* Usually each TID is where we read it, or one further on after an update. */
static bool
find_in_place(const KiIndex *index, Page page, const KiCandidates *wanted,
			  KiCandidates *found)
{
	found->count = 0;
	for (int i = 0; i < wanted->count; i++)
	{
		const KiCandidate *candidate = &wanted->items[i];

		if (is_plain_at_spot(page, candidate))
			found->items[found->count++] = *candidate;
		else if (!find_in_entry(index, page, candidate->spot.offset,
								candidate->tid, found) &&
				 !find_in_entry(index, page, candidate->spot.offset + 1,
								candidate->tid, found))
			return false;
	}
	return true;
}

/* Tidies one locked leaf for those of the wanted TIDs that are on it. */
static int
tidy_wanted(KiScan *scan, Buffer buffer, KiCandidates *wanted,
			KiCandidates *found, int options)
{
	Page page = BufferGetPage(buffer);

	if (!find_in_place(scan->index, page, wanted, found))
	{
		ki_sort_candidates(wanted->items, wanted->count);
		ki_find_candidates(found, scan->index, page, wanted->items,
						   wanted->count);
	}
	return ki_tidy_leaf(&scan->tidier, buffer, found->items, found->count,
						options);
}

/* Returns InvalidBuffer if the batch's leaf is gone, or busy with KI_NO_WAIT. */
static Buffer
relock_leaf(KiScan *scan, int lock)
{
	KiBatch *batch = scan->batch;

	ki_stop_point("scan-before-tidy");
	if (!BufferIsValid(batch->pin))
		return ki_follow_link(scan->index, batch->leaf, 0, lock);
	IncrBufferRefCount(batch->pin);
	return ki_lock_pinned(scan->index, batch->pin, batch->leaf, 0, lock);
}

/* Takes out of the batch what has just got a mark that its snapshot may skip. */
static void
drop_skippable_items(KiScan *scan, const KiCandidates *checked)
{
	KiBatch *batch = scan->batch;
	KiHorizon horizon =
		ki_new_deleters(checked->items, checked->count).horizon;
	uint16 skipped = ki_skippable_new_marks(&horizon, &scan->snap);
	int kept = 0;

	for (int i = 0; i < batch->count; i++)
	{
		KiTid tid = ki_tid_number(&batch->items[i].tid);
		const KiCandidate *candidate = &checked->items[i];

		/* The candidates are in the table's order, and often so is the batch. */
		if (i >= checked->count || candidate->tid != tid)
			candidate = ki_find_candidate(checked->items, checked->count, tid);

		/* If another scan retired it, our horizon lacks its deleter. */
		if (candidate != NULL &&
			(candidate->deserved & ~candidate->marks & skipped))
			continue;
		ki_move_item(batch, i, kept++);
	}
	batch->count = kept;
}

/*
 * Tidies the leaf of a batch that the executor has not seen yet.  With
 * "check_all" it asks the heap about the whole batch, and drops the deleted rows
 * from it.  Returns how many those were, or -1 if the leaf is busy or gone.
 */
int
ki_mark_ahead(KiScan *scan, bool check_all)
{
	KiCandidates wanted;
	KiCandidates found;
	Buffer buffer = relock_leaf(scan, KI_EXCLUSIVE | KI_NO_WAIT);
	int hits;

	Assert(scan->batch->current < 0);
	if (!BufferIsValid(buffer))
		return -1;
	list_items(scan->batch, check_all ? scan->batch->count : 0, &wanted);
	hits = tidy_wanted(scan, buffer, &wanted, &found, KI_TIDY_USE_MAP);
	UnlockReleaseBuffer(buffer);
	if (hits > 0)
		drop_skippable_items(scan, &found);
	return hits;
}

static Buffer
find_merged_leaf(KiScan *scan)
{
	KiKey key;

	ki_key_from_position(&key, scan->index, &scan->batch->first);
	return ki_find_page(scan->index, &key, false, 0, KI_EXCLUSIVE);
}

/*
 * Tidies for the candidates among the items handed out, and returns how many
 * were deleted.  So that no mark is lost, it waits for the leaf and follows it
 * through splits.  Following it through a merge takes "may_compare".
 */
int
ki_mark_behind(KiScan *scan, bool may_compare)
{
	KiBatch *batch = scan->batch;
	int options = batch->sample_hit ? KI_TIDY_USE_MAP : 0;
	KiCandidates wanted;
	KiCandidates found;
	Buffer buffer = relock_leaf(scan, KI_EXCLUSIVE);
	int missing;
	int hits = 0;

	list_items(batch,
			   batch->sample_hit ? Min(batch->current + 1, batch->count) : 0,
			   &wanted);
	missing = wanted.count;
	if (!BufferIsValid(buffer) && may_compare)
		buffer = find_merged_leaf(scan);

	for (int nleaves = 1; BufferIsValid(buffer); nleaves++)
	{
		Page page = BufferGetPage(buffer);
		Buffer next = InvalidBuffer;

		hits += tidy_wanted(scan, buffer, &wanted, &found, options);
		missing -= found.count;
		if (missing > 0 && nleaves < MAX_LEAVES &&
			!ki_page_is_rightmost(page) &&
			!ki_link_equals(ki_tail(page)->kpt_right, batch->right))
			next = ki_lock_right(scan->index, page, KI_EXCLUSIVE);
		UnlockReleaseBuffer(buffer);
		buffer = next;
	}
	return hits;
}

/* Makes the merge or summary that is planned, if any.  No page is locked. */
void
ki_follow_up_batch(KiScan *scan)
{
	KiTidier *tidier = &scan->tidier;
	int64 merged = tidier->totals.merged;

	ki_tidy_follow_up(tidier);
	if (scan->is_bitmap && tidier->totals.merged > merged)
		ki_budget_earn(&tidier->budget, CREDIT_PER_FREED_LEAF);
}
