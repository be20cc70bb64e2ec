/*
 * upkeep_postponed.c
 *	  Checks the rows of many leaves in one pass over the heap.
 *
 * Where the keys are unrelated to the table's order, each leaf points into as
 * many heap pages as it has entries.  Checking leaf by leaf would read the same
 * pages again and again, though a bitmap scan reads each only once.  So we gather
 * the TIDs, sort them, read each page once, and then mark the leaves.
 *
 * No leaf is locked while the heap is read.  Instead VACUUM is held off, from
 * before the first TID is gathered until the last leaf has been marked.  A TID is
 * freed only after a pass of VACUUM that leaves no entry for it, so none of these
 * can go to another row in that time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/stop_point.h"
#include "scan/upkeep_parts.h"
#include "tree/space.h"

/* The pass is made only if one in so many of the samples is a deleted row. */
#define NSAMPLES 32
#define SAMPLES_PER_HIT 8

/* Where a batch's entries were.  It is only a hint at what to check. */
typedef struct Postponed
{
	KiLink leaf;
	OffsetNumber first;
	OffsetNumber last;
} Postponed;

/* One pass, for the scan's postponed batches from "first" up to "end". */
typedef struct Pass
{
	KiScan *scan;
	KiTidier *tidier;
	int first;
	int end;
	int count;
	KiCandidate *candidates;
} Pass;

/* The batch has just been read, and is not empty. */
void
ki_postpone_check(KiScan *scan)
{
	const KiBatch *batch = scan->batch;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	Postponed *postponed = palloc(sizeof(Postponed));

	*postponed = (Postponed){batch->leaf, batch->items[0].offset,
							 batch->items[batch->count - 1].offset};
	scan->upkeep.postponed = lappend(scan->upkeep.postponed, postponed);
	MemoryContextSwitchTo(caller);
}

/* Returns InvalidBuffer if the leaf is gone or busy. */
static Buffer
lock_leaf(const Pass *pass, const Postponed *postponed, int mode)
{
	CHECK_FOR_INTERRUPTS();
	ki_budget_spend(&pass->tidier->budget, 1);
	return ki_follow_link(pass->scan->index, postponed->leaf, 0,
						  mode | KI_NO_WAIT);
}

/* Gathers the unmarked TIDs that are now where a batch's entries were. */
static void
gather_from_leaf(Pass *pass, const Postponed *postponed)
{
	const KiIndex *index = pass->scan->index;
	Buffer buffer = lock_leaf(pass, postponed, KI_SHARE);
	KiCandidates found;
	Page page;

	if (!BufferIsValid(buffer))
		return;
	page = BufferGetPage(buffer);
	found.count = 0;
	for (KiSpot spot = {postponed->first, 0};
		 spot.offset <= postponed->last && spot.offset < ki_page_end(page);
		 spot.offset++)
	{
		KiItem entry = ki_item(index, page, spot.offset);

		for (spot.slot = 0; spot.slot < ki_entry_ntids(entry); spot.slot++)
		{
			if (!(ki_entry_tid(entry, spot.slot)->ip_posid & KI_MARK_BITS))
				ki_add_candidate(&found, index, page, entry, spot);
		}
	}
	UnlockReleaseBuffer(buffer);
	memcpy(&pass->candidates[pass->count], found.items,
		   found.count * sizeof(KiCandidate));
	pass->count += found.count;
}

/* A few deleted rows are not worth it: their pages are read for the others. */
static bool
many_are_deleted(const Pass *pass)
{
	int nsamples = Min(NSAMPLES, pass->count / SAMPLES_PER_HIT);
	int hits = 0;

	for (int i = 0; i < nsamples && hits * SAMPLES_PER_HIT < nsamples; i++)
	{
		KiTid tid = pass->candidates[ki_random_below(pass->count)].tid;

		if (ki_budget_is_spent(&pass->tidier->budget))
			return false;
		hits += ki_sample_row(pass->tidier, ki_tid_pointer(tid));
	}
	return hits * SAMPLES_PER_HIT >= nsamples;
}

/* Does the budget cover at least half of the sorted candidates' blocks? */
static bool
is_affordable(const Pass *pass)
{
	int nblocks = 1;

	for (int i = 1; i < pass->count; i++)
		nblocks += ki_tid_block(pass->candidates[i].tid) !=
				   ki_tid_block(pass->candidates[i - 1].tid);
	return 2 * pass->tidier->budget.credit >= nblocks;
}

/* Once the heap has been read, no leaf is left out for lack of credit. */
static void
mark_leaves(const Pass *pass, bool may_compare)
{
	KiCandidates found;

	ki_stop_point("postponed-before-marks");
	for (int i = pass->first; i < pass->end; i++)
	{
		Buffer buffer =
			lock_leaf(pass, list_nth(pass->scan->upkeep.postponed, i),
					  KI_EXCLUSIVE);

		if (!BufferIsValid(buffer))
			continue;
		ki_find_candidates(&found, pass->scan->index, BufferGetPage(buffer),
						   pass->candidates, pass->count);
		ki_tidy_leaf(pass->tidier, buffer, found.items, found.count,
					 KI_TIDY_CHECKED);
		UnlockReleaseBuffer(buffer);
		if (may_compare)
			ki_follow_up_batch(pass->scan);
	}
}

/* Takes batches until it has "limit" TIDs.  VACUUM is being held off. */
static void
make_pass(Pass *pass, int limit, bool may_compare)
{
	const List *postponed = pass->scan->upkeep.postponed;
	KiTidier *tidier = pass->tidier;

	pass->first = pass->end;
	pass->count = 0;
	while (pass->end < list_length(postponed) && pass->count < limit &&
		   !ki_budget_is_spent(&tidier->budget))
		gather_from_leaf(pass, list_nth(postponed, pass->end++));
	if (pass->count == 0 || !many_are_deleted(pass))
		return;
	ki_sort_candidates(pass->candidates, pass->count);
	if (!is_affordable(pass))
		return;
	ki_check_candidates(tidier->heap, pass->candidates, pass->count,
						&tidier->map_buffer, &tidier->budget,
						KI_NO_MISS_LIMIT);
	mark_leaves(pass, may_compare);
}

/* Makes as many passes, each within work_mem, as the budget covers. */
void
ki_check_postponed(KiScan *scan, bool may_compare)
{
	const int nbatches = list_length(scan->upkeep.postponed);
	Size memory = Min((Size) work_mem * 1024, MaxAllocSize / 2);
	Size limit =
		Min(memory / sizeof(KiCandidate), (Size) nbatches * KI_MAX_LEAF_TIDS);
	Pass pass = {scan, &scan->tidier};

	AssertNoPageLocked();
	pass.candidates = palloc((limit + KI_MAX_LEAF_TIDS) * sizeof(KiCandidate));
	while (pass.end < nbatches && !ki_budget_is_spent(&scan->tidier.budget) &&
		   ki_try_hold_off_vacuum(scan->index))
	{
		make_pass(&pass, (int) limit, may_compare);
		ki_let_vacuum_in(scan->index);
	}
	pfree(pass.candidates);
}
