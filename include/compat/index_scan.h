/*
 * index_scan.h
 *	  How the server's use of the index interface differs by version.
 */
#ifndef KILLIDX_COMPAT_INDEX_SCAN_H
#define KILLIDX_COMPAT_INDEX_SCAN_H

#include "access/genam.h"
#include "access/tableam.h"
#include "replication/logicalworker.h"

#include "compat/version.h"

static inline IndexScanDesc
ki_index_beginscan(Relation heap, Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(heap, index, snapshot, NULL, nkeys,
						   0 KI_NO_SCAN_FLAGS);
#else
	return index_beginscan(heap, index, snapshot, nkeys, 0);
#endif
}

/* For tests that call the index as an extension would. */
static inline IndexScanDesc
ki_bitmap_beginscan(Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan_bitmap(index, snapshot, NULL, nkeys);
#else
	return index_beginscan_bitmap(index, snapshot, nkeys);
#endif
}

/*
 * Does this process keep an entry that may be a duplicate, and then settle the
 * matter with an index scan?  From 18 on, a subscriber's workers do.
 */
static inline bool
ki_process_rechecks_by_scan(void)
{
	return PG_VERSION_NUM >= 180000 && IsLogicalWorker();
}

#endif /* KILLIDX_COMPAT_INDEX_SCAN_H */
