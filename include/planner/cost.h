/*
 * cost.h
 *	  What a scan of a killidx index costs.
 */
#ifndef KILLIDX_PLANNER_COST_H
#define KILLIDX_PLANNER_COST_H

#include "nodes/pathnodes.h"

extern bool ki_path_names_whole_keys(PlannerInfo *root, const IndexPath *path);
extern void ki_price_path(PlannerInfo *root, IndexPath *path,
						  double loop_count, Cost *startup_cost,
						  Cost *total_cost, Selectivity *selectivity,
						  double *correlation, double *pages);
extern void ki_estimate_cost(PlannerInfo *root, IndexPath *path,
							 double loop_count, Cost *startup_cost,
							 Cost *total_cost, Selectivity *selectivity,
							 double *correlation, double *pages);

/*
 * Is this a real killidx that can be scanned?  Its relam does not tell, since
 * we replace that by btree's.
 */
static inline bool
ki_is_killidx(const IndexOptInfo *index)
{
	return index->amcostestimate == ki_estimate_cost && !index->hypothetical;
}

#endif /* KILLIDX_PLANNER_COST_H */
