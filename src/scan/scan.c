/*
 * scan.c
 *	  The access method's callbacks for scans.
 *
 * A long scan does not stay in ki_get_tuple.  Once it has used up a batch, or has
 * often been restarted, ki_long_scan_hook offers it to exec/page_scan.c, which
 * takes over its plan node and reads the batches through page_group.c.  The other
 * callbacks are still called, and so may ki_get_tuple be again.
 */
#include "postgres.h"

#include "base/counters.h"
#include "format/meta.h"
#include "scan/batch.h"
#include "scan/scan.h"
#include "scan/upkeep.h"
#include "scan/walk.h"

/* A scan that is restarted this often is the inner side of a join. */
#define MANY_RESCANS 32

void (*ki_long_scan_hook)(IndexScanDesc desc) = NULL;

static void
announce_long_scan(KiScan *scan)
{
	if (scan->was_announced || ki_long_scan_hook == NULL)
		return;
	scan->was_announced = true;
	ki_long_scan_hook(scan->desc);
}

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
	ki_upkeep_begin(scan);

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

/* Goes back to before the first entry, in either direction. */
static void
restart(KiScan *scan)
{
	ki_upkeep_behind(scan, false);
	forget_saved_position(scan);
	ki_batch_empty(scan->batch);
	ki_cursor_reset(&scan->batch->cursor);
	scan->has_started = false;
}

/* The keys are only copied here: see start_search in batch.c. */
void
ki_rescan(IndexScanDesc desc, ScanKey keys, int nkeys, ScanKey orderbys,
		  int norderbys)
{
	KiScan *scan = desc->opaque;

	if (scan->has_started || scan->has_saved)
		restart(scan);
	if (scan->rescans < MANY_RESCANS && ++scan->rescans == MANY_RESCANS)
		announce_long_scan(scan);
	if (keys != NULL && desc->numberOfKeys > 0)
		memmove(desc->keyData, keys, desc->numberOfKeys * sizeof(ScanKeyData));
}

void
ki_end_scan(IndexScanDesc desc)
{
	KiScan *scan = desc->opaque;

	ki_upkeep_behind(scan, true);
	ki_count_scan(desc->indexRelation, &scan->counts);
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
	if (scan->page_scan != NULL)
		pfree(scan->page_scan);
	pfree(scan->index);
	pfree(scan);
}

static bool
step(KiScan *scan, bool backward)
{
	KiBatch *batch = scan->batch;
	int next = batch->current + (backward == batch->backward ? 1 : -1);

	if (next < 0 || next >= batch->count)
	{
		if (!ki_next_batch(scan, backward))
			return false;
		if (scan->is_long)
			announce_long_scan(scan);
		next = 0;
	}
	scan->batch->current = next;
	scan->batch->group_end = 0;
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
		   ki_row_is_visible(scan->heap, item->tid, scan->desc->xs_snapshot);
}

/* Sets how far ki_get_tuple can hand out items with no sampling or prefetching. */
static void
set_fast_path_end(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	int fast_path_end = Min(batch->count, ki_upkeep_next_sample(scan) + 1);

	if (batch->tuples != NULL)
		batch->fast_path_end = scan->distrusts_map ? 0 : fast_path_end;
	else if (scan->is_long && ki_prefetch(scan, batch->current))
		batch->fast_path_end =
			Min(fast_path_end, batch->current + KI_PREFETCH_STRIDE);
	else
		batch->fast_path_end = fast_path_end;
}

static pg_noinline bool
get_tuple_slowly(KiScan *scan, bool backward)
{
	KiBatch *batch = scan->batch;

	if (batch->current >= 0)
		ki_upkeep_note_row(scan);
	do
	{
		if (!step(scan, backward))
			return false;
	} while (!current_item_is_valid(scan));

	batch = scan->batch;
	set_fast_path_end(scan);
	return hand_out(scan->desc, batch, batch->current);
}

bool
ki_get_tuple(IndexScanDesc desc, ScanDirection direction)
{
	KiScan *scan = desc->opaque;
	KiBatch *batch = scan->batch;
	bool backward = ScanDirectionIsBackward(direction);

	if (likely(batch->current + 1 < batch->fast_path_end &&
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

/* With no saved position the scan starts again, as btree's does. */
void
ki_restore_position(IndexScanDesc desc)
{
	KiScan *scan = desc->opaque;

	if (!scan->has_saved)
	{
		restart(scan);
		return;
	}
	if (scan->saved_is_aside)
	{
		ki_upkeep_behind(scan, false);
		ki_batch_empty(scan->batch);
		ki_swap_batches(scan);
		scan->steps = 0;
	}
	scan->batch->current = scan->saved_item;
	scan->batch->group_end = 0;
}

/* Does now what ki_end_scan would, so that it can be counted. */
void
ki_finish_upkeep(IndexScanDesc desc)
{
	ki_upkeep_behind(desc->opaque, true);
}

KiScanCounts
ki_scan_counts(IndexScanDesc desc)
{
	const KiScan *scan = desc->opaque;
	KiScanCounts counts = scan->counts;

	counts.marked = scan->tidier.totals.found;
	counts.removed = scan->tidier.totals.removed;
	return counts;
}
