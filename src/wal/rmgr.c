/*
 * rmgr.c
 *	  Replays and describes compact WAL records.
 */
#include "postgres.h"

#include "access/bufmask.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "miscadmin.h"

#include "base/settings.h"
#include "edit/edit.h"
#include "wal/rmgr.h"

static bool registered = false;

/* Returns false if the record has only an image of the block. */
static bool
decode_edit(XLogReaderState *record, uint8 block_id, KiEdit *edit)
{
	Size size;
	const char *data = XLogRecGetBlockData(record, block_id, &size);

	if (data == NULL)
		return false;
	memcpy(&edit->header, data, sizeof(KiEditHeader));
	edit->body = data + sizeof(KiEditHeader);
	edit->size = (int) (size - sizeof(KiEditHeader));
	return true;
}

static bool
decode_conflict(XLogReaderState *record, KiConflictRecord *conflict)
{
	if (XLogRecGetDataLen(record) == 0)
		return false;
	memcpy(conflict, XLogRecGetData(record), KI_CONFLICT_RECORD_SIZE);
	return true;
}

/* Returns the block's buffer locked, or InvalidBuffer if its file is gone. */
static Buffer
replay_block(XLogReaderState *record, uint8 block_id)
{
	Buffer buffer;
	KiEdit edit;

	if (XLogRecGetBlock(record, block_id)->flags & BKPBLOCK_WILL_INIT)
		buffer = XLogInitBufferForRedo(record, block_id);
	else if (XLogReadBufferForRedo(record, block_id, &buffer) !=
			 BLK_NEEDS_REDO)
		return buffer;

	if (!decode_edit(record, block_id, &edit))
		elog(ERROR, "killidx record has no edit for block %d", block_id);
	ki_apply_edit(NULL, BufferGetPage(buffer), &edit);
	PageSetLSN(BufferGetPage(buffer), record->EndRecPtr);
	MarkBufferDirty(buffer);
	return buffer;
}

/*
 * We lock the blocks in the order in which the primary did, and hold them all
 * until the last is done, so readers never see half a change.  Unlike VACUUM on
 * the primary, replay does not wait for pins; scans on a standby allow for that.
 */
static void
replay(XLogReaderState *record)
{
	Buffer buffers[KI_MAX_RECORD_PAGES];
	int count = XLogRecMaxBlockId(record) + 1;
	KiConflictRecord conflict;

	if (count > KI_MAX_RECORD_PAGES)
		elog(ERROR, "killidx record has %d blocks", count);
	if (InHotStandby && decode_conflict(record, &conflict))
		ki_resolve_snapshot_conflict(record, conflict.kcr_xid,
									 conflict.kcr_is_catalog);

	for (int i = 0; i < count; i++)
		buffers[i] = replay_block(record, i);
	for (int i = 0; i < count; i++)
	{
		if (BufferIsValid(buffers[i]))
			UnlockReleaseBuffer(buffers[i]);
	}
}

static void
describe(StringInfo out, XLogReaderState *record)
{
	KiConflictRecord conflict;
	KiEdit edit;

	appendStringInfoString(out, "edits:");
	for (int i = 0; i <= XLogRecMaxBlockId(record); i++)
	{
		if (decode_edit(record, i, &edit))
			appendStringInfo(out, " (kind %d, flags 0x%X, offset %d)",
							 ki_edit_kind(&edit), edit.header.ke_flags,
							 edit.header.ke_offset);
		else
			appendStringInfoString(out, " (image)");
	}
	if (decode_conflict(record, &conflict))
		appendStringInfo(out, ", conflict: " UINT64_FORMAT, conflict.kcr_xid);
}

static const char *
identify(uint8 info)
{
	static const char *const names[] = {
		"INSERT",	  "TIDY",  "VACUUM",		"DEDUPLICATE", "SPLIT",
		"SPLIT_ROOT", "MERGE", "COLLAPSE_ROOT", "SUMMARY",
	};
	size_t type = info >> 4;

	return type < lengthof(names) ? names[type] : NULL;
}

/* For wal_consistency_checking.  Our pages have no hint bits to mask. */
static void
mask(char *page, BlockNumber block)
{
	mask_page_lsn_and_checksum(page);
	mask_unused_space(page);
}

/* A resource manager can only be registered while preloading. */
void
ki_rmgr_init(void)
{
	static RmgrData rmgr = {
		.rm_name = "killidx",
		.rm_redo = replay,
		.rm_desc = describe,
		.rm_identify = identify,
		.rm_mask = mask,
	};

	if (!process_shared_preload_libraries_in_progress)
		return;
	RegisterCustomRmgr(KI_RMGR_ID, &rmgr);
	registered = true;
}

bool
ki_wal_is_compact(void)
{
	return registered && ki_wal_format == KI_WAL_COMPACT;
}
