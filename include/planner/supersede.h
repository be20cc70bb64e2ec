/*
 * supersede.h
 *	  Gives a killidx the scans of a btree with the same definition.
 */
#ifndef KILLIDX_PLANNER_SUPERSEDE_H
#define KILLIDX_PLANNER_SUPERSEDE_H

#include "nodes/pathnodes.h"

extern void ki_supersede_btrees(RelOptInfo *rel);

#endif /* KILLIDX_PLANNER_SUPERSEDE_H */
