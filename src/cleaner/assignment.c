/*
 * assignment.c
 *	  A worker's handling of one table's job, from the queue to its end.
 *
 * The pass runs in slices, each a short transaction.  We never wait for a table
 * or an index: a job that cannot be finished goes back into the queue.
 */
#include "postgres.h"

#include "access/relation.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "cleaner/assignment.h"
#include "cleaner/process.h"
#include "cleaner/tables.h"
#include "format/horizon.h"

#define SLICE_MS 10

/* A lock that goes away within this time does not cost us the pass. */
#define LOCK_PATIENCE_MS 200

/* The retry delay doubles with each failure in a row, up to 17 minutes. */
#define MAX_DOUBLINGS 10

/* The job stays in the queue until we have locked the table. */
KiAssignment *
ki_assignment_from_queue(const KiQueuedTable *queued)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "killidx pass",
							  ALLOCSET_DEFAULT_SIZES);
	KiAssignment *assignment =
		MemoryContextAlloc(context, sizeof(KiAssignment));

	*assignment = (KiAssignment){.context = context,
								 .queued = *queued,
								 .progress = KI_PASS_GOES_ON};
	return assignment;
}

/* For a job that does not come from the queue, and names no blocks. */
KiAssignment *
ki_assignment_for_job(const KiJob *job)
{
	KiQueuedTable queued = {.table = job->table, .due = true};
	KiAssignment *assignment = ki_assignment_from_queue(&queued);

	Assert(job->nchunks == 0);
	assignment->job = *job;
	assignment->has_job = true;
	return assignment;
}

/*
 * True if there is waiting work, and the snapshots that it waits for have
 * ended.  With no table, the snapshots of all databases count.
 */
bool
ki_wait_is_over(Relation heap, uint64 wait_xid)
{
	if (wait_xid == 0)
		return false;
	(void) GetOldestNonRemovableTransactionId(heap);
	return ki_xid_is_removable(heap, wait_xid);
}

static void
take_job(KiAssignment *assignment, bool with_waiting)
{
	MemoryContext caller = MemoryContextSwitchTo(assignment->context);

	if (!assignment->has_job)
		ki_queue_take(&assignment->job, assignment->queued.table,
					  with_waiting);
	assignment->has_job = true;
	MemoryContextSwitchTo(caller);
}

/* Returns false if the table has nothing that can be done now. */
static bool
begin_pass(KiAssignment *assignment, Relation heap)
{
	bool wait_is_over = ki_wait_is_over(heap, assignment->queued.wait_xid);
	MemoryContext caller;

	if (!wait_is_over && !assignment->queued.due)
		return false;
	take_job(assignment, wait_is_over);

	caller = MemoryContextSwitchTo(assignment->context);
	assignment->name = ki_qualified_name(heap);
	assignment->pass =
		ki_pass_begin(heap, &assignment->job, &assignment->totals);
	MemoryContextSwitchTo(caller);

	/* The churn is now in the indexes' debt, so a retry must not add it. */
	assignment->job.churn = 0;
	return true;
}

static void
run_slice(void *argument)
{
	KiAssignment *assignment = argument;
	Oid table = assignment->queued.table;
	Relation heap;

	assignment->progress = KI_PASS_BLOCKED;
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return;
	assignment->progress = KI_PASS_DONE;
	heap = try_relation_open(table, NoLock);
	if (heap == NULL)
	{
		take_job(assignment, true);
		return;
	}
	if (assignment->pass != NULL || begin_pass(assignment, heap))
	{
		pgstat_report_activity(STATE_RUNNING, psprintf("killidx: cleaning %s",
													   assignment->name));
		assignment->progress = ki_pass_run(assignment->pass, heap, SLICE_MS);
	}
	relation_close(heap, NoLock);
}

/* Puts the job back into the queue, and frees the assignment. */
void
ki_assignment_abandon(KiAssignment *assignment, int delay_ms)
{
	if (assignment->has_job)
		ki_queue_give_back(&assignment->job, delay_ms);
	MemoryContextDelete(assignment->context);
}

/* The next attempt is a sweep, in case a dead row's key caused the error. */
static void
abandon_after_error(KiAssignment *assignment)
{
	KiJob *job = &assignment->job;

	take_job(assignment, true);
	job->nchunks = 0;
	job->sweep = true;
	job->failures = Min(job->failures + 1, MAX_DOUBLINGS);
	ki_assignment_abandon(assignment, KI_RETRY_MS << job->failures);
}

static void
name_table(void *argument)
{
	const KiAssignment *assignment = argument;

	if (assignment->name != NULL)
		errcontext("killidx cleaning of table %s", assignment->name);
}

/* Runs one slice.  Returns false if the assignment is over and has been freed. */
bool
ki_assignment_advance(KiAssignment *assignment)
{
	ErrorContextCallback callback = {error_context_stack, name_table,
									 assignment};
	bool was_blocked = assignment->progress == KI_PASS_BLOCKED;
	bool succeeded;

	error_context_stack = &callback;
	succeeded = ki_run_transaction(run_slice, assignment);
	error_context_stack = callback.previous;
	assignment->nslices++;

	if (!succeeded)
		abandon_after_error(assignment);
	else if (assignment->progress == KI_PASS_DONE)
		MemoryContextDelete(assignment->context);
	else if (assignment->progress == KI_PASS_GOES_ON)
		return true;
	else if (was_blocked || assignment->pass == NULL)
		ki_assignment_abandon(assignment, KI_RETRY_MS);
	else
	{
		assignment->not_before =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										LOCK_PATIENCE_MS);
		return true;
	}
	return false;
}
