/*
 * upkeep.c
 *	  Decides what a scan does for the sake of later scans, and pays for it.
 *
 * All of it is optional, and comes out of one budget (base/budget.h).  A scan
 * earns credit for each leaf that it reads, and for each heap page that it has
 * to fetch or is spared fetching.
 *
 * Normally a batch is marked behind the executor, for the rows that it found to
 * be deleted.  In a run of deleted rows we check ahead of it, which spares it
 * the fetches.  A bitmap scan can only check ahead; where its rows are scattered,
 * it does that for many leaves at once (deferred.c).
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/settings.h"
#include "scan/mark_batch.h"
#include "scan/sample.h"
#include "scan/upkeep.h"
#include "tree/merge.h"
#include "tree/space.h"

/* What a scan starts with, so that even the shortest gets something done. */
#define FIRST_CREDIT 24

/* A leaf that the scan walks through earns about enough to merge it away. */
#define CREDIT_PER_LEAF 12

/* One on which it only looks something up earns what the descent cost. */
#define CREDIT_PER_LOOKUP 2

/* Fewer deleted rows in a batch than this do not make a run. */
#define MIN_RUN_HITS 8

/* A bitmap scan checks this many heap pages at once, however scattered. */
#define FEW_HEAP_PAGES 16

#define NEARLY_EMPTY (KI_PAGE_CAPACITY / 5)

/* The most that upkeep pins at once: a merge, a map page and the batch's leaf. */
#define MAX_PINS 6

/*
 * Only queries and constraint checks do upkeep.  CLUSTER is about to replace the
 * index, and logical decoding must not write.
 */
static bool
snapshot_allows_upkeep(Snapshot snapshot)
{
	return snapshot->snapshot_type != SNAPSHOT_ANY &&
		   snapshot->snapshot_type != SNAPSHOT_HISTORIC_MVCC;
}

/* The budget lasts through rescans. */
void
ki_upkeep_begin(KiScan *scan)
{
	scan->tidier.budget = (KiBudget){FIRST_CREDIT};
}

/* Called at the first fetch after each restart. */
void
ki_upkeep_start(KiScan *scan)
{
	Snapshot snapshot = scan->snap.snapshot;

	scan->upkeep.allowed = scan->tidier.heap != NULL &&
						   !ki_scan_is_on_standby(scan->desc) &&
						   snapshot_allows_upkeep(snapshot);
	scan->upkeep.is_planner =
		snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE;
	ki_restart_sampling(scan);
}

/*
 * False where upkeep could make the statement fail.  A scan can be ended inside
 * a failed transaction, and a query over many temporary tables can have pinned
 * nearly all the local buffers.
 */
bool
ki_upkeep_is_safe(const KiScan *scan)
{
	return IsTransactionState() &&
		   ki_can_pin_buffers(scan->index->rel, MAX_PINS);
}

/*
 * True if the scan should walk through a page's summarised entries although it
 * could skip them, because it can now remove them.
 */
bool
ki_wants_removal(KiScan *scan, Page page)
{
	return scan->upkeep.allowed && !scan->upkeep.is_planner &&
		   ki_horizon_is_removable(&scan->tidier, page);
}

/* The heap pages that the executor reads in order to fetch the first items. */
static int
count_heap_visits(const KiBatch *batch, int count)
{
	int visits = count > 0;

	for (int i = 1; i < count; i++)
		visits += ki_item_block(batch, i) != ki_item_block(batch, i - 1);
	return visits;
}

/*
 * A bitmap scan reads each heap page once, however many leaves point into it.
 * So only blocks beyond all those counted before earn credit.  Returns whether
 * the batch is near enough to heap order to be checked on its own.
 */
static bool
pay_for_bitmap_check(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	KiBudget *budget = &scan->tidier.budget;
	int visits = count_heap_visits(batch, batch->count);
	int new_blocks = 0;

	for (int i = 0; i < batch->count; i++)
	{
		if (ki_item_block(batch, i) >= scan->upkeep.paid_up_to)
		{
			scan->upkeep.paid_up_to = ki_item_block(batch, i) + 1;
			new_blocks++;
		}
	}
	ki_budget_earn(budget, new_blocks);
	return visits <= FEW_HEAP_PAGES + 2 * new_blocks &&
		   visits < budget->credit;
}

/* Should the heap be asked about the whole batch now?  Its leaf is locked. */
static bool
plan_check(KiScan *scan)
{
	KiUpkeep *upkeep = &scan->upkeep;

	if (!scan->is_bitmap)
		return upkeep->checks_ahead && ki_may_guess(scan);
	if (upkeep->defers || !ki_may_guess(scan) || !ki_upkeep_is_safe(scan) ||
		!(upkeep->checks_ahead || ki_sample_batch(scan)))
		return false;
	upkeep->batches_unchecked = 0;
	if (pay_for_bitmap_check(scan))
		return true;
	upkeep->defers = ki_try_hold_off_vacuum(scan->index);
	return false;
}

static int
leaf_credit(const KiScan *scan)
{
	const KiCursor *cursor = &scan->batch->cursor;

	if (scan->upkeep.is_planner)
		return 0;
	if (cursor->state == KI_CURSOR_AT && cursor->route != KI_ROUTE_SAME_LEAF)
		return CREDIT_PER_LEAF;
	return CREDIT_PER_LOOKUP;
}

/*
 * Two siblings that are both nearly empty have missed a merge, because a page was
 * busy or a budget was spent.  The scan that reads both makes up for it.
 */
static void
plan_missed_merge(KiScan *scan, Page leaf)
{
	const KiPageTail *tail = ki_tail(leaf);
	BlockNumber previous = scan->upkeep.nearly_empty_leaf;

	if (ki_page_used_space(leaf) > NEARLY_EMPTY || !ki_reclaim ||
		!ki_page_is_sparse(scan->index, leaf))
		return;
	scan->upkeep.nearly_empty_leaf = ki_page_block(leaf);
	if (previous == tail->kpt_left || previous == tail->kpt_right.block)
		ki_plan_follow_up(&scan->tidier.follow_up, KI_FOLLOW_UP_MERGE,
						  scan->index, leaf);
}

/* Looks at the locked leaf from which the batch has just been read. */
KiLeafWork
ki_plan_upkeep(KiScan *scan, Page leaf)
{
	KiTidier *tidier = &scan->tidier;
	bool is_clean = ki_tail(leaf)->kpt_marked == 0 && ki_page_nitems(leaf) > 0;

	AssertPageLocked(leaf);
	if (!scan->upkeep.allowed)
		return KI_WORK_NONE;
	ki_budget_earn(&tidier->budget, leaf_credit(scan));
	if (ki_budget_is_spent(&tidier->budget))
		return KI_WORK_NONE;

	plan_missed_merge(scan, leaf);
	if (!is_clean)
		ki_plan_follow_up(&tidier->follow_up, ki_follow_up_due(tidier, leaf),
						  scan->index, leaf);
	if (scan->batch->count > 0 && plan_check(scan))
		return KI_WORK_CHECK;
	return !is_clean && ki_leaf_needs_tidying(tidier, leaf) ? KI_WORK_TIDY :
															  KI_WORK_NONE;
}

/*
 * Decides whether to check the next batch ahead.  A bitmap scan has no executor
 * to learn from, so it goes on at a lower share of deleted rows.
 */
static void
note_hits(KiScan *scan, int hits, int count)
{
	scan->upkeep.checks_ahead =
		hits >= MIN_RUN_HITS && hits * (scan->is_bitmap ? 16 : 2) >= count;
}

/* An index scan earns the fetches that the check has spared the executor. */
static void
check_ahead(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	int count = batch->count;
	int visits = count_heap_visits(batch, count);
	int hits = ki_mark_ahead(scan, true);

	if (hits < 0)
		return;
	note_hits(scan, hits, count);
	if (!scan->is_bitmap)
		ki_budget_earn(&scan->tidier.budget,
					   2 * (int64) (visits -
									count_heap_visits(batch, batch->count)));
}

/* Does the planned work on the batch's leaf, which is now only pinned. */
void
ki_upkeep_ahead(KiScan *scan, KiLeafWork work)
{
	AssertNoPageLocked();
	Assert(work != KI_WORK_NONE);
	if (!ki_upkeep_is_safe(scan))
		return;
	if (work == KI_WORK_CHECK)
		check_ahead(scan);
	else
		ki_mark_ahead(scan, false);
	ki_budget_spend(&scan->tidier.budget, 1);
}

static bool
has_built_in_order(const KiIndex *index)
{
	for (int i = 0; i < index->nkeys; i++)
	{
		if (index->columns[i].comparator.kind == KI_COMPARE_CALL)
			return false;
	}
	return true;
}

/*
 * Acts on what was learnt while the batch was handed out.  That reads no heap
 * page that the executor has not just read, and so is always paid for.
 *
 * A scan may be ended when its portal is dropped, with no snapshot set.  We must
 * not call a user's comparison function then, and so leave to another scan
 * whatever takes a descent.
 */
void
ki_upkeep_behind(KiScan *scan, bool scan_is_ending)
{
	KiBatch *batch = scan->batch;
	KiBudget *budget = &scan->tidier.budget;
	bool may_compare;

	if (!(batch->has_candidates || batch->sample_hit) ||
		!ki_upkeep_is_safe(scan))
		return;

	may_compare = !scan_is_ending || has_built_in_order(scan->index);
	budget->credit = Max(budget->credit, 0);
	ki_budget_earn(budget, count_heap_visits(batch, Min(batch->current + 1,
														batch->count)));
	note_hits(scan, ki_mark_behind(scan, may_compare), batch->count);
	ki_tidier_unpin(&scan->tidier);
	if (may_compare)
		ki_tidy_follow_up(&scan->tidier);
}
