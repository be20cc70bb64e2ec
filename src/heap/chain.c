/*
 * chain.c
 *	  Asks the heap what has become of the rows behind index entries.
 *
 * An entry stands for a HOT chain.  The chain is over when each version in it
 * was deleted or replaced by a committed transaction, or never committed.
 * Nothing can bring such a chain back.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "base/settings.h"
#include "heap/chain.h"

/* A range of 32-bit transaction IDs, both invalid if it is empty. */
typedef struct Deleters
{
	TransactionId lowest;
	TransactionId highest;
} Deleters;

static inline void
add_deleter(Deleters *deleters, TransactionId xid)
{
	if (!TransactionIdIsNormal(xid))
		return;
	if (!TransactionIdIsValid(deleters->highest))
		deleters->lowest = deleters->highest = xid;
	else if (NormalTransactionIdFollows(xid, deleters->highest))
		deleters->highest = xid;
	else if (NormalTransactionIdPrecedes(xid, deleters->lowest))
		deleters->lowest = xid;
}

static inline ItemId
line_pointer(Page page, OffsetNumber offset)
{
	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
		return NULL;
	return PageGetItemId(page, offset);
}

/* Follows a chain from a version that is still stored. */
static bool
versions_are_deleted(Relation heap, Buffer buffer, OffsetNumber offset,
					 Deleters *deleters)
{
	Page page = BufferGetPage(buffer);
	TransactionId updater = InvalidTransactionId;

	for (int i = 0; i < MaxHeapTuplesPerPage; i++)
	{
		ItemId id = line_pointer(page, offset);
		HeapTupleData version;
		TransactionId deleter;

		/* An update that rolled back may point at a slot since reused. */
		if (id == NULL || !ItemIdIsNormal(id))
			return true;
		version.t_data = (HeapTupleHeader) PageGetItem(page, id);
		if (i > 0 && HeapTupleHeaderGetXmin(version.t_data) != updater)
			return true;

		version.t_len = ItemIdGetLength(id);
		version.t_tableOid = RelationGetRelid(heap);
		ItemPointerSet(&version.t_self, BufferGetBlockNumber(buffer), offset);
		switch (HeapTupleSatisfiesVacuumHorizon(&version, buffer, &deleter))
		{
			case HEAPTUPLE_RECENTLY_DEAD:

				/*
				 * A replication slot's snapshot can leave the hint that the
				 * deleter committed while other snapshots still list it.
				 */
				if (TransactionIdIsInProgress(deleter))
					return false;
				add_deleter(deleters, deleter);
				break;
			case HEAPTUPLE_DEAD:
				break;
			default:
				return false;
		}

		if (!HeapTupleIsHotUpdated(&version))
			return true;
		offset = ItemPointerGetOffsetNumber(&version.t_data->t_ctid);
		updater = HeapTupleHeaderGetUpdateXid(version.t_data);
	}
	return false;
}

/*
 * Versions already pruned add no deleter: nobody here can see them, and the
 * record that pruned them has dealt with standbys.  A TID that does not begin
 * a chain is none of ours to judge.
 */
static bool
chain_is_deleted(Relation heap, Buffer buffer, OffsetNumber offset,
				 Deleters *deleters)
{
	Page page = BufferGetPage(buffer);
	ItemId id = line_pointer(page, offset);

	if (PageIsAllVisible(page) || id == NULL || !ItemIdIsUsed(id))
		return false;
	if (ItemIdIsDead(id))
		return true;
	if (ItemIdIsRedirected(id))
		offset = ItemIdGetRedirect(id);
	else if (HeapTupleHeaderIsHeapOnly(
				 (HeapTupleHeader) PageGetItem(page, id)))
		return false;
	return versions_are_deleted(heap, buffer, offset, deleters);
}

/* Takes a sample from a heap buffer that is pinned and not locked. */
bool
ki_chain_is_deleted(Relation heap, Buffer buffer, OffsetNumber offset)
{
	Deleters deleters = {InvalidTransactionId, InvalidTransactionId};
	bool over;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	over = chain_is_deleted(heap, buffer, offset, &deleters);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return over;
}

/* Does the snapshot see a version in this TID's chain? */
bool
ki_row_is_visible(Relation heap, ItemPointerData tid, Snapshot snapshot)
{
	Buffer buffer = ReadBuffer(heap, ItemPointerGetBlockNumber(&tid));
	HeapTupleData version;
	bool visible;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	visible = heap_hot_search_buffer(&tid, heap, buffer, snapshot, &version,
									 NULL, true);
	UnlockReleaseBuffer(buffer);
	return visible;
}

#define ST_SORT sort_candidates
#define ST_ELEMENT_TYPE KiCandidate
#define ST_COMPARE(a, b) (((a)->tid > (b)->tid) - ((a)->tid < (b)->tid))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
ki_sort_candidates(KiCandidate *candidates, int count)
{
	sort_candidates(candidates, count);
}

typedef struct ChainCheck
{
	Relation heap;
	GlobalVisState *visibility;
	Deleters retired;
	Deleters dead;
} ChainCheck;

/* Returns whether the candidate deserves a mark that it does not have. */
static bool
check_candidate(ChainCheck *check, Buffer buffer, KiCandidate *candidate)
{
	Deleters deleters = {InvalidTransactionId, InvalidTransactionId};
	uint16 added;

	if (!chain_is_deleted(check->heap, buffer, (OffsetNumber) candidate->tid,
						  &deleters))
		return false;

	if (ki_kill_tuples &&
		(!TransactionIdIsValid(deleters.highest) ||
		 GlobalVisTestIsRemovableXid(check->visibility, deleters.highest)))
		candidate->deserved = KI_MARK_BITS;
	else if (ki_retire)
		candidate->deserved |= KI_MARK_RETIRED;

	added = candidate->deserved & ~candidate->marks;
	if (added & KI_MARK_RETIRED)
	{
		add_deleter(&check->retired, deleters.lowest);
		add_deleter(&check->retired, deleters.highest);
	}
	if (added & KI_MARK_DEAD)
		add_deleter(&check->dead, deleters.highest);
	return added != 0;
}

/* The stamp is read here, after every deleter was seen to have ended. */
static KiNewDeleters
widen_deleters(const ChainCheck *check)
{
	KiNewDeleters deleters = {{0, 0, 0}, 0};
	uint64 next;

	if (!TransactionIdIsValid(check->retired.highest) &&
		!TransactionIdIsValid(check->dead.highest))
		return deleters;

	next = ki_next_xid();
	if (TransactionIdIsValid(check->retired.highest))
		deleters.horizon =
			(KiHorizon){ki_widen_xid(check->retired.lowest, next),
						ki_widen_xid(check->retired.highest, next), next};
	if (TransactionIdIsValid(check->dead.highest))
		deleters.dead_xid = ki_widen_xid(check->dead.highest, next);
	return deleters;
}

/*
 * Sorts the candidates by TID and fills in what each deserves, as far as the
 * settings allow.  Gives up after "patience" fruitless heap blocks in a row.
 *
 * The caller holds the leaf on which they all are.  VACUUM cannot free a TID
 * before it has taken the entry from that leaf, so the answers are about the
 * very rows that the entries were made for.
 */
KiNewDeleters
ki_check_candidates(Relation heap, KiCandidate *candidates, int count,
					int patience)
{
	ChainCheck check = {heap, GlobalVisTestFor(heap), {0, 0}, {0, 0}};
	int fruitless = 0;

	ki_sort_candidates(candidates, count);
	for (int i = 0; i < count; i++)
		candidates[i].deserved = candidates[i].marks;

	for (int i = 0; i < count && fruitless < patience;)
	{
		BlockNumber block = ki_tid_block(candidates[i].tid);
		Buffer buffer = ReadBuffer(heap, block);

		fruitless++;
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		for (; i < count && ki_tid_block(candidates[i].tid) == block; i++)
		{
			if (check_candidate(&check, buffer, &candidates[i]))
				fruitless = 0;
		}
		UnlockReleaseBuffer(buffer);
	}
	return widen_deleters(&check);
}
