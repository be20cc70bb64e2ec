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
 * the fetches.
 *
 * upkeep_sample.c finds out which rows are worth checking, upkeep_mark.c has them
 * marked, and upkeep_bitmap.c decides which of a bitmap scan's checks are left to
 * upkeep_postponed.c.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/settings.h"
#include "scan/upkeep_parts.h"
#include "tree/merge.h"

/* What a scan starts with, so that even the shortest gets something done. */
#define FIRST_CREDIT 24

/* A leaf that the scan walks through earns about enough to merge it away. */
#define CREDIT_PER_LEAF 12

/*
 * One on which it only looks something up earns what the descent cost.  So does
 * any leaf of a bitmap scan, which may be all that the statement reads.
 */
#define CREDIT_PER_LOOKUP 2

/* Fewer deleted rows in a batch than this do not make a run. */
#define MIN_RUN_HITS 8

/* Fewer deleted rows than this may wait for their marks: see marks_can_wait. */
#define MARKS_WORTH_LOGGING 6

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
	ki_tidier_init(&scan->tidier, scan->index, NULL);
	scan->tidier.budget = (KiBudget){FIRST_CREDIT};
}

/* Called before the first search under each snapshot. */
void
ki_upkeep_adopt_snapshot(KiScan *scan)
{
	Snapshot snapshot = scan->snap.snapshot;

	scan->upkeep.allowed = scan->heap != NULL &&
						   !ki_scan_is_on_standby(scan->desc) &&
						   snapshot_allows_upkeep(snapshot);
	scan->upkeep.is_planner =
		snapshot->snapshot_type == SNAPSHOT_NON_VACUUMABLE;
}

/* The scan returns to the executor, and so must hold no pin for upkeep. */
void
ki_upkeep_pause(KiScan *scan)
{
	if (BufferIsValid(scan->tidier.map_buffer))
		ki_tidier_unpin(&scan->tidier);
	if (scan->upkeep.postponed != NIL)
		ki_begin_bitmap_credit(scan);
}

/*
 * False where upkeep could make the statement fail.  A scan can be ended inside
 * a failed transaction, and a query over many temporary tables can have pinned
 * nearly all the local buffers.
 */
static bool
is_safe(const KiScan *scan)
{
	return IsTransactionState() &&
		   ki_can_pin_buffers(scan->index->rel, MAX_PINS);
}

/*
 * True if the scan should walk through a page's summarised entries although it
 * could skip them, because it can now remove them.
 */
bool
ki_upkeep_wants_leaves(KiScan *scan, Page page)
{
	return scan->upkeep.allowed && !scan->upkeep.is_planner &&
		   ki_horizon_is_removable(&scan->tidier, page);
}

/* The scan has skipped some children of this locked page. */
void
ki_upkeep_note_skip(KiScan *scan, Page page)
{
	if (scan->upkeep.allowed && ki_retire && ki_page_is_all_marked(page) &&
		!ki_page_is_summarised(page))
		ki_plan_follow_up(&scan->tidier.follow_up, KI_FOLLOW_UP_SUMMARISE,
						  scan->index, page);
}

/* Should the heap be asked about the whole batch now?  Its leaf is locked. */
static bool
plan_check(KiScan *scan)
{
	if (!scan->is_bitmap)
		return scan->upkeep.checks_ahead && ki_may_guess(scan);
	return ki_may_guess(scan) && is_safe(scan) && ki_plan_bitmap_check(scan);
}

static int
leaf_credit(const KiScan *scan)
{
	const KiCursor *cursor = &scan->batch->cursor;

	if (scan->upkeep.is_planner)
		return 0;
	if (!scan->is_bitmap && cursor->state == KI_CURSOR_AT &&
		cursor->route != KI_ROUTE_SAME_LEAF)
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
void
ki_upkeep_plan(KiScan *scan, Page leaf)
{
	KiTidier *tidier = &scan->tidier;
	bool is_clean = ki_tail(leaf)->kpt_marked == 0 && ki_page_nitems(leaf) > 0;

	AssertPageLocked(leaf);
	scan->upkeep.work = KI_WORK_NONE;
	if (!scan->upkeep.allowed)
		return;
	ki_budget_earn(&tidier->budget, leaf_credit(scan));
	scan->upkeep.leaf_has_marks = !is_clean;
	if (ki_budget_is_spent(&tidier->budget))
		return;

	plan_missed_merge(scan, leaf);
	if (!is_clean)
		ki_plan_follow_up(&tidier->follow_up, ki_follow_up_due(tidier, leaf),
						  scan->index, leaf);
	if (scan->batch->count > 0 && plan_check(scan))
		scan->upkeep.work = KI_WORK_CHECK;
	else if (!is_clean && ki_leaf_needs_tidying(tidier, leaf))
		scan->upkeep.work = KI_WORK_TIDY;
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
	int visits = ki_count_heap_visits(batch, count);
	int hits = ki_mark_ahead(scan, true);

	if (hits < 0)
		return;
	note_hits(scan, hits, count);
	if (!scan->is_bitmap)
		ki_budget_earn(&scan->tidier.budget,
					   2 * (int64) (visits -
									ki_count_heap_visits(batch,
														 batch->count)));
}

/* Does the planned work on the batch's leaf, which is now only pinned. */
void
ki_upkeep_ahead(KiScan *scan)
{
	KiLeafWork work = scan->upkeep.work;

	AssertNoPageLocked();
	if ((work == KI_WORK_NONE &&
		 scan->tidier.follow_up.kind == KI_FOLLOW_UP_NONE) ||
		!is_safe(scan))
		return;
	if (work == KI_WORK_CHECK)
		check_ahead(scan);
	else if (work == KI_WORK_TIDY)
		ki_mark_ahead(scan, false);
	ki_budget_spend(&scan->tidier.budget, work != KI_WORK_NONE);
	ki_follow_up_batch(scan);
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
 * The head of a queue, or a hot key, gains one deleted row for each scan, and a
 * record for each would take more WAL than its insert did.  So on a leaf that has
 * marks already we wait for a few, as long as they cost the next scan no buffer:
 * they must share their heap page with a row that it wants.
 */
static bool
marks_can_wait(const KiScan *scan)
{
	const KiBatch *batch = scan->batch;
	int fetched = Min(batch->current + 1, batch->count);
	int candidates = 0;

	if (!scan->upkeep.leaf_has_marks || batch->sample_hit || scan->is_bitmap ||
		fetched > MARKS_WORTH_LOGGING ||
		ki_count_heap_visits(batch, fetched) > 1)
		return false;
	for (int i = 0; i < fetched; i++)
		candidates += (batch->items[i].offset & KI_ITEM_CANDIDATE) != 0;
	return candidates < fetched;
}

/* This reads no heap page that the executor has not just read, and paid for. */
static void
check_behind(KiScan *scan, bool may_compare)
{
	KiBatch *batch = scan->batch;
	KiBudget *budget = &scan->tidier.budget;

	budget->credit = Max(budget->credit, 0);
	ki_budget_earn(budget, ki_count_heap_visits(batch, Min(batch->current + 1,
														   batch->count)));
	note_hits(scan, ki_mark_behind(scan, may_compare), batch->count);
	ki_tidier_unpin(&scan->tidier);
	if (may_compare)
		ki_follow_up_batch(scan);
}

/*
 * The executor has finished with the batch, or with the whole bitmap.  We act on
 * what was learnt meanwhile.
 *
 * A scan may be ended when its portal is dropped, with no snapshot set.  We must
 * not call a user's comparison function then, and so leave to another scan
 * whatever takes a descent.
 */
void
ki_upkeep_behind(KiScan *scan, bool scan_is_ending)
{
	KiUpkeep *upkeep = &scan->upkeep;
	const KiBatch *batch = scan->batch;

	upkeep->sample_at = Max(upkeep->sample_at - batch->count, 0);
	if (!batch->has_candidates && !batch->sample_hit &&
		upkeep->postponed == NIL)
		return;
	if (is_safe(scan))
	{
		bool may_compare = !scan_is_ending || has_built_in_order(scan->index);

		if (upkeep->postponed != NIL)
			ki_finish_bitmap_upkeep(scan, may_compare);
		else if (!marks_can_wait(scan))
			check_behind(scan, may_compare);
	}
	list_free_deep(upkeep->postponed);
	upkeep->postponed = NIL;
}
