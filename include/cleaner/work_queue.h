/*
 * work_queue.h
 *	  The shared queue of tables that need a pass, with the blocks to visit.
 */
#ifndef KILLIDX_CLEANER_WORK_QUEUE_H
#define KILLIDX_CLEANER_WORK_QUEUE_H

#include "nodes/pg_list.h"

#include "cleaner/report.h"

/* A table with work in the queue.  InvalidOid stands for a whole database. */
typedef struct KiQueuedTable
{
	Oid table;
	bool due;		 /* its fresh work has gathered for long enough */
	uint64 wait_xid; /* other work waits until all see this ended; or zero */
} KiQueuedTable;

/* A table's work, taken out of the queue. */
typedef struct KiJob
{
	Oid table;
	int64 churn;	   /* as in KiReport */
	bool unlocated;	   /* likewise */
	bool sweep;		   /* read every leaf */
	bool recount;	   /* search the heap for dead rows that nobody reported */
	int failures;	   /* errors in a row so far */
	int interruptions; /* times in a row that it had to yield its worker */
	int nchunks;
	struct KiChunk *chunks;
} KiJob;

extern void ki_queue_init(void);

/* For backends */
extern void ki_queue_add(const KiReport *report);

/* For workers */
extern List *ki_queue_tables(void);
extern void ki_queue_take(KiJob *job, Oid table, bool with_waiting);
extern void ki_queue_give_back(const KiJob *job, int delay_ms);
extern void ki_queue_limit_churn(Oid table, int64 limit);
extern void ki_job_blocks(const KiJob *job, Oid relation, KiBlocks *blocks);

/* For the launcher */
extern List *ki_queue_databases(void);
extern bool ki_queue_request_recount(Oid database);
extern void ki_queue_forget_database(Oid database);

#endif /* KILLIDX_CLEANER_WORK_QUEUE_H */
