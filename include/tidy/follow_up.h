/*
 * follow_up.h
 *	  The merge or summary that a page is due.
 *
 * Both need the page's parent, which the lock order forbids us to wait for while
 * we hold the page.  So they are planned with the page locked, and run later.
 */
#ifndef KILLIDX_TIDY_FOLLOW_UP_H
#define KILLIDX_TIDY_FOLLOW_UP_H

#include "base/budget.h"
#include "format/key.h"

typedef enum KiFollowUpKind
{
	KI_FOLLOW_UP_NONE,
	KI_FOLLOW_UP_MERGE,
	KI_FOLLOW_UP_MERGE_EMPTY,
	KI_FOLLOW_UP_SUMMARISE
} KiFollowUpKind;

/* It holds one plan.  A new one replaces any that has not been run. */
typedef struct KiFollowUp
{
	KiFollowUpKind kind;
	int level;
	KiPosition page_end;
} KiFollowUp;

extern void ki_plan_follow_up(KiFollowUp *follow_up, KiFollowUpKind kind,
							  const KiIndex *index, Page page);
extern int ki_run_follow_up(KiFollowUp *follow_up, const KiIndex *index,
							KiBudget *budget);

#endif /* KILLIDX_TIDY_FOLLOW_UP_H */
