/*
 * pending.h
 *	  What a backend notes for the cleaner during a transaction.
 *
 * Without preloading, these functions do nothing.
 */
#ifndef KILLIDX_CLEANER_PENDING_H
#define KILLIDX_CLEANER_PENDING_H

#include "base/observer.h"

extern void ki_notes_init(void);
extern void ki_make_notes_wait(void);

extern void ki_note_block(Relation rel, BlockNumber block);
extern void ki_note_leaf(Oid table, Oid index, BlockNumber leaf);
extern void ki_note_old_row(Relation heap, BlockNumber block);
extern void ki_note_hot_update(Relation heap);
extern void ki_note_pass(Relation index, bool swept, int64 wasted_reads);

extern void ki_note_event(Relation index, KiEvent event, int amount);
extern void ki_note_insertion(Relation index, BlockNumber leaf,
							  const ItemPointerData *row, bool new_version);

#endif /* KILLIDX_CLEANER_PENDING_H */
