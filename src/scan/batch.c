/*
 * batch.c
 *	  The life of a scan's batches.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "base/observer.h"
#include "scan/batch.h"
#include "scan/parallel.h"
#include "scan/upkeep.h"
#include "scan/walk.h"
#include "tidy/candidates.h"

#define INITIAL_CAPACITY 32

/* Each batch may be so many times the last, until it takes whole leaves. */
#define BATCH_GROWTH 8

KiBatch *
ki_batch_init(KiBatch *batch, MemoryContext context)
{
	memset(batch, 0, offsetof(KiBatch, first));
	batch->capacity = INITIAL_CAPACITY;
	batch->items =
		MemoryContextAlloc(context, INITIAL_CAPACITY * sizeof(KiBatchItem));
	ki_batch_empty(batch);
	ki_cursor_reset(&batch->cursor);
	return batch;
}

static void
unpin(KiBatch *batch)
{
	if (BufferIsValid(batch->pin))
		ReleaseBuffer(batch->pin);
	batch->pin = InvalidBuffer;
}

/* Drops the items and the pin, and leaves the cursor as it is. */
void
ki_batch_empty(KiBatch *batch)
{
	unpin(batch);
	batch->count = batch->checkpoint = 0;
	batch->current = -1;
}

void
ki_batch_end(KiBatch *batch)
{
	unpin(batch);
	if (batch->tuples != NULL)
		pfree(batch->tuples);
	pfree(batch->items);
}

/* Acts on what was learnt while the batch was handed out. */
void
ki_finish_batch(KiScan *scan)
{
	if (scan->batch->ncandidates > 0 || scan->batch->sample_hit)
		ki_tidy_behind(scan);
}

/* The server fills in these parts of the scan only after it has begun. */
static void
get_ready(KiScan *scan)
{
	IndexScanDesc desc = scan->desc;

	scan->ready = true;
	scan->may_tidy = !desc->xactStartedInRecovery;
	scan->snap = ki_wrap_snapshot(desc->xs_snapshot);
	if (!scan->is_bitmap)
	{
		scan->tidier.heap = desc->heapRelation;
		scan->keeps_pin =
			desc->xs_want_itup || !IsMVCCSnapshot(desc->xs_snapshot);
	}
}

static void
make_room_for_tuples(KiBatch *batch, MemoryContext context)
{
	batch->tuples = MemoryContextAlloc(context, BLCKSZ + KI_MAX_LEAF_TIDS *
															 sizeof(uint16));
	batch->tuple_offsets = (uint16 *) (batch->tuples + BLCKSZ);
}

/*
 * Replay does not wait for our pin, so on a standby a row may be vacuumed and
 * its heap page become all-visible before the executor gets to its TID.  What
 * the map says now, with the entry still on the locked leaf, can be trusted.
 */
static void
flag_doubtful_items(KiScan *scan)
{
	KiBatch *batch = scan->batch;

	for (int i = 0; i < batch->count; i++)
	{
		if (!ki_is_all_visible(&scan->tidier, ItemPointerGetBlockNumber(
												  &batch->items[i].tid)))
			batch->items[i].offset |= KI_ITEM_CHECK_HEAP;
	}
}

/* Takes over a leaf that was just read, and leaves it at most pinned. */
static void
settle_leaf(KiScan *scan, Buffer buffer)
{
	KiBatch *batch = scan->batch;
	bool needs_tidying = false;
	bool check_all = false;

	if (scan->may_tidy)
	{
		ki_plan_follow_up(&scan->tidier.follow_up,
						  ki_follow_up_due(&scan->tidier,
										   BufferGetPage(buffer)),
						  scan->index, BufferGetPage(buffer));
		needs_tidying =
			ki_leaf_needs_tidying(&scan->tidier, BufferGetPage(buffer));
		check_all = ki_batch_needs_check(scan);
	}
	else if (scan->desc->xs_want_itup &&
			 IsMVCCSnapshot(scan->desc->xs_snapshot))
		flag_doubtful_items(scan);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	batch->pin = buffer;
	if (batch->count > 0)
		ki_last_leaf_read =
			(KiLeafId){scan->index->rel->rd_index->indrelid,
					   RelationGetRelid(scan->index->rel), batch->leaf.block};

	if (needs_tidying || check_all)
		ki_tidy_ahead(scan, check_all);
	if (!scan->keeps_pin || batch->count == 0)
		unpin(batch);
}

/* Returns false if there are no more leaves.  The batch may stay empty. */
static bool
read_one_leaf(KiScan *scan)
{
	KiCursor *cursor = &scan->batch->cursor;
	bool parallel = scan->desc->parallel_scan != NULL;
	Buffer buffer = InvalidBuffer;

	CHECK_FOR_INTERRUPTS();
	if (parallel)
		ki_take_shared_cursor(scan->desc, cursor);
	if (cursor->state != KI_CURSOR_END)
		buffer = ki_visit_next_leaf(scan);
	if (parallel)
		ki_return_shared_cursor(scan->desc, cursor);

	if (BufferIsValid(buffer))
		settle_leaf(scan, buffer);
	ki_tidy_follow_up(&scan->tidier);
	return BufferIsValid(buffer);
}

/*
 * Fills the scan's empty batch from its cursor.  At the end of the scan it
 * returns false, and the cursor is ready to start again from either end.
 */
bool
ki_fill_batch(KiScan *scan, bool backward)
{
	KiBatch *batch = scan->batch;

	if (unlikely(!scan->ready))
		get_ready(scan);
	if (unlikely(scan->desc->xs_want_itup && batch->tuples == NULL))
		make_room_for_tuples(batch, scan->context);

	batch->backward = backward;
	while (!scan->conditions.impossible && read_one_leaf(scan))
	{
		if (batch->cursor.route == KI_ROUTE_SAME_LEAF || batch->count > 0)
			scan->batch_limit =
				Min(scan->batch_limit * BATCH_GROWTH, KI_MAX_LEAF_TIDS);
		if (batch->count > 0)
			return true;
	}
	ki_cursor_reset(&batch->cursor);
	scan->steps = 0;
	return false;
}
