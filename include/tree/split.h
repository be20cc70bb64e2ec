/*
 * split.h
 *	  Splits pages.
 */
#ifndef KILLIDX_TREE_SPLIT_H
#define KILLIDX_TREE_SPLIT_H

#include "tree/split_point.h"

extern void ki_split(const KiIndex *index, const KiNewItem *new_item);

#endif /* KILLIDX_TREE_SPLIT_H */
