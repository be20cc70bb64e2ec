/*
 * parallel.h
 *	  Shares one cursor among the processes of a parallel scan.
 */
#ifndef KILLIDX_SCAN_PARALLEL_H
#define KILLIDX_SCAN_PARALLEL_H

#include "scan/state.h"

extern Size ki_parallel_scan_size(void);
extern void ki_init_parallel_scan(void *area);
extern void ki_parallel_rescan(IndexScanDesc desc);
extern void ki_take_shared_cursor(IndexScanDesc desc, KiCursor *cursor);
extern void ki_return_shared_cursor(IndexScanDesc desc,
									const KiCursor *cursor);

#endif /* KILLIDX_SCAN_PARALLEL_H */
