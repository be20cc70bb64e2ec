/*
 * gaps.h
 *	  Removes whole entries from a leaf, moving as few others as can be.
 */
#ifndef KILLIDX_EDIT_GAPS_H
#define KILLIDX_EDIT_GAPS_H

#include "format/entry.h"

/* The entries to remove.  Offsets ascend, and are those of entries. */
typedef struct KiDoomedEntries
{
	int count;
	OffsetNumber offsets[KI_MAX_PAGE_ITEMS + 1];
} KiDoomedEntries;

extern bool ki_remove_in_place(const KiIndex *index, Page page,
							   const KiDoomedEntries *doomed);

#endif /* KILLIDX_EDIT_GAPS_H */
