/*
 * tidy.c
 *	  Advances the entries of one leaf: live, retired, dead, removed.
 *
 * None of this may run during recovery.
 */
#include "postgres.h"

#include "base/observer.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "tidy/tidy.h"
#include "tree/merge.h"
#include "tree/summary.h"
#include "wal/change.h"

/*
 * Removal rewrites the leaf and may cancel queries on standbys, so it waits
 * for this many dead TIDs, for about this much space, or for half of all TIDs.
 */
#define REMOVAL_BATCH 32
#define REMOVAL_SPACE (KI_PAGE_CAPACITY / 8)

/* Fruitless heap blocks in a row after which guessing stops. */
#define GUESSING_PATIENCE 12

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
	tidier->nkilled = tidier->nretired = tidier->nremoved = tidier->nmerged =
		0;
	tidier->follow_up = KI_FOLLOW_UP_NONE;
}

/* Drops the tidier's one pin.  It can still be used afterwards. */
void
ki_tidier_unpin(KiTidier *tidier)
{
	if (BufferIsValid(tidier->map_buffer))
		ReleaseBuffer(tidier->map_buffer);
	tidier->map_buffer = InvalidBuffer;
}

/* Could all that the page's horizon covers be marked dead, unseen? */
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
 * Dead marks may come from a former primary, which knew nothing of the
 * snapshots that have lived through our promotion.  So we ask again.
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

static void
plan_follow_up(KiTidier *tidier, Page page, KiFollowUp follow_up)
{
	if (ki_page_is_root(page))
		return;
	tidier->follow_up = follow_up;
	tidier->level = 0;
	ki_position_at_page_end(&tidier->page_end, tidier->index, page);
}

/* Plans a summary for the internal page that ends at tidier->page_end. */
void
ki_plan_summary(KiTidier *tidier, int level)
{
	tidier->follow_up = KI_FOLLOW_UP_SUMMARISE;
	tidier->level = level;
}

static bool
should_summarise(const KiTidier *tidier, Page page)
{
	return ki_retire && ki_page_count(page) > 0 &&
		   ki_page_is_all_marked(page) && !ki_page_is_summarised(page) &&
		   !ki_horizon_is_removable(tidier, page);
}

/*
 * Looks at a leaf under any lock, and plans the follow-up that it is due.
 * Returns whether ki_tidy_leaf would change it even with no candidates.
 */
bool
ki_leaf_needs_tidying(KiTidier *tidier, Page page)
{
	const KiPageTail *tail = ki_tail(page);

	if (ki_page_count(page) == 0 && ki_reclaim)
		plan_follow_up(tidier, page, KI_FOLLOW_UP_MERGE_EMPTY);
	if (tail->kpt_marked == 0)
		return false;
	if (should_summarise(tidier, page))
		plan_follow_up(tidier, page, KI_FOLLOW_UP_SUMMARISE);
	return can_kill_retired(tidier, page) ||
		   should_remove(tidier, page, tail->kpt_dead, tail->kpt_dead_xid, 0);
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
plan_marks(Plan *plan, const KiCandidate *candidates, int count,
		   KiNewDeleters deleters)
{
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
carry_out(const Plan *plan, KiTidier *tidier, Buffer buffer, bool remove)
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
keep_count(KiTidier *tidier, KiEvent event, int64 *total, int amount)
{
	*total += amount;
	ki_observe(tidier->index->rel, event, amount);
}

static void
account_for(const Plan *plan, KiTidier *tidier, const KiPageTail *before,
			Page page)
{
	int retired = 0;

	for (int i = 0; i < plan->nspots; i++)
		retired += !(plan->body.edit.kte_spots[i].slot & KI_MARK_DEAD);
	ki_observe(tidier->index->rel, KI_EVENT_FOUND,
			   plan->marked - before->kpt_marked);
	keep_count(tidier, KI_EVENT_RETIRED, &tidier->nretired, retired);
	keep_count(tidier, KI_EVENT_KILLED, &tidier->nkilled,
			   plan->dead - before->kpt_dead);
	keep_count(tidier, KI_EVENT_REMOVED, &tidier->nremoved,
			   before->kpt_count - ki_page_count(page));
	if (ki_observer != NULL && ki_tail(page)->kpt_marked > 0)
		ki_observer->needs_visit(tidier->index->rel, ki_page_block(page));
}

/*
 * Asks the heap about the candidates, and makes all the marks and removals that
 * are due as one change.  The leaf is locked exclusively, and has been since
 * the candidates, each at most once, were read from it.  They come back sorted by
 * TID; their spots may no longer hold.  Returns how many deserve a mark.
 */
int
ki_tidy_leaf(KiTidier *tidier, Buffer buffer, KiCandidate *candidates,
			 int count, int options)
{
	Page page = BufferGetPage(buffer);
	KiPageTail before = *ki_tail(page);
	int patience = (options & KI_TIDY_GUESSING) ? GUESSING_PATIENCE : INT_MAX;
	int hits = 0;
	Plan plan;
	bool remove;

	Assert(count <= KI_MAX_LEAF_TIDS);
	before.kpt_count = ki_page_count(page);
	plan_killing_retired(&plan, tidier, page);
	plan_marks(&plan, candidates, count,
			   ki_check_candidates(tidier->heap, candidates, count, patience));
	for (int i = 0; i < count; i++)
		hits += candidates[i].deserved != 0;

	remove = should_remove(tidier, page, plan.dead, plan.dead_xid, options);
	if (!remove && plan.flags == 0 && plan.nspots == 0)
		return hits;
	carry_out(&plan, tidier, buffer, remove);
	account_for(&plan, tidier, &before, page);

	/* A leaf that is retired bit by bit is likely to be taking inserts. */
	if (remove && ki_page_is_sparse(tidier->index, page))
		plan_follow_up(tidier, page, KI_FOLLOW_UP_MERGE);
	else if (2 * plan.nspots >= before.kpt_count &&
			 should_summarise(tidier, page))
		plan_follow_up(tidier, page, KI_FOLLOW_UP_SUMMARISE);
	return hits;
}

/* The caller holds no lock on any page.  This gives way to busy ones. */
void
ki_tidy_follow_up(KiTidier *tidier)
{
	KiFollowUp follow_up = tidier->follow_up;

	tidier->follow_up = KI_FOLLOW_UP_NONE;
	if (follow_up == KI_FOLLOW_UP_SUMMARISE)
		ki_summarise(tidier->index, &tidier->page_end, tidier->level);
	else if (follow_up != KI_FOLLOW_UP_NONE)
		tidier->nmerged +=
			ki_merge(tidier->index, &tidier->page_end,
					 KI_MERGE_NO_WAIT |
						 (follow_up == KI_FOLLOW_UP_MERGE_EMPTY ?
							  KI_MERGE_INSIST :
							  0));
}
