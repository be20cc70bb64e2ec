/*
 * standby.h
 *	  Hides an index from a standby's snapshot that is older than its build.
 */
#ifndef KILLIDX_PLANNER_STANDBY_H
#define KILLIDX_PLANNER_STANDBY_H

#include "nodes/pathnodes.h"

extern void ki_standby_plans_init(void);
extern bool ki_plan_may_use(PlannerInfo *root, const IndexOptInfo *info);

#endif /* KILLIDX_PLANNER_STANDBY_H */
