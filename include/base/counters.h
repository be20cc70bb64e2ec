/*
 * counters.h
 *	  Counts, in shared memory, what happens to each index.
 */
#ifndef KILLIDX_BASE_COUNTERS_H
#define KILLIDX_BASE_COUNTERS_H

#include "utils/relcache.h"

#include "base/scan_counts.h"

typedef enum KiCounter
{
	/* The columns of killidx_activity, in order */
	KI_COUNT_KILLED,
	KI_COUNT_RETIRED,
	KI_COUNT_REMOVED,
	KI_COUNT_MERGED,
	KI_COUNT_REUSED,
	KI_COUNT_PASSES,
	KI_COUNT_SWEEPS,
	KI_COUNT_LAST_PASS, /* a timestamp, or zero */
	KI_COUNT_VACUUMS,
	KI_COUNT_SKIPPED,
	KI_COUNT_SUMMARIES,
	KI_COUNT_TOO_OLD,

	/* What the cleaner needs in order to decide on a sweep */
	KI_COUNT_MISSING,	  /* rows that died, less entries that were marked */
	KI_COUNT_WASTED_READS /* of the heap, if the last sweep found little */
} KiCounter;

#define KI_NUM_COUNTERS (KI_COUNT_WASTED_READS + 1)

extern void ki_counters_place(Size size);
extern bool ki_counters_attach(void);

extern void ki_count(Relation index, KiCounter counter, int64 amount);
extern void ki_set_counter(Oid index, KiCounter counter, int64 value);
extern int64 ki_read_counter(Oid index, KiCounter counter);

/* Most scans skip nothing, and pay only for this test. */
static inline void
ki_count_scan(Relation index, const KiScanCounts *counts)
{
	if ((counts->skipped | counts->summaries | counts->too_old) == 0)
		return;
	ki_count(index, KI_COUNT_SKIPPED, counts->skipped);
	ki_count(index, KI_COUNT_SUMMARIES, counts->summaries);
	ki_count(index, KI_COUNT_TOO_OLD, counts->too_old);
}

#endif /* KILLIDX_BASE_COUNTERS_H */
