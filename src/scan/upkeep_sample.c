/*
 * upkeep_sample.c
 *	  Looks at a few of a scan's rows, to find out whether many are deleted.
 *
 * The executor reports the rows that are dead to everyone, except to bitmap
 * scans.  It never reports those that could be retired.  Samples make up for
 * both.  They only name candidates, about which the heap is asked again.
 *
 * They also find the rows that the scan's own transaction has deleted.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"

#include "base/settings.h"
#include "base/stop_point.h"
#include "compat/heap.h"
#include "heap/own_deletions.h"
#include "scan/upkeep_parts.h"

/* Samples are about this many items apart.  The interval grows as they miss. */
#define FIRST_SAMPLE_INTERVAL 6
#define LONGEST_SAMPLE_INTERVAL 256
#define BITMAP_SAMPLE_INTERVAL 16

/* A bitmap scan samples so many batches of every so many, at the least. */
#define ALWAYS_SAMPLED 8
#define MOST_UNCHECKED 64

/*
 * Varies the samples, so that no pattern in the data can hide from them.  Each
 * backend has its own seed, or new connections would all miss the same rows.
 */
int
ki_random_below(int limit)
{
	return (int) (((uint64) pg_prng_uint32(ki_sample_source()) * limit) >> 32);
}

/*
 * May the scan look at rows that the executor has not reported?  Not in a batch
 * that holds retired entries: we already know that their rows are deleted.
 */
bool
ki_may_guess(const KiScan *scan)
{
	return scan->upkeep.allowed && !scan->upkeep.is_planner &&
		   !scan->batch->has_retired && (ki_kill_tuples || ki_retire);
}

/* Could the scan's own transaction have deleted rows that are worth remembering? */
static bool
may_meet_own_deletions(const KiScan *scan)
{
	return scan->upkeep.allowed && ki_retire &&
		   scan->snap.snapshot->snapshot_type == SNAPSHOT_MVCC &&
		   TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		   !IsParallelWorker();
}

/*
 * Called at the first fetch after each restart.  Lookups that end after a row or two
 * are never sampled, unless the transaction has already met its own deletions.
 */
void
ki_upkeep_start(KiScan *scan)
{
	bool at_once = ki_own_deletions != NULL;

	scan->tidier.heap = scan->heap;
	scan->upkeep.checks_ahead = false;
	scan->upkeep.batches_unchecked = 0;
	scan->upkeep.sample_interval = at_once ? 1 : 0;
	scan->upkeep.sample_at = at_once ? 0 : 1;
}

static inline void
flag_candidate(KiBatch *batch, int item)
{
	batch->items[item].offset |= KI_ITEM_CANDIDATE;
	batch->has_candidates = true;
}

/*
 * The heap page of the row that the executor has just fetched, and still has
 * pinned.  Returns InvalidBuffer if the row is known not to be deleted: the page
 * is all-visible, or the fetch has moved on to a visible version.
 */
static Buffer
page_to_sample(KiScan *scan, ItemPointer tid)
{
	Buffer buffer = ki_executor_heap_pin(scan->desc);

	if (!BufferIsValid(buffer) ||
		BufferGetBlockNumber(buffer) != ItemPointerGetBlockNumber(tid) ||
		PageIsAllVisible(BufferGetPage(buffer)) ||
		!ItemPointerEquals(&scan->desc->xs_heaptid, tid))
		return InvalidBuffer;
	return buffer;
}

/* Returns the next item to sample if this one's row is deleted, or else -1. */
static int
sample_fetched_row(KiScan *scan)
{
	KiBatch *batch = scan->batch;
	ItemPointer tid = &batch->items[batch->current].tid;
	Buffer buffer = page_to_sample(scan, tid);

	if (!BufferIsValid(buffer))
		return -1;
	if (ki_may_guess(scan) &&
		ki_chain_is_deleted(scan->heap, buffer, tid->ip_posid))
	{
		batch->sample_hit = true;
		return batch->count;
	}
	if (may_meet_own_deletions(scan) &&
		ki_remember_if_own_deletion(scan->heap, buffer, tid->ip_posid,
									scan->snap.snapshot))
		return batch->current + 1;
	return -1;
}

static void
sample_prior_item(KiScan *scan)
{
	KiUpkeep *upkeep = &scan->upkeep;
	KiBatch *batch = scan->batch;
	int next = upkeep->allowed && upkeep->sample_interval > 0 ?
				   sample_fetched_row(scan) :
				   -1;

	if (next >= 0)
	{
		upkeep->sample_interval = FIRST_SAMPLE_INTERVAL;
		upkeep->sample_at = next;
		return;
	}
	upkeep->sample_interval =
		Min(Max(2 * upkeep->sample_interval, FIRST_SAMPLE_INTERVAL),
			LONGEST_SAMPLE_INTERVAL);
	upkeep->sample_at =
		batch->current + 1 + ki_random_below(upkeep->sample_interval);
}

/* Learns what it can about the item that was handed out last. */
void
ki_upkeep_note_row(KiScan *scan)
{
	KiBatch *batch = scan->batch;

	Assert(batch->current >= 0 && batch->current < batch->count);
	if (scan->desc->kill_prior_tuple && ki_kill_tuples && scan->upkeep.allowed)
		flag_candidate(batch, batch->current);
	else if (batch->current >= scan->upkeep.sample_at)
		sample_prior_item(scan);
}

/* A page scan has seen what became of every row, and so needs no samples. */
void
ki_upkeep_note_group(KiScan *scan, const KiPageGroup *group)
{
	KiBatch *batch = scan->batch;
	bool may_kill = scan->upkeep.allowed && ki_kill_tuples;
	bool may_retire = ki_retire && ki_may_guess(scan);
	bool may_be_own = may_meet_own_deletions(scan);

	for (int i = group->first; i < batch->group_end; i++)
	{
		OffsetNumber version = group->versions[i - group->first];

		if ((version == KI_ROW_DEAD && may_kill) ||
			(version >= KI_ROW_DELETED && may_retire))
			flag_candidate(batch, i);
		if (may_be_own &&
			(version == KI_ROW_INVISIBLE || version == KI_ROW_DELETED))
			ki_remember_if_own_deletion(scan->heap, group->buffer,
										batch->items[i].tid.ip_posid,
										scan->snap.snapshot);
	}
}

/*
 * Samples a bitmap scan's batch, and returns whether it found a deleted row.  A
 * large batch's last item is sampled too, since a run of deleted rows that
 * begins here will include it.  The count of items goes on from scan to scan,
 * so that few of the small scans pay for a sample.
 */
bool
ki_sample_batch(KiScan *scan)
{
	static int until_sample = 0;
	KiBatch *batch = scan->batch;

	until_sample -= batch->count;
	if (until_sample > 0)
		return false;
	until_sample = 1 + ki_random_below(2 * BITMAP_SAMPLE_INTERVAL);

	/* The longer a scan finds nothing, the more of its leaves it leaves out. */
	if (scan->upkeep.batches_unchecked < MOST_UNCHECKED)
		scan->upkeep.batches_unchecked++;
	if (ki_random_below(scan->upkeep.batches_unchecked) >= ALWAYS_SAMPLED)
		return false;

	return ki_sample_row(&scan->tidier,
						 batch->items[ki_random_below(batch->count)].tid) ||
		   (batch->count > BITMAP_SAMPLE_INTERVAL &&
			ki_sample_row(&scan->tidier, batch->items[batch->count - 1].tid));
}
