/*
 * leaf.h
 *	  What a pass does to one leaf.  Callers hold no page.
 *
 * A block number may be stale: if it is no longer a leaf, nothing happens.
 */
#ifndef KILLIDX_CLEANER_LEAF_H
#define KILLIDX_CLEANER_LEAF_H

#include "access/htup.h"

#include "heap/prune.h"
#include "tidy/tidy.h"

typedef struct KiLeafResult
{
	int nfound; /* entries that got their first mark */
	bool sparse;
} KiLeafResult;

extern bool ki_has_plain_keys(const KiIndex *index);
extern BlockNumber ki_leaf_of_row(const KiIndex *index, Relation heap,
								  HeapTuple row);
extern KiLeafResult ki_clean_leaf(KiTidier *tidier, KiPruner *pruner,
								  BlockNumber block, bool read_heap);
extern void ki_merge_leaf(KiTidier *tidier, BlockNumber block);

#endif /* KILLIDX_CLEANER_LEAF_H */
