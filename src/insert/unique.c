/*
 * unique.c
 *	  Checks that no live row has the key of a new entry.
 *
 * Everyone who inserts a key into a unique index locks the first leaf that
 * could hold it, and keeps that lock until the entry is in.  So they take
 * turns, and each sees the entries of those before.
 *
 * The check uses a dirty snapshot, to which every retired row is gone.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "insert/avoid_split.h"
#include "insert/unique.h"
#include "tidy/candidates.h"
#include "tree/search.h"

/*
 * An update always meets the version that it replaces, and often one more, so
 * we tidy only when the check has had to ask the heap about more than that.
 */
#define CANDIDATES_WORTH_TIDYING 4

/* This many entries of one key are worth a posting list, which is quicker to skip. */
#define ENTRIES_WORTH_GATHERING 24

typedef struct Check
{
	KiTidier *tidier;
	const KiIndex *index;
	KiKey end;	   /* just after every entry with the key */
	KiTid own_tid; /* the row that we insert for */
	KiConflict *conflict;
	KiCandidates candidates;
} Check;

static bool
is_conflict(Check *check, ItemPointerData tid)
{
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	if (ki_tid_number(&tid) == check->own_tid ||
		!ki_row_is_visible(check->tidier->heap, tid, &dirty))
		return false;

	check->conflict->xid =
		TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
	check->conflict->speculative_token = dirty.speculativeToken;
	return true;
}

static bool
entry_has_conflict(Check *check, Page page, OffsetNumber offset)
{
	KiItem entry = ki_item(check->index, page, offset);
	int ntids = ki_entry_ntids(entry);

	for (KiSpot spot = {offset, ki_entry_marked_prefix(entry, KI_MARK_BITS)};
		 spot.slot < ntids; spot.slot++)
	{
		const ItemPointerData *tid = ki_entry_tid(entry, spot.slot);

		if (tid->ip_posid & KI_MARK_BITS)
			continue;
		if (is_conflict(check, ki_checked_tid(check->index, page, tid)))
			return true;
		ki_add_candidate(&check->candidates, check->index, page, entry, spot);
	}
	return false;
}

/*
 * Checks the key's entries on one exclusively locked leaf.  Also tidies it, so
 * that later checks need not ask the heap about the same rows.
 */
static bool
leaf_has_conflict(Check *check, Buffer buffer, OffsetNumber start)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber end = start;
	bool found = false;

	AssertBufferExclusive(buffer);
	if (!ki_page_is_all_marked(page))
		end = ki_leaf_search_near(check->index, page, &check->end, start,
								  ki_page_end(page), false);
	check->candidates.count = 0;
	for (OffsetNumber offset = start; offset < end && !found; offset++)
		found = entry_has_conflict(check, page, offset);

	ki_plan_follow_up(&check->tidier->follow_up,
					  ki_follow_up_due(check->tidier, page), check->index,
					  page);
	if (ki_leaf_needs_tidying(check->tidier, page) ||
		check->candidates.count >= CANDIDATES_WORTH_TIDYING)
		ki_tidy_leaf(check->tidier, buffer, check->candidates.items,
					 check->candidates.count, 0);
	if (end - start >= ENTRIES_WORTH_GATHERING)
		ki_deduplicate(check->index, buffer);
	return found;
}

/*
 * Locks the next leaf after "page" that has no summary, or else the last that
 * can have the key, by way of the root.  Since we hold leaves, we may not wait;
 * InvalidBuffer means that a page was busy.
 *
 * No entry with our key can go into what we pass, as we hold the first leaf.
 */
static Buffer
jump_summarised_run(Check *check, Page page)
{
	KiPosition position;
	KiKey key;
	KiSkipper skipper = {.limit = &check->end, .position = &position};
	KiDescent descent =
		{check->index, &key, false, 0, KI_EXCLUSIVE | KI_NO_WAIT, &skipper};

	ki_position_at_page_end(&position, check->index, page);
	ki_key_from_position(&key, check->index, &position);
	return ki_descend(&descent);
}

/* Locks the next leaf that could hold a conflict.  The caller keeps "page". */
static Buffer
lock_next_leaf(Check *check, Page page)
{
	Buffer buffer = InvalidBuffer;

	if (!ki_key_is_past_page(check->index, page, &check->end, true))
		return InvalidBuffer;
	if (ki_page_is_summarised(page))
		buffer = jump_summarised_run(check, page);
	return BufferIsValid(buffer) ?
			   buffer :
			   ki_lock_right(check->index, page, KI_EXCLUSIVE);
}

/*
 * Looks for another row with the key.  "first" is the first leaf that could
 * hold it, locked exclusively, and entries before "start" sort lower.  It is
 * still locked afterwards, but may have been tidied.
 */
bool
ki_find_conflict(KiTidier *tidier, Buffer first, OffsetNumber start,
				 const KiKey *key, KiConflict *conflict)
{
	Check check;
	Buffer buffer = first;
	bool found = false;
	uint64 steps = 0;

	check.tidier = tidier;
	check.index = tidier->index;
	ki_key_copy(&check.end, key);
	check.end.tid = KI_TID_AFTER_ALL;
	check.own_tid = key->tid;
	check.conflict = conflict;

	while (BufferIsValid(buffer))
	{
		Buffer next = InvalidBuffer;

		found = leaf_has_conflict(&check, buffer, start);
		if (!found)
			next = lock_next_leaf(&check, BufferGetPage(buffer));
		ki_count_step(check.index, BufferGetBlockNumber(buffer), &steps);
		if (buffer != first)
			UnlockReleaseBuffer(buffer);
		buffer = next;
		start = KI_FIRST_ITEM;
	}
	return found;
}

/* Waits for the other row's transaction.  The caller then checks afresh. */
void
ki_wait_for_conflict(const KiConflict *conflict, Relation heap,
					 ItemPointer tid)
{
	AssertNoPageLocked();
	if (conflict->speculative_token != 0)
		SpeculativeInsertionWait(conflict->xid, conflict->speculative_token);
	else
		XactLockTableWait(conflict->xid, heap, tid, XLTW_InsertIndex);
}

/* Applications match on these fields, so they are the same as btree's. */
void
ki_report_duplicate(Relation index, Relation heap, Datum *values, bool *isnull)
{
	const char *name = RelationGetRelationName(index);
	const char *key = BuildIndexValueDescription(index, values, isnull);

	ereport(ERROR,
			(errcode(ERRCODE_UNIQUE_VIOLATION),
			 errmsg("duplicate key value violates unique constraint \"%s\"",
					name),
			 key != NULL ? errdetail("Key %s already exists.", key) : 0,
			 errtableconstraint(heap, name)));
}
