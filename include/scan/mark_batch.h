/*
 * mark_batch.h
 *	  Has the entries of a batch's deleted rows marked on their leaf.
 */
#ifndef KILLIDX_SCAN_MARK_BATCH_H
#define KILLIDX_SCAN_MARK_BATCH_H

#include "scan/state.h"

extern int ki_mark_ahead(KiScan *scan, bool check_all);
extern int ki_mark_behind(KiScan *scan, bool may_compare);

#endif /* KILLIDX_SCAN_MARK_BATCH_H */
