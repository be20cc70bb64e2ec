/*
 * search.h
 *	  Descends from the root to the page that holds a key.
 */
#ifndef KILLIDX_TREE_SEARCH_H
#define KILLIDX_TREE_SEARCH_H

#include "format/compare.h"
#include "tree/link.h"

/*
 * What a descent needs in order to skip summarised subtrees.  When it does, it
 * moves the key to the far side of them.
 *
 * The subtree in which the limit lies is never skipped.  So a descent always
 * ends on a leaf, and on none that a walk up to the limit would not have read.
 */
typedef struct KiSkipper KiSkipper;

struct KiSkipper
{
	/* May we skip this locked page's summarised children?  NULL: always. */
	bool (*may_skip)(KiSkipper *skipper, Page page);

	/* Told of the downlinks [from, to) that were skipped.  May be NULL. */
	void (*skipped)(KiSkipper *skipper, Page page, OffsetNumber from,
					OffsetNumber to);

	const KiKey *limit;	  /* it must not point into "position" */
	KiPosition *position; /* where a moved key is kept */
	bool moved;			  /* out: the key is now "position" */
};

typedef struct KiDescent
{
	const KiIndex *index;
	KiKey *key;	   /* changed only by a skipper */
	bool backward; /* is it the page to read backward from? */
	int level;
	int lock;			/* for that page; KI_NO_WAIT holds for all */
	KiSkipper *skipper; /* or NULL */
} KiDescent;

extern Buffer ki_descend(const KiDescent *descent);
extern Buffer ki_find_page(const KiIndex *index, KiKey *key, bool backward,
						   int level, int lock);
extern Buffer ki_move_right(const KiIndex *index, Buffer buffer,
							const KiKey *key, bool backward, int lock);
extern int ki_tree_height(Relation index);

#endif /* KILLIDX_TREE_SEARCH_H */
