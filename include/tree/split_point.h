/*
 * split_point.h
 *	  Chooses where to divide a full page.
 */
#ifndef KILLIDX_TREE_SPLIT_POINT_H
#define KILLIDX_TREE_SPLIT_POINT_H

#include "format/key.h"

/* The item for which a page has no room. */
typedef struct KiNewItem
{
	KiKey *key;
	int level;
	int space;		  /* as KI_ITEM_SPACE counts it */
	IndexTuple entry; /* NULL above the leaves */
} KiNewItem;

typedef struct KiSplitPoint
{
	OffsetNumber first_right;
	int score; /* the page's ki_ascending_score, which the halves inherit */
	IndexTuple separator; /* palloc'd */
} KiSplitPoint;

extern KiSplitPoint ki_choose_split_point(const KiIndex *index, Page page,
										  const KiNewItem *new_item);

#endif /* KILLIDX_TREE_SPLIT_POINT_H */
