/*
 * worker.c
 *	  Cleans the tables of one database, for as long as they have work.
 *
 * The worker acts in short transactions and rests between them, holding no lock
 * and no snapshot.  It never waits for a table or an index: whatever it cannot
 * finish goes back on the board.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "cleaner/cleaner.h"
#include "cleaner/pass.h"
#include "cleaner/pending.h"
#include "cleaner/tables.h"
#include "format/horizon.h"

#define SLICE_MS 10
#define SHORTEST_REST_MS 10
#define LONGEST_NAP_MS 200

/* How often we ask whether the snapshots that work waits for have ended. */
#define RIPENESS_INTERVAL_MS 1000

/* The delay doubles with each failure in a row, up to about 17 minutes. */
#define RETRY_MS 1000
#define MAX_DOUBLINGS 10

/* The work on one table. */
typedef struct Assignment
{
	KiPending pending;
	MemoryContext context;
	bool taken; /* do we have the job? */
	KiJob job;
	KiPass *pass;
	KiPassTotals totals;
	char *name;
} Assignment;

static bool leaving;
static TimestampTz work_began;
static int64 rest_owed; /* in microseconds */

PGDLLEXPORT void ki_worker_main(Datum argument);

static bool
must_leave(void)
{
	leaving = leaving || ShutdownRequestPending || !ki_cleaner ||
			  ki_database_is_wanted(MyDatabaseId);
	return leaving;
}

static void
sleep_until(TimestampTz end)
{
	long left;

	while (!must_leave() &&
		   (left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												   end)) > 0)
		ki_nap(Min(left, LONGEST_NAP_MS));
}

/* Keeps all the workers together within killidx.cleaner_share. */
static void
rest(void)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 worked = Max(now - work_began, 0);
	int nworkers = ki_board_crew().nworkers;

	rest_owed += worked * 100 * Max(nworkers, 1) / ki_cleaner_share - worked;
	if (rest_owed >= (int64) SHORTEST_REST_MS * 1000)
	{
		sleep_until(now + rest_owed);
		rest_owed = 0;
	}
	else
		ki_nap(0);
}

static void
begin_slice(void)
{
	SetCurrentStatementStartTimestamp();
	work_began = GetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
end_slice(MemoryContext context)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
	rest();
}

/* With no table, this asks about the snapshots of all databases. */
static bool
is_ripe(Relation heap, uint64 xid)
{
	if (xid == 0)
		return false;
	(void) GetOldestNonRemovableTransactionId(heap);
	return ki_xid_is_removable(heap, xid);
}

static void
take_job(Assignment *assignment, bool with_waiting)
{
	if (!assignment->taken)
		ki_board_take(&assignment->job, assignment->pending.table,
					  with_waiting);
	assignment->taken = true;
}

/* Returns false if the table has nothing that can be done now. */
static bool
begin_pass(Assignment *assignment, Relation heap)
{
	bool ripe = is_ripe(heap, assignment->pending.ripe_at);

	if (!ripe && !assignment->pending.due)
		return false;
	take_job(assignment, ripe);
	assignment->name =
		quote_qualified_identifier(get_namespace_name(
									   RelationGetNamespace(heap)),
								   RelationGetRelationName(heap));
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("killidx: cleaning %s", assignment->name));

	/* The indexes carry the churn from here on, as their debt. */
	assignment->pass =
		ki_pass_begin(heap, &assignment->job, &assignment->totals);
	assignment->job.churn = 0;
	return true;
}

static KiProgress
run_slice(Assignment *assignment)
{
	Oid table = assignment->pending.table;
	KiProgress progress = KI_PASS_DONE;
	Relation heap;

	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return KI_PASS_BLOCKED;
	MemoryContextSwitchTo(assignment->context);
	heap = try_relation_open(table, NoLock);
	if (heap == NULL)
	{
		take_job(assignment, true);
		return KI_PASS_DONE;
	}
	if (assignment->pass != NULL || begin_pass(assignment, heap))
	{
		MemoryContextSwitchTo(CurTransactionContext);
		progress = ki_pass_run(assignment->pass, heap, SLICE_MS);
	}
	relation_close(heap, NoLock);
	return progress;
}

/* A lock that goes away within a moment does not cost us the pass. */
static void
run_assignment(Assignment *assignment)
{
	KiProgress progress;
	int blocked = 0;

	do
	{
		begin_slice();
		progress = run_slice(assignment);
		end_slice(assignment->context);

		blocked = progress == KI_PASS_BLOCKED ? blocked + 1 : 0;
		if (blocked > 0 && (assignment->pass == NULL || blocked > 1))
			break;
		if (blocked > 0)
			sleep_until(TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													LONGEST_NAP_MS));
	} while (progress != KI_PASS_DONE && !must_leave());

	if (progress != KI_PASS_DONE && assignment->taken)
		ki_board_give_back(&assignment->job, RETRY_MS);
}

/* The next attempt is a sweep, in case a dead row's key was the trouble. */
static void
recover_from_error(Assignment *assignment)
{
	KiJob *job = &assignment->job;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(assignment->context);
	EmitErrorReport();
	AbortOutOfAnyTransaction();
	FlushErrorState();
	RESUME_INTERRUPTS();

	MemoryContextSwitchTo(assignment->context);
	take_job(assignment, true);
	job->nchunks = 0;
	job->sweep = true;
	job->failures = Min(job->failures + 1, MAX_DOUBLINGS);
	ki_board_give_back(job, RETRY_MS << job->failures);
	rest();
}

static void
name_table(void *argument)
{
	const Assignment *assignment = argument;

	if (assignment->name != NULL)
		errcontext("killidx cleaning of table %s", assignment->name);
}

/* With "sweep", the job is not on the board. */
static void
clean_table(KiPending pending, bool sweep)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context =
		AllocSetContextCreate(caller, "killidx pass", ALLOCSET_DEFAULT_SIZES);
	Assignment *assignment = MemoryContextAlloc(context, sizeof(Assignment));
	ErrorContextCallback callback = {error_context_stack, name_table,
									 assignment};

	*assignment =
		(Assignment){.pending = pending,
					 .context = context,
					 .taken = sweep,
					 .job = {.table = pending.table, .sweep = sweep}};
	error_context_stack = &callback;
	PG_TRY();
	{
		run_assignment(assignment);
	}
	PG_CATCH();
	{
		recover_from_error(assignment);
	}
	PG_END_TRY();
	error_context_stack = callback.previous;

	if (assignment->name != NULL)
		pgstat_report_activity(STATE_IDLE, NULL);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* The board had no room to say which tables have work. */
static void
sweep_database(const KiPending *pending)
{
	MemoryContext caller = CurrentMemoryContext;
	KiJob job;
	List *tables = NIL;
	ListCell *cell;

	begin_slice();
	MemoryContextSwitchTo(caller);
	if (pending->due || is_ripe(NULL, pending->ripe_at))
	{
		tables = ki_watched_tables();
		ki_board_take(&job, InvalidOid, true);
	}
	end_slice(caller);

	foreach(cell, tables)
	{
		if (must_leave())
		{
			ki_board_give_back(&job, RETRY_MS);
			return;
		}
		clean_table((KiPending){lfirst_oid(cell), true, 0}, true);
	}
}

/* Returns whether the database has any work, due or not. */
static bool
run_round(bool ask_ripeness)
{
	List *tables = ki_board_pending();
	ListCell *cell;

	foreach(cell, tables)
	{
		const KiPending *pending = lfirst(cell);

		if (!pending->due && !(ask_ripeness && pending->ripe_at != 0))
			continue;
		if (must_leave())
			break;
		if (OidIsValid(pending->table))
			clean_table(*pending, false);
		else
			sweep_database(pending);
	}
	return tables != NIL;
}

void
ki_worker_main(Datum argument)
{
	MemoryContext context;
	TimestampTz last_asked = 0;
	bool busy;

	ki_start_process(DatumGetObjectId(argument));
	if (!ki_claim_database())
		proc_exit(0);
	ki_make_notes_wait();
	pgstat_report_activity(STATE_IDLE, NULL);
	context = AllocSetContextCreate(TopMemoryContext, "killidx cleaner",
									ALLOCSET_DEFAULT_SIZES);

	do
	{
		TimestampTz now = GetCurrentTimestamp();
		bool ask =
			TimestampDifferenceExceeds(last_asked, now, RIPENESS_INTERVAL_MS);

		MemoryContextSwitchTo(context);
		busy = run_round(ask);
		MemoryContextReset(context);
		pgstat_report_stat(true);

		now = GetCurrentTimestamp();
		if (ask)
			last_asked = now;
		if (busy)
			sleep_until(TimestampTzPlusMilliseconds(now, LONGEST_NAP_MS));
	} while (busy && !must_leave() && !ki_board_crew().crowded);
	proc_exit(0);
}
