/*
 * whole_leaf.h
 *	  Tidies a leaf for all the rows that are gone, as the cleaner and VACUUM do.
 *
 * Callers hold no page.  A block number may be stale: if it is no longer a leaf,
 * nothing happens.
 */
#ifndef KILLIDX_TIDY_WHOLE_LEAF_H
#define KILLIDX_TIDY_WHOLE_LEAF_H

#include "access/htup.h"

#include "heap/prune.h"
#include "tidy/tidy.h"

/*
 * Reading a whole index is worth eight pages for each entry that is to be found,
 * and a few more.  That keeps its cost in proportion to the churn.
 */
static inline bool
ki_sweep_pays(int64 entries, int64 pages)
{
	return entries > 0 && 8 * entries + 128 >= pages;
}

extern BlockNumber ki_leaf_of_row(const KiIndex *index, Relation heap,
								  HeapTuple row);
extern bool ki_clean_block(KiTidier *tidier, KiPruner *pruner,
						   BlockNumber block, bool read_heap);
extern void ki_merge_block(KiTidier *tidier, BlockNumber block);

#endif /* KILLIDX_TIDY_WHOLE_LEAF_H */
