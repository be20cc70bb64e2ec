/*
 * scan.c
 *	  The access method's callbacks for scans.
 */
#include "postgres.h"

#include "format/meta.h"
#include "scan/batch.h"
#include "scan/sample.h"
#include "scan/scan.h"
#include "scan/upkeep.h"
#include "scan/walk.h"

/* Enough for most queries with a LIMIT, and little work if it is too many. */
#define FIRST_BATCH_LIMIT 16

IndexScanDesc
ki_begin_scan(Relation rel, int nkeys, int norderbys)
{
	IndexScanDesc desc = RelationGetIndexScan(rel, nkeys, norderbys);
	KiScan *scan = palloc(sizeof(KiScan));

	memset(scan, 0, offsetof(KiScan, cache));
	scan->desc = desc;
	scan->index = ki_index_open(rel);
	scan->context = CurrentMemoryContext;
	scan->batch = ki_batch_init(&scan->first_batch, scan->context);
	ki_cache_init(&scan->cache, scan->index);
	ki_conditions_init(&scan->conditions, scan->index, nkeys);
	ki_tidier_init(&scan->tidier, scan->index, NULL);

	desc->opaque = scan;
	desc->xs_itupdesc = RelationGetDescr(rel);
	desc->xs_recheck = false;
	return desc;
}

static void
forget_saved_position(KiScan *scan)
{
	if (scan->saved_is_aside)
		ki_batch_empty(scan->saved_batch);
	scan->has_saved = scan->saved_is_aside = false;
}

void
ki_rescan(IndexScanDesc desc, ScanKey keys, int nkeys, ScanKey orderbys,
		  int norderbys)
{
	KiScan *scan = desc->opaque;

	ki_upkeep_behind(scan, false);
	forget_saved_position(scan);
	ki_batch_empty(scan->batch);
	ki_cursor_reset(&scan->batch->cursor);
	ki_restart_sampling(scan);
	scan->batch_limit =
		desc->parallel_scan != NULL ? KI_MAX_LEAF_TIDS : FIRST_BATCH_LIMIT;
	scan->summaries_barred = scan->leaves_locked = 0;
	scan->is_long = false;
	scan->steps = 0;

	if (keys != NULL && desc->numberOfKeys > 0)
		memmove(desc->keyData, keys, desc->numberOfKeys * sizeof(ScanKeyData));
	ki_conditions_set(&scan->conditions, desc->keyData, desc->numberOfKeys);
}

void
ki_end_scan(IndexScanDesc desc)
{
	KiScan *scan = desc->opaque;

	ki_upkeep_behind(scan, true);
	ki_batch_end(scan->batch);
	if (scan->saved_batch != NULL)
	{
		ki_batch_end(scan->saved_batch);
		pfree(scan->batch == &scan->first_batch ? scan->saved_batch :
												  scan->batch);
	}
	Assert(!BufferIsValid(scan->tidier.map_buffer));
	if (BufferIsValid(scan->map_buffer))
		ReleaseBuffer(scan->map_buffer);
	ki_conditions_free(&scan->conditions);
	ki_cache_free(&scan->cache);
	pfree(scan->index);
	pfree(scan);
}

static void
swap_batches(KiScan *scan)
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
	scan->upkeep.sample_at -= scan->batch->count;
	if (scan->has_saved && !scan->saved_is_aside)
	{
		if (scan->saved_batch == NULL)
			scan->saved_batch =
				ki_batch_init(MemoryContextAlloc(scan->context,
												 sizeof(KiBatch)),
							  scan->context);
		swap_batches(scan);
		ki_cursor_copy(&scan->batch->cursor, &scan->saved_batch->cursor);
	}
	ki_batch_empty(scan->batch);
}

/* Replaces the batch with the one that follows it in this direction. */
static bool
next_batch(KiScan *scan, bool backward)
{
	const KiBatch *old = scan->batch;
	bool turning = old->count > 0 && backward != old->backward;

	if (old->count >= FIRST_BATCH_LIMIT)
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
	return ki_fill_batch(scan, backward);
}

static bool
step(KiScan *scan, bool backward)
{
	KiBatch *batch = scan->batch;
	int next = batch->current + (backward == batch->backward ? 1 : -1);

	if (next < 0 || next >= batch->count)
	{
		if (!next_batch(scan, backward))
			return false;
		next = 0;
	}
	scan->batch->current = next;
	return true;
}

static inline bool
hand_out(IndexScanDesc desc, const KiBatch *batch, int number)
{
	desc->xs_heaptid = batch->items[number].tid;
	if (batch->tuples != NULL)
		desc->xs_itup =
			(IndexTuple) (batch->tuples + batch->tuple_offsets[number]);
	return true;
}

/* False if a standby's index-only scan has a TID whose row it may not see. */
static bool
current_item_is_valid(KiScan *scan)
{
	const KiBatchItem *item = &scan->batch->items[scan->batch->current];

	return !(item->offset & KI_ITEM_CHECK_HEAP) ||
		   ki_row_is_visible(scan->tidier.heap, item->tid,
							 scan->desc->xs_snapshot);
}

/* Sets how far ki_get_tuple can hand out items with no sampling or prefetching. */
static void
set_checkpoint(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	int checkpoint = Min(batch->count, scan->upkeep.sample_at + 1);

	if (batch->tuples != NULL)
		batch->checkpoint = scan->distrusts_map ? 0 : checkpoint;
	else if (scan->is_long && ki_prefetch(scan))
		batch->checkpoint =
			Min(checkpoint, batch->current + KI_PREFETCH_STRIDE);
	else
		batch->checkpoint = checkpoint;
}

static pg_noinline bool
get_tuple_slowly(KiScan *scan, bool backward)
{
	KiBatch *batch = scan->batch;

	if (batch->current >= 0)
		ki_note_prior_item(scan);
	do
	{
		if (!step(scan, backward))
			return false;
	} while (!current_item_is_valid(scan));

	batch = scan->batch;
	set_checkpoint(scan);
	return hand_out(scan->desc, batch, batch->current);
}

bool
ki_get_tuple(IndexScanDesc desc, ScanDirection direction)
{
	KiScan *scan = desc->opaque;
	KiBatch *batch = scan->batch;
	bool backward = ScanDirectionIsBackward(direction);

	if (likely(batch->current + 1 < batch->checkpoint &&
			   backward == batch->backward && !desc->kill_prior_tuple))
		return hand_out(desc, batch, ++batch->current);
	return get_tuple_slowly(scan, backward);
}

void
ki_mark_position(IndexScanDesc desc)
{
	KiScan *scan = desc->opaque;

	forget_saved_position(scan);
	scan->has_saved = true;
	scan->saved_item = scan->batch->current;
}

void
ki_restore_position(IndexScanDesc desc)
{
	KiScan *scan = desc->opaque;

	if (scan->saved_is_aside)
	{
		ki_upkeep_behind(scan, false);
		ki_batch_empty(scan->batch);
		swap_batches(scan);
		scan->steps = 0;
	}
	scan->batch->current = scan->saved_item;
}
