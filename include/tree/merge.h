/*
 * merge.h
 *	  Merges sparse pages, and takes levels off the tree.
 */
#ifndef KILLIDX_TREE_MERGE_H
#define KILLIDX_TREE_MERGE_H

#include "base/budget.h"
#include "format/key.h"

extern bool ki_page_is_sparse(const KiIndex *index, Page page);
extern int ki_merge(const KiIndex *index, const KiPosition *leaf_end);
extern int ki_merge_in_passing(const KiIndex *index,
							   const KiPosition *leaf_end, bool insist,
							   KiBudget *budget);

#endif /* KILLIDX_TREE_MERGE_H */
