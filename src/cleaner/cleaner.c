/*
 * cleaner.c
 *	  Sets up the background cleaner, and keeps it out of the way of commands
 *	  that need a database to themselves.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

#include "cleaner/cleaner.h"
#include "cleaner/pending.h"
#include "cleaner/work_queue.h"
#include "format/index.h"
#include "format/meta.h"

#define DEPARTURE_POLL_MICROSECONDS 5000

#define DEFAULT_SHARE 10
#define DEFAULT_KILOBYTES (8 * 1024)
#define LAUNCHER_RESTART_SECONDS 2

bool ki_cleaner = true;
int ki_cleaner_share = DEFAULT_SHARE;

static int cleaner_memory = DEFAULT_KILOBYTES;
static object_access_hook_type next_access_hook;

static const KiObserver observer = {
	.count = ki_note_event,
	.needs_visit = ki_note_block,
	.inserted = ki_note_insertion,
};

void
ki_describe_process(BackgroundWorker *process, const char *type,
					const char *function)
{
	memset(process, 0, sizeof(BackgroundWorker));
	process->bgw_flags =
		BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	process->bgw_start_time = BgWorkerStart_RecoveryFinished;
	process->bgw_restart_time = BGW_NEVER_RESTART;
	strlcpy(process->bgw_name, type, sizeof(process->bgw_name));
	strlcpy(process->bgw_type, type, sizeof(process->bgw_type));
	strlcpy(process->bgw_library_name, "killidx",
			sizeof(process->bgw_library_name));
	strlcpy(process->bgw_function_name, function,
			sizeof(process->bgw_function_name));
}

/*
 * The database is InvalidOid for the launcher.  A request to shut down does not
 * end the wait for a locked catalog, so that has a time limit.
 */
void
ki_start_process(Oid database)
{
	static const char *const overrides[][2] = {
		{"default_transaction_isolation", "read committed"},
		{"lock_timeout", "10s"},
		{"zero_damaged_pages", "off"},
	};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	for (size_t i = 0; i < lengthof(overrides); i++)
		SetConfigOption(overrides[i][0], overrides[i][1], PGC_SUSET,
						PGC_S_OVERRIDE);
}

/* Waits for the latch or, unless it is negative, for the time to pass. */
void
ki_nap(long milliseconds)
{
	(void) WaitLatch(MyLatch,
					 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH |
						 (milliseconds >= 0 ? WL_TIMEOUT : 0),
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/*
 * Commands that drop, copy, rename or move a database first lock it against new
 * connections, and then wait a few seconds for the old ones to go.
 */
bool
ki_database_is_wanted(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/*
 * Makes us the database's only worker until we exit, unless it has one.  An
 * advisory lock outlasts errors.  This one belongs to no database, so SQL
 * cannot name it.
 */
bool
ki_claim_database(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, KI_MAGIC, MyDatabaseId, 2);
	return LockAcquire(&tag, ExclusiveLock, true, true) !=
		   LOCKACQUIRE_NOT_AVAIL;
}

/* We read the processes without a lock, since none can newly connect there. */
static bool
has_worker(Oid database)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		int pid = process->pid;
		const char *type;

		if (pid == 0 || process->databaseId != database)
			continue;
		type = GetBackgroundWorkerTypeByPid(pid);
		if (type != NULL && strcmp(type, KI_WORKER_TYPE) == 0)
			return true;
	}
	return false;
}

/*
 * DROP DATABASE WITH (FORCE) fails at once on a process that its user may not
 * terminate.  So it first waits here for the worker, which has seen or will see
 * that the database is locked, and leave.
 */
static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int subid,
				 void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class, object, subid, argument);
	while (access == OAT_DROP && class == DatabaseRelationId &&
		   has_worker(object))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(DEPARTURE_POLL_MICROSECONDS);
	}
}

static void
register_launcher(void)
{
	BackgroundWorker launcher;

	ki_describe_process(&launcher, "killidx launcher", "ki_launcher_main");
	launcher.bgw_restart_time = LAUNCHER_RESTART_SECONDS;
	RegisterBackgroundWorker(&launcher);
}

void
ki_cleaner_init(void)
{
	DefineCustomBoolVariable("killidx.cleaner",
							 "Cleans killidx indexes in the background.",
							 "This needs killidx in shared_preload_libraries.",
							 &ki_cleaner, true, PGC_SIGHUP, 0, NULL, NULL,
							 NULL);
	DefineCustomIntVariable("killidx.cleaner_share",
							"Percentage of one process's time that the cleaner may work.",
							"Time spent waiting for the disk counts too.",
							&ki_cleaner_share, DEFAULT_SHARE, 1, 100,
							PGC_SIGHUP, 0, NULL, NULL, NULL);
	if (!process_shared_preload_libraries_in_progress)
		return;
	DefineCustomIntVariable("killidx.cleaner_memory",
							"Shared memory for the cleaner's pending work and counters.",
							NULL, &cleaner_memory, DEFAULT_KILOBYTES, 32,
							1024 * 1024, PGC_POSTMASTER, GUC_UNIT_KB, NULL,
							NULL, NULL);

	ki_board_init(cleaner_memory);
	ki_notes_init();
	ki_observer = &observer;
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	register_launcher();
}
