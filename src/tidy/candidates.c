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

	if (stored->ip_posid & KI_MARK_DEAD)
		return;
	if (candidates->count == lengthof(candidates->items))
		ki_report_damage(index, ki_page_block(page), "items overlap");
	candidates->items[candidates->count++] =
		(KiCandidate){ki_tid_number(&tid), spot,
					  stored->ip_posid & KI_MARK_BITS, 0};
}

bool
ki_is_all_visible(KiTidier *tidier, BlockNumber block)
{
	return VM_ALL_VISIBLE(tidier->heap, block, &tidier->map_buffer);
}

/* Would this TID deserve a mark?  The caller holds its leaf, in any mode. */
bool
ki_sample_row(KiTidier *tidier, ItemPointerData tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(&tid);
	Buffer buffer;
	bool over;

	if (ki_is_all_visible(tidier, block))
		return false;
	buffer = ReadBuffer(tidier->heap, block);
	over = ki_chain_is_deleted(tidier->heap, buffer,
							   ItemPointerGetOffsetNumber(&tid));
	ReleaseBuffer(buffer);
	return over;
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
 * Candidates the whole of a locked leaf, or just the keys that it has more than
 * once.  Retired TIDs count only if some of them may have died since.
 */
void
ki_collect_candidates(KiCandidates *candidates, KiTidier *tidier, Page page,
					  bool duplicates_only)
{
	const KiIndex *index = tidier->index;
	bool with_retired =
		ki_xid_is_removable(tidier->heap, ki_tail(page)->kpt_horizon.lowest) &&
		!ki_horizon_is_removable(tidier, page);
	uint16 excusing_marks = with_retired ? KI_MARK_DEAD : KI_MARK_BITS;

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

			if (!(tid->ip_posid & excusing_marks) &&
				!ki_is_all_visible(tidier,
								   ItemPointerGetBlockNumberNoCheck(tid)))
				ki_add_candidate(candidates, index, page, entry, spot);
		}
	}
}
