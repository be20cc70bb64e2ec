/*
 * process.h
 *	  What the cleaner's processes have in common.
 */
#ifndef KILLIDX_CLEANER_PROCESS_H
#define KILLIDX_CLEANER_PROCESS_H

#include "datatype/timestamp.h"
#include "postmaster/bgworker.h"

/* The backend_type that pg_stat_activity shows. */
#define KI_LAUNCHER_TYPE "killidx launcher"
#define KI_WORKER_TYPE "killidx cleaner"
#define KI_VACUUM_WORKER_TYPE "killidx vacuum"

extern void ki_describe_process(BackgroundWorker *process, const char *type,
								const char *function);
extern void ki_start_process(Oid database, pqsigfunc on_sigterm);
extern void ki_override_setting(const char *name, const char *value);
extern bool ki_database_is_wanted(Oid database);
extern void ki_nap(long milliseconds);

/* For processes that are connected to a database */
extern bool ki_must_leave(void);
extern void ki_sleep_until(TimestampTz end);
extern void ki_rest_after(TimestampTz began);
extern bool ki_run_transaction(void (*action)(void *), void *argument);

#endif /* KILLIDX_CLEANER_PROCESS_H */
