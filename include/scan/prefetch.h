/*
 * prefetch.h
 *	  Fetches the heap rows of a long scan before the executor asks for them.
 */
#ifndef KILLIDX_SCAN_PREFETCH_H
#define KILLIDX_SCAN_PREFETCH_H

#include "portability/instr_time.h"
#include "storage/bufpage.h"

/* The scan calls ki_prefetch once in so many items. */
#define KI_PREFETCH_STRIDE 8

/* How many items ahead we look up heap pages.  A power of two. */
#define KI_PREFETCH_WINDOW 32

typedef struct KiPrefetcher
{
	int next_page; /* the first item whose page is yet to be looked up */
	int next_row;  /* and whose row is yet to be touched */
	Page
		pages[KI_PREFETCH_WINDOW]; /* by item; NULL if not in shared buffers */

	BlockNumber last_block;
	Page last_page;

	bool
		distrusts_recent; /* do we look up even the blocks that we remember? */
	int64
		reads_seen; /* the backend's count of blocks read, at the last call */

	bool advises;		  /* do we tell the kernel what we will read? */
	instr_time last_miss; /* when the last stride missed a block; else zero */
} KiPrefetcher;

struct KiScan;

extern bool ki_prefetch(struct KiScan *scan, int item);

#endif /* KILLIDX_SCAN_PREFETCH_H */
