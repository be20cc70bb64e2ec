/*
 * tidy.h
 *	  Advances the entries of one leaf: live, retired, dead, removed.
 *
 * Scans, inserts and the cleaner all tidy the same way.  With the leaf locked
 * exclusively they name candidates and call ki_tidy_leaf.  Once they hold no
 * page, they call ki_tidy_follow_up for the work that needs the parent.
 */
#ifndef KILLIDX_TIDY_TIDY_H
#define KILLIDX_TIDY_TIDY_H

#include "heap/chain.h"
#include "tidy/follow_up.h"

/* Options for ki_tidy_leaf */
#define KI_TIDY_THOROUGH 0x01 /* remove dead entries even if there are few */
#define KI_TIDY_GUESSING 0x02 /* stop asking the heap if that finds nothing */
#define KI_TIDY_CHECKED 0x04  /* the caller has asked the heap already */
#define KI_TIDY_USE_MAP 0x08  /* some candidates may be on all-visible pages */

/* What tidying has achieved. */
typedef struct KiTidyTotals
{
	int64 found; /* given their first mark, of either kind */
	int64 killed;
	int64 retired;
	int64 removed;
	int64 merged;
} KiTidyTotals;

/* What a caller keeps from one leaf to the next. */
typedef struct KiTidier
{
	const KiIndex *index;
	Relation heap;
	Buffer map_buffer; /* pinned page of the visibility map, if any */
	KiBudget budget;   /* unlimited, unless the caller sets one */
	KiTidyTotals totals;
	KiFollowUp follow_up;
} KiTidier;

extern void ki_tidier_init(KiTidier *tidier, const KiIndex *index,
						   Relation heap);
extern void ki_tidier_unpin(KiTidier *tidier);
extern bool ki_horizon_is_removable(const KiTidier *tidier, Page page);
extern bool ki_leaf_needs_tidying(const KiTidier *tidier, Page page);
extern KiFollowUpKind ki_follow_up_due(const KiTidier *tidier, Page page);
extern int ki_tidy_leaf(KiTidier *tidier, Buffer buffer,
						KiCandidate *candidates, int count, int options);
extern void ki_tidy_follow_up(KiTidier *tidier);

#endif /* KILLIDX_TIDY_TIDY_H */
