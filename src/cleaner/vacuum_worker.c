/*
 * vacuum_worker.c
 *	  A process that runs the server's VACUUM on one table, and exits.
 *
 * VACUUM gets a process of its own because it cannot be put aside halfway, and
 * may wait for a buffer pin for any length of time.  Meanwhile the database's
 * worker goes on cleaning.
 *
 * We behave as an autovacuum worker does: we skip a locked table, obey the
 * autovacuum settings and table options, and are cancelled by a command that
 * waits for our lock.  The statistics count our runs as manual ones, though.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "cleaner/budget.h"
#include "cleaner/counters.h"
#include "cleaner/process.h"
#include "cleaner/tables.h"
#include "cleaner/vacuum_policy.h"
#include "cleaner/work_queue.h"
#include "compat/version.h"

/* The budget needs the cost-based delay on, however short it may be. */
#define SHORTEST_DELAY_MS 0.01

/* Our table's qualified name, once we know it. */
static char *table_name;

PGDLLEXPORT void ki_vacuum_worker_main(Datum argument);

/*
 * With this flag, a process that has waited deadlock_timeout for our lock
 * cancels us, commands that need the database to themselves terminate us, and
 * CREATE INDEX CONCURRENTLY does not wait for our snapshot.
 */
static void
yield_like_autovacuum(void)
{
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IS_AUTOVACUUM;
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);
}

/* Autovacuum's settings and options are negative when they do not apply. */
static void
adopt(const char *setting, int value)
{
	if (value >= 0)
		ki_override_setting(setting, psprintf("%d", value));
}

static void
adopt_autovacuum_settings(Relation heap)
{
	const StdRdOptions *options = (const StdRdOptions *) heap->rd_options;
	double delay = autovacuum_vac_cost_delay >= 0 ? autovacuum_vac_cost_delay :
													VacuumCostDelay;

	adopt("maintenance_work_mem", autovacuum_work_mem);
	if (autovacuum_vac_cost_limit > 0)
		adopt("vacuum_cost_limit", autovacuum_vac_cost_limit);
	if (options != NULL)
	{
		const AutoVacOpts *own = &options->autovacuum;

		adopt("vacuum_cost_limit", own->vacuum_cost_limit);
		adopt("vacuum_freeze_min_age", own->freeze_min_age);
		adopt("vacuum_freeze_table_age", own->freeze_table_age);
		adopt("vacuum_multixact_freeze_min_age",
			  own->multixact_freeze_min_age);
		adopt("vacuum_multixact_freeze_table_age",
			  own->multixact_freeze_table_age);
		if (own->vacuum_cost_delay >= 0)
			delay = own->vacuum_cost_delay;
	}
	ki_override_setting("vacuum_cost_delay",
						psprintf("%g", Max(delay, SHORTEST_DELAY_MS)));
}

/* The server releases session locks at exit only if a transaction is open. */
static void
release_table(int code, Datum argument)
{
	AbortOutOfAnyTransaction();
	LockReleaseSession(DEFAULT_LOCKMETHOD);
}

/*
 * Takes VACUUM's lock until we exit, so that VACUUM will not skip the table
 * without our knowing.  Returns NULL if the table is locked or gone.
 */
static Relation
open_table(Oid table)
{
	LockRelId id = {.relId = table, .dbId = MyDatabaseId};

	if (!ConditionalLockRelationOid(table, ShareUpdateExclusiveLock))
		return NULL;
	before_shmem_exit(release_table, (Datum) 0);
	LockRelationIdForSession(&id, ShareUpdateExclusiveLock);
	return try_relation_open(table, NoLock);
}

static DefElem *
option(char *name, int value)
{
	return makeDefElem(name, (Node *) makeInteger(value), -1);
}

/*
 * Truncation would need an exclusive lock.  The TOAST table has no killidx, and
 * parallel workers would escape the budget.
 */
static VacuumStmt *
make_statement(Oid table)
{
	VacuumStmt *statement = makeNode(VacuumStmt);
	List *options =
		list_make5(option("index_cleanup", true), option("truncate", false),
				   option("skip_locked", true), option("process_toast", false),
				   option("parallel", 0));

	KI_SINCE_16(options =
					lappend(options, option("skip_database_stats", true)));
	statement->is_vacuumcmd = true;
	statement->options = options;
	statement->rels = list_make1(makeVacuumRelation(NULL, table, NIL));
	return statement;
}

/* VACUUM commits our transaction, and leaves us in another. */
static void
run_vacuum(Oid table)
{
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("killidx: VACUUM %s", table_name));
	ki_budget_throttle_vacuum();
	ExecVacuum(make_parsestate(NULL), make_statement(table), true);
	ki_budget_end_vacuum();
}

/* The next pass must not sweep the indexes for entries that VACUUM removed. */
static void
account_for_vacuum(KiVacuumReview *review, List *indexes)
{
	KiDeadRows left;
	ListCell *cell;

	review->rows.removable = 0;
	review->rows.as_of = GetCurrentTimestamp();
	ki_vacuum_queue_end_review(review, KI_VACUUM_DONE);

	left = ki_vacuum_queue_begin_review(review->table).rows;
	ki_queue_limit_churn(review->table, left.recent + left.aging);
	foreach(cell, indexes)
		ki_counters_add_vacuum(lfirst_oid(cell));
}

/* If we return without a verdict, the table is reviewed again after a delay. */
static void
vacuum_table(Oid table)
{
	KiVacuumReview review = ki_vacuum_queue_begin_review(table);
	Relation heap;
	List *indexes;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(PortalContext);
	heap = open_table(table);
	if (heap == NULL || !ki_table_allows_vacuum(heap))
		return;

	table_name = ki_qualified_name(heap);
	indexes = ki_indexes_of(heap);
	adopt_autovacuum_settings(heap);
	ki_age_dead_rows(&review.rows, heap);
	relation_close(heap, NoLock);

	run_vacuum(table);
	CommitTransactionCommand();
	account_for_vacuum(&review, indexes);
}

static void
name_table(void *argument)
{
	if (table_name != NULL)
		errcontext("killidx vacuum of table %s", table_name);
}

/* The server's own message for a cancellation would blame a user. */
static void
report_error(void)
{
	HOLD_INTERRUPTS();
	if (geterrcode() != ERRCODE_QUERY_CANCELED)
		EmitErrorReport();
	else
	{
		FlushErrorState();
		ereport(LOG, (errcode(ERRCODE_QUERY_CANCELED),
					  errmsg("canceling killidx vacuum task")));
	}
}

/* The argument is the database, and bgw_extra holds the table's OID. */
void
ki_vacuum_worker_main(Datum argument)
{
	static ErrorContextCallback callback = {.callback = name_table};
	TimestampTz began = GetCurrentTimestamp();
	Oid table;

	memcpy(&table, MyBgworkerEntry->bgw_extra, sizeof(table));
	ki_start_process(DatumGetObjectId(argument), die);
	yield_like_autovacuum();

	/* VACUUM expects a context that outlasts its transactions here. */
	PortalContext = AllocSetContextCreate(TopMemoryContext, "killidx vacuum",
										  ALLOCSET_DEFAULT_SIZES);
	error_context_stack = &callback;
	PG_TRY();
	{
		ki_rest_after(began);
		if (ki_vacuum_is_enabled() && !ki_must_leave())
			vacuum_table(table);
	}
	PG_CATCH();
	{
		report_error();
	}
	PG_END_TRY();
	proc_exit(0);
}
