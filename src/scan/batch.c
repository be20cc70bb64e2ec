/*
 * batch.c
 *	  Fills and empties a scan's batches.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "base/settings.h"
#include "format/meta.h"
#include "heap/own_deletions.h"
#include "scan/batch.h"
#include "scan/parallel.h"
#include "scan/upkeep.h"
#include "scan/walk.h"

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
	batch->count = batch->fast_path_end = batch->group_end = 0;
	batch->current = -1;
	batch->has_candidates = batch->sample_hit = false;
}

void
ki_batch_end(KiBatch *batch)
{
	unpin(batch);
	if (batch->tuples != NULL)
		pfree(batch->tuples);
	pfree(batch->items);
}

/*
 * The snapshot that decides which entries the scan may skip.  A caller can turn
 * ignore_killed_tuples off in order to get them all.  The server does that on a
 * standby, where our marks, unlike btree's, can be trusted.
 */
static Snapshot
snapshot_for_skipping(IndexScanDesc desc)
{
	if (desc->ignore_killed_tuples || desc->xactStartedInRecovery)
		return desc->xs_snapshot;
	return SnapshotAny;
}

/* Takes from the descriptor what stays the same until the snapshot is replaced. */
static void
adopt_snapshot(KiScan *scan, Snapshot for_skipping)
{
	IndexScanDesc desc = scan->desc;
	bool is_mvcc = IsMVCCSnapshot(desc->xs_snapshot);

	if (is_mvcc && desc->xs_snapshot->takenDuringRecovery)
		ki_check_snapshot(scan->index, desc->xs_snapshot);
	scan->snap = ki_wrap_snapshot(for_skipping);
	if (!scan->is_bitmap)
	{
		scan->heap = desc->heapRelation;
		scan->keeps_pin = desc->xs_want_itup || !is_mvcc;
		scan->distrusts_map = desc->xs_want_itup && is_mvcc &&
							  desc->heapRelation != NULL &&
							  ki_scan_is_on_standby(desc);
	}
	ki_upkeep_adopt_snapshot(scan);
}

/*
 * Reads the descriptor, at the first fetch since the scan was begun or restarted.
 * btree reads nothing sooner, and callers rely on that: some fill in the keys
 * after index_rescan, or change the snapshot between searches.
 */
static void
start_search(KiScan *scan)
{
	IndexScanDesc desc = scan->desc;
	Snapshot snapshot = snapshot_for_skipping(desc);

	if (!ki_wraps_snapshot(&scan->snap, snapshot))
		adopt_snapshot(scan, snapshot);
	ki_conditions_set(&scan->conditions, desc->keyData, desc->numberOfKeys);
	if (scan->is_bitmap || desc->parallel_scan != NULL)
		scan->batch_limit = KI_MAX_LEAF_TIDS;
	else
		scan->batch_limit = KI_FIRST_BATCH_LIMIT;
	scan->summaries_barred = scan->leaves_locked = 0;
	scan->is_long = false;
	scan->steps = 0;
	ki_upkeep_start(scan);
	scan->has_started = true;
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
		if (!VM_ALL_VISIBLE(scan->heap, ki_item_block(batch, i),
							&scan->map_buffer))
			batch->items[i].offset |= KI_ITEM_CHECK_HEAP;
	}
}

/* Takes out the rows that the scan's own transaction is known to have deleted. */
static void
drop_own_deletions(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	KiOwnLookup lookup = {0};
	int kept = 0;

	for (int i = 0; i < batch->count; i++)
	{
		if (!ki_is_own_deletion(&lookup, scan->heap, &batch->items[i].tid,
								&scan->snap))
			ki_move_item(batch, i, kept++);
	}
	scan->counts.skipped += batch->count - kept;
	batch->count = kept;
}

/* Unlocks the leaf that was just read, and does the upkeep that it needs. */
static void
leave_leaf(KiScan *scan, Buffer buffer)
{
	KiBatch *batch = scan->batch;

	if (unlikely(ki_own_deletions != NULL) && scan->heap != NULL && ki_retire)
		drop_own_deletions(scan);
	ki_upkeep_plan(scan, BufferGetPage(buffer));
	if (scan->distrusts_map)
		flag_doubtful_items(scan);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	batch->pin = buffer;

	ki_upkeep_ahead(scan);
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
		leave_leaf(scan, buffer);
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

	if (!scan->has_started)
		start_search(scan);
	if (unlikely(scan->desc->xs_want_itup && batch->tuples == NULL))
		make_room_for_tuples(batch, scan->context);

	Assert(batch->count == 0 && !BufferIsValid(batch->pin));
	batch->backward = backward;
	while (batch->count == 0 && !scan->conditions.impossible &&
		   read_one_leaf(scan))
	{
		if (batch->cursor.route == KI_ROUTE_SAME_LEAF || batch->count > 0)
			scan->batch_limit =
				Min(scan->batch_limit * BATCH_GROWTH, KI_MAX_LEAF_TIDS);
	}

	if (batch->count > 0)
		return true;
	ki_cursor_reset(&batch->cursor);
	scan->steps = 0;
	return false;
}

/* Exchanges the current batch with the one that holds the saved position. */
void
ki_swap_batches(KiScan *scan)
{
	KiBatch *other = scan->saved_batch;

	scan->saved_batch = scan->batch;
	scan->batch = other;
	scan->saved_is_aside = !scan->saved_is_aside;
}

/*
 * Finishes with the batch.  If the saved position is in it, it is kept whole,
 * with its pin and its cursor.
 */
static void
put_batch_away(KiScan *scan)
{
	ki_upkeep_behind(scan, false);
	if (scan->has_saved && !scan->saved_is_aside)
	{
		if (scan->saved_batch == NULL)
			scan->saved_batch =
				ki_batch_init(MemoryContextAlloc(scan->context,
												 sizeof(KiBatch)),
							  scan->context);
		ki_swap_batches(scan);
		ki_cursor_copy(&scan->batch->cursor, &scan->saved_batch->cursor);
	}
	ki_batch_empty(scan->batch);
}

/* Replaces the batch with the one that follows it in this direction. */
bool
ki_next_batch(KiScan *scan, bool backward)
{
	const KiBatch *old = scan->batch;
	bool found;
	bool turning = old->count > 0 && backward != old->backward;

	if (old->count >= KI_FIRST_BATCH_LIMIT)
		scan->is_long = true;
	put_batch_away(scan);
	if (turning)
	{
		KiCursor *cursor = &scan->batch->cursor;

		cursor->state = KI_CURSOR_AT;
		cursor->route = KI_ROUTE_SAME_LEAF;
		cursor->leaf = old->leaf;
		cursor->last_read = InvalidOffsetNumber;
		ki_position_copy(&cursor->position, &old->first);
		cursor->position.tid += !backward;
		scan->steps = 0;
	}
	found = ki_fill_batch(scan, backward);
	ki_upkeep_pause(scan);
	return found;
}
