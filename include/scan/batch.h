/*
 * batch.h
 *	  Fills and empties a scan's batches.
 */
#ifndef KILLIDX_SCAN_BATCH_H
#define KILLIDX_SCAN_BATCH_H

#include "scan/state.h"

/* Enough for most queries with a LIMIT, and little work if it is too many. */
#define KI_FIRST_BATCH_LIMIT 16

extern KiBatch *ki_batch_init(KiBatch *batch, MemoryContext context);
extern void ki_batch_end(KiBatch *batch);
extern void ki_batch_empty(KiBatch *batch);
extern bool ki_fill_batch(KiScan *scan, bool backward);
extern bool ki_next_batch(KiScan *scan, bool backward);
extern void ki_swap_batches(KiScan *scan);

#endif /* KILLIDX_SCAN_BATCH_H */
