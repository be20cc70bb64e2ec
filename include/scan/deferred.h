/*
 * deferred.h
 *	  Checks the rows of many of a bitmap scan's batches in one pass over the heap.
 */
#ifndef KILLIDX_SCAN_DEFERRED_H
#define KILLIDX_SCAN_DEFERRED_H

#include "lib/stringinfo.h"
#include "nodes/tidbitmap.h"

#include "scan/state.h"

/* All zeros is the empty set. */
typedef struct KiDeferred
{
	int count;
	int capacity;
	KiCandidate *items;
	StringInfoData leaves; /* an array of KiLink: where they came from */
	BlockNumber
		paid_up_to; /* heap blocks below this have earned their credit */
} KiDeferred;

extern bool ki_defer_batch(KiDeferred *deferred, const KiBatch *batch);
extern int64 ki_finish_deferred(KiDeferred *deferred, KiScan *scan,
								TIDBitmap *bitmap);

#endif /* KILLIDX_SCAN_DEFERRED_H */
