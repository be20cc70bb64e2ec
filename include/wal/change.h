/*
 * change.h
 *	  Makes edits to up to four pages as one atomic, logged change.
 */
#ifndef KILLIDX_WAL_CHANGE_H
#define KILLIDX_WAL_CHANGE_H

#include "edit/edit.h"
#include "wal/rmgr.h"

typedef struct KiChange
{
	const KiIndex *index;
	KiRecordType type;
	int npages;
	Buffer buffers[KI_MAX_RECORD_PAGES];
	KiEdit edits[KI_MAX_RECORD_PAGES];

	/* If not zero, standbys first end the snapshots that could miss rows. */
	uint64 conflict_xid;
	Relation heap;
} KiChange;

static inline void
ki_change_begin(KiChange *change, const KiIndex *index, KiRecordType type)
{
	change->index = index;
	change->type = type;
	change->npages = 0;
	change->conflict_xid = 0;
}

/* Buffers are locked exclusively, and are added in lock order. */
static inline void
ki_change_add(KiChange *change, Buffer buffer, KiEdit edit)
{
	Assert(change->npages < KI_MAX_RECORD_PAGES);
	AssertBufferExclusive(buffer);
	change->buffers[change->npages] = buffer;
	change->edits[change->npages++] = edit;
}

extern void ki_change_add_conflict(KiChange *change, Relation heap,
								   uint64 xid);
extern bool ki_change_logs_moved_bytes(const KiIndex *index);
extern void ki_change_commit(KiChange *change);
extern void ki_change_page(const KiIndex *index, KiRecordType type,
						   Buffer buffer, KiEdit edit);

#endif /* KILLIDX_WAL_CHANGE_H */
