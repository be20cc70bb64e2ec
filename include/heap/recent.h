/*
 * recent.h
 *	  Remembers in which buffer this backend last found a heap block.
 *
 * It is only a hint.  Blocks share slots, and nothing is ever invalidated.
 */
#ifndef KILLIDX_HEAP_RECENT_H
#define KILLIDX_HEAP_RECENT_H

#include "compat/server.h"

/* Enough for 2 GB of heap, at a cost of up to 1 MB.  A power of two. */
#define KI_RECENT_SLOTS 262144

extern Buffer ki_recent_buffers[KI_RECENT_SLOTS];

/* A table's blocks take successive slots, from a place of the table's own. */
static inline Buffer *
ki_recent_buffer(Relation heap, BlockNumber block)
{
	return &ki_recent_buffers[(RelationGetRelid(heap) * 40503U + block) %
							  KI_RECENT_SLOTS];
}

#endif /* KILLIDX_HEAP_RECENT_H */
