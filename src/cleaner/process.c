/*
 * process.c
 *	  How the cleaner's processes start, work and rest.
 *
 * A worker keeps within killidx.cleaner_share by resting after each piece of
 * work, with no lock and no snapshot.  The busy workers divide the share evenly.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/pg_rusage.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/assertions.h"
#include "cleaner/cleaner.h"
#include "cleaner/process.h"
#include "compat/version.h"
#include "format/horizon.h"

/* A shorter rest is put off, and added to the next. */
#define SHORTEST_REST_MS 10

/* Waiting counts as work up to this much for each block read.  The rest is sleep. */
#define SLOWEST_READ_US 2000

KiWorker *ki_my_worker;

static TimestampTz work_began;
static int64 effort_before;
static int64 unrested_work; /* in microseconds */

BackgroundWorker
ki_describe_process(const char *type, const char *function)
{
	BackgroundWorker process = {.bgw_library_name = "killidx"};

	process.bgw_flags =
		BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	process.bgw_start_time = BgWorkerStart_RecoveryFinished;
	process.bgw_restart_time = BGW_NEVER_RESTART;
	strlcpy(process.bgw_name, type, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, type, sizeof(process.bgw_type));
	strlcpy(process.bgw_function_name, function,
			sizeof(process.bgw_function_name));
	return process;
}

/*
 * Connects as a superuser.  The database is InvalidOid for the launcher.
 *
 * Settings that are meant for sessions must not end us, hamper us, or run their
 * choice of code.  statement_timeout and the idle timeouts need no override,
 * since only a session's main loop starts those timers.
 */
void
ki_connect(Oid database, pqsigfunc on_sigterm)
{
	static const char *const overrides[][2] = {
		{"default_transaction_isolation", "read committed"},
		{"exit_on_error", "off"},
		{"lock_timeout", "0"},
		{"max_parallel_workers_per_gather", "0"},
		{"role", "none"},
		{"search_path", "pg_catalog, pg_temp"},
		{"stats_fetch_consistency", "none"},
		{"synchronous_commit", "local"},
		{"zero_damaged_pages", "off"},
	};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, on_sigterm);
	BackgroundWorkerUnblockSignals();

	/* Connecting takes a transaction already. */
	KI_SINCE_17(SetConfigOption("transaction_timeout", "0", PGC_SUSET,
								PGC_S_OVERRIDE));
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
	Assert(!IsTransactionState());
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

/* The most microseconds that this process can have worked so far. */
static int64
effort(void)
{
	PGRUsage usage;

	pg_rusage_init(&usage);
	return (usage.ru.ru_utime.tv_sec + usage.ru.ru_stime.tv_sec) *
			   USECS_PER_SEC +
		   usage.ru.ru_utime.tv_usec + usage.ru.ru_stime.tv_usec +
		   pgBufferUsage.shared_blks_read * SLOWEST_READ_US;
}

/* Starts a transaction with a snapshot, and stays in the caller's context. */
void
ki_begin_work(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	work_began = GetCurrentStatementStartTimestamp();
	effort_before = effort();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(caller);
}

/* Commits.  VACUUM may have replaced our transaction and its snapshot. */
void
ki_end_work(void)
{
	MemoryContext caller = CurrentMemoryContext;

	AssertNoPageLocked();
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	unrested_work += Min(Max(GetCurrentTimestamp() - work_began, 0),
						 effort() - effort_before);
}

static long
milliseconds_owed(void)
{
	int busy = 0;

	/* This needs no lock, since a stale count only bends the share a little. */
	foreach_worker(worker)
		busy += OidIsValid(worker->database) && !worker->is_idle;
	return (long) (unrested_work * (100 * busy - ki_cleaner_share) /
				   ki_cleaner_share / 1000);
}

/*
 * Rests for the work done so far.  A new share takes effect at once.  The last
 * worker that is free for short jobs cuts a long rest short.
 */
void
ki_rest(void)
{
	TimestampTz began = GetCurrentTimestamp();
	long left;

	ki_nap(0);
	left = milliseconds_owed();
	if (left > 0 && left < SHORTEST_REST_MS)
		return;
	while (left > 0 &&
		   (!TimestampDifferenceExceeds(began, GetCurrentTimestamp(),
										KI_LONG_JOB_MS) ||
			ki_queue_allow_long_job(ki_my_worker)))
	{
		ki_nap(Min(left, 1000));
		left = milliseconds_owed() -
			   TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());
	}
	unrested_work = 0;
}

/*
 * Every snapshot that could read the table sees the transactions before this one
 * as ended.  With no table, the snapshots of all databases count.  This also
 * refreshes the horizon that tidying and pruning go by.
 */
uint64
ki_oldest_xid(Relation heap)
{
	TransactionId oldest = GetOldestNonRemovableTransactionId(heap);

	return ki_widen_xid(oldest, ki_next_xid());
}
