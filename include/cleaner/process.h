/*
 * process.h
 *	  How the cleaner's processes start, work and rest.
 */
#ifndef KILLIDX_CLEANER_PROCESS_H
#define KILLIDX_CLEANER_PROCESS_H

#include "postmaster/bgworker.h"
#include "utils/relcache.h"

#include "cleaner/queue.h"

/* The backend_type that pg_stat_activity shows. */
#define KI_LAUNCHER_TYPE "killidx launcher"
#define KI_WORKER_TYPE "killidx cleaner"

/* In a worker, its slot; otherwise NULL. */
extern KiWorker *ki_my_worker;

extern BackgroundWorker ki_describe_process(const char *type,
											const char *function);
extern void ki_connect(Oid database, pqsigfunc on_sigterm);
extern void ki_nap(long milliseconds);

extern void ki_begin_work(void);
extern void ki_end_work(void);
extern void ki_rest(void);
extern uint64 ki_oldest_xid(Relation heap);

#endif /* KILLIDX_CLEANER_PROCESS_H */
