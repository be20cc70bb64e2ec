/*
 * verify_rows.c
 *	  Looks up every visible row of the table in the index.
 *
 * A row's entry is inserted before its transaction commits, and stays for as
 * long as any snapshot sees the row.  So with a snapshot held, a search that
 * fails proves damage, whatever writers are doing.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat/version.h"
#include "format/disorder.h"
#include "format/skip.h"
#include "inspect/row.h"
#include "inspect/verify.h"
#include "tree/search.h"

typedef struct RowCheck
{
	KiSkipper skipper; /* first, since its callback casts it back */
	KiTarget *target;
	const KiIndex *index;
	KiSnapshot snap;
	MemoryContext scratch;
	KiRow row; /* the one at hand */
} RowCheck;

/* A descent asks this only when the way to the row is summarised. */
static bool
refuse_summary(KiSkipper *skipper, Page page)
{
	RowCheck *check = (RowCheck *) skipper;

	if (ki_horizon_is_past(&ki_tail(page)->kpt_horizon, &check->snap))
		ki_report_damage(check->index, ki_page_block(page),
						 "a summary hides visible row " KI_TID_FORMAT,
						 KI_TID_ARGS(check->row.key.tid));
	return false;
}

/* Returns what is wrong with the row's entry, or NULL and its offset. */
static const char *
find_fault(RowCheck *check, Page leaf, OffsetNumber *offset)
{
	ItemPointer tid = ki_find_tid(check->index, leaf, &check->row.key, offset);

	/* The entry may be there, but not where today's order leads. */
	if (tid == NULL)
		ki_report_disorder(check->index, ki_page_block(leaf),
						   "visible row " KI_TID_FORMAT " has no entry",
						   KI_TID_ARGS(check->row.key.tid));
	if (!ki_row_has_values(&check->row, leaf,
						   ki_item(check->index, leaf, *offset)))
		return "has other values than its entry";
	if (tid->ip_posid & ki_skippable_marks(leaf, &check->snap))
		return "is hidden by a mark";
	return NULL;
}

static bool
must_be_unique(const RowCheck *check)
{
	Form_pg_index form = check->index->rel->rd_index;

	for (int i = 0; i < check->index->nkeys; i++)
	{
		if (check->row.isnull[i] && !form->indnullsnotdistinct)
			return false;
	}
	return form->indisunique;
}

static bool
is_visible(const RowCheck *check, KiTid tid, Snapshot snapshot)
{
	ItemPointerData pointer = ki_tid_pointer(tid);

	return table_index_fetch_tuple_check(check->target->heap, &pointer,
										 snapshot, NULL);
}

/*
 * A transaction may insert a key whose earlier row was deleted after its
 * snapshot was taken, and then sees both.  So both must be current, too.
 */
static void
check_conflict(const RowCheck *check, Page leaf, KiTid conflict)
{
	KiTid row = check->row.key.tid;

	if (conflict > row && is_visible(check, conflict, check->snap.snapshot) &&
		is_visible(check, conflict, SnapshotSelf) &&
		is_visible(check, row, SnapshotSelf))
		ki_report_damage(check->index, ki_page_block(leaf),
						 "rows " KI_TID_FORMAT " and " KI_TID_FORMAT
						 " are equal in a unique index",
						 KI_TID_ARGS(row), KI_TID_ARGS(conflict));
}

/* Returns whether the row's key may go on beyond this copy of a leaf. */
static bool
check_conflicts_on_leaf(const RowCheck *check, Page leaf, OffsetNumber offset)
{
	for (; offset < ki_page_end(leaf); offset++)
	{
		KiItem entry = ki_item(check->index, leaf, offset);

		if (!ki_row_has_key(&check->row, leaf, entry))
			return false;
		for (int slot = 0; slot < ki_entry_ntids(entry); slot++)
			check_conflict(check, leaf,
						   ki_tid_number(ki_entry_tid(entry, slot)));
	}
	return !ki_page_is_rightmost(leaf);
}

/*
 * Of two equal rows, the one with the lower TID finds the other.  Takes over
 * the locked leaf that has the row's entry.
 */
static void
check_unique(RowCheck *check, Buffer buffer, OffsetNumber offset)
{
	const KiIndex *index = check->index;
	PGAlignedBlock space;
	KiPosition position;
	KiKey key;

	for (;;)
	{
		Page leaf = ki_copy_buffer(buffer, &space);

		ki_release(buffer);
		if (!check_conflicts_on_leaf(check, leaf, offset))
			return;

		CHECK_FOR_INTERRUPTS();
		ki_position_at_page_end(&position, index, leaf);
		if (position.tid == KI_TID_BEFORE_ALL)
			return; /* the keys on its two sides differ */
		ki_key_from_position(&key, index, &position);
		if (ki_compare_columns(index, position.source, &check->row.key,
							   &position.buffer.tuple, index->nkeys) != 0)
			return;
		buffer = ki_find_page(index, &key, false, 0, KI_SHARE);
		offset = ki_leaf_search(index, BufferGetPage(buffer), &key).offset;
	}
}

/* For a heap-only tuple, "tid" is the start of its chain. */
static void
check_row(Relation rel, ItemPointer tid, Datum *values, bool *isnull,
		  bool alive, void *argument)
{
	RowCheck *check = argument;
	MemoryContext outer = MemoryContextSwitchTo(check->scratch);
	KiDescent descent = {check->index, &check->row.key, false, 0,
						 KI_SHARE,	   &check->skipper};
	const char *fault;
	Buffer buffer;
	OffsetNumber offset;

	ki_row_init(&check->row, check->index, ki_tid_number(tid), values, isnull);
	buffer = ki_descend(&descent);
	check->target->current = BufferGetBlockNumber(buffer);
	fault = find_fault(check, BufferGetPage(buffer), &offset);
	if (fault != NULL)
		ki_report_damage(check->index, BufferGetBlockNumber(buffer),
						 "visible row " KI_TID_FORMAT " %s",
						 KI_TID_ARGS(check->row.key.tid), fault);

	if (must_be_unique(check))
		check_unique(check, buffer, offset);
	else
		ki_release(buffer);

	check->target->current = InvalidBlockNumber;
	MemoryContextSwitchTo(outer);
	MemoryContextReset(check->scratch);
}

void
ki_verify_rows(KiTarget *target, Snapshot snapshot)
{
	Relation rel = target->index->rel;
	IndexInfo *info = BuildIndexInfo(rel);
	RowCheck check = {{refuse_summary},
					  target,
					  target->index,
					  ki_wrap_snapshot(snapshot)};

	check.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "killidx verify",
							  ALLOCSET_DEFAULT_SIZES);

	/* As in a concurrent build, the snapshot alone chooses the rows. */
	info->ii_Concurrent = true;
	table_index_build_scan(target->heap, rel, info, true, false, check_row,
						   &check,
						   table_beginscan(target->heap, snapshot, 0,
										   NULL KI_NO_SCAN_FLAGS));

	MemoryContextDelete(check.scratch);
}
