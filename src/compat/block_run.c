/*
 * block_run.c
 *	  Reads a run of blocks in order, ahead of need where the server can.
 */
#include "postgres.h"

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#endif
#include "utils/rel.h"

#include "compat/block_run.h"

static BlockNumber
next_block(struct ReadStream *stream, void *argument, void *unused)
{
	KiBlockRun *run = argument;

	return run->next < run->end ? run->next++ : InvalidBlockNumber;
}

/* Until it is ended, the run must not move, and may pin blocks to come. */
void
ki_block_run_begin(KiBlockRun *run, Relation rel,
				   BufferAccessStrategy strategy, BlockNumber first,
				   BlockNumber end)
{
	*run = (KiBlockRun){rel, strategy, first, end, NULL};
#if PG_VERSION_NUM >= 170000
	/* A stream could pin all the local buffers, and leave the caller none. */
	if (!RelationUsesLocalBuffers(rel))
		run->stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE |
													 READ_STREAM_FULL,
												 strategy, rel, MAIN_FORKNUM,
												 next_block, run, 0);
#endif
}

/* Returns the next block pinned, or InvalidBuffer after the last. */
Buffer
ki_block_run_next(KiBlockRun *run)
{
	BlockNumber block;

#if PG_VERSION_NUM >= 170000
	if (run->stream != NULL)
		return read_stream_next_buffer(run->stream, NULL);
#endif
	block = next_block(NULL, run, NULL);
	if (block == InvalidBlockNumber)
		return InvalidBuffer;
	return ReadBufferExtended(run->rel, MAIN_FORKNUM, block, RBM_NORMAL,
							  run->strategy);
}

void
ki_block_run_end(KiBlockRun *run)
{
#if PG_VERSION_NUM >= 170000
	if (run->stream != NULL)
		read_stream_end(run->stream);
#endif
}
