/*
 * vacuum.c
 *	  Removes the entries of the rows that VACUUM is about to free.
 *
 * When the pass ends, no entry for such a row remains, and no index-only scan
 * still holds one:
 *
 * - We go through the blocks in order, up to wherever the end of the file has
 *	 got to, and back to any that entries move to meanwhile (tree/unvisited.c).
 *
 * - We take a cleanup lock on every block, whatever it is now.  A scan keeps
 *	 its pin on the block that it copied TIDs from, even if the entries have
 *	 been removed since, or the page freed.
 *
 * Merging would make us go back, so it comes after the pass.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "pgstat.h"

#include "base/stop_point.h"
#include "compat/block_run.h"
#include "format/meta.h"
#include "tree/merge.h"
#include "tree/space.h"
#include "vacuum/retire.h"
#include "vacuum/vacuum.h"
#include "wal/change.h"

typedef struct Pass
{
	const KiIndex *index;
	IndexVacuumInfo *info;
	IndexBulkDeleteResult *stats;
	IndexBulkDeleteCallback callback;
	void *callback_state;
	Buffer meta;
	StringInfoData sparse_leaves; /* an array of KiLink */
} Pass;

/* Adds an entry's chosen TIDs after "count" others.  Returns the new count. */
static pg_noinline int
choose_in_entry(const Pass *pass, Page page, OffsetNumber offset,
				KiSpot *chosen, int count)
{
	KiItem entry = ki_item(pass->index, page, offset);
	int ntids = ki_entry_ntids(entry);

	if (count + ntids > KI_MAX_LEAF_TIDS)
		ki_report_damage(pass->index, ki_page_block(page), "items overlap");
	for (int slot = 0; slot < ntids; slot++)
	{
		ItemPointerData tid =
			ki_checked_tid(pass->index, page, ki_entry_tid(entry, slot));

		if (pass->callback(&tid, pass->callback_state))
			chosen[count++] = (KiSpot){offset, slot};
	}
	return count;
}

/* Shows the callback every TID, marked or not.  Returns how many it chose. */
static int
choose_tids(const Pass *pass, Page page, KiSpot *chosen)
{
	const int end = ki_page_end(page);
	int count = 0;

	for (int offset = KI_FIRST_ITEM; offset < end; offset++)
	{
		IndexTuple entry = ki_plain_entry(page, *PageGetItemId(page, offset));

		if (entry != NULL && count < KI_MAX_LEAF_TIDS)
		{
			/* The answers follow no pattern, so a branch would be costly. */
			chosen[count] = (KiSpot){offset, 0};
			count += pass->callback(&entry->t_tid, pass->callback_state);
		}
		else
			count = choose_in_entry(pass, page, offset, chosen, count);
	}
	return count;
}

/*
 * Removes the chosen TIDs from a leaf on which we hold a cleanup lock.  This
 * raises no conflict on standbys, since the records that pruned the rows did.
 */
static void
vacuum_leaf(Pass *pass, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	KiTidyEditBuffer body;
	int count;

	AssertBufferExclusive(buffer);
	count = choose_tids(pass, page, body.edit.kte_spots);
	memset(&body, 0, offsetof(KiTidyEdit, kte_spots));
	if (count > 0)
		ki_change_page(pass->index, KI_RECORD_VACUUM, buffer,
					   count == ki_page_count(page) ?
						   ki_edit_tidy(KI_EDIT_FLAG_REMOVE_ALL, NULL, 0) :
						   ki_edit_tidy(KI_EDIT_FLAG_REMOVE_CHOSEN, &body,
										count));

	pass->stats->tuples_removed += count;
	pass->stats->num_index_tuples += ki_page_count(page);
	if (ki_page_nitems(page) == 0 ||
		(count > 0 && ki_page_is_sparse(pass->index, page)))
		appendBinaryStringInfo(&pass->sparse_leaves,
							   (char *) &ki_tail(page)->kpt_self,
							   sizeof(KiLink));
}

/* Vacuums one block.  The caller has pinned it, and we drop that pin. */
static void
vacuum_block(Pass *pass, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	Page page = BufferGetPage(buffer);

	AssertNoPageLocked();
	LockBufferForCleanup(buffer);
	ki_check_page(pass->index, page, block);
	if (ki_page_is_free(page))
	{
		ki_offer_page(pass->index, block);
		pass->stats->pages_free++;
	}
	else if (ki_page_is_leaf(page))
		vacuum_leaf(pass, buffer);
	ki_note_visit(pass->meta, buffer);
	UnlockReleaseBuffer(buffer);
}

/* This takes no rests, or a busy page could keep ahead of us by splitting. */
static void
revisit_blocks(Pass *pass)
{
	BlockNumber block;

	while ((block = ki_block_to_revisit(pass->meta)) != InvalidBlockNumber)
	{
		CHECK_FOR_INTERRUPTS();
		vacuum_block(pass,
					 ReadBufferExtended(pass->index->rel, MAIN_FORKNUM, block,
										RBM_NORMAL, pass->info->strategy));
	}
}

static void
vacuum_blocks(Pass *pass, BlockNumber first, BlockNumber end)
{
	KiBlockRun run;

	ki_block_run_begin(&run, pass->index->rel, pass->info->strategy, first,
					   end);
	for (BlockNumber block = first; block < end; block++)
	{
		ki_stop_point("vacuum-before-block");
		ki_vacuum_delay_point();
		vacuum_block(pass, ki_block_run_next(&run));
		revisit_blocks(pass);
		if (ki_first_unvisited(pass->meta) <= block)
		{
			/* The pass has to start again, and so do its counts. */
			pass->stats->num_index_tuples = pass->stats->pages_free = 0;
			break;
		}
		if (pass->info->report_progress)
			pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, block);
	}
	ki_block_run_end(&run);
}

static void
vacuum_all_blocks(Pass *pass)
{
	BlockNumber first = KI_ROOT_BLOCK;
	BlockNumber end;

	pass->meta = ki_begin_pass(pass->index);
	while (first < (end = RelationGetNumberOfBlocks(pass->index->rel)))
	{
		if (pass->info->report_progress)
			pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_TOTAL, end);
		vacuum_blocks(pass, first, end);
		first = ki_first_unvisited(pass->meta);
	}
	ki_end_pass(pass->index, pass->meta);
	pass->stats->num_pages = end;
}

static void
merge_sparse_leaves(Pass *pass)
{
	const KiLink *links = (const KiLink *) pass->sparse_leaves.data;

	for (Size i = 0; i < pass->sparse_leaves.len / sizeof(KiLink); i++)
	{
		KiPosition leaf_end;
		Buffer buffer;
		int freed;

		ki_vacuum_delay_point();
		buffer = ki_follow_link(pass->index, links[i], 0, KI_SHARE);
		if (!BufferIsValid(buffer))
			continue;
		ki_position_at_page_end(&leaf_end, pass->index, BufferGetPage(buffer));
		UnlockReleaseBuffer(buffer);

		freed = ki_merge(pass->index, &leaf_end);
		pass->stats->pages_newly_deleted += freed;
		pass->stats->pages_free += freed;
	}
}

IndexBulkDeleteResult *
ki_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
			   IndexBulkDeleteCallback callback, void *callback_state)
{
	KiIndex *index = ki_index_open(info->index);
	Pass pass = {index, info, stats, callback, callback_state};

	if (stats == NULL)
		pass.stats = stats = palloc0(sizeof(IndexBulkDeleteResult));

	/* These describe the index as it is; the others add up over passes. */
	stats->num_index_tuples = 0;
	stats->pages_free = 0;

	initStringInfo(&pass.sparse_leaves);
	vacuum_all_blocks(&pass);
	merge_sparse_leaves(&pass);
	stats->pages_deleted = stats->pages_free;

	pfree(pass.sparse_leaves.data);
	pfree(index);
	return stats;
}

/* Freed pages are usable at once, so nothing is left for a later pass to do. */
IndexBulkDeleteResult *
ki_vacuum_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
	ki_retire_deleted_rows(info);

	/* Entries that moved up during the pass were counted twice. */
	if (stats != NULL && !info->analyze_only && !info->estimated_count)
		stats->num_index_tuples =
			Min(stats->num_index_tuples, info->num_heap_tuples);
	return stats;
}
