/*
 * scan_nodes.h
 *	  Lists the nodes of a query's plan that scan a killidx.
 */
#ifndef KILLIDX_EXEC_SCAN_NODES_H
#define KILLIDX_EXEC_SCAN_NODES_H

#include "access/genam.h"
#include "lib/ilist.h"
#include "nodes/execnodes.h"

#include "base/scan_counts.h"

/* It lives in the query's memory, and so lasts from one FETCH to the next. */
typedef struct KiScanNodes
{
	EState *estate;
	List *nodes;				 /* of PlanState */
	Bitmapset *ids;				 /* their plan_node_id */
	int last_found;				 /* in the list */
	KiScanCounts *worker_counts; /* by plan_node_id, or NULL: see explain.c */

	dlist_node link;
	MemoryContextCallback on_end;
} KiScanNodes;

extern bool ki_is_scan_node(const PlanState *node);
extern IndexScanDesc ki_descriptor_of(const PlanState *node);
extern KiScanNodes *ki_listed_scan_nodes(const EState *estate);
extern KiScanNodes *ki_list_scan_nodes(PlanState *top);
extern PlanState *ki_find_scan_node(KiScanNodes *list, IndexScanDesc desc);

#endif /* KILLIDX_EXEC_SCAN_NODES_H */
