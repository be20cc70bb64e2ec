/*
 * removal.h
 *	  Fits a removal of entries to btree's record for deletions.
 */
#ifndef KILLIDX_WAL_REMOVAL_H
#define KILLIDX_WAL_REMOVAL_H

#include "edit/edit.h"
#include "edit/gaps.h"

typedef struct KiRemoval
{
	Page prepared; /* what the leaf must become first, or NULL */
	KiDoomedEntries doomed;
	PGAlignedBlock space;
} KiRemoval;

extern bool ki_plan_removal(const KiIndex *index, Page page,
							const KiEdit *edit, KiRemoval *removal);

#endif /* KILLIDX_WAL_REMOVAL_H */
