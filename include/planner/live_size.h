/*
 * live_size.h
 *	  Prices the scans of a killidx by the live rows that they will meet.
 */
#ifndef KILLIDX_PLANNER_LIVE_SIZE_H
#define KILLIDX_PLANNER_LIVE_SIZE_H

#include "nodes/pathnodes.h"

extern void ki_ignore_dead_index_pages(IndexOptInfo *index);
extern void ki_reprice_key_lookups(RelOptInfo *rel);
extern void ki_add_live_paths(PlannerInfo *root, const RangeTblEntry *rte,
							  RelOptInfo *rel);

#endif /* KILLIDX_PLANNER_LIVE_SIZE_H */
