/*
 * fetch.h
 *	  Finds the visible versions of several rows of one heap page, under one lock.
 */
#ifndef KILLIDX_HEAP_FETCH_H
#define KILLIDX_HEAP_FETCH_H

#include "storage/buf.h"
#include "storage/off.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* What ki_fetch_versions leaves for a chain with no visible version. */
#define KI_ROW_INVISIBLE InvalidOffsetNumber
#define KI_ROW_DELETED (MaxOffsetNumber + 1) /* by a committed transaction */
#define KI_ROW_DEAD (MaxOffsetNumber + 2)	 /* to everyone */

static inline bool
ki_is_visible_version(OffsetNumber version)
{
	return version != KI_ROW_INVISIBLE && version <= MaxOffsetNumber;
}

extern bool ki_fetch_versions(Relation heap, Buffer buffer, Snapshot snapshot,
							  OffsetNumber *offsets, int count);

#endif /* KILLIDX_HEAP_FETCH_H */
