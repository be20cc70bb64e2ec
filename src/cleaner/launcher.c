/*
 * launcher.c
 *	  Starts a worker for each database that has work.
 *
 * Workers take at most a quarter of the server's slots for such processes.
 * When that or the free slots are too few, the databases take turns.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "cleaner/cleaner.h"
#include "cleaner/work_queue.h"

#define ROUND_MS 500

/* However a worker ends, the next for its database starts no sooner. */
#define START_INTERVAL_MS 2000

typedef struct Launch
{
	Oid database;
	TimestampTz time;
	BackgroundWorkerHandle *handle; /* NULL once the worker has ended */
} Launch;

/* The latest for each database that had work then, oldest first. */
static List *launches;

PGDLLEXPORT void ki_launcher_main(Datum argument);

/* Without a database of our own, we cannot use the catalog's indexes. */
static bool
database_exists(Oid database)
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	bool exists = false;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	while (!exists && (tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_database row = (Form_pg_database) GETSTRUCT(tuple);

		/* A lower limit means that a DROP DATABASE was interrupted. */
		exists = row->oid == database && row->datconnlimit >= -1;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return exists;
}

static Launch *
launch_for(Oid database)
{
	ListCell *cell;

	foreach(cell, launches)
	{
		Launch *launch = lfirst(cell);

		if (launch->database == database)
			return launch;
	}
	return NULL;
}

/* Returns how many workers are still running. */
static int
review_launches(List *databases)
{
	int running = 0;
	ListCell *cell;

	foreach(cell, launches)
	{
		Launch *launch = lfirst(cell);
		pid_t pid;

		if (launch->handle != NULL &&
			GetBackgroundWorkerPid(launch->handle, &pid) == BGWH_STOPPED)
		{
			pfree(launch->handle);
			launch->handle = NULL;
		}
		if (launch->handle != NULL)
			running++;
		else if (!list_member_oid(databases, launch->database))
		{
			launches = foreach_delete_current(launches, cell);
			pfree(launch);
		}
	}
	return running;
}

/* Lists those that need a worker, the longest without one first. */
static List *
waiting_databases(List *databases)
{
	TimestampTz now = GetCurrentTimestamp();
	List *waiting = NIL;
	ListCell *cell;

	foreach(cell, databases)
	{
		if (launch_for(lfirst_oid(cell)) == NULL)
			waiting = lappend_oid(waiting, lfirst_oid(cell));
	}
	foreach(cell, launches)
	{
		const Launch *launch = lfirst(cell);

		if (launch->handle == NULL &&
			TimestampDifferenceExceeds(launch->time, now, START_INTERVAL_MS))
			waiting = lappend_oid(waiting, launch->database);
	}
	return waiting;
}

/* Returns false if the server has no free slot. */
static bool
start_worker(Oid database)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorker worker;
	BackgroundWorkerHandle *handle;
	bool started;

	ki_describe_process(&worker, KI_WORKER_TYPE, "ki_worker_main");
	worker.bgw_main_arg = ObjectIdGetDatum(database);
	worker.bgw_notify_pid = MyProcPid;
	started = RegisterDynamicBackgroundWorker(&worker, &handle);
	if (started)
	{
		Launch *launch = launch_for(database);

		if (launch == NULL)
			launch = palloc(sizeof(Launch));
		*launch = (Launch){database, GetCurrentTimestamp(), handle};
		launches = lappend(list_delete_ptr(launches, launch), launch);
	}
	MemoryContextSwitchTo(caller);
	return started;
}

static bool
is_open(Oid database)
{
	MemoryContext caller = CurrentMemoryContext;
	bool exists;

	if (ki_database_is_wanted(database))
		return false;
	exists = database_exists(database);
	MemoryContextSwitchTo(caller);
	if (!exists)
		ki_board_forget_database(database);
	return exists;
}

/* Returns whether there is any work to keep an eye on. */
static bool
run_round(void)
{
	List *databases = ki_cleaner ? ki_board_databases() : NIL;
	KiCrew crew = {review_launches(databases), false};
	List *waiting = waiting_databases(databases);
	ListCell *cell;

	foreach(cell, waiting)
	{
		crew.crowded = crew.nworkers >= Max(max_worker_processes / 4, 1);
		if (!crew.crowded && is_open(lfirst_oid(cell)))
		{
			crew.crowded = !start_worker(lfirst_oid(cell));
			crew.nworkers += !crew.crowded;
		}
		if (crew.crowded)
			break;
	}
	ki_board_set_crew(crew);
	return databases != NIL;
}

static void
sign_off(int code, Datum argument)
{
	ki_board_set_launcher(NULL);
}

void
ki_launcher_main(Datum argument)
{
	MemoryContext context;

	ki_start_process(InvalidOid);
	context = AllocSetContextCreate(TopMemoryContext, "killidx launcher",
									ALLOCSET_DEFAULT_SIZES);
	before_shmem_exit(sign_off, (Datum) 0);
	ki_board_set_launcher(MyLatch);

	while (!ShutdownRequestPending)
	{
		bool busy;

		MemoryContextSwitchTo(context);
		busy = run_round();
		MemoryContextReset(context);
		ki_nap(busy ? ROUND_MS : -1);
	}

	/* Unless the server is shutting down, this has us started again. */
	proc_exit(1);
}
