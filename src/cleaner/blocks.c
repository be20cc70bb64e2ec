/*
 * blocks.c
 *	  A growing list of block numbers.
 */
#include "postgres.h"

#include "lib/qunique.h"

#include "cleaner/blocks.h"

#define INITIAL_CAPACITY 8

static int
compare_blocks(const void *a, const void *b)
{
	BlockNumber x = *(const BlockNumber *) a;
	BlockNumber y = *(const BlockNumber *) b;

	return (x > y) - (x < y);
}

/* Sorts the list and drops duplicates, without allocating memory. */
void
ki_blocks_sort(KiBlocks *blocks)
{
	if (blocks->count < 2)
		return;
	qsort(blocks->items, blocks->count, sizeof(BlockNumber), compare_blocks);
	blocks->count = qunique(blocks->items, blocks->count, sizeof(BlockNumber),
							compare_blocks);
}

/* Appends a block, unless it is the last one already. */
void
ki_blocks_add(KiBlocks *blocks, BlockNumber block, MemoryContext context)
{
	if (blocks->count > 0 && blocks->items[blocks->count - 1] == block)
		return;
	if (blocks->count == blocks->capacity)
	{
		uint32 capacity = Max(2 * blocks->capacity, INITIAL_CAPACITY);
		Size size = capacity * sizeof(BlockNumber);

		blocks->items = blocks->items != NULL ?
							repalloc(blocks->items, size) :
							MemoryContextAlloc(context, size);
		blocks->capacity = capacity;
	}
	blocks->items[blocks->count++] = block;
}
