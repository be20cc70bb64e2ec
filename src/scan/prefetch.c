/*
 * prefetch.c
 *	  Fetches the heap rows of a long scan before the executor asks for them.
 *
 * Well ahead of the executor we look up each heap page in shared buffers.  If
 * it is there, the processor is asked for the line pointer, and a little later
 * for the row.  If not, the kernel may be asked for the block.
 *
 * We hold no pin or lock on these pages, so they may be anything by the time
 * that we look.  All that is made of them is an address to prefetch.
 */
#include "postgres.h"

#include "utils/spccache.h"

#include "base/stop_point.h"
#include "heap/recent.h"
#include "scan/state.h"

/* A smaller table stays in the processor's caches anyway. */
#define MIN_HEAP_BLOCKS 256

#define CLUSTERED_ROWS_PER_BLOCK 4

/*
 * Advice costs a system call, which is wasted if the kernel has the block.  We
 * begin once a stride has been so slow that the cost no longer matters.
 */
#define SLOW_STRIDE_MICROSECONDS 150

/* True if the last stride missed a block too, and has taken long since. */
static bool
was_slow(KiPrefetcher *prefetcher)
{
	instr_time previous = prefetcher->last_miss;
	instr_time elapsed;

	INSTR_TIME_SET_CURRENT(prefetcher->last_miss);
	elapsed = prefetcher->last_miss;
	INSTR_TIME_SUBTRACT(elapsed, previous);
	return !INSTR_TIME_IS_ZERO(previous) &&
		   INSTR_TIME_GET_MICROSEC(elapsed) > SLOW_STRIDE_MICROSECONDS;
}

/*
 * Finds the TID's page in shared buffers, trusting our memory of where it was if
 * blocks have not been missing.  Returns whether this one is missing, and is not
 * one that the kernel would read ahead by itself.
 */
static bool
look_up_page(KiPrefetcher *prefetcher, Relation heap,
			 const ItemPointerData *tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	Buffer *recent = ki_recent_buffer(heap, block);
	bool in_sequence = block == prefetcher->last_block + 1;

	prefetcher->last_block = block;
	if (*recent <= 0 || prefetcher->distrusts_recent)
		*recent = ki_look_up_buffer(heap, block);
	if (BufferIsValid(*recent))
	{
		prefetcher->last_page = ki_prefetch_buffer_header(*recent);
		__builtin_prefetch(prefetcher->last_page);
		__builtin_prefetch(
			PageGetItemId(prefetcher->last_page, tid->ip_posid));
		return false;
	}

	prefetcher->last_page = NULL;
	if (prefetcher->advises && !in_sequence)
	{
		ki_stop_point("prefetch-advice");
		PrefetchBuffer(heap, MAIN_FORKNUM, block);
	}
	return !in_sequence;
}

static void
look_up_pages(KiPrefetcher *prefetcher, Relation heap,
			  const KiBatchItem *items, unsigned end)
{
	BlockIdData block;
	Page page = prefetcher->last_page;
	bool missed = false;

	/* A read from outside shared buffers shows that our memory may be stale. */
	prefetcher->distrusts_recent =
		prefetcher->advises || !INSTR_TIME_IS_ZERO(prefetcher->last_miss) ||
		pgBufferUsage.shared_blks_read != prefetcher->reads_seen;
	prefetcher->reads_seen = pgBufferUsage.shared_blks_read;

	BlockIdSet(&block, prefetcher->last_block);
	for (unsigned i = prefetcher->next_page; i < end; i++)
	{
		if (memcmp(&items[i].tid.ip_blkid, &block, sizeof(block)) != 0)
		{
			block = items[i].tid.ip_blkid;
			missed |= look_up_page(prefetcher, heap, &items[i].tid);
			page = prefetcher->last_page;
		}
		prefetcher->pages[i % KI_PREFETCH_WINDOW] = page;
	}
	prefetcher->next_page = end;

	if (!missed)
		INSTR_TIME_SET_ZERO(prefetcher->last_miss);
	else if (!prefetcher->advises && was_slow(prefetcher))
		prefetcher->advises =
			get_tablespace_io_concurrency(heap->rd_rel->reltablespace) > 0;
}

static void
touch_rows(KiPrefetcher *prefetcher, const KiBatchItem *items, unsigned end)
{
	for (unsigned i = prefetcher->next_row; i < end; i++)
	{
		Page page = prefetcher->pages[i % KI_PREFETCH_WINDOW];
		const char *row;

		if (page == NULL)
			continue;
		row = (const char *) page +
			  PageGetItemId(page, items[i].tid.ip_posid)->lp_off;
		__builtin_prefetch(row);
		__builtin_prefetch(row + SizeofHeapTupleHeader + 2 * sizeof(int64));
	}
	prefetcher->next_row = end;
}

/* Processor and kernel read ahead by themselves where rows lie in order. */
static bool
is_clustered(const KiBatch *batch)
{
	int64 first = ItemPointerGetBlockNumber(&batch->items[0].tid);
	int64 last =
		ItemPointerGetBlockNumber(&batch->items[batch->count - 1].tid);

	return Max(last - first, first - last) * CLUSTERED_ROWS_PER_BLOCK <
		   batch->count;
}

/*
 * Works ahead of an item of the batch, which is about to be fetched.  Returns
 * false if there is no use in calling again for this batch.
 */
bool
ki_prefetch(KiScan *scan, int item)
{
	const KiBatch *batch = scan->batch;
	KiPrefetcher *prefetcher = &scan->prefetcher;
	Relation heap = scan->heap;
	int next = item + 1;

	if (heap == NULL || heap->rd_rel->relpages < MIN_HEAP_BLOCKS ||
		RelationUsesLocalBuffers(heap) || is_clustered(batch))
		return false;

	/* Start afresh in a new batch, or wherever the scan has gone back to. */
	if (item == 0 || next > prefetcher->next_row ||
		next + KI_PREFETCH_WINDOW < prefetcher->next_page)
		prefetcher->next_page = prefetcher->next_row = next;

	ki_stop_point("prefetch");
	look_up_pages(prefetcher, heap, batch->items,
				  Min(next + KI_PREFETCH_WINDOW, batch->count));
	touch_rows(prefetcher, batch->items,
			   Min(next + 2 * KI_PREFETCH_STRIDE, batch->count));
	return prefetcher->next_row < batch->count;
}
