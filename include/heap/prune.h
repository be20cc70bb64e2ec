/*
 * prune.h
 *	  Reads heap blocks, prunes them on request, and remembers which of their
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
	bool prunes;
	BufferAccessStrategy strategy;
	int64 nread;
	int64 npruned;
	int64 ndeleted; /* rows that are gone and were not yet pruned */

	HTAB *findings; /* for blocks in which rows are gone */
	uint32 max_findings;
	BlockNumber last_asked; /* the latest look-up there, and its result */
	struct KiFinding *last_found;
	uint8 *visited; /* a bitmap of the first "ntracked" blocks, or NULL */
	BlockNumber ntracked;

	/* These are valid between ki_pruner_open and ki_pruner_close. */
	Relation heap;
	BlockNumber nblocks;
	Buffer map_buffer;
	BlockNumber freed_start; /* free space was recorded in this range */
	BlockNumber freed_end;
} KiPruner;

extern void ki_pruner_init(KiPruner *pruner, bool prunes,
						   BufferAccessStrategy strategy);
extern void ki_pruner_open(KiPruner *pruner, Relation heap);
extern void ki_pruner_close(KiPruner *pruner);
extern int ki_pruner_visit(KiPruner *pruner, BlockNumber block, List **rows);
extern void ki_pruner_track_visits(KiPruner *pruner);
extern bool ki_pruner_row_is_gone(KiPruner *pruner, ItemPointerData tid,
								  bool read_heap);

#endif /* KILLIDX_HEAP_PRUNE_H */
