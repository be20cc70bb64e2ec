/*
 * launcher.c
 *	  Starts a worker when a job is due, and stops one that is in the way.
 *
 * A worker can be busy in the server's VACUUM for any length of time, so it
 * cannot watch for itself.  We cancel it, upon which it exits and its job goes
 * back into the queue.
 */
#include "postgres.h"

#include <signal.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cleaner/cleaner.h"
#include "cleaner/process.h"
#include "cleaner/vacuum.h"
#include "compat/autovacuum.h"

#define ROUND_MS 200

/* We look this often for a command that waits for a VACUUM, or for a pass. */
#define VACUUM_WATCH_MS 10
#define PASS_WATCH_MS 50

/* A worker that has not started by now never will, as when fork() failed. */
#define START_TIMEOUT_MS 10000

PGDLLEXPORT void ki_launcher_main(Datum argument);

/*
 * Lists the OIDs of all databases, or only of those in which sessions work.
 * Without a database of our own, we cannot use the catalog's indexes.
 */
static List *
list_databases(bool only_ordinary)
{
	List *result = NIL;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;

	ki_begin_work();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_database row = (Form_pg_database) GETSTRUCT(tuple);

		/* A lower limit means that a DROP DATABASE was interrupted. */
		if (row->datconnlimit >= -1 &&
			(!only_ordinary || (row->datallowconn && !row->datistemplate)))
			result = lappend_oid(result, row->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	ki_end_work();
	return result;
}

/*
 * The queue is empty after a restart or a promotion, whatever work there was.
 * So each database has its dead rows counted afresh, as the queue has room.
 */
static List *
request_recounts(List *databases)
{
	while (databases != NIL &&
		   ki_queue_request_recount(llast_oid(databases), InvalidOid))
		databases = list_delete_last(databases);
	ki_queue->has_recounted = databases == NIL;
	return databases;
}

/*
 * Commands that drop, copy, rename or move a database lock it against new
 * connections, and then wait a few seconds for the old ones to go.
 */
static bool
is_locked_for_ddl(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

static bool
is_in_the_way(const KiWorker *worker)
{
	if (!ki_cleaner || is_locked_for_ddl(worker->database))
		return true;
	if (worker->is_vacuuming && !ki_vacuum_is_enabled())
		return true;
	return worker->job != NULL &&
		   ki_blocks_a_command(worker->pid, worker->database);
}

/* The caller holds the lock exclusively. */
static void
cancel_launch(KiWorker *worker)
{
	ki_queue_put_back(worker->job, false, 0);
	*worker = (KiWorker){InvalidOid};
}

/*
 * Commits wait for our lock, so we judge a copy of the slot without it.  A worker
 * clears its PID under that lock before it exits, so we signal no other process.
 */
static void
watch_worker(KiWorker *worker)
{
	KiWorker seen;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	if (worker->pid == 0 && worker->job != NULL &&
		TimestampDifferenceExceeds(worker->launched, GetCurrentTimestamp(),
								   START_TIMEOUT_MS))
		cancel_launch(worker);
	seen = *worker;
	LWLockRelease(ki_queue->lock);

	if (seen.pid == 0 || !is_in_the_way(&seen))
		return;
	LWLockAcquire(ki_queue->lock, LW_SHARED);
	if (worker->pid == seen.pid)
		(void) kill(seen.pid, SIGINT);
	LWLockRelease(ki_queue->lock);
}

/* Returns how soon to look again, or -1 if there is no worker. */
static long
watch_workers(void)
{
	long timeout = -1;

	foreach_worker(worker)
	{
		if (!OidIsValid(worker->database))
			continue;
		watch_worker(worker);
		if (timeout != VACUUM_WATCH_MS)
			timeout = worker->is_vacuuming ? VACUUM_WATCH_MS : PASS_WATCH_MS;
	}
	return timeout;
}

/*
 * Gives a job to a new process, which waits for our lock before it looks at its
 * slot.  Returns false if we or the server have no slot free.
 */
static bool
launch(KiJob *job)
{
	BackgroundWorker process =
		ki_describe_process(KI_WORKER_TYPE, "ki_worker_main");

	foreach_worker(worker)
	{
		if (OidIsValid(worker->database))
			continue;
		process.bgw_main_arg = Int32GetDatum(worker - ki_queue->workers);
		process.bgw_notify_pid = MyProcPid;
		if (!RegisterDynamicBackgroundWorker(&process, NULL))
			return false;
		*worker = (KiWorker){job->database, 0, GetCurrentTimestamp(), job};
		job->has_worker = true;
		return true;
	}
	return false;
}

/*
 * Starts workers for the jobs that are due.  Returns when the next will be, or
 * zero if there is none.  We read pg_database after the jobs that are due were
 * reported, so a database that is missing from it has been dropped.
 */
static TimestampTz
start_workers(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *databases = NIL;
	TimestampTz next;
	KiJob *job;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	while ((job = ki_queue_first_job(InvalidOid)) != NULL && job->due <= now)
	{
		if (databases == NIL)
		{
			LWLockRelease(ki_queue->lock);
			databases = list_databases(false);
			LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
		}
		else if (!list_member_oid(databases, job->database))
			ki_queue_forget(job);
		else if (is_locked_for_ddl(job->database))
			ki_queue_put_back(job, false, 0);
		else if (!launch(job))
			break;
	}
	next = job != NULL ? job->due : 0;
	ki_queue->unserved = next <= now ? next : 0;
	LWLockRelease(ki_queue->lock);
	return next;
}

/* Returns how long to sleep unless we are woken, or -1 for ever. */
static long
run_round(void)
{
	static TimestampTz last_search;
	TimestampTz now = GetCurrentTimestamp();
	long timeout = ROUND_MS;
	long watch;

	if (!ki_cleaner)
		timeout = -1;
	else if (now < last_search ||
			 TimestampDifferenceExceeds(last_search, now, ROUND_MS / 2))
	{
		TimestampTz next = start_workers();

		timeout = next == 0 ? -1 :
							  Max(TimestampDifferenceMilliseconds(now, next),
								  ROUND_MS);
		last_search = now;
	}
	watch = watch_workers();
	return watch >= 0 ? watch : timeout;
}

/* Nobody would watch the workers until our successor starts. */
static void
sign_off(int code, Datum argument)
{
	LWLockReleaseAll();
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	ki_queue->launcher = NULL;
	foreach_worker(worker)
	{
		if (worker->pid != 0)
			(void) kill(worker->pid, SIGINT);
		else if (worker->job != NULL)
			cancel_launch(worker);
	}
	LWLockRelease(ki_queue->lock);
}

void
ki_launcher_main(Datum argument)
{
	MemoryContext round;
	List *to_recount;

	ki_connect(InvalidOid, SignalHandlerForShutdownRequest);
	before_shmem_exit(sign_off, (Datum) 0);
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	ki_queue->launcher = MyLatch;
	LWLockRelease(ki_queue->lock);

	MemoryContextSwitchTo(TopMemoryContext);
	to_recount = ki_queue->has_recounted ? NIL : list_databases(true);
	round = AllocSetContextCreate(TopMemoryContext, "killidx launcher",
								  ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(round);
	while (!ShutdownRequestPending)
	{
		to_recount = request_recounts(to_recount);
		ki_nap(run_round());
		MemoryContextReset(round);
	}

	/* Unless the server is shutting down, this has us started again. */
	proc_exit(1);
}
