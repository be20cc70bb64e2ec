/*
 * row_bound.h
 *	  Row comparisons on servers whose executor keeps them for btree.
 */
#ifndef KILLIDX_PLANNER_ROW_BOUND_H
#define KILLIDX_PLANNER_ROW_BOUND_H

#include "nodes/pathnodes.h"

extern bool ki_path_needs_row_bounds(const IndexPath *path);
extern void ki_use_row_bounds(PlannerInfo *root, IndexPath *path);

#endif /* KILLIDX_PLANNER_ROW_BOUND_H */
