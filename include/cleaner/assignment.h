/*
 * assignment.h
 *	  A worker's handling of one table's job, from the queue to its end.
 */
#ifndef KILLIDX_CLEANER_ASSIGNMENT_H
#define KILLIDX_CLEANER_ASSIGNMENT_H

#include "datatype/timestamp.h"

#include "cleaner/pass.h"

/* How long a job that is put back unfinished usually stays in the queue. */
#define KI_RETRY_MS 1000

typedef struct KiAssignment
{
	MemoryContext context; /* holds this struct too */
	KiQueuedTable queued;
	bool has_job; /* the job is ours, and no longer in the queue */
	KiJob job;
	char *name; /* the table's, once the pass has begun */
	KiPass *pass;
	KiPassTotals totals;
	KiProgress progress; /* of the last slice */
	int nslices;
	TimestampTz not_before; /* when to try a locked table again */
} KiAssignment;

extern KiAssignment *ki_assignment_from_queue(const KiQueuedTable *queued);
extern KiAssignment *ki_assignment_for_job(const KiJob *job);
extern bool ki_assignment_advance(KiAssignment *assignment);
extern void ki_assignment_abandon(KiAssignment *assignment, int delay_ms);
extern bool ki_wait_is_over(Relation heap, uint64 wait_xid);

#endif /* KILLIDX_CLEANER_ASSIGNMENT_H */
