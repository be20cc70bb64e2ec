/*
 * launcher.c
 *	  Starts a worker for each database that has work, and a process for each
 *	  VACUUM that a worker requests.
 *
 * Workers take at most a quarter of max_worker_processes.  VACUUMs may take
 * what the workers leave of that, and one slot more.  When slots are short, the
 * databases take turns.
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
#include "cleaner/process.h"
#include "cleaner/vacuum_policy.h"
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

typedef struct Vacuum
{
	KiRelationKey table;
	BackgroundWorkerHandle *handle;
} Vacuum;

/* These lists live in TopMemoryContext. */
static List *launches; /* each busy database's latest worker, oldest first */
static List *vacuums;  /* those that have not ended */
static List *databases_to_recount;

PGDLLEXPORT void ki_launcher_main(Datum argument);

/*
 * Lists the OIDs of all databases, or only of those in which sessions work.
 * Without a database of our own, we cannot use the catalog's indexes.
 */
static List *
list_databases(bool only_ordinary)
{
	MemoryContext caller = CurrentMemoryContext;
	List *result = NIL;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(caller);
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
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return result;
}

/*
 * The queues are empty after a restart or a promotion, whatever work there was.
 * So each database has its dead rows counted afresh, as the queue has room.
 */
static void
request_recounts(void)
{
	while (databases_to_recount != NIL &&
		   ki_queue_request_recount(llast_oid(databases_to_recount)))
		databases_to_recount = list_delete_last(databases_to_recount);
	if (databases_to_recount == NIL)
		ki_cleaner_shared->recounts_requested = true;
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

/* Forgets the workers that have ended for good.  Returns how many still run. */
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

/* Lists the databases that need a worker, the longest without one first. */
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

/* Returns NULL if the server has no free slot. */
static BackgroundWorkerHandle *
start_process(const char *type, const char *function, KiRelationKey key)
{
	BackgroundWorker process;
	BackgroundWorkerHandle *handle;

	Assert(CurrentMemoryContext == TopMemoryContext);
	ki_describe_process(&process, type, function);
	process.bgw_main_arg = ObjectIdGetDatum(key.database);
	memcpy(process.bgw_extra, &key.relation, sizeof(key.relation));
	process.bgw_notify_pid = MyProcPid;
	return RegisterDynamicBackgroundWorker(&process, &handle) ? handle : NULL;
}

static bool
start_worker(Oid database)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle =
		start_process(KI_WORKER_TYPE, "ki_worker_main",
					  (KiRelationKey){database, InvalidOid});

	if (handle != NULL)
	{
		Launch *launch = launch_for(database);

		if (launch == NULL)
			launch = palloc(sizeof(Launch));
		*launch = (Launch){database, GetCurrentTimestamp(), handle};
		launches = lappend(list_delete_ptr(launches, launch), launch);
	}
	MemoryContextSwitchTo(caller);
	return handle != NULL;
}

static bool
start_vacuum(KiRelationKey table)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle =
		start_process(KI_VACUUM_WORKER_TYPE, "ki_vacuum_worker_main", table);

	if (handle != NULL)
	{
		Vacuum *vacuum = palloc(sizeof(Vacuum));

		*vacuum = (Vacuum){table, handle};
		vacuums = lappend(vacuums, vacuum);
		ki_vacuum_queue_started(table);
	}
	MemoryContextSwitchTo(caller);
	return handle != NULL;
}

/* A running VACUUM does not check whether it must leave, so we end it. */
static void
review_vacuums(void)
{
	ListCell *cell;

	foreach(cell, vacuums)
	{
		Vacuum *vacuum = lfirst(cell);
		pid_t pid;

		if (GetBackgroundWorkerPid(vacuum->handle, &pid) == BGWH_STOPPED)
		{
			ki_vacuum_queue_ended(vacuum->table);
			vacuums = foreach_delete_current(vacuums, cell);
			pfree(vacuum->handle);
			pfree(vacuum);
		}
		else if (!ki_vacuum_is_enabled() ||
				 ki_database_is_wanted(vacuum->table.database))
			TerminateBackgroundWorker(vacuum->handle);
	}
}

/* True if we may connect.  A database that is gone loses its work here. */
static bool
is_open(Oid database)
{
	if (ki_database_is_wanted(database))
		return false;
	if (list_member_oid(list_databases(false), database))
		return true;
	ki_queue_forget_database(database);
	ki_vacuum_queue_forget_database(database);
	return false;
}

static int
max_workers(void)
{
	return Max(max_worker_processes / 4, 1);
}

/* Returns false if the server has run out of slots. */
static bool
start_vacuums(int nworkers)
{
	KiRelationKey table;

	while (nworkers + list_length(vacuums) <= max_workers() &&
		   ki_vacuum_queue_next_request(&table))
	{
		if (!is_open(table.database))
		{
			/* Count that as a failed run, so that it is put off. */
			ki_vacuum_queue_started(table);
			ki_vacuum_queue_ended(table);
		}
		else if (!start_vacuum(table))
			return false;
	}
	return true;
}

/* Returns false if a database is left waiting for a slot. */
static bool
start_workers(List *databases, int nworkers)
{
	List *waiting = waiting_databases(databases);
	ListCell *cell;

	foreach(cell, waiting)
	{
		if (nworkers >= max_workers())
			return false;
		if (!is_open(lfirst_oid(cell)))
			continue;
		if (!start_worker(lfirst_oid(cell)))
			return false;
		nworkers++;
	}
	return true;
}

/* Returns whether another round is needed even if nobody wakes us. */
static bool
run_round(void)
{
	List *databases = NIL;
	bool room = true;
	int nworkers;

	ki_cleaner_shared->share = ki_cleaner_share;
	request_recounts();
	review_vacuums();
	if (ki_cleaner)
		databases = ki_queue_databases();
	if (ki_vacuum_is_enabled())
		databases =
			list_concat_unique_oid(databases, ki_vacuum_queue_databases());

	nworkers = review_launches(databases);
	if (ki_vacuum_is_enabled())
		room = start_vacuums(nworkers);
	room &= start_workers(databases, nworkers);
	ki_cleaner_shared->crowded = !room;
	return databases != NIL || vacuums != NIL || !room;
}

/* Our successor could not stop our VACUUMs, and DROP DATABASE waits for them. */
static void
sign_off(int code, Datum argument)
{
	ListCell *cell;

	ki_cleaner_shared->launcher = NULL;
	foreach(cell, vacuums)
		TerminateBackgroundWorker(((Vacuum *) lfirst(cell))->handle);
}

void
ki_launcher_main(Datum argument)
{
	MemoryContext context;

	ki_start_process(InvalidOid, SignalHandlerForShutdownRequest);
	context = AllocSetContextCreate(TopMemoryContext, "killidx launcher",
									ALLOCSET_DEFAULT_SIZES);
	before_shmem_exit(sign_off, (Datum) 0);
	ki_cleaner_shared->launcher = MyLatch;
	ki_vacuum_queue_cancel_requests();
	MemoryContextSwitchTo(TopMemoryContext);
	if (!ki_cleaner_shared->recounts_requested)
		databases_to_recount = list_databases(true);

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
