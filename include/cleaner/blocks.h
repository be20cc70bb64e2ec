/*
 * blocks.h
 *	  A growing list of block numbers.
 */
#ifndef KILLIDX_CLEANER_BLOCKS_H
#define KILLIDX_CLEANER_BLOCKS_H

#include "storage/block.h"

/* All zeros is the empty list. */
typedef struct KiBlocks
{
	uint32 count;
	uint32 capacity;
	BlockNumber *items;
} KiBlocks;

extern void ki_blocks_add(KiBlocks *blocks, BlockNumber block,
						  MemoryContext context);
extern void ki_blocks_sort(KiBlocks *blocks);

#endif /* KILLIDX_CLEANER_BLOCKS_H */
