/*
 * observer.h
 *	  How the lower layers tell the cleaner what happened, without depending
 *	  on it.
 *
 * The callbacks run with buffer locks held, but never in a critical section.
 * They may allocate local memory, but must not take a lock or read a page.
 */
#ifndef KILLIDX_BASE_OBSERVER_H
#define KILLIDX_BASE_OBSERVER_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

typedef struct KiObserver
{
	/* A leaf or a heap block has work that could not be done yet. */
	void (*needs_visit)(Relation rel, BlockNumber block);

	/*
	 * An entry went into a leaf.  "new_version" says that an older version of
	 * the row probably has an entry there too.
	 */
	void (*inserted)(Relation index, BlockNumber leaf,
					 const ItemPointerData *row, bool new_version);
} KiObserver;

/* NULL unless the library is preloaded. */
extern const KiObserver *ki_observer;

#endif /* KILLIDX_BASE_OBSERVER_H */
