/*
 * merge.h
 *	  Merges sparse pages, and takes levels off the tree.
 */
#ifndef KILLIDX_TREE_MERGE_H
#define KILLIDX_TREE_MERGE_H

#include "format/key.h"

/* Give way to busy locks. */
#define KI_MERGE_NO_WAIT 0x01

/* Get rid of an empty page even if a full one must be copied over it. */
#define KI_MERGE_INSIST 0x02

extern bool ki_page_is_sparse(const KiIndex *index, Page page);
extern int ki_merge(const KiIndex *index, const KiPosition *leaf_end,
					int options);

#endif /* KILLIDX_TREE_MERGE_H */
