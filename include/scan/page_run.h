/*
 * page_run.h
 *	  Reads the heap for a scan, a page at a time.
 *
 * A page run is a stretch of a batch's items whose rows are on one heap page, or
 * for an index-only scan on pages that are all-visible.  The batch's "current"
 * stays the scan's only position, and its "run_end" says how far the run holds.
 * Whatever else moves the position sets that to zero.
 */
#ifndef KILLIDX_SCAN_PAGE_RUN_H
#define KILLIDX_SCAN_PAGE_RUN_H

#include "heap/fetch.h"
#include "scan/state.h"

typedef struct KiPageRun
{
	bool backward;
	Buffer *map_buffer; /* an index-only scan's pin on the map, or NULL */
	int prefetch_at;	/* the item at which to call the prefetcher next */

	int first;	   /* the run's first item */
	Buffer buffer; /* pinned by the scan's descriptor; invalid if not needed */

	/* For each item, if there is a buffer: what ki_fetch_versions found. */
	OffsetNumber versions[MaxHeapTuplesPerPage];
} KiPageRun;

extern bool ki_next_page_run(KiScan *scan, KiPageRun *run);

#endif /* KILLIDX_SCAN_PAGE_RUN_H */
