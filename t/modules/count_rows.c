/*
 * count_rows.c
 *	  Stands for an extension that replaces the function of a plan node.
 *
 * It counts the rows of a query whose top node is an Index Scan, and reports
 * them when the scan ends.  With count_rows.outermost set, it wraps ExecProcNode
 * alone, and otherwise the function that the server's wrappers call.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "fmgr.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

void _PG_init(void);

static ExecutorStart_hook_type next_start_hook;
static ExecProcNodeMtd server_exec;
static int rows;

static TupleTableSlot *
count_row(PlanState *node)
{
	TupleTableSlot *slot = server_exec(node);

	if (TupIsNull(slot))
		elog(WARNING, "counted %d rows", rows);
	rows++;
	return slot;
}

static void
start_executor(QueryDesc *query, int flags)
{
	next_start_hook(query, flags);
	if (!IsA(query->planstate, IndexScanState))
		return;
	rows = 0;
	server_exec = query->planstate->ExecProcNodeReal;
	if (GetConfigOption("count_rows.outermost", true, false) != NULL)
		query->planstate->ExecProcNode = count_row;
	else
		ExecSetExecProcNode(query->planstate, count_row);
}

void
_PG_init(void)
{
	next_start_hook =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
