/*
 * chain.h
 *	  Asks the heap what has become of the rows behind index entries.
 */
#ifndef KILLIDX_HEAP_CHAIN_H
#define KILLIDX_HEAP_CHAIN_H

#include "format/entry.h"

/* A TID that may deserve a mark. */
typedef struct KiCandidate
{
	KiTid tid;
	KiSpot spot;	 /* on the leaf */
	uint16 marks;	 /* that it has */
	uint16 deserved; /* out: the marks that it should have */
} KiCandidate;

/* The deleters behind the marks that candidates deserve and do not have. */
typedef struct KiNewDeleters
{
	KiHorizon horizon; /* of those not yet retired */
	uint64 dead_xid;   /* the highest of those not yet dead */
} KiNewDeleters;

extern bool ki_chain_is_deleted(Relation heap, Buffer buffer,
								OffsetNumber offset);
extern bool ki_row_is_visible(Relation heap, ItemPointerData tid,
							  Snapshot snapshot);
extern void ki_sort_candidates(KiCandidate *candidates, int count);
extern KiNewDeleters ki_check_candidates(Relation heap,
										 KiCandidate *candidates, int count,
										 int patience);

#endif /* KILLIDX_HEAP_CHAIN_H */
