/*
 * upkeep_mark.h
 *	  Has the entries of a batch's deleted rows marked on their leaf.
 */
#ifndef KILLIDX_SCAN_UPKEEP_MARK_H
#define KILLIDX_SCAN_UPKEEP_MARK_H

#include "scan/state.h"

extern int ki_count_heap_visits(const KiBatch *batch, int count);
extern int ki_mark_ahead(KiScan *scan, bool check_all);
extern int ki_mark_behind(KiScan *scan, bool may_compare);
extern void ki_follow_up_batch(KiScan *scan);

#endif /* KILLIDX_SCAN_UPKEEP_MARK_H */
