/*
 * chain.c
 *	  Asks the heap what has become of the rows behind index entries.
 *
 * An entry stands for a HOT chain.  We call the chain deleted when each version
 * in it was deleted or replaced by a committed transaction, or never committed.
 * Nothing can bring such a chain back.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "base/settings.h"
#include "compat/heap.h"
#include "heap/chain.h"

static inline void
add_deleter(KiDeleters *deleters, TransactionId xid)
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

/*
 * Deals with a version whose deleter has committed.  Returns false if its entry
 * must not be marked yet.
 *
 * No other transaction ever saw a version that its own inserter deleted, so it
 * adds no deleter.  Its entry can then go at once, and without a conflict on
 * standbys.  Only logical decoding looks into the middle of a transaction.
 */
static bool
accept_deleter(Relation heap, HeapTupleHeader version, TransactionId deleter,
			   KiDeleters *deleters)
{
	/*
	 * A replication slot's snapshot can leave the hint that the deleter
	 * committed while other snapshots still list it.
	 */
	if (TransactionIdIsInProgress(deleter))
		return false;
	if (deleter != HeapTupleHeaderGetXmin(version))
		add_deleter(deleters, deleter);
	else if (RelationIsAccessibleInLogicalDecoding(heap))
		return ki_deleter_is_past(GlobalVisTestFor(heap), deleter);
	return true;
}

/*
 * True if the version at this offset and all its HOT successors are deleted.
 * Their deleters are added to *deleters.
 */
static bool
versions_are_deleted(Relation heap, Buffer buffer, OffsetNumber offset,
					 KiDeleters *deleters)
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
				if (!accept_deleter(heap, version.t_data, deleter, deleters))
					return false;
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
 * True if the chain that begins at this offset of a locked buffer is deleted.
 * An offset at which no chain begins counts as live, which is the safe answer.
 *
 * Versions already pruned add no deleter: nobody here can see them, and the
 * record that pruned them has dealt with standbys.
 */
static bool
chain_is_deleted(Relation heap, Buffer buffer, OffsetNumber offset,
				 KiDeleters *deleters)
{
	Page page = BufferGetPage(buffer);
	ItemId id = line_pointer(page, offset);

	AssertBufferLocked(buffer);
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

/* The same for a buffer that the caller has pinned and not locked. */
bool
ki_chain_is_deleted(Relation heap, Buffer buffer, OffsetNumber offset)
{
	KiDeleters deleters = {InvalidTransactionId, InvalidTransactionId};
	bool deleted;

	AssertBufferOnlyPinned(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	deleted = chain_is_deleted(heap, buffer, offset, &deleters);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return deleted;
}

/* The same for a TID whose block the caller has not read. */
bool
ki_row_is_deleted(Relation heap, KiTid tid)
{
	Buffer buffer = ReadBuffer(heap, ki_tid_block(tid));
	bool deleted = ki_chain_is_deleted(heap, buffer, (OffsetNumber) tid);

	ReleaseBuffer(buffer);
	return deleted;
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

static inline int
compare_candidates(const void *a, const void *b)
{
	KiTid x = ((const KiCandidate *) a)->tid;
	KiTid y = ((const KiCandidate *) b)->tid;

	return (x > y) - (x < y);
}

#define ST_SORT sort_candidates
#define ST_ELEMENT_TYPE KiCandidate
#define ST_COMPARE(a, b) compare_candidates(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Sorts by TID. */
void
ki_sort_candidates(KiCandidate *candidates, int count)
{
	sort_candidates(candidates, count);
}

/* Returns NULL if no candidate has this TID. */
const KiCandidate *
ki_find_candidate(const KiCandidate *sorted, int count, KiTid tid)
{
	KiCandidate wanted = {.tid = tid};

	return bsearch(&wanted, sorted, count, sizeof(KiCandidate),
				   compare_candidates);
}

/*
 * True if the chain at this offset of a locked page is one version, which another
 * transaction inserted and this one deleted.  Since the caller knows the deleter
 * to have ended, we look nothing up, and set no hint that would dirty the page.
 */
static inline bool
has_only_deleter(Page page, OffsetNumber offset, TransactionId deleter)
{
	ItemId id = line_pointer(page, offset);
	HeapTupleHeader version;

	if (id == NULL || !ItemIdIsNormal(id))
		return false;
	version = (HeapTupleHeader) PageGetItem(page, id);
	return HeapTupleHeaderGetRawXmax(version) == deleter &&
		   HeapTupleHeaderGetRawXmin(version) != deleter &&
		   !(version->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)) &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask) &&
		   !(version->t_infomask2 & (HEAP_HOT_UPDATED | HEAP_ONLY_TUPLE));
}

/*
 * Returns whether the candidate deserves a mark that it does not have.  *known is
 * the deleter that was found last, if any; neighbours mostly have the same.
 */
static inline bool
check_candidate(Relation heap, Buffer buffer, GlobalVisState *visibility,
				KiCandidate *candidate, TransactionId *known)
{
	OffsetNumber offset = (OffsetNumber) candidate->tid;
	KiDeleters deleters = {InvalidTransactionId, InvalidTransactionId};

	if (TransactionIdIsValid(*known) &&
		has_only_deleter(BufferGetPage(buffer), offset, *known))
		deleters = (KiDeleters){*known, *known};
	else if (chain_is_deleted(heap, buffer, offset, &deleters))
		*known = deleters.highest;
	else
		return false;

	if (ki_kill_tuples && (!TransactionIdIsValid(deleters.highest) ||
						   ki_deleter_is_past(visibility, deleters.highest)))
		candidate->deserved = KI_MARK_BITS;
	else if (ki_retire)
		candidate->deserved |= KI_MARK_RETIRED;
	candidate->deleters = deleters;
	return candidate->deserved != candidate->marks;
}

/*
 * Fills in the marks that each candidate deserves, as far as the settings
 * allow, and reads each heap block once.  It stops when the budget is spent, or
 * after "miss_limit" blocks in a row in which it found nothing.  Unless "map" is
 * NULL, it passes over all-visible blocks, and leaves a page of the visibility
 * map pinned there.
 *
 * The answers are about the rows that the entries were made for only as long as
 * VACUUM cannot free their TIDs.  The caller sees to that by keeping their leaf
 * locked, or with ki_try_hold_off_vacuum.
 */
void
ki_check_candidates(Relation heap, KiCandidate *sorted, int count, Buffer *map,
					KiBudget *budget, int miss_limit)
{
	GlobalVisState *visibility = GlobalVisTestFor(heap);
	TransactionId known = InvalidTransactionId;
	int misses = 0;

	for (int i = 0; i < count; i++)
	{
		Assert(i == 0 || sorted[i - 1].tid <= sorted[i].tid);
		sorted[i].deserved = sorted[i].marks;
	}

	for (int i = 0;
		 i < count && misses < miss_limit && !ki_budget_is_spent(budget);)
	{
		BlockNumber block = ki_tid_block(sorted[i].tid);
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		if (map != NULL && VM_ALL_VISIBLE(heap, block, map))
		{
			i++;
			continue;
		}
		ki_budget_spend(budget, 1);
		misses++;
		buffer = ReadBuffer(heap, block);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		for (; i < count && ki_tid_block(sorted[i].tid) == block; i++)
		{
			if (check_candidate(heap, buffer, visibility, &sorted[i], &known))
				misses = 0;
		}
		UnlockReleaseBuffer(buffer);
	}
}

/*
 * Sums up the deleters behind the marks that checked candidates deserve and do
 * not have.  The stamp is read here, after every deleter was seen to have ended.
 */
KiNewDeleters
ki_new_deleters(const KiCandidate *candidates, int count)
{
	KiDeleters retired = {InvalidTransactionId, InvalidTransactionId};
	KiDeleters dead = retired;
	KiNewDeleters result = {{0, 0, 0}, 0};
	uint16 previous = 0;
	uint64 next;

	for (int i = 0; i < count; i++)
	{
		uint16 added = candidates[i].deserved & ~candidates[i].marks;

		/* Most candidates repeat the one before. */
		if (i > 0 && added == previous &&
			candidates[i].deleters.lowest ==
				candidates[i - 1].deleters.lowest &&
			candidates[i].deleters.highest ==
				candidates[i - 1].deleters.highest)
			continue;
		previous = added;
		if (added & KI_MARK_RETIRED)
		{
			add_deleter(&retired, candidates[i].deleters.lowest);
			add_deleter(&retired, candidates[i].deleters.highest);
		}
		if (added & KI_MARK_DEAD)
			add_deleter(&dead, candidates[i].deleters.highest);
	}
	if (!TransactionIdIsValid(retired.highest) &&
		!TransactionIdIsValid(dead.highest))
		return result;

	next = ki_next_xid();
	if (TransactionIdIsValid(retired.highest))
		result.horizon =
			(KiHorizon){ki_widen_xid(retired.lowest, next),
						ki_widen_xid(retired.highest, next), next};
	if (TransactionIdIsValid(dead.highest))
		result.dead_xid = ki_widen_xid(dead.highest, next);
	return result;
}
