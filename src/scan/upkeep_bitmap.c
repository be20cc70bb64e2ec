/*
 * upkeep_bitmap.c
 *	  Decides when a bitmap scan asks the heap about its rows.
 *
 * A bitmap scan has read all its leaves before the executor reads a heap page,
 * and under a BitmapAnd or a LIMIT most of those pages are never read.  So they
 * earn nothing in advance.  A batch that the budget does not cover is postponed
 * until the scan is restarted or ended, when we know what the executor has read.
 */
#include "postgres.h"

#include "access/table.h"

#include "scan/upkeep_parts.h"

/* A batch with fewer rows than this for each heap visit is scattered. */
#define CLUSTERED_ROWS_PER_VISIT 4

/* The buffer accesses of all postponed checks in this backend. */
static int64 spent_on_postponed = 0;

/*
 * A clock that counts buffer accesses.  A postponed check turns it back by what
 * it spends, so that a statement's scans cannot all spend the same credit.
 */
static int64
unspent_accesses(void)
{
	return ki_buffer_accesses() - 2 * spent_on_postponed;
}

/* Scattered batches share their heap pages, so to check one more costs little. */
static bool
is_scattered(const KiBatch *batch)
{
	return ki_count_heap_visits(batch, batch->count) *
			   CLUSTERED_ROWS_PER_VISIT >
		   batch->count;
}

/*
 * Should the heap be asked about the whole batch now?  Its leaf is locked.  Once
 * one batch has been postponed, so are all the others that are worth checking.
 */
bool
ki_plan_bitmap_check(KiScan *scan)
{
	KiUpkeep *upkeep = &scan->upkeep;
	const KiBatch *batch = scan->batch;
	bool is_postponing = upkeep->postponed != NIL;
	bool is_promising =
		is_postponing ? is_scattered(batch) : upkeep->checks_ahead;

	if (!is_promising && !ki_sample_batch(scan))
		return false;
	upkeep->batches_unchecked = 0;
	if (!is_postponing &&
		ki_count_heap_visits(batch, batch->count) < scan->tidier.budget.credit)
		return true;
	ki_postpone_check(scan);
	return false;
}

/* The bitmap is complete.  What the statement reads from now on earns credit. */
void
ki_begin_bitmap_credit(KiScan *scan)
{
	scan->upkeep.bitmap_done_at = unspent_accesses();
}

/* Makes as many of the postponed checks as the statement has since paid for. */
void
ki_finish_bitmap_upkeep(KiScan *scan, bool may_compare)
{
	KiTidier *tidier = &scan->tidier;
	int64 start = ki_buffer_accesses();
	int64 credit = Max(unspent_accesses() - scan->upkeep.bitmap_done_at, 0);

	ki_budget_earn(&tidier->budget, credit);
	tidier->heap = table_open(scan->index->rel->rd_index->indrelid, NoLock);
	ki_check_postponed(scan, may_compare);
	ki_tidier_unpin(tidier);
	table_close(tidier->heap, NoLock);

	/* What is left of this credit is still there for the other scans. */
	tidier->budget.credit = Max(tidier->budget.credit - credit, 0);
	spent_on_postponed += ki_buffer_accesses() - start;
}
