/*
 * cleaner.c
 *	  Sets up the background cleaner, and keeps it out of the way of commands
 *	  that need a database to themselves.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "base/counters.h"
#include "base/settings.h"
#include "cleaner/cleaner.h"
#include "cleaner/process.h"
#include "cleaner/report.h"

#define DEPARTURE_POLL_MICROSECONDS 5000

#define DEFAULT_SHARE 10
#define DEFAULT_KILOBYTES (8 * 1024)
#define LAUNCHER_RESTART_SECONDS 2

bool ki_cleaner = true;
bool ki_cleaner_vacuum = true;
int ki_cleaner_share = DEFAULT_SHARE;
bool ki_track_deletes = true;

static int cleaner_memory = DEFAULT_KILOBYTES;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

/* The counters get a quarter of our memory, and the queue the rest. */
#define COUNTERS_SIZE ((Size) cleaner_memory * 1024 / 4)
#define QUEUE_SIZE (3 * COUNTERS_SIZE)

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(COUNTERS_SIZE);
	ki_queue_reserve(QUEUE_SIZE);
}

static void
place_memory(void)
{
	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	ki_counters_place(COUNTERS_SIZE);
	ki_queue_place(QUEUE_SIZE);
	LWLockRelease(AddinShmemInitLock);
}

/*
 * True if one of our processes is connected to the database.  The caller has
 * locked it against new connections, so we can do without ProcArrayLock.
 */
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
 * terminate, so we make it wait for ours first.  The launcher notices that the
 * database is locked, and stops them.
 */
void
ki_cleaner_leave_database(Oid database)
{
	while (has_worker(database))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(DEPARTURE_POLL_MICROSECONDS);
	}
}

static void
register_launcher(void)
{
	BackgroundWorker launcher =
		ki_describe_process(KI_LAUNCHER_TYPE, "ki_launcher_main");

	launcher.bgw_restart_time = LAUNCHER_RESTART_SECONDS;
	RegisterBackgroundWorker(&launcher);
}

static void
define_settings(void)
{
	ki_define_switch("killidx.cleaner",
					 "Cleans killidx indexes in the background.",
					 "This needs killidx in shared_preload_libraries.",
					 &ki_cleaner, PGC_SIGHUP);
	DefineCustomIntVariable("killidx.cleaner_share",
							"Percentage of one process's time that the cleaner may work.",
							"Time spent waiting for the disk counts too.",
							&ki_cleaner_share, DEFAULT_SHARE, 1, 100,
							PGC_SIGHUP, KI_SETTING_FLAGS, NULL, NULL, NULL);
	ki_define_switch("killidx.cleaner_vacuum",
					 "Lets the cleaner start VACUUM on a table when that pays.",
					 "This also needs autovacuum to be on for the table.",
					 &ki_cleaner_vacuum, PGC_SIGHUP);
	ki_define_switch("killidx.track_deletes",
					 "Reports deleted and updated rows to the cleaner.",
					 "When off, their entries are left to scans and VACUUM.",
					 &ki_track_deletes, PGC_SUSET);

	/*
	 * Without preloading this setting has no effect, but it must exist, or a
	 * value left in the configuration would draw a warning in every session.
	 * The server then does not allow PGC_POSTMASTER.
	 */
	DefineCustomIntVariable("killidx.cleaner_memory",
							"Shared memory for the cleaner's pending work and counters.",
							NULL, &cleaner_memory, DEFAULT_KILOBYTES, 32,
							1024 * 1024,
							process_shared_preload_libraries_in_progress ?
								PGC_POSTMASTER :
								PGC_SIGHUP,
							KI_SETTING_FLAGS | GUC_UNIT_KB, NULL, NULL, NULL);
}

void
ki_cleaner_init(void)
{
	define_settings();
	if (!process_shared_preload_libraries_in_progress)
		return;

	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = place_memory;
	ki_reports_init();

	/*
	 * pg_upgrade relies on the old cluster's files staying as they are.  The new
	 * cluster's tables are empty until it replaces their files, so a VACUUM would
	 * advance relfrozenxid past the rows to come.  Autovacuum stays away too.
	 */
	if (!IsBinaryUpgrade)
		register_launcher();
}
