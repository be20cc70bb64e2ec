/*
 * change.c
 *	  Applies a change to shared buffers and logs it, in either WAL format.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "miscadmin.h"

#include "base/observer.h"
#include "base/stop_point.h"
#include "wal/change.h"

/* Says that the change removes entries of rows that "xid" may have deleted. */
void
ki_change_add_conflict(KiChange *change, Relation heap, uint64 xid)
{
	if (XLogStandbyInfoActive() && RelationNeedsWAL(change->index->rel))
	{
		change->conflict_xid = xid;
		change->heap = heap;
	}
}

static void
commit_generic(const KiChange *change)
{
	GenericXLogState *state = GenericXLogStart(change->index->rel);

	for (int i = 0; i < change->npages; i++)
	{
		const KiEdit *edit = &change->edits[i];
		int flags = edit->header.ke_kind == KI_EDIT_WRITE ?
						GENERIC_XLOG_FULL_IMAGE :
						0;

		ki_apply_edit(change->index,
					  GenericXLogRegisterBuffer(state, change->buffers[i],
												flags),
					  edit);
	}
	if (change->conflict_xid != 0)
		ki_log_snapshot_conflict(change->index->rel, change->heap,
								 change->conflict_xid);
	GenericXLogFinish(state);
}

static void
log_compact(const KiChange *change, KiConflictRecord *conflict)
{
	XLogRecPtr lsn;

	XLogBeginInsert();
	if (conflict->kcr_xid != 0)
		XLogRegisterData((char *) conflict, KI_CONFLICT_RECORD_SIZE);
	for (int i = 0; i < change->npages; i++)
	{
		const KiEdit *edit = &change->edits[i];
		int flags = REGBUF_STANDARD;

		if (edit->header.ke_kind == KI_EDIT_WRITE)
			flags |= REGBUF_WILL_INIT;
		XLogRegisterBuffer(i, change->buffers[i], flags);
		XLogRegisterBufData(i, (char *) &edit->header, sizeof(KiEditHeader));
		if (edit->size > 0)
			XLogRegisterBufData(i, (char *) edit->body, edit->size);
	}

	lsn = XLogInsert(KI_RMGR_ID, change->type);
	for (int i = 0; i < change->npages; i++)
		PageSetLSN(BufferGetPage(change->buffers[i]), lsn);
}

/*
 * An error in a critical section would take the server down, so edits that
 * might meet damage are made on a copy first.
 */
static Page
edit_copy(const KiChange *change, int number, PGAlignedBlock *copy)
{
	memcpy(copy->data, BufferGetPage(change->buffers[number]), BLCKSZ);
	ki_apply_edit(change->index, copy->data, &change->edits[number]);
	return copy->data;
}

static void
commit_compact(const KiChange *change, bool logged)
{
	PGAlignedBlock space[KI_MAX_RECORD_PAGES];
	Page edited[KI_MAX_RECORD_PAGES];
	KiConflictRecord conflict = {change->conflict_xid, false};
	int npages = change->npages;

	if (conflict.kcr_xid != 0)
		conflict.kcr_is_catalog =
			RelationIsAccessibleInLogicalDecoding(change->heap);
	for (int i = 0; i < npages; i++)
		edited[i] = ki_edit_is_light(&change->edits[i]) ?
						NULL :
						edit_copy(change, i, &space[i]);

	START_CRIT_SECTION();
	for (int i = 0; i < npages; i++)
	{
		Page page = BufferGetPage(change->buffers[i]);

		if (edited[i] != NULL)
			memcpy(page, edited[i], BLCKSZ);
		else
			ki_apply_edit(change->index, page, &change->edits[i]);
		MarkBufferDirty(change->buffers[i]);
	}
	if (logged)
		log_compact(change, &conflict);
	END_CRIT_SECTION();
}

/* The cleaner knows marks by their block, so it must hear when they move. */
static void
report_moved_marks(const KiChange *change)
{
	for (int i = 0; i < change->npages; i++)
	{
		Page page = BufferGetPage(change->buffers[i]);

		if (!ki_page_is_free(page) && ki_page_is_leaf(page) &&
			ki_tail(page)->kpt_marked > 0)
			ki_observer->needs_visit(change->index->rel, ki_page_block(page));
	}
}

/* Changes all of the pages, or raises an error and changes none. */
void
ki_change_commit(const KiChange *change)
{
	bool logged = RelationNeedsWAL(change->index->rel);

	ki_stop_point("change-before-commit");
	if (logged && !ki_wal_is_compact())
		commit_generic(change);
	else
		commit_compact(change, logged);
	if (change->npages > 1 && ki_observer != NULL)
		report_moved_marks(change);
	ki_stop_point("change-after-commit");
}

/* A whole change of one page. */
void
ki_change_page(const KiIndex *index, KiRecordType type, Buffer buffer,
			   KiEdit edit)
{
	KiChange change;

	ki_change_begin(&change, index, type);
	ki_change_add(&change, buffer, edit);
	ki_change_commit(&change);
}
