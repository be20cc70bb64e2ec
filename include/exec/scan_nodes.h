/*
 * scan_nodes.h
 *	  Lists the nodes of a query's plan that scan a killidx.
 */
#ifndef KILLIDX_EXEC_SCAN_NODES_H
#define KILLIDX_EXEC_SCAN_NODES_H

#include "lib/ilist.h"
#include "nodes/execnodes.h"

/* It lives in the query's memory, and so lasts from one FETCH to the next. */
typedef struct KiScanNodes
{
	EState *estate;
	List *nodes;	/* of PlanState */
	Bitmapset *ids; /* their plan_node_id */
	int last_found; /* in the list */

	dlist_node link;
	MemoryContextCallback on_end;
} KiScanNodes;

extern IndexScanDesc ki_descriptor_of(const PlanState *node);
extern KiScanNodes *ki_list_scan_nodes(PlanState *top);
extern PlanState *ki_find_scan_node(KiScanNodes *list, IndexScanDesc desc);

#endif /* KILLIDX_EXEC_SCAN_NODES_H */
