/*
 * upkeep_postponed.h
 *	  Checks the rows of many leaves in one pass over the heap.
 */
#ifndef KILLIDX_SCAN_UPKEEP_POSTPONED_H
#define KILLIDX_SCAN_UPKEEP_POSTPONED_H

#include "scan/state.h"

extern void ki_postpone_check(KiScan *scan);
extern void ki_check_postponed(KiScan *scan, bool may_compare);

#endif /* KILLIDX_SCAN_UPKEEP_POSTPONED_H */
