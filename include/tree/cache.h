/*
 * cache.h
 *	  Private copies of internal pages, for a statement that descends often.
 *
 * A copy may be out of date, but that is no worse than any other old link: the
 * leaf that it leads to proves itself, or we take the ordinary way.
 */
#ifndef KILLIDX_TREE_CACHE_H
#define KILLIDX_TREE_CACHE_H

#include "format/key.h"

typedef struct KiTreeCache
{
	const KiIndex *index;
	int warm_up;			 /* descents to go before copying pays */
	MemoryContext owner;	 /* which this lives in */
	struct KiCopies *copies; /* NULL until there are some */
} KiTreeCache;

extern void ki_cache_init(KiTreeCache *cache, const KiIndex *index);
extern void ki_cache_free(KiTreeCache *cache);
extern Buffer ki_cache_find_leaf(KiTreeCache *cache, const KiKey *key,
								 bool backward, int lock, KiSpot *spot);

#endif /* KILLIDX_TREE_CACHE_H */
