/*
 * change.c
 *	  Applies a change to shared buffers and logs it, in one of three formats.
 *
 * Compact: the edits themselves are the record, and replay needs the library.
 *
 * Builtin: only records that every server can replay.  Plain inserts, and most
 * removals of whole entries (removal.c), are logged as btree logs its own.  Any
 * other change is a generic record, whose fragments we find ourselves (delta.c).
 *
 * Generic: the server's own generic WAL routines do all the work.
 *
 * Each format replays to the bytes that the primary has, so one index can see
 * all three.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "miscadmin.h"

#include "base/observer.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "compat/builtin_wal.h"
#include "wal/change.h"
#include "wal/delta.h"
#include "wal/keep_places.h"
#include "wal/removal.h"

typedef enum Logging
{
	LOG_NOTHING,
	LOG_COMPACT,
	LOG_BUILTIN,
	LOG_GENERIC
} Logging;

/* The edited copies of a change's pages.  NULL means not edited yet. */
typedef struct Copies
{
	Page pages[KI_MAX_RECORD_PAGES];
	PGAlignedBlock space[KI_MAX_RECORD_PAGES];
} Copies;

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

static inline Logging
choose_logging(const KiIndex *index)
{
	if (!RelationNeedsWAL(index->rel))
		return LOG_NOTHING;
	if (ki_wal_is_compact())
		return LOG_COMPACT;
	if (ki_wal_format == KI_WAL_GENERIC || !KI_KNOWS_BUILTIN_WAL)
		return LOG_GENERIC;
	return LOG_BUILTIN;
}

/* True if laying out a page afresh costs about a page of WAL. */
bool
ki_change_logs_moved_bytes(const KiIndex *index)
{
	Logging logging = choose_logging(index);

	return logging == LOG_BUILTIN || logging == LOG_GENERIC;
}

/*
 * A generic record cannot raise a conflict, so a record of btree's that changes
 * no page goes before it.
 */
static void
log_conflict_separately(const KiChange *change)
{
	if (change->conflict_xid != 0)
		ki_log_snapshot_conflict(change->index->rel, change->heap,
								 change->conflict_xid);
}

/*
 * An error in a critical section would take the server down, so an edit that
 * might meet damage is made on a copy first.
 */
static Page
copy_page(const KiChange *change, int number, Copies *copies)
{
	AssertNotInCriticalSection();
	copies->pages[number] =
		memcpy(copies->space[number].data,
			   BufferGetPage(change->buffers[number]), BLCKSZ);
	return copies->pages[number];
}

/* Edits a copy of a page so that few of its bytes differ, for a generic record. */
static void
edit_sparingly(const KiChange *change, int number, Page copy)
{
	const KiEdit *edit = &change->edits[number];

	if (ki_apply_edit(change->index, copy, edit) &&
		ki_edit_kind(edit) != KI_EDIT_WRITE)
		ki_keep_places(copy, BufferGetPage(change->buffers[number]));
}

/* Changes the shared buffers. */
static inline void
install_pages(const KiChange *change, const Copies *copies)
{
	AssertInCriticalSection();
	for (int i = 0; i < change->npages; i++)
	{
		Page page = BufferGetPage(change->buffers[i]);

		if (copies->pages[i] != NULL)
			memcpy(page, copies->pages[i], BLCKSZ);
		else
			ki_apply_edit(change->index, page, &change->edits[i]);
		MarkBufferDirty(change->buffers[i]);
	}
}

static inline void
set_lsns(const KiChange *change, XLogRecPtr lsn)
{
	AssertInCriticalSection();
	for (int i = 0; i < change->npages; i++)
		PageSetLSN(BufferGetPage(change->buffers[i]), lsn);
}

static void
log_compact(const KiChange *change, KiConflictRecord *conflict)
{
	XLogBeginInsert();
	if (conflict->kcr_xid != 0)
		XLogRegisterData((char *) conflict, KI_CONFLICT_RECORD_SIZE);
	for (int i = 0; i < change->npages; i++)
	{
		const KiEdit *edit = &change->edits[i];
		int flags = REGBUF_STANDARD;

		if (ki_edit_kind(edit) == KI_EDIT_WRITE)
			flags |= REGBUF_WILL_INIT;
		XLogRegisterBuffer(i, change->buffers[i], flags);
		XLogRegisterBufData(i, (char *) &edit->header, sizeof(KiEditHeader));
		if (edit->size > 0)
			XLogRegisterBufData(i, (char *) edit->body, edit->size);
	}
	set_lsns(change, XLogInsert(KI_RMGR_ID, change->type));
}

/* Also serves an index that needs no WAL. */
static pg_noinline void
commit_compact(const KiChange *change, bool logged)
{
	KiConflictRecord conflict = {change->conflict_xid, false};
	Copies copies;

	if (conflict.kcr_xid != 0)
		conflict.kcr_is_catalog =
			RelationIsAccessibleInLogicalDecoding(change->heap);
	for (int i = 0; i < change->npages; i++)
	{
		copies.pages[i] = NULL;
		if (!ki_edit_cannot_fail(&change->edits[i]))
			ki_apply_edit(change->index, copy_page(change, i, &copies),
						  &change->edits[i]);
	}

	START_CRIT_SECTION();
	install_pages(change, &copies);
	if (logged)
		log_compact(change, &conflict);
	END_CRIT_SECTION();
}

/* True if the whole change is one call of PageAddItem. */
static inline bool
only_adds_item(const KiChange *change)
{
	return change->npages == 1 && change->conflict_xid == 0 &&
		   ki_edit_kind(&change->edits[0]) == KI_EDIT_INSERT &&
		   change->edits[0].header.ke_flags == 0 &&
		   ki_is_format2_leaf(BufferGetPage(change->buffers[0]));
}

static inline void
commit_added_item(const KiChange *change)
{
	const KiEdit *edit = &change->edits[0];
	Buffer buffer = change->buffers[0];

	START_CRIT_SECTION();
	ki_apply_insert(change->index, BufferGetPage(buffer), edit);
	MarkBufferDirty(buffer);
	set_lsns(change, ki_log_item_added(buffer, edit->header.ke_offset,
									   edit->body, edit->size));
	END_CRIT_SECTION();
}

/*
 * True if the record will hold an image of the page, so that no delta is needed.
 * A page that is written whole may be new to replay, and the first change after
 * a checkpoint gets an image in any case.
 */
static bool
needs_image(const KiChange *change, int number)
{
	return ki_edit_kind(&change->edits[number]) == KI_EDIT_WRITE ||
		   XLogCheckBufferNeedsBackup(change->buffers[number]);
}

/* A NULL delta asks for an image. */
static void
log_deltas(const KiChange *change, KiDelta *const *deltas)
{
	XLogBeginInsert();
	for (int i = 0; i < change->npages; i++)
	{
		XLogRegisterBuffer(i, change->buffers[i],
						   REGBUF_STANDARD |
							   (deltas[i] == NULL ? REGBUF_FORCE_IMAGE : 0));
		if (deltas[i] != NULL && deltas[i]->size > 0)
			XLogRegisterBufData(i, deltas[i]->data, deltas[i]->size);
	}
	set_lsns(change, XLogInsert(RM_GENERIC_ID, 0));
}

/* An insert is made to the buffer itself, and its delta is read off afterwards. */
static pg_noinline void
commit_deltas(const KiChange *change)
{
	KiDelta space[KI_MAX_RECORD_PAGES];
	KiDelta *deltas[KI_MAX_RECORD_PAGES];
	Copies copies;

	for (int i = 0; i < change->npages; i++)
	{
		const KiEdit *edit = &change->edits[i];

		copies.pages[i] = NULL;
		deltas[i] = &space[i];
		if (ki_edit_kind(edit) == KI_EDIT_INSERT)
			continue;
		if (needs_image(change, i))
		{
			ki_apply_edit(change->index, copy_page(change, i, &copies), edit);
			deltas[i] = NULL;
			continue;
		}
		edit_sparingly(change, i, copy_page(change, i, &copies));
		ki_delta_between(deltas[i], BufferGetPage(change->buffers[i]),
						 copies.pages[i]);
	}
	log_conflict_separately(change);

	START_CRIT_SECTION();
	install_pages(change, &copies);
	for (int i = 0; i < change->npages; i++)
	{
		if (copies.pages[i] == NULL)
			ki_delta_of_insert(deltas[i], BufferGetPage(change->buffers[i]),
							   &change->edits[i]);
	}
	log_deltas(change, deltas);
	END_CRIT_SECTION();
}

/* Replaces the change's one page with an edited copy, if that differs. */
static void
commit_copy(const KiChange *change, Page copy)
{
	Page page = BufferGetPage(change->buffers[0]);
	KiDelta delta;

	ki_delta_between(&delta, page, copy);
	if (delta.size == 0)
		return;

	START_CRIT_SECTION();
	memcpy(page, copy, BLCKSZ);
	MarkBufferDirty(change->buffers[0]);
	log_deltas(change, &(KiDelta *){&delta});
	END_CRIT_SECTION();
}

/* Returns false, and does nothing, unless btree's record for deletions fits. */
static pg_noinline bool
commit_removal(const KiChange *change)
{
	Buffer buffer = change->buffers[0];
	Page page = BufferGetPage(buffer);
	TransactionId conflict = InvalidTransactionId;
	bool is_catalog = false;
	KiRemoval removal;

	if (change->npages > 1 ||
		!ki_plan_removal(change->index, page, &change->edits[0], &removal))
		return false;

	/* The record has no epoch.  No snapshot can be older than such an ID. */
	if (change->conflict_xid != 0 &&
		ki_next_xid() - change->conflict_xid < MaxTransactionId / 2)
	{
		conflict = (TransactionId) change->conflict_xid;
		is_catalog = RelationIsAccessibleInLogicalDecoding(change->heap);
	}
	if (removal.prepared != NULL)
		commit_copy(change, removal.prepared);
	ki_stop_point("change-before-deletion");

	START_CRIT_SECTION();
	PageIndexMultiDelete(page, removal.doomed.offsets, removal.doomed.count);
	MarkBufferDirty(buffer);
	set_lsns(change,
			 ki_log_items_deleted(buffer, removal.doomed.offsets,
								  removal.doomed.count, conflict, is_catalog));
	END_CRIT_SECTION();
	return true;
}

static pg_noinline void
commit_generic(const KiChange *change)
{
	GenericXLogState *state = GenericXLogStart(change->index->rel);

	for (int i = 0; i < change->npages; i++)
	{
		const KiEdit *edit = &change->edits[i];
		int flags =
			ki_edit_kind(edit) == KI_EDIT_WRITE ? GENERIC_XLOG_FULL_IMAGE : 0;

		edit_sparingly(change, i,
					   GenericXLogRegisterBuffer(state, change->buffers[i],
												 flags));
	}
	log_conflict_separately(change);
	GenericXLogFinish(state);
}

/* The cleaner keeps a list of leaves with marks, so tell it when marks move. */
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

/*
 * Callers decide from the tail's counts that a leaf can be emptied, and the edit
 * does not look at what it drops.  Wrong counts must not cost live entries.
 */
static inline void
check_before_emptying(const KiChange *change, int number)
{
	const KiEdit *edit = &change->edits[number];

	if (ki_edit_kind(edit) == KI_EDIT_TIDY &&
		(edit->header.ke_flags & KI_EDIT_FLAG_REMOVE_ALL))
		ki_check_leaf_counts(change->index,
							 BufferGetPage(change->buffers[number]));
}

/*
 * Changes all of the pages, or raises an error and changes none.  The buffers
 * stay locked.
 */
void
ki_change_commit(KiChange *change)
{
	Logging logging = choose_logging(change->index);

	AssertNotInCriticalSection();
	Assert(change->npages > 0 && !RecoveryInProgress());
	for (int i = 0; i < change->npages; i++)
	{
		AssertBufferExclusive(change->buffers[i]);
		check_before_emptying(change, i);
	}

	ki_stop_point("change-before-commit");
	if (logging == LOG_GENERIC)
		commit_generic(change);
	else if (logging != LOG_BUILTIN)
		commit_compact(change, logging == LOG_COMPACT);
	else if (only_adds_item(change))
		commit_added_item(change);
	else if (!commit_removal(change))
		commit_deltas(change);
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
