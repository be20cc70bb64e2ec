/*
 * own_deletions.h
 *	  Remembers the rows that this backend's transaction has deleted.
 */
#ifndef KILLIDX_HEAP_OWN_DELETIONS_H
#define KILLIDX_HEAP_OWN_DELETIONS_H

#include "storage/buf.h"
#include "storage/itemptr.h"
#include "utils/hsearch.h"

#include "format/horizon.h"

/* NULL while nothing is remembered, as in most transactions. */
extern HTAB *ki_own_deletions;

/* What a scan keeps while it asks about a batch.  Begin with all zeros. */
typedef struct KiOwnLookup
{
	bool has_block;
	BlockNumber block;
	const uint8 *offsets; /* a bitmap, or NULL if none may be skipped */
} KiOwnLookup;

extern bool ki_remember_if_own_deletion(Relation heap, Buffer buffer,
										OffsetNumber offset,
										Snapshot snapshot);
extern bool ki_is_own_deletion(KiOwnLookup *lookup, Relation heap,
							   const ItemPointerData *tid, KiSnapshot *snap);
extern void ki_forget_own_deletions(void);

#endif /* KILLIDX_HEAP_OWN_DELETIONS_H */
