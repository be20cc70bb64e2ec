/*
 * candidates.c
 *	  Picks the TIDs of a leaf that are worth asking the heap about.
 *
 * A row on an all-visible heap page is never one, so clean tables pay nothing.
 */
#include "postgres.h"

#include "access/visibilitymap.h"

#include "tidy/candidates.h"

/* Adds the TID at a spot of a locked leaf, unless it is dead already. */
void
ki_add_candidate(KiCandidates *candidates, const KiIndex *index, Page page,
				 KiItem entry, KiSpot spot)
{
	const ItemPointerData *stored = ki_entry_tid(entry, spot.slot);
	ItemPointerData tid = ki_checked_tid(index, page, stored);
	uint16 marks = stored->ip_posid & KI_MARK_BITS;

	if (marks & KI_MARK_DEAD)
		return;
	if (candidates->count == lengthof(candidates->items))
		ki_report_damage(index, ki_page_block(page), "items overlap");
	candidates->items[candidates->count++] =
		(KiCandidate){ki_tid_number(&tid), spot, marks, marks};
}

/*
 * Lists those of the sorted candidates that are on a locked leaf and not dead,
 * with their present spots and marks.  Those that are still unmarked keep what
 * an earlier check found out about them.
 */
void
ki_find_candidates(KiCandidates *found, const KiIndex *index, Page page,
				   const KiCandidate *sorted, int count)
{
	AssertPageLocked(page);
	found->count = 0;
	for (KiSpot spot = {KI_FIRST_ITEM, 0}; spot.offset < ki_page_end(page);
		 spot.offset++)
	{
		KiItem entry = ki_item(index, page, spot.offset);

		for (spot.slot = 0; spot.slot < ki_entry_ntids(entry); spot.slot++)
		{
			const ItemPointerData *tid = ki_entry_tid(entry, spot.slot);
			const KiCandidate *known =
				ki_find_candidate(sorted, count, ki_tid_number(tid));

			if (known == NULL)
				continue;
			ki_add_candidate(found, index, page, entry, spot);
			if (!(tid->ip_posid & KI_MARK_BITS))
			{
				found->items[found->count - 1].deserved = known->deserved;
				found->items[found->count - 1].deleters = known->deleters;
			}
		}
	}
}

/* This may leave a page of the visibility map pinned: see ki_tidier_unpin. */
bool
ki_is_all_visible(KiTidier *tidier, BlockNumber block)
{
	return VM_ALL_VISIBLE(tidier->heap, block, &tidier->map_buffer);
}

/* True if this TID deserves a mark.  It reads the heap unless all is visible. */
bool
ki_sample_row(KiTidier *tidier, ItemPointerData tid)
{
	if (ki_is_all_visible(tidier, ItemPointerGetBlockNumber(&tid)))
		return false;
	ki_budget_spend(&tidier->budget, 1);
	return ki_row_is_deleted(tidier->heap, ki_tid_number(&tid));
}

static bool
has_duplicate(const KiIndex *index, Page page, OffsetNumber offset,
			  KiItem entry)
{
	return ki_entry_ntids(entry) > 1 ||
		   (offset > KI_FIRST_ITEM &&
			ki_same_key_bytes(entry.tuple,
							  ki_item(index, page, offset - 1).tuple)) ||
		   (offset + 1 < ki_page_end(page) &&
			ki_same_key_bytes(entry.tuple,
							  ki_item(index, page, offset + 1).tuple));
}

/*
 * Makes candidates of all the TIDs of a locked leaf, or of those whose key it has
 * more than once.  Retired TIDs are included only if the heap could show some of
 * them to be dead, while the page's horizon cannot yet show that for all.
 */
void
ki_collect_candidates(KiCandidates *candidates, KiTidier *tidier, Page page,
					  bool duplicates_only)
{
	const KiIndex *index = tidier->index;
	bool with_retired =
		ki_xid_is_removable(tidier->heap, ki_tail(page)->kpt_horizon.lowest) &&
		!ki_horizon_is_removable(tidier, page);
	uint16 known_marks = with_retired ? KI_MARK_DEAD : KI_MARK_BITS;

	AssertPageLocked(page);
	candidates->count = 0;
	for (KiSpot spot = {KI_FIRST_ITEM, 0}; spot.offset < ki_page_end(page);
		 spot.offset++)
	{
		KiItem entry = ki_item(index, page, spot.offset);

		if (duplicates_only && !has_duplicate(index, page, spot.offset, entry))
			continue;
		for (spot.slot = 0; spot.slot < ki_entry_ntids(entry); spot.slot++)
		{
			const ItemPointerData *tid = ki_entry_tid(entry, spot.slot);

			if (!(tid->ip_posid & known_marks) &&
				!ki_is_all_visible(tidier,
								   ItemPointerGetBlockNumberNoCheck(tid)))
				ki_add_candidate(candidates, index, page, entry, spot);
		}
	}
}
