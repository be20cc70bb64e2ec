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
 *
 * A session that loaded an earlier release moves entries to higher blocks without
 * telling.  That changes the links of the page that they leave, so the list has
 * those too.  If they are not as listed, the pass starts again.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "storage/lock.h"

#include "base/assertions.h"
#include "tree/link.h"
#include "tree/unvisited.h"

typedef struct Revisit
{
	KiLink self;
	KiLink right;
	bool was_emptied; /* by a merge that we were told of */
} Revisit;

#define MAX_REVISITS (BLCKSZ * 7 / 8 / sizeof(Revisit))

typedef struct Unvisited
{
	BlockNumber first; /* this block and all after it; zero if no pass runs */
	uint32 count;
	Revisit revisits[MAX_REVISITS]; /* and these blocks before it */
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

static Revisit *
find_revisit(Unvisited *state, BlockNumber block)
{
	for (uint32 i = 0; i < state->count; i++)
	{
		if (state->revisits[i].self.block == block)
			return &state->revisits[i];
	}
	return NULL;
}

static bool
is_unvisited(Unvisited *state, BlockNumber block)
{
	return block >= state->first || find_revisit(state, block) != NULL;
}

/* Starts the pass again if entries may have left a listed page unannounced. */
static void
check_links(Unvisited *state, BlockNumber block, Page page)
{
	const Revisit *listed = find_revisit(state, block);

	if (listed != NULL && !listed->was_emptied &&
		(ki_page_is_free(page) ||
		 !ki_link_equals(ki_tail(page)->kpt_self, listed->self) ||
		 !ki_link_equals(ki_tail(page)->kpt_right, listed->right)))
		*state = (Unvisited){KI_ROOT_BLOCK};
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
ki_note_visit(Buffer meta, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	Unvisited *state = lock_state(meta);
	Revisit *listed;

	check_links(state, block, BufferGetPage(buffer));
	listed = find_revisit(state, block);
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
	BlockNumber block = state->count > 0 ?
							state->revisits[state->count - 1].self.block :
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

/* In a split and a merge alike, the receiving page inherits the right link. */
static void
list_move(Unvisited *state, Page from, Buffer to)
{
	Revisit arrival = {ki_link_once_used(to), ki_tail(from)->kpt_right};
	Revisit *source = find_revisit(state, ki_page_block(from));
	Revisit *target = find_revisit(state, arrival.self.block);

	if (source != NULL)
	{
		source->right = arrival.self;
		source->was_emptied = !ki_page_is_free(BufferGetPage(to));
	}

	if (target != NULL)
		*target = arrival;
	else if (arrival.self.block >= state->first ||
			 !is_unvisited(state, ki_page_block(from)))
		return;
	else if (state->count < MAX_REVISITS)
		state->revisits[state->count++] = arrival;
	else
	{
		/* The list fills up only if VACUUM stalls.  It then starts again. */
		*state = (Unvisited){KI_ROOT_BLOCK};
	}
}

/* A pass that was cancelled has left its state behind, but not its lock. */
static bool
pass_is_listening(const KiIndex *index)
{
	const LockRelId *id = &index->rel->rd_lockInfo.lockRelId;
	LOCKTAG tag;
	int holders;

	SET_LOCKTAG_PAGE(tag, id->dbId, id->relId, KI_ROOT_BLOCK);
	pfree(GetLockConflicts(&tag, ShareLock, &holders));
	return holders > 0;
}

/*
 * Tells the pass that entries are about to move between two pages, which the
 * caller has locked exclusively.  Returns false if no pass is listening.
 */
bool
ki_note_move(const KiIndex *index, Page from, Buffer to)
{
	Buffer meta = ReadBuffer(index->rel, KI_META_BLOCK);
	Unvisited *state = lock_state(meta);
	bool has_begun = state->first != 0;

	if (has_begun)
	{
		check_links(state, ki_page_block(from), from);
		check_links(state, BufferGetBlockNumber(to), BufferGetPage(to));
		list_move(state, from, to);
	}
	UnlockReleaseBuffer(meta);
	return has_begun && pass_is_listening(index);
}
