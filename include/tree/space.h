/*
 * space.h
 *	  Takes pages for the tree and gives them back, without letting entries
 *	  slip behind a VACUUM.
 *
 * VACUUM visits blocks in physical order, and holds a heavyweight lock on
 * block 0 while it does.  Entries may always move to a higher block.  To move
 * them to a lower one takes that lock in share mode, until the move is logged.
 */
#ifndef KILLIDX_TREE_SPACE_H
#define KILLIDX_TREE_SPACE_H

#include "tree/link.h"

/* Whether we hold that share lock.  It starts as false. */
typedef struct KiMovePermit
{
	bool held;
} KiMovePermit;

extern bool ki_try_hold_off_vacuum(const KiIndex *index);
extern void ki_let_vacuum_in(const KiIndex *index);
extern bool ki_permit_move(const KiIndex *index, KiMovePermit *permit,
						   Page from, BlockNumber to);
extern void ki_end_move(const KiIndex *index, KiMovePermit *permit);
extern void ki_forbid_moves_down(const KiIndex *index);
extern void ki_allow_moves_down(const KiIndex *index);

extern Buffer ki_allocate_page(const KiIndex *index, KiMovePermit *permit,
							   Page from, KiLink *link);
extern void ki_extend_free_space_map(const KiIndex *index, BlockNumber block);
extern void ki_offer_page(const KiIndex *index, BlockNumber block);

#endif /* KILLIDX_TREE_SPACE_H */
