/*
 * clauses.h
 *	  Reduces the conditions of an index path to those that a killidx can take.
 */
#ifndef KILLIDX_PLANNER_CLAUSES_H
#define KILLIDX_PLANNER_CLAUSES_H

#include "nodes/pathnodes.h"

extern List *ki_usable_clauses(const IndexOptInfo *index, List *clauses);
extern void ki_restate_row_comparisons(PlannerInfo *root, IndexPath *path);

#endif /* KILLIDX_PLANNER_CLAUSES_H */
