/*
 * target.h
 *	  Opens the index that an inspection function was given, and copies its
 *	  pages.
 */
#ifndef KILLIDX_INSPECT_TARGET_H
#define KILLIDX_INSPECT_TARGET_H

#include "format/page.h"

/* What a function can reveal, which decides who may call it. */
typedef enum KiDisclosure
{
	KI_SHOWS_SHAPE, /* for the table's owner and pg_stat_scan_tables */
	KI_READS_ROWS,	/* for the owner, since errors may quote values */
	KI_SHOWS_KEYS	/* for the owner, unless row security binds even them */
} KiDisclosure;

/* An index with storage, and its table, both open with AccessShareLock. */
typedef struct KiTarget
{
	Relation heap;
	KiIndex *index;
	BlockNumber nblocks; /* when it was opened */
	BufferAccessStrategy strategy;

	/* The block to name in the context of an error, or InvalidBlockNumber. */
	BlockNumber current;
	ErrorContextCallback context;
} KiTarget;

typedef void (*KiTargetVisitor)(KiTarget *target, void *argument);

extern void ki_visit_targets(Oid oid, KiDisclosure disclosure,
							 KiTargetVisitor visitor, void *argument);
extern void ki_target_open(KiTarget *target, Oid oid, KiDisclosure disclosure);
extern void ki_target_close(KiTarget *target);
extern Page ki_copy_block(KiTarget *target, BlockNumber block,
						  PGAlignedBlock *copy);

/* Copies the page of a buffer that the caller has locked. */
static inline Page
ki_copy_buffer(Buffer buffer, PGAlignedBlock *copy)
{
	AssertBufferLocked(buffer);
	return memcpy(copy->data, BufferGetPage(buffer), BLCKSZ);
}

#endif /* KILLIDX_INSPECT_TARGET_H */
