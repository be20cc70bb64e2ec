/*
 * builtin_wal.h
 *	  Writes three kinds of the server's own WAL records by hand.
 *
 * No such layout is part of the server's interface, so we write them only for
 * the major versions whose replay routines we have read.  Before adding one,
 * check that:
 *
 * - generic_redo still takes a block's data as fragments, each a 16-bit offset,
 *	 a 16-bit length and the bytes, and then zeroes the page's hole;
 *
 * - btree_xlog_insert, for XLOG_BTREE_INSERT_LEAF, still does nothing but call
 *	 PageAddItem with the block's data, and reads no special space;
 *
 * - btree_xlog_delete, with no posting lists to update, still only raises its
 *	 conflict, calls PageIndexMultiDelete and clears BTP_HAS_GARBAGE;
 *
 * - btree_mask still only clears bits, without checking the special space.
 */
#ifndef KILLIDX_COMPAT_BUILTIN_WAL_H
#define KILLIDX_COMPAT_BUILTIN_WAL_H

#include "access/nbtree.h"
#include "access/nbtxlog.h"
#include "access/xloginsert.h"

#define KI_KNOWS_BUILTIN_WAL (PG_VERSION_NUM < 200000)

/* What a generic record says of each range of bytes.  The bytes follow. */
typedef struct KiFragmentHeader
{
	uint16 offset;
	uint16 length;
} KiFragmentHeader;

/* Logs that PageAddItem put an item on the page, and nothing else changed. */
static inline XLogRecPtr
ki_log_item_added(Buffer buffer, OffsetNumber offset, const char *item,
				  int size)
{
	xl_btree_insert record = {offset};

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeInsert);
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) item, size);
	return XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
}

/*
 * Can this page take the record below?  The bit that its replay clears lies in
 * our horizon, where it is set for half of the epochs after the first 64.
 */
static inline bool
ki_can_log_deletion(Page page)
{
	return PageGetMaxOffsetNumber(page) <= MaxIndexTuplesPerPage &&
		   !P_HAS_GARBAGE(BTPageGetOpaque(page));
}

/*
 * Logs that PageIndexMultiDelete took items off the page, and nothing else
 * changed.  A valid "conflict" is raised on standbys first.
 */
static inline XLogRecPtr
ki_log_items_deleted(Buffer buffer, const OffsetNumber *offsets, int count,
					 TransactionId conflict, bool is_catalog)
{
	xl_btree_delete record = {conflict, count, 0};

#if PG_VERSION_NUM >= 160000
	record.isCatalogRel = is_catalog;
#endif
	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeDelete);
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) offsets, count * sizeof(OffsetNumber));
	return XLogInsert(RM_BTREE_ID, XLOG_BTREE_DELETE);
}

#endif /* KILLIDX_COMPAT_BUILTIN_WAL_H */
