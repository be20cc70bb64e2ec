/*
 * cleaner.h
 *	  The background cleaner's settings, and what its processes share.
 */
#ifndef KILLIDX_CLEANER_CLEANER_H
#define KILLIDX_CLEANER_CLEANER_H

#include "postmaster/bgworker.h"

/* As pg_stat_activity shows it. */
#define KI_WORKER_TYPE "killidx cleaner"

extern bool ki_cleaner;
extern int ki_cleaner_share;

extern void ki_cleaner_init(void);

extern void ki_describe_process(BackgroundWorker *process, const char *type,
								const char *function);
extern void ki_start_process(Oid database);
extern void ki_nap(long milliseconds);
extern bool ki_database_is_wanted(Oid database);
extern bool ki_claim_database(void);

#endif /* KILLIDX_CLEANER_CLEANER_H */
