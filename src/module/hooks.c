/*
 * hooks.c
 *	  The server's hooks and callbacks that several folders share.
 *
 * Each is installed once, and passes the event on to those who want it.  That
 * matters most for the relcache: all extensions share ten callbacks, and asking
 * for an eleventh is fatal.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "executor/executor.h"
#include "utils/inval.h"

#include "assist/assist.h"
#include "assist/pair.h"
#include "build/guards.h"
#include "cleaner/cleaner.h"
#include "cleaner/tables.h"
#include "exec/modify_hook.h"
#include "module/hooks.h"
#include "tree/copies.h"

static object_access_hook_type next_object_access_hook;
static ExecutorStart_hook_type next_executor_start_hook;

/* InvalidOid stands for every relation.  No callee may read the catalogs. */
static void
on_relcache_invalidation(Datum argument, Oid relation)
{
	ki_invalidate_copies(relation);
	ki_forget_table(relation);
	ki_invalidate_pairs(relation);
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
				 void *argument)
{
	if (next_object_access_hook != NULL)
		next_object_access_hook(access, catalog, object, column, argument);

	if (access == OAT_POST_CREATE && catalog == RelationRelationId &&
		column == 0)
		ki_check_new_relation(object);
	else if (access == OAT_DROP && catalog == DatabaseRelationId)
		ki_cleaner_leave_database(object);
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	if (next_executor_start_hook != NULL)
		next_executor_start_hook(query, flags);
	else
		standard_ExecutorStart(query, flags);

	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	ki_watch_modifications(query);
	ki_assist_statement(query);
}

void
ki_hooks_init(void)
{
	CacheRegisterRelcacheCallback(on_relcache_invalidation, (Datum) 0);

	next_object_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	next_executor_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = on_executor_start;
}
