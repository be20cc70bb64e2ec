/*
 * prune.h
 *	  Reads heap blocks for a pass, prunes them, and remembers which of their
 *	  rows are gone.
 *
 * What the pruner remembers only names candidates, which are checked again with
 * their leaf locked.  So it may be stale or incomplete.
 */
#ifndef KILLIDX_HEAP_PRUNE_H
#define KILLIDX_HEAP_PRUNE_H

#include "nodes/pg_list.h"
#include "storage/bufmgr.h"
#include "utils/hsearch.h"

typedef struct KiPruner
{
	MemoryContext context;
	BufferAccessStrategy strategy;
	int64 nread;
	int64 npruned;

	HTAB *findings;			/* for blocks in which rows are gone */
	BlockNumber last_asked; /* the latest look-up there, and its result */
	const struct KiFinding *last_found;

	/* Bitmaps of the first "ntracked" blocks, made for the first round */
	BlockNumber ntracked;
	uint8 *clean;	  /* nothing is gone there */
	uint8 *done;	  /* an earlier round for this index dealt with it */
	bool passed_over; /* this round had no room for some block */

	/* These are valid between ki_pruner_open and ki_pruner_close. */
	Relation heap;
	BlockNumber nblocks;
	Buffer map_buffer;
	BlockNumber freed_start; /* free space was recorded in this range */
	BlockNumber freed_end;
} KiPruner;

extern void ki_pruner_init(KiPruner *pruner);
extern void ki_pruner_open(KiPruner *pruner, Relation heap);
extern void ki_pruner_close(KiPruner *pruner);
extern int ki_pruner_count_gone(KiPruner *pruner, BlockNumber block);
extern List *ki_pruner_visit(KiPruner *pruner, BlockNumber block,
							 bool want_rows);
extern void ki_pruner_begin_rounds(KiPruner *pruner);
extern bool ki_pruner_next_round(KiPruner *pruner);
extern bool ki_pruner_recall_row(KiPruner *pruner, ItemPointerData tid);
extern bool ki_pruner_check_row(KiPruner *pruner, ItemPointerData tid);

#endif /* KILLIDX_HEAP_PRUNE_H */
