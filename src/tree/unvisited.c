/*
 * unvisited.c
 *	  Keeps track of the blocks that VACUUM's pass has yet to visit.
 *
 * VACUUM goes through the blocks in order, while splits and merges move entries
 * between them.  Whoever moves entries from a block that it has yet to visit to
 * one that it has passed puts the latter on a list, and VACUUM goes back to it.
 * So every entry that VACUUM has not seen is always on an unvisited block.
 *
 * Without preloading we have no shared memory, so this state lives in the unused
 * part of the metapage's buffer.  VACUUM's pin keeps it there.  It is not logged,
 * since no pass outlives a crash.  It changes only while the blocks in question
 * are locked, and the metapage is locked last.
 *
 * A pass holds a heavyweight lock on block 0.  Whoever gets that in share mode
 * knows that there is none, and need not look at the metapage.  A pass also locks
 * block 1, which those of earlier releases do not, to show that it reads the list.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "base/assertions.h"
#include "tree/unvisited.h"

#define MAX_REVISITS (BLCKSZ / 5)

typedef struct Unvisited
{
	BlockNumber first; /* this block and all after it; zero if no pass runs */
	uint32 count;
	BlockNumber revisits[MAX_REVISITS]; /* and these blocks before it */
} Unvisited;

static Unvisited *
lock_state(Buffer meta)
{
	Unvisited *state =
		(Unvisited *) ((char *) BufferGetPage(meta) + BLCKSZ) - 1;

	LockBuffer(meta, BUFFER_LOCK_EXCLUSIVE);

	/* Before a pass begins, the bytes are whatever the disk had. */
	state->count = Min(state->count, MAX_REVISITS);
	return state;
}

static BlockNumber *
find_revisit(Unvisited *state, BlockNumber block)
{
	for (uint32 i = 0; i < state->count; i++)
	{
		if (state->revisits[i] == block)
			return &state->revisits[i];
	}
	return NULL;
}

static bool
is_unvisited(Unvisited *state, BlockNumber block)
{
	return block >= state->first || find_revisit(state, block) != NULL;
}

static void
reset_state(Buffer meta, BlockNumber first)
{
	Unvisited *state = lock_state(meta);

	memset(state, 0, sizeof(*state));
	state->first = first;
	LockBuffer(meta, BUFFER_LOCK_UNLOCK);
}

/* Returns the metapage, pinned.  The caller holds no page. */
Buffer
ki_begin_pass(const KiIndex *index)
{
	Buffer meta;

	AssertNoPageLocked();
	LockPage(index->rel, KI_META_BLOCK, ExclusiveLock);
	LockPage(index->rel, KI_ROOT_BLOCK, ExclusiveLock);
	meta = ReadBuffer(index->rel, KI_META_BLOCK);
	reset_state(meta, KI_ROOT_BLOCK);
	return meta;
}

/* VACUUM has dealt with this block, and still has it locked. */
void
ki_note_visit(Buffer meta, BlockNumber block)
{
	Unvisited *state = lock_state(meta);
	BlockNumber *listed = find_revisit(state, block);

	if (listed != NULL)
		*listed = state->revisits[--state->count];
	if (block == state->first)
		state->first++;
	LockBuffer(meta, BUFFER_LOCK_UNLOCK);
}

/* Returns InvalidBlockNumber if there is none. */
BlockNumber
ki_block_to_revisit(Buffer meta)
{
	Unvisited *state = lock_state(meta);
	BlockNumber block = state->count > 0 ? state->revisits[state->count - 1] :
										   InvalidBlockNumber;

	LockBuffer(meta, BUFFER_LOCK_UNLOCK);
	return block;
}

/* Where the pass goes on once it has no block to revisit. */
BlockNumber
ki_first_unvisited(Buffer meta)
{
	BlockNumber block = lock_state(meta)->first;

	LockBuffer(meta, BUFFER_LOCK_UNLOCK);
	return block;
}

void
ki_end_pass(const KiIndex *index, Buffer meta)
{
	reset_state(meta, 0);
	ReleaseBuffer(meta);
	UnlockPage(index->rel, KI_ROOT_BLOCK, ExclusiveLock);
	UnlockPage(index->rel, KI_META_BLOCK, ExclusiveLock);
}

/*
 * Keeps VACUUM from beginning a pass over the index.  Returns false if one is
 * under way, or if the lock table is full.  It never waits, so the caller may
 * hold pages.
 */
bool
ki_try_hold_off_vacuum(const KiIndex *index)
{
	return ki_try_lock_page(index->rel, KI_META_BLOCK, ShareLock);
}

void
ki_let_vacuum_in(const KiIndex *index)
{
	UnlockPage(index->rel, KI_META_BLOCK, ShareLock);
}

/*
 * Tells the pass that entries are about to move between two blocks, which the
 * caller has locked exclusively.  Returns false if no pass is listening.
 */
bool
ki_note_move(const KiIndex *index, BlockNumber from, BlockNumber to)
{
	Buffer meta = ReadBuffer(index->rel, KI_META_BLOCK);
	Unvisited *state = lock_state(meta);
	bool listening = state->first != 0;

	if (is_unvisited(state, from) && !is_unvisited(state, to))
	{
		/* The list fills up only if VACUUM stalls.  It then starts again. */
		if (state->count < MAX_REVISITS)
			state->revisits[state->count++] = to;
		else
			*state = (Unvisited){KI_ROOT_BLOCK};
	}
	UnlockReleaseBuffer(meta);

	/* A pass that was cancelled has left its state behind, but not its lock. */
	if (listening && ki_try_lock_page(index->rel, KI_ROOT_BLOCK, ShareLock))
	{
		UnlockPage(index->rel, KI_ROOT_BLOCK, ShareLock);
		return false;
	}
	return listening;
}
