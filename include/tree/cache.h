/*
 * cache.h
 *	  Descends through private copies of internal pages.
 *
 * A copy may be out of date, but that is no worse than any other old link: the
 * leaf that it leads to proves itself, or we take the ordinary way.
 */
#ifndef KILLIDX_TREE_CACHE_H
#define KILLIDX_TREE_CACHE_H

#include "format/key.h"

/* One scan's or inserting statement's use of the backend's copies. */
typedef struct KiTreeCache
{
	const KiIndex *index;
	int descents; /* counted only until there have been many */
} KiTreeCache;

static inline void
ki_cache_init(KiTreeCache *cache, const KiIndex *index)
{
	*cache = (KiTreeCache){index, 0};
}

extern Buffer ki_cache_find_leaf(KiTreeCache *cache, const KiKey *key,
								 bool backward, int lock, KiSpot *spot);

#endif /* KILLIDX_TREE_CACHE_H */
