/*
 * search.h
 *	  Descends from the root to the page that holds a key.
 */
#ifndef KILLIDX_TREE_SEARCH_H
#define KILLIDX_TREE_SEARCH_H

#include "format/compare.h"
#include "tree/link.h"

/*
 * What a descent needs in order to pass over summarised subtrees.  When it
 * does, it moves the key to the far side of them.
 */
typedef struct KiSkipper KiSkipper;

struct KiSkipper
{
	/* May we pass this locked page's summarised children?  NULL: always. */
	bool (*may_skip)(KiSkipper *skipper, Page page);

	/* Told of the downlinks [from, to) that were passed.  May be NULL. */
	void (*skipped)(KiSkipper *skipper, Page page, OffsetNumber from,
					OffsetNumber to);

	KiPosition *position; /* where a moved key is kept */
	bool moved;			  /* out: the key is now "position" */
	bool exhausted;		  /* out: all that is left was passed */

	/* Out: a level on which a page lacks the summary that it could have. */
	int unsummarised_level;	  /* zero if none */
	KiPosition *unsummarised; /* that page's end; NULL if not wanted */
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
