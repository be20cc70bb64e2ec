/*
 * follow_up.c
 *	  The merge or summary that a page is due.
 */
#include "postgres.h"

#include "tidy/follow_up.h"
#include "tree/merge.h"
#include "tree/summary.h"

/* The page is locked in any mode.  The root has no parent, and needs nothing. */
void
ki_plan_follow_up(KiFollowUp *follow_up, KiFollowUpKind kind,
				  const KiIndex *index, Page page)
{
	AssertPageLocked(page);
	if (kind == KI_FOLLOW_UP_NONE || ki_page_is_root(page))
		return;
	follow_up->kind = kind;
	follow_up->level = ki_tail(page)->kpt_level;
	ki_position_at_page_end(&follow_up->page_end, index, page);
}

/*
 * Runs the plan, and returns the number of pages freed.  The plan is dropped if
 * a page is busy or the budget is spent.  The caller holds no page, and must be
 * able to compare keys.
 */
int
ki_run_follow_up(KiFollowUp *follow_up, const KiIndex *index, KiBudget *budget)
{
	KiFollowUpKind kind = follow_up->kind;
	int64 before = ki_buffer_accesses();

	follow_up->kind = KI_FOLLOW_UP_NONE;
	if (kind == KI_FOLLOW_UP_NONE || ki_budget_is_spent(budget))
		return 0;

	AssertNoPageLocked();
	if (kind != KI_FOLLOW_UP_SUMMARISE)
		return ki_merge_in_passing(index, &follow_up->page_end,
								   kind == KI_FOLLOW_UP_MERGE_EMPTY, budget);
	ki_summarise(index, &follow_up->page_end, follow_up->level);
	ki_budget_spend(budget, ki_buffer_accesses() - before);
	return 0;
}
