/*
 * worker.c
 *	  Cleans the tables of one database, for as long as they have work.
 *
 * The worker has several passes under way at once and gives each a slice in
 * turn, so a long pass does not keep other tables waiting.  Between slices it
 * rests, holding no lock and no snapshot.  It also reviews which tables are
 * worth a VACUUM.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cleaner/assignment.h"
#include "cleaner/pending.h"
#include "cleaner/process.h"
#include "cleaner/tables.h"
#include "cleaner/vacuum_policy.h"
#include "format/index.h"
#include "format/meta.h"

#define POLL_MS 200

/* How often we ask whether the snapshots that work waits for have ended. */
#define WAITING_POLL_MS 1000

/*
 * A pass becomes long after some slices.  Only a few may be, to bound memory
 * and to keep places free for short ones.  A further one is put off.
 */
#define MAX_PASSES 8
#define MAX_LONG_PASSES 4
#define LONG_PASS_SLICES 20
#define LONG_PASS_DELAY_MS 10000

/*
 * When others need our worker slot, we go on for one turn.  An interrupted pass
 * must start again, so its next turn is twice as long, and it ends eventually.
 */
#define TURN_MS 5000
#define MAX_DOUBLINGS 16

/* These lists live in TopMemoryContext. */
static List *assignments;  /* under way */
static List *ready_tables; /* KiQueuedTables that wait for a place there */

/* A job for the whole database, which we do one table at a time. */
static KiJob database_job;
static List *database_tables;			  /* OIDs still to do */
static KiAssignment *database_assignment; /* one of "assignments", or NULL */

PGDLLEXPORT void ki_worker_main(Datum argument);

/*
 * Makes us the database's only worker until we exit, unless it has one.  An
 * advisory lock outlasts errors.  This one belongs to no database, so SQL
 * cannot name it.
 */
static bool
claim_database(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, KI_MAGIC, MyDatabaseId, 2);
	return LockAcquire(&tag, ExclusiveLock, true, true) !=
		   LOCKACQUIRE_NOT_AVAIL;
}

static bool
is_assigned(Oid table)
{
	ListCell *cell;

	foreach(cell, assignments)
	{
		if (((KiAssignment *) lfirst(cell))->queued.table == table)
			return true;
	}
	return false;
}

/* Runs in a transaction.  The argument is the database's KiQueuedTable. */
static void
take_database_job(void *argument)
{
	const KiQueuedTable *queued = argument;
	List *tables;

	if (!queued->due && !ki_wait_is_over(NULL, queued->wait_xid))
		return;
	tables = ki_indexed_tables();
	ki_queue_take(&database_job, InvalidOid, true);
	MemoryContextSwitchTo(TopMemoryContext);
	database_tables = list_copy(tables);
}

/* Refills ready_tables.  Returns whether the database has work, due or not. */
static bool
poll_work_queue(void)
{
	static TimestampTz last_asked;
	TimestampTz now = GetCurrentTimestamp();
	bool ask = TimestampDifferenceExceeds(last_asked, now, WAITING_POLL_MS);
	List *tables = ki_queue_tables();
	bool any = tables != NIL;
	ListCell *cell;

	Assert(ready_tables == NIL);
	if (ask)
		last_asked = now;
	foreach(cell, tables)
	{
		KiQueuedTable *queued = lfirst(cell);
		bool ready = queued->due || (ask && queued->wait_xid != 0);

		if (ready && !OidIsValid(queued->table) && database_tables == NIL)
			(void) ki_run_transaction(take_database_job, queued);
		if (ready && OidIsValid(queued->table) && !is_assigned(queued->table))
			ready_tables = lappend(ready_tables, queued);
		else
			pfree(queued);
	}
	list_free(tables);
	return any;
}

static void
review_table(void *argument)
{
	ki_review_for_vacuum(*(Oid *) argument);
}

/* Returns whether any table may yet need a VACUUM. */
static bool
poll_vacuum_queue(void)
{
	bool any;
	List *tables;
	ListCell *cell;

	if (!ki_vacuum_is_enabled())
		return false;
	tables = ki_vacuum_queue_to_review(&any);
	foreach(cell, tables)
	{
		KiVacuumReview review;

		if (ki_must_leave() ||
			ki_run_transaction(review_table, &lfirst_oid(cell)))
			continue;

		/* Leave a table that raises errors to autovacuum. */
		review = ki_vacuum_queue_begin_review(lfirst_oid(cell));
		review.rows = (KiDeadRows){0};
		ki_vacuum_queue_end_review(&review, KI_VACUUM_NO);
	}
	list_free(tables);
	return any;
}

static void
admit_tables(void)
{
	if (database_tables != NIL && database_assignment == NULL)
	{
		KiJob job = database_job;

		job.table = llast_oid(database_tables);
		database_tables = list_delete_last(database_tables);
		database_assignment = ki_assignment_for_job(&job);
		assignments = lappend(assignments, database_assignment);
	}
	while (ready_tables != NIL && list_length(assignments) < MAX_PASSES)
	{
		KiQueuedTable *queued = linitial(ready_tables);

		ready_tables = list_delete_first(ready_tables);
		assignments = lappend(assignments, ki_assignment_from_queue(queued));
		pfree(queued);
	}
}

static int
count_long_passes(void)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, assignments)
		count += ((KiAssignment *) lfirst(cell))->nslices >= LONG_PASS_SLICES;
	return count;
}

/* Returns false if the assignment has been freed. */
static bool
advance(KiAssignment *assignment)
{
	if (!ki_assignment_advance(assignment))
		return false;
	if (assignment->nslices != LONG_PASS_SLICES ||
		count_long_passes() <= MAX_LONG_PASSES)
		return true;
	ki_assignment_abandon(assignment, LONG_PASS_DELAY_MS);
	return false;
}

/* Gives each assignment one slice.  Returns false if none could use it. */
static bool
run_round(void)
{
	bool worked = false;
	ListCell *cell;

	foreach(cell, assignments)
	{
		KiAssignment *assignment = lfirst(cell);
		bool is_for_database = assignment == database_assignment;

		if (ki_must_leave() || GetCurrentTimestamp() < assignment->not_before)
			continue;
		worked = true;
		if (advance(assignment))
			continue;
		assignments = foreach_delete_current(assignments, cell);
		if (is_for_database)
			database_assignment = NULL;
	}
	if (worked && assignments == NIL)
		pgstat_report_activity(STATE_IDLE, NULL);
	return worked;
}

static bool
has_work_in_hand(void)
{
	return assignments != NIL || ready_tables != NIL || database_tables != NIL;
}

/* True if we should give our worker slot to whoever is waiting for one. */
static bool
turn_is_over(void)
{
	static TimestampTz crowded_since;
	TimestampTz now = GetCurrentTimestamp();
	int doublings = database_tables != NIL ? database_job.interruptions : 0;
	ListCell *cell;

	if (!ki_cleaner_shared->crowded)
	{
		crowded_since = 0;
		return false;
	}
	if (crowded_since == 0)
		crowded_since = now;
	foreach(cell, assignments)
		doublings =
			Max(doublings, ((KiAssignment *) lfirst(cell))->job.interruptions);
	return !has_work_in_hand() ||
		   TimestampDifferenceExceeds(crowded_since, now,
									  TURN_MS << doublings);
}

static void
give_work_back(bool interrupted)
{
	ListCell *cell;

	foreach(cell, assignments)
	{
		KiAssignment *assignment = lfirst(cell);

		assignment->job.interruptions =
			Min(assignment->job.interruptions + interrupted, MAX_DOUBLINGS);
		ki_assignment_abandon(assignment, KI_RETRY_MS);
		assignments = foreach_delete_current(assignments, cell);
	}
	if (database_tables != NIL)
	{
		database_job.interruptions =
			Min(database_job.interruptions + interrupted, MAX_DOUBLINGS);
		ki_queue_give_back(&database_job, KI_RETRY_MS);
	}
}

/* Returns true if we stop because others need our slot. */
static bool
run_worker(void)
{
	TimestampTz next_poll = 0;

	do
	{
		if (GetCurrentTimestamp() >= next_poll)
		{
			bool wanted = poll_vacuum_queue();

			if (ready_tables == NIL)
				wanted |= poll_work_queue();
			if (!wanted && !has_work_in_hand())
				return false;
			pgstat_report_stat(true);
			next_poll =
				TimestampTzPlusMilliseconds(GetCurrentTimestamp(), POLL_MS);
		}
		admit_tables();
		if (!run_round())
			ki_sleep_until(next_poll);
	} while (!ki_must_leave() && !turn_is_over());

	return !ki_must_leave();
}

/* The argument is the database. */
void
ki_worker_main(Datum argument)
{
	ki_start_process(DatumGetObjectId(argument),
					 SignalHandlerForShutdownRequest);
	if (claim_database())
	{
		ki_pending_act_as_worker();
		pgstat_report_activity(STATE_IDLE, NULL);
		MemoryContextSwitchTo(TopMemoryContext);
		PG_TRY();
		{
			give_work_back(run_worker());
		}
		PG_CATCH();
		{
			/* An error between transactions, such as a cancel, ends us. */
			LWLockReleaseAll();
			give_work_back(false);
			PG_RE_THROW();
		}
		PG_END_TRY();
	}
	proc_exit(0);
}
