/*
 * space.h
 *	  Takes pages for the tree and gives them back, without letting entries
 *	  slip behind a VACUUM.
 */
#ifndef KILLIDX_TREE_SPACE_H
#define KILLIDX_TREE_SPACE_H

#include "tree/link.h"
#include "tree/unvisited.h"

/* Whether we are holding VACUUM off until a move is logged.  It starts as false. */
typedef struct KiMovePermit
{
	bool held;
} KiMovePermit;

extern bool ki_permit_move(const KiIndex *index, KiMovePermit *permit,
						   Page from, Buffer to);
extern void ki_end_move(const KiIndex *index, KiMovePermit *permit);

extern Buffer ki_allocate_page(const KiIndex *index, KiMovePermit *permit,
							   Page from, KiLink *link);
extern void ki_extend_free_space_map(const KiIndex *index, BlockNumber block);
extern void ki_offer_page(const KiIndex *index, BlockNumber block);

#endif /* KILLIDX_TREE_SPACE_H */
