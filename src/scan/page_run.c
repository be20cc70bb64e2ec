/*
 * page_run.c
 *	  Reads the heap for a scan, a page at a time.
 */
#include "postgres.h"

#include "access/visibilitymap.h"

#include "base/settings.h"
#include "base/stop_point.h"
#include "compat/heap.h"
#include "heap/recent.h"
#include "scan/batch.h"
#include "scan/page_run.h"
#include "scan/sample.h"

/* The map is asked about no more items than this ahead of a possible LIMIT. */
#define LONGEST_VISIBLE_RUN 128

static inline bool
same_block(const KiBatchItem *a, const KiBatchItem *b)
{
	return memcmp(&a->tid.ip_blkid, &b->tid.ip_blkid, sizeof(BlockIdData)) ==
		   0;
}

/*
 * Returns the first item from "first" on whose heap page is not all-visible.  On
 * a standby, that was decided while the leaf was locked.
 */
static int
end_of_all_visible(KiScan *scan, KiPageRun *run, int first)
{
	const KiBatch *batch = scan->batch;
	const int limit = Min(batch->count, first + LONGEST_VISIBLE_RUN);
	int end = first;

	if (scan->distrusts_map)
	{
		while (end < limit && !(batch->items[end].offset & KI_ITEM_CHECK_HEAP))
			end++;
		return end;
	}
	while (end < limit &&
		   VM_ALL_VISIBLE(scan->tidier.heap, ki_item_block(batch, end),
						  run->map_buffer))
	{
		const KiBatchItem *known = &batch->items[end++];

		while (end < limit && same_block(&batch->items[end], known))
			end++;
	}
	return end;
}

/*
 * Pins and prunes a heap block as the server's index fetch would, and in the same
 * place, so that the server releases the pin at a rescan or at the end.
 */
static Buffer
pin_heap_block(KiScan *scan, BlockNumber block)
{
	Relation heap = scan->tidier.heap;
	Buffer buffer = ki_executor_heap_pin(scan->desc);

	if (BufferIsValid(buffer) && BufferGetBlockNumber(buffer) == block)
		return buffer;
	ki_drop_executor_heap_pin(scan->desc);
	buffer = ki_read_recent_buffer(heap, block, ki_recent_buffer(heap, block));
	ki_give_executor_heap_pin(scan->desc, buffer);
	return buffer;
}

/* We have seen what became of every row, so no samples are needed. */
static void
flag_deleted_rows(KiScan *scan, const KiPageRun *run)
{
	KiBatch *batch = scan->batch;
	bool may_kill = scan->upkeep.allowed && ki_kill_tuples;
	bool may_retire = ki_retire && ki_may_guess(scan);

	for (int i = run->first; i < batch->run_end; i++)
	{
		OffsetNumber version = run->versions[i - run->first];

		if ((version == KI_ROW_DEAD && may_kill) ||
			(version >= KI_ROW_DELETED && may_retire))
			ki_flag_candidate(batch, i);
	}
}

static void
read_heap_page(KiScan *scan, KiPageRun *run)
{
	KiBatch *batch = scan->batch;
	const KiBatchItem *items = &batch->items[run->first];
	const int limit = Min(batch->count - run->first, MaxHeapTuplesPerPage);
	int count = 0;

	do
		run->versions[count] = items[count].tid.ip_posid;
	while (++count < limit && same_block(&items[count], items));

	run->buffer = pin_heap_block(scan, ki_item_block(batch, run->first));
	batch->run_end = run->first + count;
	if (!ki_fetch_versions(scan->tidier.heap, run->buffer,
						   scan->desc->xs_snapshot, run->versions, count))
		flag_deleted_rows(scan, run);
}

static void
prefetch_for(KiScan *scan, KiPageRun *run)
{
	if (scan->batch->run_end == 0)
		run->prefetch_at = run->first;
	if (scan->is_long && run->first >= run->prefetch_at)
		run->prefetch_at = ki_prefetch(scan, run->first) ?
							   run->first + KI_PREFETCH_STRIDE :
							   INT_MAX;
}

/*
 * Makes the run that begins after the scan's current item, going on to the next
 * batch if need be.  Returns false at the end of the scan.
 */
bool
ki_next_page_run(KiScan *scan, KiPageRun *run)
{
	KiBatch *batch = scan->batch;

	AssertNoPageLocked();
	Assert(batch->count == 0 || batch->backward == run->backward);
	if (batch->current + 1 >= batch->count &&
		!ki_next_batch(scan, run->backward))
		return false;

	/* If ki_get_tuple is called after all, it must see that the run ends. */
	batch = scan->batch;
	batch->checkpoint = 0;
	run->first = batch->current + 1;
	run->buffer = InvalidBuffer;

	if (run->map_buffer == NULL)
		prefetch_for(scan, run);
	else
		batch->run_end = end_of_all_visible(scan, run, run->first);
	if (run->map_buffer == NULL || batch->run_end == run->first)
		read_heap_page(scan, run);
	ki_stop_point("page-run");
	return true;
}
