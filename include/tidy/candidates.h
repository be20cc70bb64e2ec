/*
 * candidates.h
 *	  Picks the TIDs of a leaf that are worth asking the heap about.
 */
#ifndef KILLIDX_TIDY_CANDIDATES_H
#define KILLIDX_TIDY_CANDIDATES_H

#include "tidy/tidy.h"

/* Room for every TID of a leaf. */
typedef struct KiCandidates
{
	int count;
	KiCandidate items[KI_MAX_LEAF_TIDS];
} KiCandidates;

extern void ki_add_candidate(KiCandidates *candidates, const KiIndex *index,
							 Page page, KiItem entry, KiSpot spot);
extern void ki_find_candidates(KiCandidates *found, const KiIndex *index,
							   Page page, const KiCandidate *sorted,
							   int count);
extern bool ki_is_all_visible(KiTidier *tidier, BlockNumber block);
extern bool ki_sample_row(KiTidier *tidier, ItemPointerData tid);
extern void ki_collect_candidates(KiCandidates *candidates, KiTidier *tidier,
								  Page page, bool duplicates_only);

#endif /* KILLIDX_TIDY_CANDIDATES_H */
