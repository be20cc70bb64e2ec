/*
 * upkeep_sample.h
 *	  Looks at a few of a scan's rows, to find out whether many are deleted.
 */
#ifndef KILLIDX_SCAN_UPKEEP_SAMPLE_H
#define KILLIDX_SCAN_UPKEEP_SAMPLE_H

#include "scan/state.h"
#include "tidy/candidates.h"

extern int ki_random_below(int limit);
extern bool ki_may_guess(const KiScan *scan);
extern bool ki_sample_batch(KiScan *scan);

#endif /* KILLIDX_SCAN_UPKEEP_SAMPLE_H */
