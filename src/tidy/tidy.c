/*
 * tidy.c
 *	  Advances the entries of one leaf: live, retired, dead, removed.
 *
 * None of this may run during recovery.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "base/counters.h"
#include "base/observer.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "tidy/tidy.h"
#include "tree/merge.h"
#include "wal/change.h"

/*
 * Removal rewrites the leaf and may cancel queries on standbys, so it waits
 * for this many dead TIDs, for about this much space, or for half of all TIDs.
 */
#define REMOVAL_BATCH 32
#define REMOVAL_SPACE (KI_PAGE_CAPACITY / 8)

/* Guessing stops after this many heap blocks in a row with no deleted row. */
#define GUESSING_MISS_LIMIT 12

/* One edit in the making, with the counts that the leaf will have. */
typedef struct Plan
{
	int flags;
	int nspots;
	int marked;
	int dead;
	uint64 dead_xid;
	KiTidyEditBuffer body;
} Plan;

void
ki_tidier_init(KiTidier *tidier, const KiIndex *index, Relation heap)
{
	tidier->index = index;
	tidier->heap = heap;
	tidier->map_buffer = InvalidBuffer;
	tidier->budget = KI_UNLIMITED_BUDGET;
	tidier->totals = (KiTidyTotals){0};
	tidier->follow_up.kind = KI_FOLLOW_UP_NONE;
}

/* Drops the tidier's one pin.  It can still be used afterwards. */
void
ki_tidier_unpin(KiTidier *tidier)
{
	if (BufferIsValid(tidier->map_buffer))
		ReleaseBuffer(tidier->map_buffer);
	tidier->map_buffer = InvalidBuffer;
}

/*
 * True if every deleter on this page is older than all snapshots, so that its
 * retired entries can be killed without reading the heap.
 */
bool
ki_horizon_is_removable(const KiTidier *tidier, Page page)
{
	return ki_kill_tuples &&
		   ki_xid_is_removable(tidier->heap,
							   ki_tail(page)->kpt_horizon.highest);
}

static bool
can_kill_retired(const KiTidier *tidier, Page page)
{
	return ki_tail(page)->kpt_marked > ki_tail(page)->kpt_dead &&
		   ki_horizon_is_removable(tidier, page);
}

/*
 * True if a leaf with this many dead TIDs should have them removed.  Dead marks
 * may come from a former primary, which knew nothing of the snapshots that have
 * lived through our promotion, so their highest deleter is checked again.
 */
static bool
should_remove(const KiTidier *tidier, Page page, int dead, uint64 dead_xid,
			  int options)
{
	int count = ki_page_count(page);

	return ki_reclaim && dead > 0 &&
		   ((options & KI_TIDY_THOROUGH) || dead >= REMOVAL_BATCH ||
			2 * dead >= count ||
			dead * ki_page_used_space(page) >= count * REMOVAL_SPACE) &&
		   ki_xid_is_removable(tidier->heap, dead_xid);
}

static bool
should_summarise(const KiTidier *tidier, Page page)
{
	return ki_retire && ki_page_count(page) > 0 &&
		   ki_page_is_all_marked(page) && !ki_page_is_summarised(page) &&
		   !ki_horizon_is_removable(tidier, page);
}

/* True if ki_tidy_leaf would change this locked leaf even with no candidates. */
bool
ki_leaf_needs_tidying(const KiTidier *tidier, Page page)
{
	const KiPageTail *tail = ki_tail(page);

	AssertPageLocked(page);
	return tail->kpt_marked > 0 && (can_kill_retired(tidier, page) ||
									should_remove(tidier, page, tail->kpt_dead,
												  tail->kpt_dead_xid, 0));
}

/* What a locked leaf still lacks from earlier tidying: a merge or a summary. */
KiFollowUpKind
ki_follow_up_due(const KiTidier *tidier, Page page)
{
	AssertPageLocked(page);
	if (ki_page_nitems(page) == 0 && ki_reclaim)
		return KI_FOLLOW_UP_MERGE_EMPTY;
	if (ki_tail(page)->kpt_marked > 0 && should_summarise(tidier, page))
		return KI_FOLLOW_UP_SUMMARISE;
	return KI_FOLLOW_UP_NONE;
}

static void
plan_killing_retired(Plan *plan, const KiTidier *tidier, Page page)
{
	const KiPageTail *tail = ki_tail(page);

	plan->flags = plan->nspots = 0;
	plan->marked = tail->kpt_marked;
	plan->dead = tail->kpt_dead;
	plan->dead_xid = tail->kpt_dead_xid;
	if (can_kill_retired(tidier, page))
	{
		plan->flags = KI_EDIT_FLAG_KILL_RETIRED;
		plan->dead = plan->marked;
		plan->dead_xid = tail->kpt_horizon.highest;
	}
}

static void
plan_marks(Plan *plan, const KiCandidate *candidates, int count)
{
	KiNewDeleters deleters = ki_new_deleters(candidates, count);

	for (int i = 0; i < count; i++)
	{
		uint16 added = candidates[i].deserved & ~candidates[i].marks;
		KiSpot spot = candidates[i].spot;

		if (added == 0 || (candidates[i].marks != 0 &&
						   (plan->flags & KI_EDIT_FLAG_KILL_RETIRED)))
			continue;
		plan->marked += (added & KI_MARK_RETIRED) != 0;
		plan->dead += (added & KI_MARK_DEAD) != 0;
		spot.slot |= candidates[i].deserved;
		plan->body.edit.kte_spots[plan->nspots++] = spot;
	}
	plan->body.edit.kte_horizon = deleters.horizon;
	plan->body.edit.kte_dead_xid = deleters.dead_xid;
	plan->dead_xid = Max(plan->dead_xid, deleters.dead_xid);
}

static void
apply_plan(const Plan *plan, KiTidier *tidier, Buffer buffer, bool remove)
{
	int flags = plan->flags | (remove ? KI_EDIT_FLAG_REMOVE_DEAD : 0);
	bool remove_all =
		remove && plan->dead == ki_page_count(BufferGetPage(buffer));
	KiChange change;

	ki_change_begin(&change, tidier->index, KI_RECORD_TIDY);
	ki_change_add(&change, buffer,
				  remove_all ? ki_edit_tidy(KI_EDIT_FLAG_REMOVE_ALL, NULL, 0) :
							   ki_edit_tidy(flags, &plan->body, plan->nspots));
	if (remove)
		ki_change_add_conflict(&change, tidier->heap, plan->dead_xid);
	ki_stop_point("tidy-before-commit");
	ki_change_commit(&change);
}

static void
keep_count(KiTidier *tidier, KiCounter counter, int64 *total, int amount)
{
	*total += amount;
	ki_count(tidier->index->rel, counter, amount);
}

static void
report_changes(const Plan *plan, KiTidier *tidier, const KiPageTail *before,
			   int count_before, Page page)
{
	int found = plan->marked - before->kpt_marked;
	int retired = 0;

	for (int i = 0; i < plan->nspots; i++)
		retired += !(plan->body.edit.kte_spots[i].slot & KI_MARK_DEAD);
	tidier->totals.found += found;
	ki_count(tidier->index->rel, KI_COUNT_MISSING, -found);
	keep_count(tidier, KI_COUNT_RETIRED, &tidier->totals.retired, retired);
	keep_count(tidier, KI_COUNT_KILLED, &tidier->totals.killed,
			   plan->dead - before->kpt_dead);
	keep_count(tidier, KI_COUNT_REMOVED, &tidier->totals.removed,
			   count_before - ki_page_count(page));
	if (ki_observer != NULL && ki_tail(page)->kpt_marked > 0)
		ki_observer->needs_visit(tidier->index->rel, ki_page_block(page));
}

/*
 * Asks the heap about the candidates, and makes all the marks and removals that
 * are due as one change.  The leaf is locked exclusively, and has been since
 * the candidates, each at most once, were read from it.  They come back sorted
 * by TID, and their spots may no longer hold.  Returns how many deserve a mark.
 */
int
ki_tidy_leaf(KiTidier *tidier, Buffer buffer, KiCandidate *candidates,
			 int count, int options)
{
	Page page = BufferGetPage(buffer);
	KiPageTail before = *ki_tail(page);
	int count_before = ki_page_count(page);
	int hits = 0;
	Plan plan;
	bool remove;

	AssertBufferExclusive(buffer);
	Assert(ki_page_is_leaf(page) && count <= KI_MAX_LEAF_TIDS);
	Assert(!RecoveryInProgress());

	plan_killing_retired(&plan, tidier, page);
	ki_sort_candidates(candidates, count);
	if (!(options & KI_TIDY_CHECKED))
		ki_check_candidates(tidier->heap, candidates, count,
							(options & KI_TIDY_USE_MAP) ? &tidier->map_buffer :
														  NULL,
							&tidier->budget,
							(options & KI_TIDY_GUESSING) ?
								GUESSING_MISS_LIMIT :
								KI_NO_MISS_LIMIT);
	plan_marks(&plan, candidates, count);
	for (int i = 0; i < count; i++)
		hits += candidates[i].deserved != 0;

	remove = should_remove(tidier, page, plan.dead, plan.dead_xid, options);
	if (!remove && plan.flags == 0 && plan.nspots == 0)
		return hits;
	apply_plan(&plan, tidier, buffer, remove);
	report_changes(&plan, tidier, &before, count_before, page);

	/*
	 * A leaf whose entries are retired a few at a time is probably taking
	 * inserts, each of which would have to clear a summary again.
	 */
	if (remove && ki_page_is_sparse(tidier->index, page))
		ki_plan_follow_up(&tidier->follow_up, KI_FOLLOW_UP_MERGE,
						  tidier->index, page);
	else if (2 * plan.nspots >= count_before && should_summarise(tidier, page))
		ki_plan_follow_up(&tidier->follow_up, KI_FOLLOW_UP_SUMMARISE,
						  tidier->index, page);
	return hits;
}

/* Runs the follow-up that is planned, if any.  The caller holds no page. */
void
ki_tidy_follow_up(KiTidier *tidier)
{
	if (tidier->follow_up.kind != KI_FOLLOW_UP_NONE)
		tidier->totals.merged +=
			ki_run_follow_up(&tidier->follow_up, tidier->index,
							 &tidier->budget);
}
