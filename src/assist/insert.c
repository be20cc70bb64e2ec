/*
 * insert.c
 *	  Spares a btree the duplicate check for an update that kept its key.
 *
 * The old version holds the key until our transaction ends, so no other row can
 * have it, and the check would visit every earlier version to no purpose.  The
 * executor's hint that the key is unchanged proves nothing, since a trigger can
 * change it.  We find the old version instead.  docs/design.md has the argument.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "assist/finder.h"
#include "assist/insert.h"
#include "assist/policy.h"
#include "base/budget.h"
#include "base/stop_point.h"
#include "compat/heap.h"
#include "compat/index_scan.h"

/* Makes the scan keys with which either index finds these values. */
static void
make_keys(const KiPair *pair, const Datum *values, ScanKey keys)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(pair->btree);
		 i++)
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, InvalidOid,
							   pair->btree->rd_indcollation[i],
							   pair->equals[i], values[i]);
}

/* The subtransaction of ours whose update made this version, if one did. */
static TransactionId
creating_updater(Relation heap, ItemPointer tid)
{
	HeapTupleData version = {.t_self = *tid};
	TransactionId updater = InvalidTransactionId;
	Buffer buffer;

	if (!heap_fetch(heap, SnapshotAny, &version, &buffer, false))
		return InvalidTransactionId;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (version.t_data->t_infomask & HEAP_UPDATED)
		updater = HeapTupleHeaderGetRawXmin(version.t_data);
	UnlockReleaseBuffer(buffer);
	return TransactionIdIsCurrentTransactionId(updater) ? updater :
														  InvalidTransactionId;
}

/*
 * The link alone is no proof.  An update that rolled back leaves one to a slot
 * that may have been used again, and a later locker overwrites only the xmax.
 */
static bool
was_replaced_by(HeapTupleHeader old, ItemPointer tid, TransactionId updater)
{
	return ItemPointerEquals(&old->t_ctid, tid) &&
		   (old->t_infomask & HEAP_XMAX_INVALID) == 0 &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(old->t_infomask) &&
		   TransactionIdEquals(HeapTupleHeaderGetUpdateXid(old), updater);
}

/* Does the candidate's chain have the version that "tid" replaced, with the key? */
static bool
candidate_is_old_version(KiFinder *finder, ItemPointer tid,
						 TransactionId updater)
{
	Buffer buffer = ki_executor_heap_pin(finder->scan);
	ItemPointerData place = finder->root;
	HeapTupleData version;
	bool found = false;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (bool first = true;
		 !found &&
		 heap_hot_search_buffer(&place, finder->scan->heapRelation, buffer,
								SnapshotAny, &version, NULL, first);
		 first = false)
		found = was_replaced_by(version.t_data, tid, updater);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (!found)
		return false;

	ExecStoreBufferHeapTuple(&version, finder->slot, buffer);
	found = ki_finder_slot_has_key(finder);
	ExecClearTuple(finder->slot);
	return found;
}

/* True only if the version at "tid" replaces one that has the same key. */
static bool
kept_its_key(const KiPair *pair, Relation heap, const Datum *values,
			 ItemPointer tid)
{
	TransactionId updater = creating_updater(heap, tid);
	ScanKeyData keys[INDEX_MAX_KEYS];
	KiFinder *finder;
	bool proved = false;

	if (!TransactionIdIsValid(updater))
		return false;
	make_keys(pair, values, keys);
	finder = ki_finder_begin(pair, heap, keys, InvalidSnapshot);
	if (finder == NULL)
		return false;
	while (!proved && ki_finder_next(finder, tid))
		proved =
			!finder->is_live && candidate_is_old_version(finder, tid, updater);
	ki_finder_end(finder);
	return proved;
}

/*
 * Reads the key's first entries in the btree, up to KI_HOT_ENTRIES.  The scan's
 * snapshot takes no predicate lock, and is never applied to a row.
 */
static int
count_first_entries(const KiPair *pair, Relation heap, const Datum *values)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "killidx btree scan",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int nkeys = IndexRelationGetNumberOfKeyAttributes(pair->btree);
	IndexScanDesc scan =
		ki_index_beginscan(heap, pair->btree, SnapshotAny, nkeys);
	ScanKeyData keys[INDEX_MAX_KEYS];
	int count = 0;

	make_keys(pair, values, keys);
	index_rescan(scan, keys, nkeys, NULL, 0);
	while (count < KI_HOT_ENTRIES &&
		   ki_btree->amgettuple(scan, ForwardScanDirection))
		count++;
	index_endscan(scan);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return count;
}

/*
 * Must follow every unchecked insert.  Another backend's check may have passed
 * the place of the new entry and not yet have reached the old one.  If we
 * committed now, it would find neither.  It holds the first leaf that could have
 * the key, so a forward scan waits for it.  What that scan reads also shows
 * whether the key is hot.
 */
static void
wait_for_running_checks(KiPair *pair, Relation heap, const Datum *values)
{
	int count = count_first_entries(pair, heap, values);

	ki_note_attempt(pair, count == KI_HOT_ENTRIES);
}

/* Deferrable keys are turned away later, by ki_open_paired_killidx. */
static bool
checks_a_whole_key(Relation btree, const bool *isnull, IndexUniqueCheck check)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(btree); i++)
	{
		if (isnull[i])
			return false;
	}
	return check == UNIQUE_CHECK_YES || check == UNIQUE_CHECK_PARTIAL;
}

/* The aminsert of a wrapped btree. */
bool
ki_assisted_insert(Relation btree, Datum *values, bool *isnull,
				   ItemPointer tid, Relation heap, IndexUniqueCheck check,
				   bool unchanged, IndexInfo *info)
{
	KiPair *pair = ki_pair_of(btree);
	int64 cost;
	bool is_unique;

	if (!ki_assist_keys || pair == NULL ||
		!checks_a_whole_key(btree, isnull, check))
		return ki_btree->aminsert(btree, values, isnull, tid, heap, check,
								  unchanged, info);

	if (ki_should_assist(pair, heap))
	{
		if (kept_its_key(pair, heap, values, tid))
		{
			/* With no check to mark dead entries, the hint has them removed. */
			ki_stop_point("assist-before-insert");
			ki_btree->aminsert(btree, values, isnull, tid, heap,
							   UNIQUE_CHECK_NO, true, info);
			wait_for_running_checks(pair, heap, values);
			elog(DEBUG2, "killidx spared \"%s\" a duplicate check",
				 RelationGetRelationName(btree));
			return true;
		}
		ki_note_attempt(pair, false);
	}

	cost = -ki_buffer_accesses();
	is_unique = ki_btree->aminsert(btree, values, isnull, tid, heap, check,
								   unchanged, info);
	cost += ki_buffer_accesses();

	/* A split is costly too, and so are dead entries, which are now marked. */
	if (cost > KI_COSTLY_INSERT && btree->rd_index->indisvalid &&
		!ki_should_assist(pair, heap) &&
		count_first_entries(pair, heap, values) == KI_HOT_ENTRIES)
		ki_note_hot_key(pair, cost);
	return is_unique;
}
