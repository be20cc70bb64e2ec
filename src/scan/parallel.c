/*
 * parallel.c
 *	  Shares one cursor among the processes of a parallel scan.
 *
 * A process takes the cursor, copies one leaf's matches and gives it back.  An
 * error in between ends the whole query, so nobody is left waiting.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/condition_variable.h"
#include "storage/spin.h"
#include "utils/wait_event.h"

#include "scan/parallel.h"
#include "scan/walk.h"

typedef struct SharedScan
{
	slock_t mutex; /* guards "taken" */
	bool taken;
	ConditionVariable returned;
	KiCursor cursor;
} SharedScan;

Size
ki_parallel_scan_size(void)
{
	return sizeof(SharedScan);
}

void
ki_init_parallel_scan(void *area)
{
	SharedScan *shared = area;

	SpinLockInit(&shared->mutex);
	shared->taken = false;
	ConditionVariableInit(&shared->returned);
	ki_cursor_reset(&shared->cursor);
}

/* The leader calls this while there are no workers. */
void
ki_parallel_rescan(IndexScanDesc desc)
{
	ki_init_parallel_scan(ki_parallel_scan_area(desc));
}

static bool
try_take(SharedScan *shared)
{
	bool was_taken;

	SpinLockAcquire(&shared->mutex);
	was_taken = shared->taken;
	shared->taken = true;
	SpinLockRelease(&shared->mutex);
	return !was_taken;
}

/* The caller holds no lock on any page. */
void
ki_take_shared_cursor(IndexScanDesc desc, KiCursor *cursor)
{
	SharedScan *shared = ki_parallel_scan_area(desc);

	AssertNoPageLocked();
	while (!try_take(shared))
		ConditionVariableSleep(&shared->returned, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
	ki_cursor_copy(cursor, &shared->cursor);
}

void
ki_return_shared_cursor(IndexScanDesc desc, const KiCursor *cursor)
{
	SharedScan *shared = ki_parallel_scan_area(desc);

	ki_cursor_copy(&shared->cursor, cursor);
	SpinLockAcquire(&shared->mutex);
	shared->taken = false;
	SpinLockRelease(&shared->mutex);
	ConditionVariableSignal(&shared->returned);
}
