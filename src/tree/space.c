/*
 * space.c
 *	  Takes pages for the tree and gives them back.
 *
 * A freed page can be used again at once, since stale links to it no longer
 * match.  The free space map is only a hint; VACUUM puts it right.
 *
 * The map grows when the index does, and at no other time.  Freeing a page is
 * upkeep, and must not fail because the disk is full.
 */
#include "postgres.h"

#include "storage/freespace.h"
#include "storage/indexfsm.h"

#include "base/counters.h"
#include "base/stop_point.h"
#include "compat/free_space.h"
#include "tree/space.h"

/* How many unusable pages we take from the map before we extend the file. */
#define MAX_PASSED_OVER 8

/*
 * May what is on the page "from" move to that buffer?  Both are locked
 * exclusively.  This never waits for VACUUM.
 *
 * If we can neither hold VACUUM off nor tell it of the move, it may be running in
 * a session that loaded an earlier release.  That finds only what moves up.
 */
bool
ki_permit_move(const KiIndex *index, KiMovePermit *permit, Page from,
			   Buffer to)
{
	AssertPageExclusive(from);
	if (!ki_page_is_leaf(from) || ki_page_nitems(from) == 0)
		return true;
	if (!permit->held)
		permit->held = ki_try_hold_off_vacuum(index);
	return permit->held || ki_note_move(index, from, to) ||
		   BufferGetBlockNumber(to) > ki_page_block(from);
}

void
ki_end_move(const KiIndex *index, KiMovePermit *permit)
{
	if (permit->held)
		ki_let_vacuum_in(index);
	permit->held = false;
}

/* Makes sure that this block, and all before it, can be offered once free. */
void
ki_extend_free_space_map(const KiIndex *index, BlockNumber block)
{
	if (!ki_free_space_map_covers(index->rel, block))
		RecordUsedIndexPage(index->rel, block);
}

/*
 * Makes a free page findable.  If the map does not reach that far, as after a
 * promotion, the page waits for a VACUUM that comes after the index has grown.
 */
void
ki_offer_page(const KiIndex *index, BlockNumber block)
{
	if (!ki_free_space_map_covers(index->rel, block))
		return;
	RecordFreeIndexPage(index->rel, block);
	FreeSpaceMapVacuumRange(index->rel, block, block + 1);
}

/* We hold other pages, and this one may be anywhere, so we cannot wait. */
static Buffer
try_lock_block(const KiIndex *index, BlockNumber block)
{
	Buffer buffer = ReadBuffer(index->rel, block);

	if (!ki_lock_buffer(buffer, KI_EXCLUSIVE | KI_NO_WAIT))
	{
		ReleaseBuffer(buffer);
		return InvalidBuffer;
	}
	ki_check_page(index, BufferGetPage(buffer), block);
	return buffer;
}

static Buffer
reuse_free_page(const KiIndex *index, KiMovePermit *permit, Page from)
{
	BlockNumber passed_over[MAX_PASSED_OVER];
	int npassed = 0;
	Buffer buffer = InvalidBuffer;

	while (npassed < MAX_PASSED_OVER)
	{
		BlockNumber block = GetFreeIndexPage(index->rel);
		bool in_use;

		if (block == InvalidBlockNumber)
			break;
		if (block <= KI_ROOT_BLOCK)
			continue;

		buffer = try_lock_block(index, block);
		in_use =
			BufferIsValid(buffer) && !ki_page_is_free(BufferGetPage(buffer));
		if (BufferIsValid(buffer) && !in_use &&
			ki_permit_move(index, permit, from, buffer))
			break;

		if (!in_use)
			passed_over[npassed++] = block;
		ki_release(buffer);
		buffer = InvalidBuffer;
	}

	while (npassed > 0)
		ki_offer_page(index, passed_over[--npassed]);
	return buffer;
}

/*
 * Returns a free page, locked exclusively, to which items may move from the
 * locked page "from".  *link is what it will be known by.  It stays free until
 * a change writes it, so an error before then loses nothing.
 */
Buffer
ki_allocate_page(const KiIndex *index, KiMovePermit *permit, Page from,
				 KiLink *link)
{
	Buffer buffer = reuse_free_page(index, permit, from);

	if (BufferIsValid(buffer))
		ki_count(index->rel, KI_COUNT_REUSED, 1);
	else
	{
		ki_stop_point("allocate-before-extend");
		buffer = ki_extend_relation(index->rel);
		ki_extend_free_space_map(index, BufferGetBlockNumber(buffer));

		/* A move up is always permitted, but VACUUM must hear of it. */
		(void) ki_permit_move(index, permit, from, buffer);
	}
	ki_stop_point("allocate-after");

	*link = ki_link_once_used(buffer);
	return buffer;
}
