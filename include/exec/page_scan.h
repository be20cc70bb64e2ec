/*
 * page_scan.h
 *	  Runs an Index Scan or Index Only Scan node a heap page at a time.
 */
#ifndef KILLIDX_EXEC_PAGE_SCAN_H
#define KILLIDX_EXEC_PAGE_SCAN_H

#include "access/genam.h"
#include "nodes/execnodes.h"

extern void ki_begin_page_scan(ScanState *node, IndexScanDesc desc);

#endif /* KILLIDX_EXEC_PAGE_SCAN_H */
