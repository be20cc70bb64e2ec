/*
 * retire.c
 *	  Has VACUUM retire the entries that it cannot remove.
 *
 * Beside an old snapshot, VACUUM must leave deleted rows and their entries where
 * they are.  Retiring those spares the first reader on the primary, and every
 * reader on a standby, with no need for the cleaner.
 *
 * VACUUM has just made every page all-visible that it could.  We look through
 * the others for enough deleted rows to be worth reading the index, and then go
 * down the tree wherever it is not summarised yet.  A page that splits or merges
 * meanwhile may be missed, which only leaves its entries unmarked.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "format/meta.h"
#include "tidy/whole_leaf.h"
#include "tree/link.h"
#include "vacuum/retire.h"

/* If one index has had the whole table counted, the next takes its word. */
static bool
has_enough_deleted_rows(KiPruner *pruner, BlockNumber index_pages)
{
	static Oid counted_table;
	static TimestampTz counted_in;
	static int64 count;

	if (counted_table == RelationGetRelid(pruner->heap) &&
		counted_in == GetCurrentStatementStartTimestamp())
		return ki_sweep_pays(count, index_pages);

	ki_pruner_track_visits(pruner);
	for (BlockNumber block = 0; block < pruner->nblocks; block++)
	{
		ki_vacuum_delay_point();
		(void) ki_pruner_visit(pruner, block, NULL);
		if (ki_sweep_pays(pruner->ndeleted, index_pages))
			return true;
	}
	counted_table = RelationGetRelid(pruner->heap);
	counted_in = GetCurrentStatementStartTimestamp();
	count = pruner->ndeleted;
	return false;
}

/* A VACUUM against wraparound must not be held up. */
static bool
is_near_wraparound(Relation heap)
{
	return (int32) (ReadNextTransactionId() - heap->rd_rel->relfrozenxid) >
		   autovacuum_freeze_max_age;
}

/* Retires what it can below a locked internal page, which it releases first. */
static void
retire_below(KiTidier *tidier, KiPruner *pruner, Buffer buffer)
{
	const KiIndex *index = tidier->index;
	Page page = BufferGetPage(buffer);
	int level = ki_tail(page)->kpt_level - 1;
	KiLink *children = palloc(ki_page_end(page) * sizeof(KiLink));
	int count = 0;

	check_stack_depth();
	for (int offset = KI_FIRST_ITEM; offset < ki_page_end(page); offset++)
	{
		if (!ki_has_summary_at(page, offset))
			children[count++] = ki_downlink_child(index, page, offset);
	}
	UnlockReleaseBuffer(buffer);

	for (int i = 0; i < count; i++)
	{
		ki_vacuum_delay_point();
		if (level == 0)
			(void) ki_clean_block(tidier, pruner, children[i].block, true);
		else if (BufferIsValid(buffer = ki_follow_link(index, children[i],
													   level, KI_SHARE)))
			retire_below(tidier, pruner, buffer);
	}
	pfree(children);
}

static void
retire_in_index(Relation rel, KiPruner *pruner)
{
	KiIndex *index = ki_index_open(rel);
	Buffer root = ki_lock_root(index, KI_SHARE);
	KiTidier tidier;

	ki_tidier_init(&tidier, index, pruner->heap);
	if (ki_page_is_leaf(BufferGetPage(root)))
	{
		UnlockReleaseBuffer(root);
		(void) ki_clean_block(&tidier, pruner, KI_ROOT_BLOCK, true);
	}
	else
		retire_below(&tidier, pruner, root);
	ki_tidier_unpin(&tidier);
}

/* Called from amvacuumcleanup, so VACUUM has locked the table. */
void
ki_retire_deleted_rows(const IndexVacuumInfo *info)
{
	MemoryContext context;
	MemoryContext caller;
	Relation heap;
	KiPruner pruner;

	if (info->analyze_only || !ki_retire || !info->index->rd_index->indisvalid)
		return;
	context = AllocSetContextCreate(CurrentMemoryContext, "killidx retire",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	heap = table_open(info->index->rd_index->indrelid, NoLock);

	ki_pruner_init(&pruner, false, info->strategy);
	ki_pruner_open(&pruner, heap);
	if (!is_near_wraparound(heap) &&
		has_enough_deleted_rows(&pruner,
								RelationGetNumberOfBlocks(info->index)))
		retire_in_index(info->index, &pruner);
	ki_pruner_close(&pruner);

	table_close(heap, NoLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
