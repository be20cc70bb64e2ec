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

typedef enum KiEvent
{
	KI_EVENT_FOUND,	  /* entries given their first mark, of either kind */
	KI_EVENT_KILLED,  /* entries marked dead */
	KI_EVENT_RETIRED, /* entries retired but not yet dead */
	KI_EVENT_REMOVED, /* entries removed outside VACUUM */
	KI_EVENT_MERGED,  /* pages freed by merging */
	KI_EVENT_REUSED	  /* free pages put back to use */
} KiEvent;

#define KI_NUM_EVENTS (KI_EVENT_REUSED + 1)

typedef struct KiObserver
{
	/* Something that killidx_activity counts has happened to an index. */
	void (*count)(Relation index, KiEvent event, int amount);

	/* A leaf or a heap block has work that could not be done yet. */
	void (*needs_visit)(Relation rel, BlockNumber block);

	/*
	 * An entry went into a leaf.  "new_version" says that an older version of
	 * the row probably has an entry there too.
	 */
	void (*inserted)(Relation index, BlockNumber leaf,
					 const ItemPointerData *row, bool new_version);
} KiObserver;

/* Names a leaf by OIDs, which stay usable after the index is closed. */
typedef struct KiLeafId
{
	Oid table;
	Oid index;
	BlockNumber block;
} KiLeafId;

/* NULL unless the library is preloaded. */
extern const KiObserver *ki_observer;

/* The leaf on which a scan in this backend last found matches. */
extern KiLeafId ki_last_leaf_read;

static inline void
ki_observe(Relation index, KiEvent event, int amount)
{
	if (ki_observer != NULL && amount > 0)
		ki_observer->count(index, event, amount);
}

#endif /* KILLIDX_BASE_OBSERVER_H */
