/*
 * vacuum_queue.h
 *	  Shared counts of each table's dead rows, and requests to vacuum it.
 */
#ifndef KILLIDX_CLEANER_VACUUM_QUEUE_H
#define KILLIDX_CLEANER_VACUUM_QUEUE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "cleaner/report.h"
#include "cleaner/shmem.h"

/* No table is vacuumed for fewer rows than these, while busy and when quiet. */
#define KI_VACUUM_BUSY_ROWS 1000
#define KI_VACUUM_QUIET_ROWS 50

/*
 * The rows that have died in a table since it was vacuumed.  They move from
 * "recent" through "aging" to "removable".  The middle step lets a count become
 * removable even if rows never stop dying.
 */
typedef struct KiDeadRows
{
	int64 recent;	 /* deleted by transactions up to "recent_xid" */
	int64 aging;	 /* deleted by transactions up to "aging_xid" */
	int64 removable; /* dead to every snapshot */
	uint64 recent_xid;
	uint64 aging_xid;
	TimestampTz last_report;
	TimestampTz as_of; /* the counts allow for any VACUUM before this */
} KiDeadRows;

/* A worker's private copy of a table's counts. */
typedef struct KiVacuumReview
{
	Oid table;
	TimestampTz began;
	KiDeadRows rows;
	int64 nreported; /* what rows.recent was when we copied it */
	bool quiet;		 /* no row has died for some seconds */
} KiVacuumReview;

typedef enum KiVacuumVerdict
{
	KI_VACUUM_NOT_YET, /* review the table again shortly */
	KI_VACUUM_NO,	   /* do not, until more rows die */
	KI_VACUUM_NOW,
	KI_VACUUM_DONE
} KiVacuumVerdict;

extern void ki_vacuum_queue_init(void);

/* For backends */
extern void ki_vacuum_queue_add(const KiReport *report);

/* For workers, and the processes that run VACUUM */
extern List *ki_vacuum_queue_to_review(bool *any_undecided);
extern KiVacuumReview ki_vacuum_queue_begin_review(Oid oid);
extern void ki_vacuum_queue_end_review(const KiVacuumReview *review,
									   KiVacuumVerdict verdict);

/* For the launcher */
extern List *ki_vacuum_queue_databases(void);
extern bool ki_vacuum_queue_next_request(KiRelationKey *key);
extern void ki_vacuum_queue_started(KiRelationKey key);
extern void ki_vacuum_queue_ended(KiRelationKey key);
extern void ki_vacuum_queue_cancel_requests(void);
extern void ki_vacuum_queue_forget_database(Oid database);

#endif /* KILLIDX_CLEANER_VACUUM_QUEUE_H */
