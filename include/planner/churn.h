/*
 * churn.h
 *	  Keeps the plans for a table that churns off sequential scans.
 */
#ifndef KILLIDX_PLANNER_CHURN_H
#define KILLIDX_PLANNER_CHURN_H

#include "nodes/pathnodes.h"

extern void ki_churn_init(void);
extern void ki_allow_for_growth(PlannerInfo *root, RelOptInfo *rel);
extern void ki_offer_whole_index_scans(PlannerInfo *root,
									   const RangeTblEntry *rte,
									   RelOptInfo *rel);

#endif /* KILLIDX_PLANNER_CHURN_H */
