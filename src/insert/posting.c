/*
 * posting.c
 *	  Makes way for a TID that belongs in the middle of a posting list.
 *
 * The TIDs on one side of it shift by a slot, and the outermost goes into the new
 * entry.  A generic record must log all that shift, so we take the shorter side.
 * If that is still long, we cut the list there instead.  The heap's free space is
 * filled in order, so the next inserts then find a short side too.  A full leaf
 * joins the parts again.
 */
#include "postgres.h"

#include "edit/posting.h"
#include "insert/posting.h"
#include "wal/change.h"

/*
 * Returns the edit that adds an entry at a spot inside a posting list with the
 * same key bytes.  The leaf has room for the entry.
 */
KiEdit
ki_edit_into_posting(const KiIndex *index, Page page, KiSpot spot,
					 IndexTuple entry)
{
	KiItem posting = ki_item(index, page, spot.offset);
	int size = ki_tuple_size(entry);

	if (ki_change_logs_moved_bytes(index))
	{
		if (ki_cut_pays(page, posting, spot.slot))
			return ki_edit(KI_EDIT_CUT, spot.slot, spot.offset, &entry->t_tid,
						   sizeof(ItemPointerData));
		if (2 * spot.slot < ki_entry_ntids(posting))
			return ki_edit(KI_EDIT_INSERT, KI_EDIT_FLAG_INTO_NEXT, spot.offset,
						   entry, size);
	}
	return ki_edit(KI_EDIT_INSERT, KI_EDIT_FLAG_INTO_PREVIOUS, spot.offset + 1,
				   entry, size);
}

/*
 * Makes two entries of the posting list at a spot.  The leaf is locked
 * exclusively and has room for another copy of the key.  This is rare, so the
 * whole page is logged.
 */
void
ki_divide_posting(const KiIndex *index, Buffer buffer, KiSpot spot)
{
	PGAlignedBlock divided;
	PGAlignedBlock space;
	KiItemBuffer part;
	Page page = memcpy(divided.data, BufferGetPage(buffer), BLCKSZ);
	Page old = ki_page_restart(page, &space);
	KiItem posting = ki_item(index, old, spot.offset);

	ki_append_high_key(index, page, ki_high_key(index, old));
	ki_append_items(index, page, old, KI_FIRST_ITEM, spot.offset);
	ki_append_item(index, page, ki_copy_slots(&part, posting, 0, spot.slot));
	ki_append_item(index, page,
				   ki_copy_slots(&part, posting, spot.slot,
								 ki_entry_ntids(posting)));
	ki_append_items(index, page, old, spot.offset + 1, ki_page_end(old));
	ki_change_page(index, KI_RECORD_DEDUPLICATE, buffer,
				   ki_edit_with_page(KI_EDIT_WRITE, index, page, &space));
}
