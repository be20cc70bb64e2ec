/*
 * process.c
 *	  What the cleaner's processes have in common: how they start, rest between
 *	  short transactions, and learn that they must exit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/assertions.h"
#include "cleaner/budget.h"
#include "cleaner/cleaner.h"
#include "cleaner/process.h"
#include "compat/version.h"

/* A shorter rest is put off, and added to the next. */
#define SHORTEST_REST_MS 10

/* A sleeping process checks this often whether it must leave. */
#define LONGEST_NAP_MS 200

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

/* Neither a reload nor the database's settings can change the value again. */
void
ki_override_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

/*
 * Settings that are meant for sessions must not end us, hamper us, or run their
 * choice of code.  statement_timeout and the idle timeouts need no override,
 * since only a session's main loop starts those timers.
 */
static void
override_session_settings(void)
{
	static const char *const overrides[][2] = {
		{"default_transaction_isolation", "read committed"},
		{"exit_on_error", "off"},
		/* A shutdown request does not end a wait for a locked catalog. */
		{"lock_timeout", "10s"},
		{"max_parallel_workers_per_gather", "0"},
		{"role", "none"},
		{"search_path", "pg_catalog, pg_temp"},
		{"stats_fetch_consistency", "none"},
		{"synchronous_commit", "local"},
		{"zero_damaged_pages", "off"},
	};

	for (size_t i = 0; i < lengthof(overrides); i++)
		ki_override_setting(overrides[i][0], overrides[i][1]);
}

/* Connects as a superuser.  The database is InvalidOid for the launcher. */
void
ki_start_process(Oid database, pqsigfunc on_sigterm)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, on_sigterm);
	BackgroundWorkerUnblockSignals();

	/* Connecting takes a transaction already. */
	KI_SINCE_17(ki_override_setting("transaction_timeout", "0"));
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	override_session_settings();
}

/*
 * True if a command is about to drop, copy, rename or move the database.  Such
 * commands lock it against new connections, and then wait a few seconds for the
 * old ones to go.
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

/* Once this has returned true, it always will. */
bool
ki_must_leave(void)
{
	static bool leaving;

	leaving = leaving || ShutdownRequestPending || !ki_cleaner ||
			  ki_database_is_wanted(MyDatabaseId);
	return leaving;
}

/* Returns early if the process must leave. */
void
ki_sleep_until(TimestampTz end)
{
	long left;

	while (!ki_must_leave() &&
		   (left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												   end)) > 0)
		ki_nap(Min(left, LONGEST_NAP_MS));
}

/* Rests for as long as the work since "began" requires. */
void
ki_rest_after(TimestampTz began)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz end = ki_budget_charge(began, now);

	if (TimestampDifferenceExceeds(now, end, SHORTEST_REST_MS))
		ki_sleep_until(end);
	else
		ki_nap(0);
}

/*
 * Runs an action in a transaction with a snapshot, and then rests.  If the
 * action fails, this logs the error and returns false.
 */
bool
ki_run_transaction(void (*action)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool succeeded = false;

	SetCurrentStatementStartTimestamp();
	PG_TRY();
	{
		StartTransactionCommand();
		PushActiveSnapshot(GetTransactionSnapshot());
		action(argument);
		AssertNoPageLocked();
		PopActiveSnapshot();
		CommitTransactionCommand();
		succeeded = true;
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	ki_rest_after(GetCurrentStatementStartTimestamp());
	return succeeded;
}
