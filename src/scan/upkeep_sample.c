/*
 * upkeep_sample.c
 *	  Looks at a few of a scan's rows, to find out whether many are deleted.
 *
 * The executor reports the rows that are dead to everyone, except to bitmap
 * scans.  It never reports those that could be retired.  Samples make up for
 * both.  They only name candidates, about which the heap is asked again.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "base/settings.h"
#include "compat/heap.h"
#include "scan/upkeep.h"
#include "scan/upkeep_sample.h"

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
	return (int) (((uint64) pg_prng_uint32(&pg_global_prng_state) * limit) >>
				  32);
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

/* Lookups that end after a row or two are never sampled. */
void
ki_restart_sampling(KiScan *scan)
{
	scan->upkeep.checks_ahead = false;
	scan->upkeep.sample_interval = scan->upkeep.batches_unchecked = 0;
	scan->upkeep.sample_at = 1;
}

static inline void
flag_candidate(KiBatch *batch, int item)
{
	batch->items[item].offset |= KI_ITEM_CANDIDATE;
	batch->has_candidates = true;
}

/*
 * Samples the row that the executor has just fetched.  It still has the heap
 * page pinned, unless an index-only scan did not need it, so this reads nothing.
 */
static bool
fetched_row_is_deleted(KiScan *scan, ItemPointer tid)
{
	Buffer buffer = ki_executor_heap_pin(scan->desc);

	return BufferIsValid(buffer) &&
		   BufferGetBlockNumber(buffer) == ItemPointerGetBlockNumber(tid) &&
		   !PageIsAllVisible(BufferGetPage(buffer)) &&
		   ki_chain_is_deleted(scan->tidier.heap, buffer,
							   ItemPointerGetOffsetNumber(tid));
}

static void
sample_prior_item(KiScan *scan)
{
	KiUpkeep *upkeep = &scan->upkeep;
	KiBatch *batch = scan->batch;

	if (upkeep->sample_interval > 0 && ki_may_guess(scan) &&
		fetched_row_is_deleted(scan, &batch->items[batch->current].tid))
	{
		batch->sample_hit = true;
		upkeep->sample_interval = FIRST_SAMPLE_INTERVAL;
		upkeep->sample_at = batch->count;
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

	for (int i = group->first; i < batch->group_end; i++)
	{
		OffsetNumber version = group->versions[i - group->first];

		if ((version == KI_ROW_DEAD && may_kill) ||
			(version >= KI_ROW_DELETED && may_retire))
			flag_candidate(batch, i);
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
