/*
 * pending.h
 *	  The work that the current transaction will leave for the cleaner.
 *
 * Without preloading, these functions do nothing.
 */
#ifndef KILLIDX_CLEANER_PENDING_H
#define KILLIDX_CLEANER_PENDING_H

#include "base/observer.h"

extern void ki_pending_init(void);
extern void ki_pending_act_as_worker(void);

extern void ki_pending_add_block(Relation rel, BlockNumber block);
extern void ki_pending_add_leaf(Oid table, Oid index, BlockNumber leaf);
extern void ki_pending_add_old_rows(Relation heap, BlockNumber block,
									int count);
extern void ki_pending_add_hot_update(Relation heap);
extern void ki_pending_add_pass(Relation index, bool swept,
								int64 wasted_reads);

extern void ki_pending_add_event(Relation index, KiEvent event, int amount);
extern void ki_pending_add_insertion(Relation index, BlockNumber leaf,
									 const ItemPointerData *row,
									 bool new_version);

#endif /* KILLIDX_CLEANER_PENDING_H */
