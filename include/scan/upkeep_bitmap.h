/*
 * upkeep_bitmap.h
 *	  Decides when a bitmap scan asks the heap about its rows.
 */
#ifndef KILLIDX_SCAN_UPKEEP_BITMAP_H
#define KILLIDX_SCAN_UPKEEP_BITMAP_H

#include "scan/state.h"

extern bool ki_plan_bitmap_check(KiScan *scan);
extern void ki_begin_bitmap_credit(KiScan *scan);
extern void ki_finish_bitmap_upkeep(KiScan *scan, bool may_compare);

#endif /* KILLIDX_SCAN_UPKEEP_BITMAP_H */
