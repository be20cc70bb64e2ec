/*
 * page_group.c
 *	  Reads the heap for a scan, a page at a time.
 */
#include "postgres.h"

#include "access/visibilitymap.h"

#include "base/stop_point.h"
#include "compat/heap.h"
#include "heap/recent.h"
#include "scan/batch.h"
#include "scan/page_group.h"
#include "scan/upkeep.h"

/* The map is asked about no more items than this ahead of a possible LIMIT. */
#define LONGEST_VISIBLE_GROUP 128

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
end_of_all_visible(KiScan *scan, KiPageGroup *group, int first)
{
	const KiBatch *batch = scan->batch;
	const int limit = Min(batch->count, first + LONGEST_VISIBLE_GROUP);
	int end = first;

	if (scan->distrusts_map)
	{
		while (end < limit && !(batch->items[end].offset & KI_ITEM_CHECK_HEAP))
			end++;
		return end;
	}
	while (end < limit && VM_ALL_VISIBLE(scan->heap, ki_item_block(batch, end),
										 group->map_buffer))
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
	Relation heap = scan->heap;
	Buffer buffer = ki_executor_heap_pin(scan->desc);

	if (BufferIsValid(buffer) && BufferGetBlockNumber(buffer) == block)
		return buffer;
	ki_drop_executor_heap_pin(scan->desc);
	buffer = ki_read_recent_buffer(heap, block, ki_recent_buffer(heap, block));
	ki_give_executor_heap_pin(scan->desc, buffer);
	return buffer;
}

static void
read_heap_page(KiScan *scan, KiPageGroup *group)
{
	KiBatch *batch = scan->batch;
	const KiBatchItem *items = &batch->items[group->first];
	const int limit = Min(batch->count - group->first, MaxHeapTuplesPerPage);
	int count = 0;

	do
		group->versions[count] = items[count].tid.ip_posid;
	while (++count < limit && same_block(&items[count], items));

	group->buffer = pin_heap_block(scan, ki_item_block(batch, group->first));
	batch->group_end = group->first + count;
	if (!ki_fetch_versions(scan->heap, group->buffer, scan->desc->xs_snapshot,
						   group->versions, count))
		ki_upkeep_note_group(scan, group);
}

static void
prefetch_for(KiScan *scan, KiPageGroup *group)
{
	if (scan->batch->group_end == 0)
		group->prefetch_at = group->first;
	if (scan->is_long && group->first >= group->prefetch_at)
		group->prefetch_at = ki_prefetch(scan, group->first) ?
								 group->first + KI_PREFETCH_STRIDE :
								 INT_MAX;
}

/*
 * Makes the group that begins after the scan's current item, going on to the next
 * batch if need be.  Returns false at the end of the scan.
 */
bool
ki_next_page_group(KiScan *scan, KiPageGroup *group)
{
	KiBatch *batch = scan->batch;

	AssertNoPageLocked();
	Assert(batch->count == 0 || batch->backward == group->backward);
	if (batch->current + 1 >= batch->count &&
		!ki_next_batch(scan, group->backward))
		return false;

	/* If ki_get_tuple is called after all, it must see that the group ends. */
	batch = scan->batch;
	batch->fast_path_end = 0;
	group->first = batch->current + 1;
	group->buffer = InvalidBuffer;

	if (group->map_buffer == NULL)
		prefetch_for(scan, group);
	else
		batch->group_end = end_of_all_visible(scan, group, group->first);
	if (group->map_buffer == NULL || batch->group_end == group->first)
		read_heap_page(scan, group);
	ki_stop_point("page-group");
	return true;
}
