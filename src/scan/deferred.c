/*
 * deferred.c
 *	  Checks the rows of many of a bitmap scan's batches in one pass over the heap.
 *
 * Where the keys are unrelated to the table's order, each leaf points into as
 * many heap pages as it has entries.  Checking leaf by leaf would read the same
 * pages again and again, though the bitmap scan itself reads each only once.  So
 * we gather the TIDs, sort them, read each page once, and then mark the leaves.
 *
 * No leaf is locked while the heap is read.  Instead VACUUM is held off, from
 * before the first of the leaves is unlocked until the last has been marked.  A
 * TID is freed only after a pass of VACUUM that leaves no entry for it, so none
 * of these can go to another row in that time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/stop_point.h"
#include "format/skip.h"
#include "scan/deferred.h"
#include "scan/sample.h"
#include "tidy/candidates.h"
#include "tree/space.h"

/* The pass is made only if one in so many of the samples is a deleted row. */
#define NSAMPLES 32
#define SAMPLES_PER_HIT 8

static int
max_deferred(void)
{
	return (int) (Min((Size) work_mem * 1024, MaxAllocSize / 2) /
				  sizeof(KiCandidate));
}

static ItemPointerData
tid_of(const KiDeferred *deferred, int item)
{
	return ki_tid_pointer(deferred->items[item].tid);
}

/* Takes over the batch's TIDs.  Returns false once work_mem is used up. */
bool
ki_defer_batch(KiDeferred *deferred, const KiBatch *batch)
{
	Assert(!batch->has_retired);
	if (deferred->items == NULL)
	{
		deferred->capacity = KI_MAX_LEAF_TIDS;
		deferred->items = palloc(deferred->capacity * sizeof(KiCandidate));
		initStringInfo(&deferred->leaves);
	}
	else if (deferred->count + batch->count > deferred->capacity)
	{
		deferred->capacity =
			Min(2 * deferred->capacity, max_deferred() + KI_MAX_LEAF_TIDS);
		deferred->items = repalloc(deferred->items,
								   deferred->capacity * sizeof(KiCandidate));
	}

	for (int i = 0; i < batch->count; i++)
		deferred->items[deferred->count++] =
			(KiCandidate){ki_tid_number(&batch->items[i].tid)};
	appendBinaryStringInfo(&deferred->leaves, (const char *) &batch->leaf,
						   sizeof(KiLink));
	return deferred->count < max_deferred();
}

/* A few deleted rows are not worth it: their pages are read for the others. */
static bool
many_are_deleted(const KiDeferred *deferred, KiTidier *tidier)
{
	int nsamples = Min(NSAMPLES, deferred->count / SAMPLES_PER_HIT);
	int hits = 0;

	for (int i = 0; i < nsamples && hits * SAMPLES_PER_HIT < nsamples; i++)
		hits +=
			ki_sample_row(tidier,
						  tid_of(deferred, ki_random_below(deferred->count)));
	return hits * SAMPLES_PER_HIT >= nsamples;
}

/*
 * The bitmap scan must read each of the sorted TIDs' pages, which pays for our
 * reading it too.  Returns false if too many have paid for an earlier pass.
 */
static bool
pay_for_pass(KiDeferred *deferred, KiBudget *budget)
{
	BlockNumber previous = InvalidBlockNumber;
	int nblocks = 0;

	for (int i = 0; i < deferred->count; i++)
	{
		BlockNumber block = ki_tid_block(deferred->items[i].tid);

		nblocks += block != previous;
		previous = block;
		if (block >= deferred->paid_up_to)
		{
			deferred->paid_up_to = block + 1;
			ki_budget_earn(budget, 1);
		}
	}
	return 2 * budget->credit >= nblocks;
}

static void
mark_leaves(const KiDeferred *deferred, KiTidier *tidier)
{
	const KiLink *links = (const KiLink *) deferred->leaves.data;
	KiCandidates found;

	for (Size i = 0; i < deferred->leaves.len / sizeof(KiLink); i++)
	{
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		ki_budget_spend(&tidier->budget, 1);
		buffer = ki_follow_link(tidier->index, links[i], 0,
								KI_EXCLUSIVE | KI_NO_WAIT);
		if (!BufferIsValid(buffer))
			continue;
		ki_find_candidates(&found, tidier->index, BufferGetPage(buffer),
						   deferred->items, deferred->count);
		ki_tidy_leaf(tidier, buffer, found.items, found.count,
					 KI_TIDY_CHECKED);
		UnlockReleaseBuffer(buffer);
		ki_tidy_follow_up(tidier);
	}
}

static void
check_and_mark(KiDeferred *deferred, KiTidier *tidier)
{
	if (!many_are_deleted(deferred, tidier))
		return;
	ki_sort_candidates(deferred->items, deferred->count);
	if (!pay_for_pass(deferred, &tidier->budget))
		return;
	ki_check_candidates(tidier->heap, deferred->items, deferred->count,
						&tidier->map_buffer, &tidier->budget,
						KI_NO_MISS_LIMIT);
	ki_stop_point("deferred-before-marks");
	mark_leaves(deferred, tidier);
}

/* Adds all the TIDs but those that the check lets the snapshot skip. */
static int64
add_to_bitmap(const KiDeferred *deferred, KiSnapshot *snap, TIDBitmap *bitmap)
{
	KiHorizon horizon =
		ki_new_deleters(deferred->items, deferred->count).horizon;
	uint16 skipped = ki_skippable_new_marks(&horizon, snap);
	int64 added = 0;

	for (int i = 0; i < deferred->count; i++)
	{
		ItemPointerData tid = tid_of(deferred, i);

		CHECK_FOR_INTERRUPTS();
		if (deferred->items[i].deserved & skipped)
			continue;
		tbm_add_tuples(bitmap, &tid, 1, false);
		added++;
	}
	return added;
}

/*
 * Checks what was deferred if that is worth it, and lets VACUUM in again.  Adds
 * the TIDs that are left to the bitmap, and returns how many they are.
 */
int64
ki_finish_deferred(KiDeferred *deferred, KiScan *scan, TIDBitmap *bitmap)
{
	int64 added;

	AssertNoPageLocked();
	Assert(scan->upkeep.defers && deferred->count > 0);
	check_and_mark(deferred, &scan->tidier);
	ki_let_vacuum_in(scan->index);
	scan->upkeep.defers = scan->upkeep.checks_ahead = false;

	added = add_to_bitmap(deferred, &scan->snap, bitmap);
	pfree(deferred->items);
	pfree(deferred->leaves.data);
	*deferred = (KiDeferred){.paid_up_to = deferred->paid_up_to};
	return added;
}
