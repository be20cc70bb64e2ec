/*
 * upkeep_parts.h
 *	  What the files of a scan's upkeep offer each other.
 */
#ifndef KILLIDX_SCAN_UPKEEP_PARTS_H
#define KILLIDX_SCAN_UPKEEP_PARTS_H

#include "scan/upkeep.h"
#include "tidy/candidates.h"

/* upkeep_sample.c */
extern int ki_random_below(int limit);
extern bool ki_may_guess(const KiScan *scan);
extern bool ki_sample_batch(KiScan *scan);

/* upkeep_mark.c */
extern int ki_count_heap_visits(const KiBatch *batch, int count);
extern int ki_mark_ahead(KiScan *scan, bool check_all);
extern int ki_mark_behind(KiScan *scan, bool may_compare);
extern void ki_follow_up_batch(KiScan *scan);

/* upkeep_bitmap.c */
extern bool ki_plan_bitmap_check(KiScan *scan);
extern void ki_begin_bitmap_credit(KiScan *scan);
extern void ki_finish_bitmap_upkeep(KiScan *scan, bool may_compare);

/* upkeep_postponed.c */
extern void ki_postpone_check(KiScan *scan);
extern void ki_check_postponed(KiScan *scan, bool may_compare);

#endif /* KILLIDX_SCAN_UPKEEP_PARTS_H */
