/*
 * foreign_key.c
 *	  Recognises the checks of foreign keys that bypass the planner.
 *
 * From PostgreSQL 19 on, the trigger of a foreign key scans the referenced btree
 * itself, and takes the first row that its snapshot sees.  Earlier versions run a
 * query, for which the planner can choose any index.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/foreign_key.h"

#if PG_VERSION_NUM >= 190000

static ExecutorCheckPerms_hook_type next_permissions_hook;
static KiKeyCheckCallback before_key_check;

/*
 * The trigger asks for permission just before it begins its scan.  Only the code
 * for foreign keys turns off forced row security.
 */
static bool
check_permissions(List *range_table, List *permissions, bool raise_error)
{
	if (InNoForceRLSOperation() && list_length(range_table) == 1)
	{
		const RangeTblEntry *entry = linitial(range_table);

		if (entry->rtekind == RTE_RELATION &&
			entry->rellockmode == RowShareLock)
			before_key_check(entry->relid);
	}
	return next_permissions_hook == NULL ||
		   next_permissions_hook(range_table, permissions, raise_error);
}

void
ki_call_before_key_checks(KiKeyCheckCallback callback)
{
	before_key_check = callback;
	next_permissions_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_permissions;
}

/*
 * Never true of a query's scan, which may turn back or restore a position, even
 * if a cascade has led to that query.  Such a scan is in its executor's memory,
 * whereas this one is in the memory that a trigger is called with.
 */
bool
ki_scan_checks_foreign_key(IndexScanDesc scan)
{
	return InNoForceRLSOperation() &&
		   scan->xs_snapshot->snapshot_type == SNAPSHOT_MVCC &&
		   strcmp(GetMemoryChunkContext(scan)->name,
				  "AfterTriggerTupleContext") == 0;
}

#else

void
ki_call_before_key_checks(KiKeyCheckCallback callback)
{
}

bool
ki_scan_checks_foreign_key(IndexScanDesc scan)
{
	return false;
}

#endif
