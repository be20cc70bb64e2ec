/*
 * scan.h
 *	  The access method's callbacks for scans.
 */
#ifndef KILLIDX_SCAN_SCAN_H
#define KILLIDX_SCAN_SCAN_H

#include "access/genam.h"

#include "base/scan_counts.h"

/* Called once for a scan that has proved long, or has often been restarted. */
extern void (*ki_long_scan_hook)(IndexScanDesc desc);

extern IndexScanDesc ki_begin_scan(Relation rel, int nkeys, int norderbys);
extern void ki_rescan(IndexScanDesc desc, ScanKey keys, int nkeys,
					  ScanKey orderbys, int norderbys);
extern bool ki_get_tuple(IndexScanDesc desc, ScanDirection direction);
extern int64 ki_get_bitmap(IndexScanDesc desc, TIDBitmap *bitmap);
extern void ki_end_scan(IndexScanDesc desc);
extern void ki_mark_position(IndexScanDesc desc);
extern void ki_restore_position(IndexScanDesc desc);
extern void ki_finish_upkeep(IndexScanDesc desc);
extern KiScanCounts ki_scan_counts(IndexScanDesc desc);

#endif /* KILLIDX_SCAN_SCAN_H */
