/*
 * clauses.h
 *	  Reduces the conditions of an index path to those that a killidx can take.
 */
#ifndef KILLIDX_PLANNER_CLAUSES_H
#define KILLIDX_PLANNER_CLAUSES_H

#include "nodes/pathnodes.h"

extern List *ki_usable_clauses(PlannerInfo *root, const IndexOptInfo *index,
							   List *clauses);

#endif /* KILLIDX_PLANNER_CLAUSES_H */
