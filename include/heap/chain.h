/*
 * chain.h
 *	  Asks the heap what has become of the rows behind index entries.
 */
#ifndef KILLIDX_HEAP_CHAIN_H
#define KILLIDX_HEAP_CHAIN_H

#include "access/heapam.h"

#include "base/budget.h"
#include "format/entry.h"

/* A range of 32-bit transaction IDs, both invalid if it is empty. */
typedef struct KiDeleters
{
	TransactionId lowest;
	TransactionId highest;
} KiDeleters;

/* A TID whose row may have been deleted. */
typedef struct KiCandidate
{
	KiTid tid;
	KiSpot spot;		 /* on the leaf */
	uint16 marks;		 /* that it has */
	uint16 deserved;	 /* out: the marks that it should have */
	KiDeleters deleters; /* out: of its chain, if it deserves more marks */
} KiCandidate;

/* What a page must record about the marks that some candidates are to get. */
typedef struct KiNewDeleters
{
	KiHorizon horizon; /* of those not yet retired */
	uint64 dead_xid;   /* the highest deleter of those not yet dead */
} KiNewDeleters;

/* For ki_check_candidates: go on however many blocks yield nothing. */
#define KI_NO_MISS_LIMIT INT_MAX

extern bool ki_chain_is_deleted(Relation heap, Buffer buffer,
								OffsetNumber offset);
extern bool ki_row_is_deleted(Relation heap, KiTid tid);
extern bool ki_row_is_visible(Relation heap, ItemPointerData tid,
							  Snapshot snapshot);
extern void ki_sort_candidates(KiCandidate *candidates, int count);
extern const KiCandidate *ki_find_candidate(const KiCandidate *sorted,
											int count, KiTid tid);
extern void ki_check_candidates(Relation heap, KiCandidate *sorted, int count,
								Buffer *map, KiBudget *budget, int miss_limit);
extern KiNewDeleters ki_new_deleters(const KiCandidate *candidates, int count);

#endif /* KILLIDX_HEAP_CHAIN_H */
