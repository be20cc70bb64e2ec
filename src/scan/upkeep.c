/*
 * upkeep.c
 *	  Finds out which of a batch's rows are gone, and has the leaf tidied.
 *
 * The executor reports the rows that are dead to everyone, except to bitmap
 * scans.  It never reports those that could be retired.  Samples make up for
 * both.  All of this only names candidates: the heap is asked again with the leaf
 * locked, so it does not matter what has become of the TIDs since.
 *
 * Normally a batch is tidied behind the executor.  In a stretch of dead wood we
 * tidy ahead of it, which spares it the fetches.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "common/pg_prng.h"

#include "base/settings.h"
#include "base/stop_point.h"
#include "scan/upkeep.h"
#include "tidy/candidates.h"
#include "tree/search.h"

/* Samples are about this many items apart, the more the longer they miss. */
#define FIRST_SAMPLE_INTERVAL 6
#define LONGEST_SAMPLE_INTERVAL 256
#define BITMAP_SAMPLE_INTERVAL 16

/* Fewer hits than this do not make a stretch. */
#define STRETCH_HITS 8

/* How many leaves a batch's entries may have spread over and still be found. */
#define MAX_LEAVES 8

/* Varies the samples, so that no pattern in the data can hide from them. */
static int
random_below(int limit)
{
	static pg_prng_state state = {1, 2};

	return (int) (((uint64) pg_prng_uint32(&state) * limit) >> 32);
}

/* Among retired entries, a guess would only find what is known. */
static bool
worth_guessing(const KiScan *scan)
{
	return scan->may_tidy && !scan->batch->has_retired &&
		   (ki_kill_tuples || ki_retire);
}

/* Lookups that end after a row or two are never sampled. */
void
ki_restart_sampling(KiScan *scan)
{
	scan->tidy_ahead = false;
	scan->sample_interval = 0;
	scan->sample_at = 1;
}

/* The executor still has the heap page pinned, unless it never needed it. */
static bool
fetched_row_is_deleted(KiScan *scan, ItemPointer tid)
{
	Buffer buffer = ((IndexFetchHeapData *) scan->desc->xs_heapfetch)->xs_cbuf;

	return BufferIsValid(buffer) &&
		   BufferGetBlockNumber(buffer) == ItemPointerGetBlockNumber(tid) &&
		   !PageIsAllVisible(BufferGetPage(buffer)) &&
		   ki_chain_is_deleted(scan->tidier.heap, buffer,
							   ItemPointerGetOffsetNumber(tid));
}

/* Learns what it can about the item that was handed out last. */
void
ki_note_prior_item(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	KiBatchItem *item = &batch->items[batch->current];

	if (scan->desc->kill_prior_tuple && ki_kill_tuples && scan->may_tidy)
	{
		item->offset |= KI_ITEM_CANDIDATE;
		batch->ncandidates++;
	}
	else if (batch->current >= scan->sample_at)
	{
		if (scan->sample_interval > 0 && worth_guessing(scan) &&
			fetched_row_is_deleted(scan, &item->tid))
		{
			batch->sample_hit = true;
			scan->sample_interval = FIRST_SAMPLE_INTERVAL;
			scan->sample_at = batch->count;
			return;
		}
		scan->sample_interval =
			Min(Max(2 * scan->sample_interval, FIRST_SAMPLE_INTERVAL),
				LONGEST_SAMPLE_INTERVAL);
		scan->sample_at =
			batch->current + 1 + random_below(scan->sample_interval);
	}
}

/*
 * Samples a bitmap scan's batch, whose leaf is still locked.  The last item
 * shows where a stretch begins.  Small scans take turns over the backend's life.
 */
static bool
sample_batch(KiScan *scan)
{
	static int until_sample = 0;
	KiBatch *batch = scan->batch;

	until_sample -= batch->count;
	if (until_sample > 0)
		return false;
	until_sample = 1 + random_below(2 * BITMAP_SAMPLE_INTERVAL);

	return ki_sample_row(&scan->tidier,
						 batch->items[random_below(batch->count)].tid) ||
		   (batch->count > BITMAP_SAMPLE_INTERVAL &&
			ki_sample_row(&scan->tidier, batch->items[batch->count - 1].tid));
}

/* Should a batch that was just read be candidateed as a whole, right away? */
bool
ki_batch_needs_check(KiScan *scan)
{
	return scan->batch->count > 0 && worth_guessing(scan) &&
		   (scan->tidy_ahead || (scan->is_bitmap && sample_batch(scan)));
}

/* Lists the flagged items, and the first "nguesses" that could be gone. */
static void
list_items(KiScan *scan, int nguesses, KiCandidates *wanted)
{
	KiBatch *batch = scan->batch;
	int end = batch->ncandidates > 0 ? batch->count : nguesses;

	wanted->count = 0;
	for (int i = 0; i < end; i++)
	{
		KiBatchItem *item = &batch->items[i];

		if ((item->offset & KI_ITEM_CANDIDATE) ||
			(i < nguesses &&
			 !ki_is_all_visible(&scan->tidier,
								ItemPointerGetBlockNumber(&item->tid))))
			wanted->items[wanted->count++] =
				(KiCandidate){ki_tid_number(&item->tid),
							  {item->offset & ~KI_ITEM_FLAGS, 0}};
		item->offset &= ~KI_ITEM_CANDIDATE;
	}
	batch->ncandidates = 0;
	batch->sample_hit = false;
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

/* Usually each TID is where we read it, or one further on after an update. */
static bool
find_in_place(const KiIndex *index, Page page, const KiCandidates *wanted,
			  KiCandidates *found)
{
	found->count = 0;
	for (int i = 0; i < wanted->count; i++)
	{
		const KiCandidate *candidate = &wanted->items[i];

		if (!find_in_entry(index, page, candidate->spot.offset, candidate->tid,
						   found) &&
			!find_in_entry(index, page, candidate->spot.offset + 1,
						   candidate->tid, found))
			return false;
	}
	return true;
}

static void
find_anywhere(const KiIndex *index, Page page, KiCandidates *wanted,
			  KiCandidates *found)
{
	found->count = 0;
	ki_sort_candidates(wanted->items, wanted->count);
	for (KiSpot spot = {KI_FIRST_ITEM, 0}; spot.offset < ki_page_end(page);
		 spot.offset++)
	{
		KiItem entry = ki_item(index, page, spot.offset);

		for (spot.slot = 0; spot.slot < ki_entry_ntids(entry); spot.slot++)
		{
			if (ki_find_candidate(wanted->items, wanted->count,
								  ki_tid_number(
									  ki_entry_tid(entry, spot.slot))) != NULL)
				ki_add_candidate(found, index, page, entry, spot);
		}
	}
}

/* Tidies one locked leaf for those of the wanted TIDs that are on it. */
static int
tidy_wanted(KiScan *scan, Buffer buffer, KiCandidates *wanted,
			KiCandidates *found)
{
	Page page = BufferGetPage(buffer);

	if (!find_in_place(scan->index, page, wanted, found))
		find_anywhere(scan->index, page, wanted, found);
	return ki_tidy_leaf(&scan->tidier, buffer, found->items, found->count, 0);
}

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

/* A bitmap scan has no other way to learn, so it goes on at a lower rate. */
static void
note_hits(KiScan *scan, int hits, int count)
{
	scan->tidy_ahead =
		hits >= STRETCH_HITS && hits * (scan->is_bitmap ? 16 : 2) >= count;
}

static void
drop_skippable_items(KiScan *scan, Page page, const KiCandidates *judged,
					 int hits)
{
	KiBatch *batch = scan->batch;
	uint16 skipped =
		ki_horizon_is_past(&ki_tail(page)->kpt_horizon, &scan->snap) ?
			KI_MARK_BITS :
			KI_MARK_DEAD;
	int kept = 0;

	if (hits == batch->count && skipped == KI_MARK_BITS)
	{
		batch->count = 0;
		return;
	}
	for (int i = 0; i < batch->count; i++)
	{
		const KiCandidate *candidate =
			ki_find_candidate(judged->items, judged->count,
							  ki_tid_number(&batch->items[i].tid));

		if (candidate != NULL && (candidate->deserved & skipped))
			continue;
		if (batch->tuples != NULL)
			batch->tuple_offsets[kept] = batch->tuple_offsets[i];
		batch->items[kept++] = batch->items[i];
	}
	batch->count = kept;
}

/*
 * Tidies the leaf of a batch that nobody has seen yet, unless it is busy.  With
 * "check_all" it asks about the whole batch, and drops what is gone.
 */
void
ki_tidy_ahead(KiScan *scan, bool check_all)
{
	KiCandidates wanted;
	KiCandidates found;
	Buffer buffer;
	int hits;

	list_items(scan, check_all ? scan->batch->count : 0, &wanted);
	if (check_all && wanted.count == 0)
	{
		scan->tidy_ahead = false;
		return;
	}

	buffer = relock_leaf(scan, KI_EXCLUSIVE | KI_NO_WAIT);
	if (!BufferIsValid(buffer))
		return;
	hits = tidy_wanted(scan, buffer, &wanted, &found);
	if (check_all)
		note_hits(scan, hits, scan->batch->count);
	if (hits > 0)
		drop_skippable_items(scan, BufferGetPage(buffer), &found, hits);
	UnlockReleaseBuffer(buffer);
}

static Buffer
find_merged_leaf(KiScan *scan)
{
	KiKey key;

	ki_key_from_position(&key, scan->index, &scan->batch->first);
	return ki_find_page(scan->index, &key, false, 0, KI_EXCLUSIVE);
}

/*
 * Tidies for the candidates among the items handed out.  So that no mark is lost,
 * this waits for the leaf, and follows it through merges and splits.
 */
void
ki_tidy_behind(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	KiCandidates wanted;
	KiCandidates found;
	Buffer buffer;
	int missing;
	int hits = 0;

	list_items(scan,
			   batch->sample_hit ? Min(batch->current + 1, batch->count) : 0,
			   &wanted);
	missing = wanted.count;
	if (missing == 0)
		return;

	buffer = relock_leaf(scan, KI_EXCLUSIVE);
	if (!BufferIsValid(buffer))
		buffer = find_merged_leaf(scan);
	for (int nleaves = 1; BufferIsValid(buffer); nleaves++)
	{
		Page page = BufferGetPage(buffer);
		Buffer next = InvalidBuffer;

		hits += tidy_wanted(scan, buffer, &wanted, &found);
		missing -= found.count;
		if (missing > 0 && nleaves < MAX_LEAVES &&
			!ki_page_is_rightmost(page) &&
			!ki_link_equals(ki_tail(page)->kpt_right, batch->right))
			next = ki_lock_right(scan->index, page, KI_EXCLUSIVE);
		UnlockReleaseBuffer(buffer);
		buffer = next;
	}

	note_hits(scan, hits, batch->count);
	ki_tidy_follow_up(&scan->tidier);
}
