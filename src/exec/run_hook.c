/*
 * run_hook.c
 *	  Finds the plan node of a scan that has proved long, and makes it a page scan.
 *
 * A hook on ExecutorRun notes which query is running, and we search that one's
 * plan.  The library is loaded by the time that a plan on a killidx is run, so
 * this needs no preloading.  A scan that stays short never comes here.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/xact.h"
#include "executor/nodeIndexonlyscan.h"
#include "executor/nodeIndexscan.h"
#include "jit/jit.h"

#include "base/settings.h"
#include "compat/executor.h"
#include "exec/explain.h"
#include "exec/page_scan.h"
#include "exec/run_hook.h"
#include "exec/scan_nodes.h"
#include "scan/scan.h"

static bool page_scans = true;
static int64 page_scans_begun = 0;

static QueryDesc *running_query = NULL;
static ExecutorRun_hook_type next_run_hook;

PG_FUNCTION_INFO_V1(killidx_internal_page_scans);

/* Sets up a node of the same kind and table, which is never run. */
static PlanState *
make_idle_node(const ScanState *node)
{
	const int flags = EXEC_FLAG_EXPLAIN_ONLY;
	EState *estate = node->ps.state;
	int jit_flags = estate->es_jit_flags;
	bool index_only = IsA(node, IndexOnlyScanState);
	Scan *plan = index_only ? &makeNode(IndexOnlyScan)->scan :
							  &makeNode(IndexScan)->scan;
	PlanState *idle;

	plan->scanrelid = ((const Scan *) node->ps.plan)->scanrelid;

	/* Its projection must not be compiled, or be counted by EXPLAIN. */
	estate->es_jit_flags = PGJIT_NONE;
	if (index_only)
		idle = &ExecInitIndexOnlyScan((IndexOnlyScan *) plan, estate, flags)
					->ss.ps;
	else
		idle = &ExecInitIndexScan((IndexScan *) plan, estate, flags)->ss.ps;
	estate->es_jit_flags = jit_flags;
	return idle;
}

/*
 * The function with which the server runs a node of this kind.  It is not
 * exported, so once for each kind we read it off a new node.
 */
static ExecProcNodeMtd
server_function(const ScanState *node)
{
	static ExecProcNodeMtd index_scan = NULL;
	static ExecProcNodeMtd index_only_scan = NULL;
	ExecProcNodeMtd *function =
		IsA(node, IndexScanState) ? &index_scan : &index_only_scan;

	if (*function == NULL)
		*function = make_idle_node(node)->ExecProcNode;
	return *function;
}

/* A serializable transaction needs predicate locks on rows, which we do not take. */
static bool
can_serve(IndexScanDesc desc)
{
	return desc->heapRelation != NULL &&
		   desc->xs_snapshot->snapshot_type == SNAPSHOT_MVCC &&
		   !IsolationIsSerializable();
}

/* A node whose function somebody else has replaced is left to them. */
static void
offer_page_scan(IndexScanDesc desc)
{
	MemoryContext caller;
	ScanState *node;

	if (!page_scans || running_query == NULL || !can_serve(desc))
		return;

	caller = MemoryContextSwitchTo(running_query->estate->es_query_cxt);
	node = (ScanState *)
		ki_find_scan_node(ki_list_scan_nodes(running_query->planstate), desc);
	if (node != NULL && node->ps.ExecProcNodeReal == server_function(node))
	{
		ki_begin_page_scan(node, desc);
		page_scans_begun++;
	}
	MemoryContextSwitchTo(caller);
}

static void
run_executor(KI_RUN_PARAMS)
{
	QueryDesc *outer = running_query;
	KiWorkerCounts counts = {NULL, 0};

	if (query->instrument_options != 0)
		counts = ki_share_counts(query);
	running_query = query;
	PG_TRY();
	{
		if (next_run_hook != NULL)
			next_run_hook(KI_RUN_ARGS);
		else
			standard_ExecutorRun(KI_RUN_ARGS);
	}
	PG_FINALLY();
	{
		running_query = outer;
	}
	PG_END_TRY();
	if (query->instrument_options != 0)
		ki_gather_counts(query, counts);
}

/* How many page scans this backend has begun.  Tests declare it themselves. */
Datum
killidx_internal_page_scans(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(page_scans_begun);
}

void
ki_run_hook_init(void)
{
	ki_define_switch("killidx.page_scans",
					 "Lets long index scans read the heap a page at a time.",
					 NULL, &page_scans, PGC_USERSET);
	ki_explain_init();
	ki_long_scan_hook = offer_page_scan;
	next_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}
