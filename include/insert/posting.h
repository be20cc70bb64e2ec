/*
 * posting.h
 *	  Makes way for a TID that belongs in the middle of a posting list.
 */
#ifndef KILLIDX_INSERT_POSTING_H
#define KILLIDX_INSERT_POSTING_H

#include "edit/edit.h"

extern KiEdit ki_edit_into_posting(const KiIndex *index, Page page,
								   KiSpot spot, IndexTuple entry);
extern void ki_divide_posting(const KiIndex *index, Buffer buffer,
							  KiSpot spot);

#endif /* KILLIDX_INSERT_POSTING_H */
