/*
 * worker.c
 *	  Does the jobs of one database, for as long as more are coming due.
 *
 * A table's job is a pass over its killidx indexes, and then a VACUUM if that
 * pays.  Any error or cancellation ends the process, and the job is tried again
 * later by another.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "cleaner/pass.h"
#include "cleaner/process.h"
#include "cleaner/tables.h"
#include "cleaner/vacuum.h"

/* We wait for a job that is due within this time, and look this often. */
#define LINGER (2 * KI_JOB_INTERVAL)
#define POLL_MS 200

typedef enum Outcome
{
	FINISHED,
	SET_BACK,
	TABLE_GONE
} Outcome;

/* The table that we work on, for messages; or NULL. */
static char *table_name;

PGDLLEXPORT void ki_worker_main(Datum argument);

/*
 * Gives each table of the database a job, in the order of their OIDs.  If the
 * queue fills up, we go on from there next time.
 */
static void
request_recounts(KiJob *job, TimestampTz *due)
{
	ListCell *cell;

	if (!OidIsValid(job->last_table) &&
		ki_queue_take_work(job, ki_oldest_xid(NULL)) == 0)
		return;
	foreach(cell, ki_indexed_tables())
	{
		if (lfirst_oid(cell) <= job->last_table)
			continue;
		if (!ki_queue_request_recount(MyDatabaseId, lfirst_oid(cell)))
		{
			*due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), POLL_MS);
			return;
		}
		job->last_table = lfirst_oid(cell);
	}
	job->last_table = InvalidOid;
	ki_queue_finish_work(job);
}

/* We are in a transaction, and end in one, though not always the same. */
static Outcome
clean_table(KiJob *job, TimestampTz *due)
{
	Relation heap;
	uint8 needs;

	if (!ConditionalLockRelationOid(job->table, AccessShareLock))
		return SET_BACK;
	heap = ki_open_heap(job->table);
	if (heap == NULL)
		return TABLE_GONE;
	table_name = ki_qualified_name(heap);
	needs = ki_queue_take_work(job, ki_oldest_xid(heap));
	ki_recall_truncation(job, heap);
	relation_close(heap, NoLock);

	if (needs != 0)
	{
		pgstat_report_activity(STATE_RUNNING,
							   psprintf("killidx: cleaning %s", table_name));
		if (!ki_pass_for_job(job, needs))
			return SET_BACK;
		ki_queue_finish_work(job);
		ki_end_work();
		ki_begin_work();
	}
	*due = ki_vacuum_if_due(job, table_name);
	return FINISHED;
}

static void
do_job(KiJob *job)
{
	Outcome outcome = FINISHED;
	TimestampTz due = 0;

	ki_begin_work();
	if (OidIsValid(job->table))
		outcome = clean_table(job, &due);
	else
		request_recounts(job, &due);
	ki_end_work();
	table_name = NULL;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	ki_my_worker->job = NULL;
	if (outcome == TABLE_GONE)
		ki_queue_forget(job);
	else
		ki_queue_put_back(job, outcome == FINISHED, due);
	LWLockRelease(ki_queue->lock);
	pgstat_report_activity(STATE_IDLE, NULL);
}

/* Workers have a turn before they make room, since starting one takes time. */
static bool
must_make_room(const KiJob *job, TimestampTz now)
{
	return ki_queue->unserved != 0 && ki_queue->unserved < job->due &&
		   (job->due > now || now > ki_my_worker->launched + KI_JOB_INTERVAL);
}

/*
 * Takes our database's first job if it is due.  Otherwise returns how many
 * milliseconds to wait for it, or -1 if we should exit: because none is due soon,
 * another worker is waiting already, or an earlier job needs our slot.
 */
static long
take_job(void)
{
	TimestampTz now = GetCurrentTimestamp();
	long wait = -1;
	KiJob *job;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	job = ki_queue_first_job(MyDatabaseId);
	if (job != NULL && job->due <= now + LINGER && !must_make_room(job, now) &&
		!ki_has_idle_worker(MyDatabaseId, ki_my_worker))
		wait = TimestampDifferenceMilliseconds(now, job->due);
	if (wait == 0)
	{
		ki_my_worker->job = job;
		job->has_worker = true;
	}
	ki_my_worker->is_idle = wait > 0;
	ki_my_worker->is_long = false;
	LWLockRelease(ki_queue->lock);
	return wait;
}

static void
run_worker(void)
{
	long wait = 0;

	/* VACUUM expects a context here that outlasts its transactions. */
	PortalContext = AllocSetContextCreate(TopMemoryContext, "killidx job",
										  ALLOCSET_DEFAULT_SIZES);
	while (wait >= 0)
	{
		if (wait == 0)
		{
			MemoryContextSwitchTo(PortalContext);
			do_job(ki_my_worker->job);
			MemoryContextReset(PortalContext);
			pgstat_report_stat(true);
			ki_rest();
		}
		else
			ki_nap(Min(wait, POLL_MS));
		wait = take_job();
	}
}

static void
name_table(void *argument)
{
	if (table_name != NULL)
		errcontext("killidx %s of table %s",
				   ki_my_worker->is_vacuuming ? "vacuum" : "cleaning",
				   table_name);
}

/*
 * The server's own message for a cancellation would blame a user.  After any
 * other error the next pass is a sweep, in case a dead row's key was the cause.
 */
static void
report_error(void)
{
	HOLD_INTERRUPTS();
	if (geterrcode() != ERRCODE_QUERY_CANCELED)
	{
		EmitErrorReport();
		if (ki_my_worker->job != NULL && !ki_my_worker->is_vacuuming)
			ki_my_worker->job->needs[KI_TAKEN] |= KI_NEEDS_SWEEP;
	}
	else if (ki_my_worker->is_vacuuming)
	{
		FlushErrorState();
		ereport(LOG, (errcode(ERRCODE_QUERY_CANCELED),
					  errmsg("canceling killidx vacuum task")));
	}
}

/* At exit, only the abort of an open transaction would release session locks. */
static void
release_locks(int code, Datum argument)
{
	AbortOutOfAnyTransaction();
	LockReleaseSession(DEFAULT_LOCKMETHOD);
}

static void
release_slot(int code, Datum argument)
{
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	if (ki_my_worker->job != NULL)
		ki_queue_put_back(ki_my_worker->job, false, 0);
	*ki_my_worker = (KiWorker){InvalidOid};
	ki_wake_launcher();
	LWLockRelease(ki_queue->lock);
}

/* Returns false if the launcher has given up on us. */
static bool
claim_slot(KiWorker *worker)
{
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	if (worker->job != NULL && worker->pid == 0)
	{
		worker->pid = MyProcPid;
		ki_my_worker = worker;
		before_shmem_exit(release_slot, (Datum) 0);
	}
	LWLockRelease(ki_queue->lock);
	return ki_my_worker != NULL;
}

/*
 * The argument is the number of our slot, which has our first job.  VACUUM runs
 * the owner's code, which can catch a cancellation, so SIGTERM must be fatal.
 */
void
ki_worker_main(Datum argument)
{
	static ErrorContextCallback callback = {.callback = name_table};

	if (!claim_slot(&ki_queue->workers[DatumGetInt32(argument)]))
		proc_exit(0);
	PG_TRY();
	{
		ki_connect(ki_my_worker->database, die);
		before_shmem_exit(release_locks, (Datum) 0);
		error_context_stack = &callback;
		run_worker();
	}
	PG_CATCH();
	{
		error_context_stack = &callback;
		report_error();
	}
	PG_END_TRY();
	proc_exit(0);
}
