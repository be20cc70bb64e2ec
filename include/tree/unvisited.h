/*
 * unvisited.h
 *	  Keeps track of the blocks that VACUUM's pass has yet to visit.
 */
#ifndef KILLIDX_TREE_UNVISITED_H
#define KILLIDX_TREE_UNVISITED_H

#include "format/index.h"

/* For VACUUM, which keeps the metapage pinned from the beginning to the end. */
extern Buffer ki_begin_pass(const KiIndex *index);
extern void ki_note_visit(Buffer meta, Buffer buffer);
extern BlockNumber ki_block_to_revisit(Buffer meta);
extern BlockNumber ki_first_unvisited(Buffer meta);
extern void ki_end_pass(const KiIndex *index, Buffer meta);

/* For those who work beside it. */
extern bool ki_try_hold_off_vacuum(const KiIndex *index);
extern void ki_let_vacuum_in(const KiIndex *index);
extern bool ki_note_move(const KiIndex *index, Page from, Buffer to);

#endif /* KILLIDX_TREE_UNVISITED_H */
