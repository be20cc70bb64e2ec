/*
 * upkeep.h
 *	  Finds out which of a batch's rows are gone, and has the leaf tidied.
 */
#ifndef KILLIDX_SCAN_UPKEEP_H
#define KILLIDX_SCAN_UPKEEP_H

#include "scan/state.h"

extern void ki_restart_sampling(KiScan *scan);
extern void ki_note_prior_item(KiScan *scan);
extern bool ki_batch_needs_check(KiScan *scan);
extern void ki_tidy_ahead(KiScan *scan, bool check_all);
extern void ki_tidy_behind(KiScan *scan);

#endif /* KILLIDX_SCAN_UPKEEP_H */
