/*
 * free_space.c
 *	  What we assume about the layout of a free space map.
 *
 * The server extends the map whenever it is asked to record a block beyond it,
 * and offers no way to ask whether it would have to.
 */
#include "postgres.h"

#include "storage/freespace.h"
#include "storage/fsm_internals.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "compat/free_space.h"

/* The map is a tree with as many levels as it takes to cover every block. */
static BlockNumber
map_pages_needed(BlockNumber block)
{
	BlockNumber pages = 0;

	for (uint64 reach = 1; reach <= MaxBlockNumber;)
	{
		reach *= SlotsPerFSMPage;
		pages += block / reach + 1;
	}
	return pages;
}

static bool
known_to_cover(Relation rel, BlockNumber block)
{
	BlockNumber size = RelationGetSmgr(rel)->smgr_cached_nblocks[FSM_FORKNUM];

	return size != InvalidBlockNumber && size >= map_pages_needed(block);
}

/* True if recording this block's free space would not extend the map. */
bool
ki_free_space_map_covers(Relation rel, BlockNumber block)
{
	if (known_to_cover(rel, block))
		return true;

	/* A lookup makes the server find out the map's present size. */
	(void) GetRecordedFreeSpace(rel, block);
	return known_to_cover(rel, block);
}
