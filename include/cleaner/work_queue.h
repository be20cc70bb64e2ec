/*
 * work_queue.h
 *	  The cleaner's shared memory: pending work and counters.
 *
 * Everything here is a hint.  A block number may outlive its file, and whoever
 * acts on it checks what is there.
 */
#ifndef KILLIDX_CLEANER_WORK_QUEUE_H
#define KILLIDX_CLEANER_WORK_QUEUE_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"
#include "nodes/pg_list.h"
#include "storage/latch.h"

#include "base/observer.h"
#include "cleaner/blocks.h"

/* What one transaction has to say about a table or an index. */
typedef struct KiReport
{
	slist_node link;
	Oid table;
	Oid relation; /* the table again, or one of its indexes */

	KiBlocks blocks;   /* worth a visit */
	KiBlocks inserted; /* worth one if "undone" */
	bool undone;
	bool incomplete; /* blocks are missing, so only a sweep will do */

	/* For a table */
	int64 churn;	/* rows whose entries are now useless */
	bool unlocated; /* we do not know the heap blocks of them all */

	/* For an index */
	int64 events[KI_NUM_EVENTS];
	int passes;
	int sweeps;
	int64 wasted_reads; /* of the heap, by a sweep that found little */
} KiReport;

typedef struct KiActivity
{
	int64 events[KI_NUM_EVENTS];
	int64 passes;
	int64 sweeps;
	int64 vacuums;
	TimestampTz last_pass; /* zero if there was none */
} KiActivity;

/* A table with work pending.  InvalidOid stands for all in the database. */
typedef struct KiPending
{
	Oid table;
	bool due;		/* fresh work has gathered for long enough */
	uint64 ripe_at; /* other work waits for this transaction ID; or zero */
} KiPending;

/* A table's work, taken off the board. */
typedef struct KiJob
{
	Oid table;
	int64 churn;
	bool unlocated;
	bool sweep;
	int failures; /* of the attempts just before */
	int nchunks;
	struct KiChunk *chunks;
} KiJob;

/* What the launcher tells the workers. */
typedef struct KiCrew
{
	int nworkers;
	bool crowded; /* a database is waiting for a worker */
} KiCrew;

extern void ki_board_init(int kilobytes);
extern bool ki_board_exists(void);

extern void ki_board_post(slist_head *reports, bool waiting);
extern KiActivity ki_board_activity(Oid index);
extern int64 ki_board_add_debt(Oid index, int64 churn, int64 *wasted_reads);

extern List *ki_board_pending(void);
extern void ki_board_take(KiJob *job, Oid table, bool with_waiting);
extern void ki_board_give_back(const KiJob *job, int delay_ms);
extern void ki_job_blocks(const KiJob *job, Oid relation, KiBlocks *blocks);

extern List *ki_board_databases(void);
extern void ki_board_forget_database(Oid database);
extern void ki_board_set_launcher(Latch *latch);
extern void ki_board_set_crew(KiCrew crew);
extern KiCrew ki_board_crew(void);

#endif /* KILLIDX_CLEANER_WORK_QUEUE_H */
