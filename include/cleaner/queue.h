/*
 * queue.h
 *	  The cleaner's shared memory: a job for each table that has work, and the
 *	  workers that do the jobs.
 *
 * All of it is hints.  An OID or a block number may outlive what it named, so
 * whoever acts on one must check what is there now.  One lock covers all that
 * more than one process writes.
 */
#ifndef KILLIDX_CLEANER_QUEUE_H
#define KILLIDX_CLEANER_QUEUE_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"
#include "nodes/pg_list.h"
#include "storage/block.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

/* A job gathers reports for this long, and is looked at no more often. */
#define KI_JOB_INTERVAL USECS_PER_SEC

/* A pass or a rest that has lasted this long makes its job a long one. */
#define KI_LONG_JOB_MS 2000

/* A job's work is kept in three sets. */
typedef enum KiWorkSet
{
	KI_FRESH,	/* reported since a worker last looked */
	KI_WAITING, /* of no use until older snapshots have ended */
	KI_TAKEN,	/* by a worker; it stays until a pass has finished */
	KI_NUM_SETS
} KiWorkSet;

/* What a set asks for, besides visits to its blocks */
#define KI_NEEDS_PASS 0x01 /* set whenever it is not empty */
#define KI_NEEDS_HEAP 0x02 /* the heap blocks of some dead rows are unknown */
#define KI_NEEDS_RECOUNT 0x04 /* reports were lost, so search the table */
#define KI_NEEDS_SWEEP 0x08	  /* use no dead row's key */

/*
 * The rows that have died since the last VACUUM move from "recent" through
 * "aging" to "removable".  The middle step lets a count become removable even if
 * rows never stop dying.
 */
typedef struct KiDeadRows
{
	int64 recent;	 /* deleted by transactions up to "recent_xid" */
	int64 aging;	 /* deleted by transactions up to "aging_xid" */
	int64 removable; /* dead to every snapshot */
	uint64 recent_xid;
	uint64 aging_xid;
	TimestampTz last_death;
	TimestampTz as_of; /* the counts allow for any VACUUM before this */
} KiDeadRows;

typedef struct KiJob
{
	Oid database;
	Oid table; /* InvalidOid: ask for a recount of each of its tables */
	dlist_node link;
	Oid parent;		 /* for a TOAST table, the one that it serves */
	TimestampTz due; /* zero if there is nothing to do */
	bool has_worker;
	uint8 setbacks; /* times in a row that it could not be finished */

	uint8 needs[KI_NUM_SETS];
	slist_head chunks; /* the blocks of all sets */
	uint64 wait_xid;   /* KI_WAITING waits until all see this as ended */
	int64 died;		   /* rows reported since a worker last looked */
	uint64 died_xid;   /* the newest of their deleters */
	TimestampTz died_at;

	/* The rest belongs to the job's worker, which needs no lock for it. */
	KiDeadRows dead;
	int64 unsought;		   /* dead rows that no pass has looked for */
	int64 untruncated;	   /* rows vacuumed with truncation off */
	TimestampTz truncated; /* when VACUUM last had it on */
	TimestampTz rested;	   /* the table gets no VACUUM before this */
	Oid last_table;		   /* for a whole database, how far it has got */
} KiJob;

typedef struct KiWorker
{
	Oid database; /* InvalidOid if the slot is free */
	int pid;	  /* zero until the process has started */
	TimestampTz launched;
	KiJob *job;
	bool is_idle; /* waits for a job, and owes no rest */
	bool is_long; /* see ki_queue_allow_long_job */
	bool is_vacuuming;
} KiWorker;

typedef struct KiQueue
{
	LWLock *lock;
	dlist_head jobs;	  /* those with nothing to do come first */
	Latch *launcher;	  /* NULL while there is none */
	bool has_recounted;	  /* every database got a job after the start */
	TimestampTz unserved; /* when the first job that lacks a worker was due */
	int nworkers;
	KiWorker workers[FLEXIBLE_ARRAY_MEMBER];
} KiQueue;

/* What one transaction tells the cleaner about one table or index. */
typedef struct KiReport
{
	Oid table;
	Oid relation; /* the table again, or one of its indexes */
	Oid parent;
	KiWorkSet set;
	uint8 needs;
	int64 died; /* rows of the table */
} KiReport;

/* NULL unless the library is preloaded. */
extern KiQueue *ki_queue;

#define foreach_worker(worker) \
	for (KiWorker * (worker) = ki_queue->workers; \
		 (worker) < ki_queue->workers + ki_queue->nworkers; (worker)++)

/* Lists hold block numbers as OIDs, which are the same kind of integer. */
static inline List *
ki_append_block(List *blocks, BlockNumber block)
{
	if (blocks != NIL && llast_oid(blocks) == block)
		return blocks;
	return lappend_oid(blocks, block);
}

static inline void
ki_sort_blocks(List *blocks)
{
	list_sort(blocks, list_oid_cmp);
	list_deduplicate_oid(blocks);
}

extern void ki_queue_reserve(Size size);
extern void ki_queue_place(Size size);
extern void ki_wake_launcher(void);

extern void ki_queue_add(const KiReport *report, const List *blocks);
extern bool ki_queue_request_recount(Oid database, Oid table);
extern uint8 ki_queue_take_work(KiJob *job, uint64 horizon);
extern List *ki_queue_taken_blocks(KiJob *job, Oid relation);
extern void ki_queue_finish_work(KiJob *job);
extern bool ki_queue_allow_long_job(KiWorker *worker);

/* The caller of these holds the lock, exclusively for the last two. */
extern bool ki_has_idle_worker(Oid database, const KiWorker *except);
extern KiJob *ki_queue_first_job(Oid database);
extern void ki_queue_put_back(KiJob *job, bool finished, TimestampTz due);
extern void ki_queue_forget(KiJob *job);

#endif /* KILLIDX_CLEANER_QUEUE_H */
