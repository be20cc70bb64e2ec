/*
 * upkeep.h
 *	  Decides what a scan does for the sake of later scans, and pays for it.
 */
#ifndef KILLIDX_SCAN_UPKEEP_H
#define KILLIDX_SCAN_UPKEEP_H

#include "scan/state.h"

/* What is to be done to a leaf before its batch is handed out. */
typedef enum KiLeafWork
{
	KI_WORK_NONE,
	KI_WORK_TIDY, /* kill or remove what is marked already */
	KI_WORK_CHECK /* ask the heap about the whole batch too */
} KiLeafWork;

extern void ki_upkeep_begin(KiScan *scan);
extern void ki_upkeep_start(KiScan *scan);
extern KiLeafWork ki_plan_upkeep(KiScan *scan, Page leaf);
extern void ki_upkeep_ahead(KiScan *scan, KiLeafWork work);
extern void ki_upkeep_behind(KiScan *scan, bool scan_is_ending);
extern bool ki_wants_removal(KiScan *scan, Page page);
extern bool ki_upkeep_is_safe(const KiScan *scan);

#endif /* KILLIDX_SCAN_UPKEEP_H */
