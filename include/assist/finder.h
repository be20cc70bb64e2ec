/*
 * finder.h
 *	  Finds the versions of one key by way of the killidx.
 */
#ifndef KILLIDX_ASSIST_FINDER_H
#define KILLIDX_ASSIST_FINDER_H

#include "access/relscan.h"
#include "executor/tuptable.h"

#include "assist/pair.h"

typedef struct KiFinder
{
	const KiPair *pair;
	ScanKey keys; /* an equality for each column, none of them null */
	MemoryContext context;
	IndexScanDesc scan; /* of the killidx */
	SnapshotData dirty;
	TupleTableSlot *slot;

	/* The current candidate. */
	ItemPointerData root; /* where its HOT chain begins */
	bool is_live;		  /* "slot" holds a version that the scan sees */
} KiFinder;

extern KiFinder *ki_finder_begin(const KiPair *pair, Relation heap,
								 ScanKey keys, Snapshot snapshot);
extern void ki_finder_restart(KiFinder *finder);
extern bool ki_finder_next(KiFinder *finder, ItemPointer except);
extern bool ki_finder_slot_has_key(const KiFinder *finder);
extern void ki_finder_end(KiFinder *finder);

#endif /* KILLIDX_ASSIST_FINDER_H */
