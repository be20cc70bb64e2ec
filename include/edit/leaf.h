/*
 * leaf.h
 *	  The edits that mark and remove heap TIDs.
 */
#ifndef KILLIDX_EDIT_LEAF_H
#define KILLIDX_EDIT_LEAF_H

#include "edit/edit.h"
#include "edit/gaps.h"

extern bool ki_find_chosen_entries(Page page, const KiEdit *edit,
								   KiDoomedEntries *doomed);
extern bool ki_find_dead_entries(const KiIndex *index, Page page,
								 KiDoomedEntries *doomed);
extern bool ki_apply_tidy(const KiIndex *index, Page page, const KiEdit *edit);

#endif /* KILLIDX_EDIT_LEAF_H */
