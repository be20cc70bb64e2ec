/*
 * block_run.h
 *	  Reads a run of blocks in order, ahead of need where the server can.
 */
#ifndef KILLIDX_COMPAT_BLOCK_RUN_H
#define KILLIDX_COMPAT_BLOCK_RUN_H

#include "storage/bufmgr.h"

typedef struct KiBlockRun
{
	Relation rel;
	BufferAccessStrategy strategy;
	BlockNumber next; /* to be asked for */
	BlockNumber end;
	struct ReadStream *stream; /* or NULL, as always before version 17 */
} KiBlockRun;

extern void ki_block_run_begin(KiBlockRun *run, Relation rel,
							   BufferAccessStrategy strategy,
							   BlockNumber first, BlockNumber end);
extern Buffer ki_block_run_next(KiBlockRun *run);
extern void ki_block_run_end(KiBlockRun *run);

#endif /* KILLIDX_COMPAT_BLOCK_RUN_H */
