/*
 * batch.h
 *	  Fills and empties a scan's batches.
 */
#ifndef KILLIDX_SCAN_BATCH_H
#define KILLIDX_SCAN_BATCH_H

#include "scan/state.h"

extern KiBatch *ki_batch_init(KiBatch *batch, MemoryContext context);
extern void ki_batch_end(KiBatch *batch);
extern void ki_batch_empty(KiBatch *batch);
extern bool ki_fill_batch(KiScan *scan, bool backward);

#endif /* KILLIDX_SCAN_BATCH_H */
