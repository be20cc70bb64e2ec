/*
 * builtin_wal.h
 *	  Writes two kinds of the server's own WAL records by hand.
 *
 * Neither layout is part of the server's interface, so we write them only for
 * the major versions whose replay routines we have read.  Before adding one,
 * check that:
 *
 * - generic_redo still takes a block's data as fragments, each a 16-bit offset,
 *	 a 16-bit length and the bytes, and then zeroes the page's hole;
 *
 * - btree_xlog_insert, for XLOG_BTREE_INSERT_LEAF, still does nothing but call
 *	 PageAddItem with the block's data, and reads no special space;
 *
 * - btree_mask still only clears bits, without checking the special space.
 *
 * btree's records for removing items cannot be borrowed in the same way.  Their
 * replay writes to the special space, where we keep the horizon.
 */
#ifndef KILLIDX_COMPAT_BUILTIN_WAL_H
#define KILLIDX_COMPAT_BUILTIN_WAL_H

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

#endif /* KILLIDX_COMPAT_BUILTIN_WAL_H */
