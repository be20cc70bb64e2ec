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

#include "format/key.h"
#include "heap/chain.h"

/* Remove dead entries even if there are few. */
#define KI_TIDY_THOROUGH 0x01

/* The candidates are guesses, so stop asking the heap when that does not pay. */
#define KI_TIDY_GUESSING 0x02

typedef enum KiFollowUp
{
	KI_FOLLOW_UP_NONE,
	KI_FOLLOW_UP_MERGE,
	KI_FOLLOW_UP_MERGE_EMPTY,
	KI_FOLLOW_UP_SUMMARISE
} KiFollowUp;

typedef struct KiTidier
{
	const KiIndex *index;
	Relation heap;
	Buffer map_buffer; /* pinned page of the visibility map, if any */

	/* What this tidier has done so far. */
	int64 nkilled;
	int64 nretired;
	int64 nremoved;
	int64 nmerged;

	/* Only the last page that needed one gets its follow-up. */
	KiFollowUp follow_up;
	int level;
	KiPosition page_end;
} KiTidier;

extern void ki_tidier_init(KiTidier *tidier, const KiIndex *index,
						   Relation heap);
extern void ki_tidier_unpin(KiTidier *tidier);
extern bool ki_horizon_is_removable(const KiTidier *tidier, Page page);
extern bool ki_leaf_needs_tidying(KiTidier *tidier, Page page);
extern int ki_tidy_leaf(KiTidier *tidier, Buffer buffer,
						KiCandidate *candidates, int count, int options);
extern void ki_plan_summary(KiTidier *tidier, int level);
extern void ki_tidy_follow_up(KiTidier *tidier);

#endif /* KILLIDX_TIDY_TIDY_H */
