/*
 * scan_nodes.c
 *	  Lists the nodes of a query's plan that scan a killidx.
 *
 * The server does not tell an index which node it is scanning for.  A plan is
 * searched only when somebody asks, and then only once.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/rel.h"

#include "exec/scan_nodes.h"
#include "scan/scan.h"

static dlist_head lists = DLIST_STATIC_INIT(lists);

/* Returns NULL for a node of another kind, and for one that will not be run. */
static Relation
index_of(const PlanState *node)
{
	if (IsA(node, IndexScanState))
		return ((const IndexScanState *) node)->iss_RelationDesc;
	if (IsA(node, IndexOnlyScanState))
		return ((const IndexOnlyScanState *) node)->ioss_RelationDesc;
	if (IsA(node, BitmapIndexScanState))
		return ((const BitmapIndexScanState *) node)->biss_RelationDesc;
	return NULL;
}

bool
ki_is_scan_node(const PlanState *node)
{
	Relation index = index_of(node);

	return index != NULL && index->rd_indam->amgettuple == ki_get_tuple;
}

/* Returns NULL if a listed node has not begun its scan. */
IndexScanDesc
ki_descriptor_of(const PlanState *node)
{
	if (IsA(node, IndexScanState))
		return ((const IndexScanState *) node)->iss_ScanDesc;
	if (IsA(node, IndexOnlyScanState))
		return ((const IndexOnlyScanState *) node)->ioss_ScanDesc;
	return castNode(BitmapIndexScanState, unconstify(PlanState *, node))
		->biss_ScanDesc;
}

/* The walk comes to a subplan once for each use of it. */
static bool
collect_nodes(PlanState *node, void *argument)
{
	KiScanNodes *list = argument;

	if (ki_is_scan_node(node) &&
		!bms_is_member(node->plan->plan_node_id, list->ids))
	{
		list->nodes = lappend(list->nodes, node);
		list->ids = bms_add_member(list->ids, node->plan->plan_node_id);
	}
	return planstate_tree_walker(node, collect_nodes, list);
}

static void
forget_list(void *list)
{
	dlist_delete(&((KiScanNodes *) list)->link);
}

/* Returns NULL if nobody has asked for the query's list yet. */
KiScanNodes *
ki_listed_scan_nodes(const EState *estate)
{
	dlist_iter iter;

	dlist_foreach(iter, &lists)
	{
		KiScanNodes *list = dlist_container(KiScanNodes, link, iter.cur);

		if (list->estate == estate)
			return list;
	}
	return NULL;
}

/* Returns the list for the plan that has this top node. */
KiScanNodes *
ki_list_scan_nodes(PlanState *top)
{
	KiScanNodes *list = ki_listed_scan_nodes(top->state);
	MemoryContext caller;

	if (list != NULL)
		return list;
	caller = MemoryContextSwitchTo(top->state->es_query_cxt);
	list = palloc0(sizeof(KiScanNodes));
	list->estate = top->state;
	collect_nodes(top, list);
	list->on_end.func = forget_list;
	list->on_end.arg = list;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &list->on_end);
	dlist_push_head(&lists, &list->link);
	MemoryContextSwitchTo(caller);
	return list;
}

/*
 * Returns NULL if the scan belongs to no node of the plan, as with an exclusion
 * constraint's, or one that EvalPlanQual runs.  Partitions are scanned in turn,
 * so the search begins where the last one ended.
 */
PlanState *
ki_find_scan_node(KiScanNodes *list, IndexScanDesc desc)
{
	for (int i = 0; i < list_length(list->nodes); i++)
	{
		PlanState *node = list_nth(list->nodes, list->last_found);

		if (ki_descriptor_of(node) == desc)
			return node;
		list->last_found = (list->last_found + 1) % list_length(list->nodes);
	}
	return NULL;
}
