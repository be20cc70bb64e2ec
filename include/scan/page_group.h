/*
 * page_group.h
 *	  Reads the heap for a scan, a page at a time.
 *
 * A page group is a stretch of a batch's items whose rows are on one heap page, or
 * for an index-only scan on pages that are all-visible.  The batch's "current"
 * stays the scan's only position, and its "group_end" says how far the group holds.
 * Whatever else moves the position sets that to zero.
 */
#ifndef KILLIDX_SCAN_PAGE_GROUP_H
#define KILLIDX_SCAN_PAGE_GROUP_H

#include "heap/fetch.h"
#include "scan/state.h"

typedef struct KiPageGroup
{
	bool backward;
	Buffer *map_buffer; /* an index-only scan's pin on the map, or NULL */
	int prefetch_at;	/* the item at which to call the prefetcher next */

	int first;	   /* the group's first item */
	Buffer buffer; /* pinned by the scan's descriptor; invalid if not needed */

	/* For each item, if there is a buffer: what ki_fetch_versions found. */
	OffsetNumber versions[MaxHeapTuplesPerPage];
} KiPageGroup;

extern bool ki_next_page_group(KiScan *scan, KiPageGroup *group);

#endif /* KILLIDX_SCAN_PAGE_GROUP_H */
