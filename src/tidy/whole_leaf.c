/*
 * whole_leaf.c
 *	  Tidies a leaf for all the rows that are gone, as the cleaner and VACUUM do.
 */
#include "postgres.h"

#include "base/assertions.h"
#include "base/observer.h"
#include "base/settings.h"
#include "format/meta.h"
#include "tidy/candidates.h"
#include "tidy/whole_leaf.h"
#include "tree/merge.h"
#include "tree/search.h"

/*
 * Returns the leaf on which a dead row's entry would be.  Returns
 * InvalidBlockNumber if the key has an expression, which might fail on a dead
 * row, or is stored out of line, since the TOAST data may be gone.
 */
BlockNumber
ki_leaf_of_row(const KiIndex *index, Relation heap, HeapTuple row)
{
	KiKey key;
	Buffer buffer;
	BlockNumber block;

	key.nterms = index->nkeys;
	key.tid = ki_tid_number(&row->t_self);
	for (int i = 0; i < index->nkeys; i++)
	{
		AttrNumber column = index->rel->rd_index->indkey.values[i];
		bool isnull;
		Datum value;

		if (column == InvalidAttrNumber)
			return InvalidBlockNumber;
		value = heap_getattr(row, column, RelationGetDescr(heap), &isnull);
		if (!isnull && index->columns[i].length == -1)
		{
			if (VARATT_IS_EXTERNAL(DatumGetPointer(value)))
				return InvalidBlockNumber;
			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
		}
		ki_term_init(&key.terms[i], &index->columns[i].comparator, value,
					 isnull);
	}

	buffer = ki_find_page(index, &key, false, 0, KI_SHARE);
	block = BufferGetBlockNumber(buffer);
	UnlockReleaseBuffer(buffer);
	return block;
}

/* Locks a pinned buffer if it holds a leaf, and returns whether it did. */
static bool
lock_if_leaf(const KiIndex *index, Buffer buffer, int lock)
{
	Page page = BufferGetPage(buffer);

	AssertNoPageLocked();
	ki_lock_buffer(buffer, lock);
	ki_check_page(index, page, BufferGetBlockNumber(buffer));
	if (!ki_page_is_free(page) && ki_page_is_leaf(page))
		return true;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return false;
}

/*
 * Lists the entries whose rows seem to be gone.  With "read_heap", the caller
 * holds no lock, and the page is a private copy.  A retired entry needs no visit
 * to the heap until one of the page's deleters is older than every snapshot.
 */
static void
list_candidates(KiCandidates *candidates, const KiTidier *tidier, Page page,
				KiPruner *pruner, bool read_heap)
{
	const KiIndex *index = tidier->index;
	uint16 final_marks =
		ki_xid_is_removable(tidier->heap, ki_tail(page)->kpt_horizon.lowest) ?
			KI_MARK_DEAD :
			KI_MARK_BITS;

	candidates->count = 0;
	for (KiSpot spot = {KI_FIRST_ITEM, 0}; spot.offset < ki_page_end(page);
		 spot.offset++)
	{
		KiItem entry = ki_item(index, page, spot.offset);
		int ntids = ki_entry_ntids(entry);

		for (spot.slot = 0; spot.slot < ntids; spot.slot++)
		{
			const ItemPointerData *stored = ki_entry_tid(entry, spot.slot);

			if (!(stored->ip_posid & final_marks) &&
				ki_pruner_row_is_gone(pruner,
									  ki_checked_tid(index, page, stored),
									  read_heap))
				ki_add_candidate(candidates, index, page, entry, spot);
		}
	}
}

/*
 * Plans a summary if the leaf is due one, but no merge.  That could move entries
 * to a leaf that the pass has already visited, so the pass merges last.
 */
static void
plan_summary_only(KiTidier *tidier, Page page)
{
	tidier->follow_up.kind = KI_FOLLOW_UP_NONE;
	if (ki_follow_up_due(tidier, page) == KI_FOLLOW_UP_SUMMARISE)
		ki_plan_follow_up(&tidier->follow_up, KI_FOLLOW_UP_SUMMARISE,
						  tidier->index, page);
}

/*
 * The leaf is locked exclusively.  The candidates were read from "copy", and are
 * listed again if the leaf has changed since.
 */
static void
tidy_locked_leaf(KiTidier *tidier, KiPruner *pruner, Buffer buffer, Page copy,
				 KiCandidates *candidates)
{
	Page page = BufferGetPage(buffer);

	AssertBufferExclusive(buffer);
	if (memcmp(page, copy, BLCKSZ) != 0)
		list_candidates(candidates, tidier, page, pruner, false);
	ki_tidy_leaf(tidier, buffer, candidates->items, candidates->count,
				 KI_TIDY_THOROUGH);
	plan_summary_only(tidier, page);
	if (ki_observer != NULL && ki_tail(page)->kpt_marked > 0 &&
		ki_kill_tuples && ki_reclaim)
		ki_observer->needs_visit(tidier->index->rel, ki_page_block(page));
}

/*
 * Tidies a leaf for the rows that the pruner knows to be gone, and returns
 * whether it is sparse.  With "read_heap", the pruner first visits the heap
 * blocks of all the leaf's entries.
 */
bool
ki_clean_block(KiTidier *tidier, KiPruner *pruner, BlockNumber block,
			   bool read_heap)
{
	const KiIndex *index = tidier->index;
	bool is_sparse = false;
	PGAlignedBlock copy;
	KiCandidates candidates;
	Buffer buffer;

	/* To ReadBuffer, the invalid number would mean a new block. */
	if (block == InvalidBlockNumber || block == KI_META_BLOCK)
		ki_report_damage(index, block, "a link leads here");
	buffer = ReadBufferExtended(index->rel, MAIN_FORKNUM, block, RBM_NORMAL,
								pruner->strategy);
	if (lock_if_leaf(index, buffer, KI_SHARE))
	{
		memcpy(copy.data, BufferGetPage(buffer), BLCKSZ);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		list_candidates(&candidates, tidier, copy.data, pruner, read_heap);
		is_sparse = ki_page_is_sparse(index, copy.data);

		if ((candidates.count > 0 || ki_tail(copy.data)->kpt_marked > 0) &&
			lock_if_leaf(index, buffer, KI_EXCLUSIVE))
		{
			tidy_locked_leaf(tidier, pruner, buffer, copy.data, &candidates);
			is_sparse = ki_page_is_sparse(index, BufferGetPage(buffer));
			LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		}
	}
	ReleaseBuffer(buffer);
	ki_tidy_follow_up(tidier);
	return is_sparse;
}

void
ki_merge_block(KiTidier *tidier, BlockNumber block)
{
	const KiIndex *index = tidier->index;
	Buffer buffer = ReadBuffer(index->rel, block);
	KiPosition leaf_end;

	if (!lock_if_leaf(index, buffer, KI_SHARE))
	{
		ReleaseBuffer(buffer);
		return;
	}
	ki_position_at_page_end(&leaf_end, index, BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	tidier->totals.merged += ki_merge(index, &leaf_end);
}
