/*
 * server.h
 *	  One interface over PostgreSQL 15 to 19.
 */
#ifndef KILLIDX_COMPAT_SERVER_H
#define KILLIDX_COMPAT_SERVER_H

#include "access/genam.h"
#include "access/relscan.h"
#include "access/xlog.h"
#include "access/xlogreader.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 200000
#error "killidx supports PostgreSQL 15 to 19"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

extern bool ki_collation_is_bytewise(Oid collation);
extern bool ki_try_lock_buffer(Buffer buffer, int mode);
extern bool ki_buffer_is_locked_by_me(Buffer buffer);
extern bool ki_page_is_locked(Page page, int mode);
extern bool ki_any_page_is_locked(void);
extern bool ki_try_lock_page(Relation rel, BlockNumber block, LOCKMODE mode);
extern bool ki_can_pin_buffers(Relation rel, int count);
extern Buffer ki_extend_relation(Relation rel);
extern Buffer ki_read_recent_buffer(Relation rel, BlockNumber block,
									Buffer *recent);
extern Buffer ki_look_up_buffer(Relation rel, BlockNumber block);
extern Page ki_prefetch_buffer_header(Buffer buffer);
extern void ki_log_snapshot_conflict(Relation index, Relation heap,
									 uint64 xid);
extern void ki_resolve_snapshot_conflict(XLogReaderState *record, uint64 xid,
										 bool is_catalog);
extern void ki_count_search(IndexScanDesc scan);
extern void *ki_parallel_scan_area(IndexScanDesc scan);
extern void ki_vacuum_delay_point(void);

/*
 * Up to 15.5 and 16.1, a subtransaction on a standby does not know that its
 * transaction started in recovery.
 */
static inline bool
ki_scan_is_on_standby(IndexScanDesc scan)
{
	return scan->xactStartedInRecovery || RecoveryInProgress();
}

/* Supports old_snapshot_threshold on the servers that have it. */
static inline void
ki_test_for_old_snapshot(Snapshot snapshot, Relation rel, Page page)
{
#if PG_VERSION_NUM < 170000
	TestForOldSnapshot(snapshot, rel, page);
#endif
}

/* Is old_snapshot_threshold in use? */
static inline bool
ki_snapshots_can_expire(void)
{
#if PG_VERSION_NUM < 170000
	return OldSnapshotThresholdActive();
#else
	return false;
#endif
}

#endif /* KILLIDX_COMPAT_SERVER_H */
