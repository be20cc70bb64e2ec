/*
 * verify_entries.c
 *	  Looks up every entry in the table, to find those that would make a scan
 *	  return a wrong row.
 *
 * We check copies of the leaves, with no lock held, so VACUUM may since have
 * removed an entry and freed its TID.  That raises no false alarm, because any
 * row that takes the TID afterwards is too new for our snapshot.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"

#include "base/stop_point.h"
#include "compat/version.h"
#include "inspect/row.h"
#include "inspect/verify.h"
#include "tree/search.h"

typedef struct EntryCheck
{
	const KiIndex *index;
	Relation heap;
	Snapshot snapshot;
	IndexInfo *info;
	EState *estate;
	ExprState *predicate;
	IndexFetchTableData *fetch;
	TupleTableSlot *slot;
	Buffer map; /* a pinned page of the visibility map, if valid */
} EntryCheck;

/* Puts the visible version of the row, if there is one, in the slot. */
static bool
fetch_row(EntryCheck *check, KiTid tid)
{
	ItemPointerData pointer = ki_tid_pointer(tid);
	bool call_again = false;

	return table_index_fetch_tuple(check->fetch, &pointer, check->snapshot,
								   check->slot, &call_again, NULL);
}

/* True if the row in the slot passes the predicate and has the entry's key. */
static bool
belongs_to_row(EntryCheck *check, Page leaf, KiItem entry, KiTid tid)
{
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	KiRow row;

	if (!ExecQual(check->predicate, GetPerTupleExprContext(check->estate)))
		return false;
	FormIndexDatum(check->info, check->slot, check->estate, values, isnull);
	ki_row_init(&row, check->index, tid, values, isnull);
	return ki_row_has_key(&row, leaf, entry);
}

/*
 * True if the TID could belong to a row that our snapshot does not see, or to a
 * dead one that awaits VACUUM.  An entry may rightly point at either.
 */
static bool
may_hide_row(EntryCheck *check, KiTid tid)
{
	OffsetNumber offset = (OffsetNumber) tid;
	Buffer buffer;
	Page page;
	bool used;

	if (VM_ALL_VISIBLE(check->heap, ki_tid_block(tid), &check->map))
		return false;
	buffer = ReadBuffer(check->heap, ki_tid_block(tid));
	page = BufferGetPage(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	used = offset <= PageGetMaxOffsetNumber(page) &&
		   ItemIdIsUsed(PageGetItemId(page, offset));
	UnlockReleaseBuffer(buffer);
	return used;
}

/*
 * Looks again at an entry that seems to have no row at all.  That is damage if
 * the entry is still in the index: an index-only scan would return it once the
 * heap page is all-visible, and a new row could take its TID.  We hold a share
 * lock on the entry's leaf while we ask the heap, since only that keeps VACUUM
 * from removing the entry and freeing its TID in between.
 */
static void
check_rowless(EntryCheck *check, Page copy, KiItem entry, KiTid tid)
{
	const KiIndex *index = check->index;
	OffsetNumber offset;
	Buffer buffer;
	KiKey key;

	AssertNoPageLocked();

	ki_key_from_tuple(&key, index, ki_page_block(copy), entry.tuple,
					  index->nkeys, tid);
	buffer = ki_find_page(index, &key, false, 0, KI_SHARE);
	if (ki_find_tid(index, BufferGetPage(buffer), &key, &offset) != NULL &&
		!may_hide_row(check, tid) && !fetch_row(check, tid))
		ki_report_damage(index, BufferGetBlockNumber(buffer),
						 "item %d points at vacuumed row " KI_TID_FORMAT,
						 offset, KI_TID_ARGS(tid));
	ki_release(buffer);
}

static void
check_entry(EntryCheck *check, Page leaf, OffsetNumber offset)
{
	KiItem entry = ki_item(check->index, leaf, offset);

	for (int slot = 0; slot < ki_entry_ntids(entry); slot++)
	{
		KiTid tid = ki_tid_number(ki_entry_tid(entry, slot));

		CHECK_FOR_INTERRUPTS();
		ResetPerTupleExprContext(check->estate);
		if (!fetch_row(check, tid))
		{
			if (!may_hide_row(check, tid))
				check_rowless(check, leaf, entry, tid);
		}
		else if (!belongs_to_row(check, leaf, entry, tid))
			ki_report_damage(check->index, ki_page_block(leaf),
							 "item %d does not belong to row " KI_TID_FORMAT,
							 offset, KI_TID_ARGS(tid));
	}
}

/*
 * Checks the leaves from left to right, descending afresh to the high key of the
 * one before.  A descent returns a leaf whose high key is beyond the key sought,
 * so the loop always advances.
 */
static void
check_leaves(EntryCheck *check, KiTarget *target)
{
	PGAlignedBlock space;
	KiPosition position;
	Page leaf;

	ki_position_at_edge(&position, KI_TID_BEFORE_ALL);
	do
	{
		Buffer buffer;
		KiKey key;

		CHECK_FOR_INTERRUPTS();
		ki_key_from_position(&key, check->index, &position);
		buffer = ki_find_page(check->index, &key, false, 0, KI_SHARE);
		leaf = ki_copy_buffer(buffer, &space);
		ki_release(buffer);
		ki_stop_point("verify-after-leaf-copy");

		target->current = ki_page_block(leaf);
		for (OffsetNumber offset = KI_FIRST_ITEM; offset < ki_page_end(leaf);
			 offset++)
			check_entry(check, leaf, offset);
		ki_position_at_page_end(&position, check->index, leaf);
	} while (!ki_page_is_rightmost(leaf));
	target->current = InvalidBlockNumber;
}

void
ki_verify_entries(KiTarget *target, Snapshot snapshot)
{
	EntryCheck check = {target->index, target->heap, snapshot};
	MemoryContext outer;

	check.info = BuildIndexInfo(target->index->rel);
	check.estate = CreateExecutorState();
	check.predicate = ExecPrepareQual(check.info->ii_Predicate, check.estate);
	check.fetch = table_index_fetch_begin(target->heap KI_NO_SCAN_FLAGS);
	check.slot = table_slot_create(target->heap, NULL);
	GetPerTupleExprContext(check.estate)->ecxt_scantuple = check.slot;

	outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(check.estate));
	check_leaves(&check, target);
	MemoryContextSwitchTo(outer);

	if (BufferIsValid(check.map))
		ReleaseBuffer(check.map);
	ExecDropSingleTupleTableSlot(check.slot);
	table_index_fetch_end(check.fetch);
	FreeExecutorState(check.estate);
}
