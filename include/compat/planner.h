/*
 * planner.h
 *	  The hook that sees a relation's indexes before any path is made.
 */
#ifndef KILLIDX_COMPAT_PLANNER_H
#define KILLIDX_COMPAT_PLANNER_H

#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"

/*
 * Both forms name their parameters "root" and "rel".  The later one is also
 * called for relations that are not tables, which have no indexes.
 */
#if PG_VERSION_NUM >= 190000
typedef build_simple_rel_hook_type KiRelationHook;
#define KI_RELATION_HOOK build_simple_rel_hook
#define KI_RELATION_PARAMS \
	PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte
#define KI_RELATION_ARGS root, rel, rte
#else
typedef get_relation_info_hook_type KiRelationHook;
#define KI_RELATION_HOOK get_relation_info_hook
#define KI_RELATION_PARAMS \
	PlannerInfo *root, Oid table, bool inhparent, RelOptInfo *rel
#define KI_RELATION_ARGS root, table, inhparent, rel
#endif

#endif /* KILLIDX_COMPAT_PLANNER_H */
