/*
 * posting.h
 *	  The edits that make, change and divide posting lists.
 */
#ifndef KILLIDX_EDIT_POSTING_H
#define KILLIDX_EDIT_POSTING_H

#include "edit/edit.h"

/* This many TIDs take a whole number of aligned words. */
#define KI_CUT_STEP 4

/*
 * Should a TID be added before this slot by KI_EDIT_CUT?  That writes about as
 * much as two copies of the key, and needs such room on both sides and on the page.
 */
static inline bool
ki_cut_pays(Page page, KiItem posting, int slot)
{
	int key_size = ki_tuple_size(posting.tuple);
	int shorter = Min(slot, ki_entry_ntids(posting) - 1 - slot);

	return shorter * (int) sizeof(ItemPointerData) > 2 * key_size &&
		   shorter >= KI_CUT_STEP && slot <= PG_UINT8_MAX &&
		   ki_page_free_space(page) >= 2 * KI_ITEM_SPACE(key_size);
}

extern KiItem ki_copy_slots(KiItemBuffer *buffer, KiItem posting, int from,
							int to);
extern void ki_swap_into_posting(const KiIndex *index, Page page,
								 const KiEdit *edit);
extern void ki_apply_deduplicate(const KiIndex *index, Page page);
extern void ki_apply_cut(const KiIndex *index, Page page, const KiEdit *edit);

#endif /* KILLIDX_EDIT_POSTING_H */
