/*
 * leaf.h
 *	  The edits that deal in heap TIDs.  ki_apply_edit calls them.
 */
#ifndef KILLIDX_EDIT_LEAF_H
#define KILLIDX_EDIT_LEAF_H

#include "edit/edit.h"

extern void ki_swap_into_posting(KiItem posting, IndexTuple entry);
extern bool ki_apply_tidy(const KiIndex *index, Page page, const KiEdit *edit);
extern void ki_apply_deduplicate(const KiIndex *index, Page page);

#endif /* KILLIDX_EDIT_LEAF_H */
