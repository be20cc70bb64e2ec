/*
 * counters.c
 *	  Shared counters for each index.
 *
 * Besides what killidx_activity shows, an index has a "debt": its table's
 * churn, less the entries that anybody has marked since.  That estimates the
 * dead entries still to be found, and decides when a sweep pays.
 *
 * When the memory is full, the least recently used index loses its counters.
 * That is also how those of dropped indexes go.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "cleaner/counters.h"
#include "cleaner/shmem.h"

typedef struct Counters
{
	KiRelationKey key;
	dlist_node link; /* in indexes.list, least recently used first */
	KiActivity activity;
	int64 debt;
	int64 wasted_reads; /* as reported by the last sweep */
} Counters;

static KiSharedHash indexes = {"killidx counters", 28, sizeof(KiRelationKey),
							   sizeof(Counters)};

void
ki_counters_init(void)
{
	ki_shmem_add_hash(&indexes);
}

static Counters *
find_counters(Oid index)
{
	KiRelationKey key = {MyDatabaseId, index};

	Assert(LWLockHeldByMe(indexes.lock));
	return hash_search(indexes.entries, &key, HASH_FIND, NULL);
}

/* Finds or creates an index's counters.  The caller must release the lock. */
static Counters *
lock_counters(Oid index)
{
	KiRelationKey key = {MyDatabaseId, index};
	Counters *counters;

	LWLockAcquire(indexes.lock, LW_EXCLUSIVE);
	counters = find_counters(index);
	if (counters != NULL)
	{
		dlist_move_tail(indexes.list, &counters->link);
		return counters;
	}
	if (hash_get_num_entries(indexes.entries) >= indexes.capacity)
	{
		Counters *oldest =
			dlist_container(Counters, link, dlist_pop_head_node(indexes.list));

		hash_search(indexes.entries, &oldest->key, HASH_REMOVE, NULL);
	}
	counters = hash_search(indexes.entries, &key, HASH_ENTER, NULL);
	*counters = (Counters){.key = key};
	dlist_push_tail(indexes.list, &counters->link);
	return counters;
}

static bool
has_counts(const KiReport *report)
{
	bool any = report->passes > 0;

	for (int i = 0; i < KI_NUM_EVENTS; i++)
		any |= report->events[i] > 0;
	return any;
}

/* This runs after a commit or an abort, and so must not fail. */
void
ki_counters_add(const KiReport *report)
{
	Counters *counters;

	if (!has_counts(report))
		return;
	counters = lock_counters(report->relation);
	for (int i = 0; i < KI_NUM_EVENTS; i++)
		counters->activity.events[i] += report->events[i];
	counters->activity.passes += report->passes;
	counters->activity.sweeps += report->sweeps;
	if (report->passes > 0)
		counters->activity.last_pass = GetCurrentTimestamp();
	counters->debt -= report->events[KI_EVENT_FOUND];
	if (report->sweeps > 0)
	{
		counters->debt = 0;
		counters->wasted_reads = report->wasted_reads;
	}
	LWLockRelease(indexes.lock);
}

/* Like a sweep, VACUUM has read every leaf, and so cleared the debt. */
void
ki_counters_add_vacuum(Oid index)
{
	Counters *counters = lock_counters(index);

	counters->activity.vacuums++;
	counters->debt = 0;
	LWLockRelease(indexes.lock);
}

/* Adds to an index's debt, and returns the sum. */
int64
ki_counters_add_debt(Oid index, int64 churn, int64 *wasted_reads)
{
	Counters *counters = lock_counters(index);
	int64 debt = Max(counters->debt + churn, 0);

	counters->debt = debt;
	*wasted_reads = counters->wasted_reads;
	LWLockRelease(indexes.lock);
	return debt;
}

KiActivity
ki_counters_read(Oid index)
{
	KiActivity activity = {{0}};
	const Counters *counters;

	LWLockAcquire(indexes.lock, LW_SHARED);
	counters = find_counters(index);
	if (counters != NULL)
		activity = counters->activity;
	LWLockRelease(indexes.lock);
	return activity;
}
