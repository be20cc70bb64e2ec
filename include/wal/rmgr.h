/*
 * rmgr.h
 *	  The resource manager behind the compact WAL format.
 *
 * A record's data for each block is one edit.  Its type is only a label for
 * people who read WAL.  It has main data only if it raises a conflict.
 */
#ifndef KILLIDX_WAL_RMGR_H
#define KILLIDX_WAL_RMGR_H

#include "access/generic_xlog.h"

#define KI_RMGR_ID 213

/* Generic WAL can hold no more. */
#define KI_MAX_RECORD_PAGES 4

typedef enum KiRecordType
{
	KI_RECORD_INSERT = 0x00,
	KI_RECORD_TIDY = 0x10,
	KI_RECORD_VACUUM = 0x20,
	KI_RECORD_DEDUPLICATE = 0x30,
	KI_RECORD_SPLIT = 0x40,
	KI_RECORD_SPLIT_ROOT = 0x50,
	KI_RECORD_MERGE = 0x60,
	KI_RECORD_COLLAPSE_ROOT = 0x70,
	KI_RECORD_SUMMARY = 0x80
} KiRecordType;

typedef struct KiConflictRecord
{
	uint64 kcr_xid;		 /* snapshots must see this one as ended */
	bool kcr_is_catalog; /* logical decoding reads the table */
} KiConflictRecord;

#define KI_CONFLICT_RECORD_SIZE \
	(offsetof(KiConflictRecord, kcr_is_catalog) + sizeof(bool))

extern void ki_rmgr_init(void);
extern bool ki_wal_is_compact(void);

#endif /* KILLIDX_WAL_RMGR_H */
