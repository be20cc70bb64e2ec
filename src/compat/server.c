/*
 * server.c
 *	  The calls that differ between server versions or rest on server internals.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "commands/vacuum.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/standby.h"
#include "utils/pg_locale.h"

#include "compat/server.h"

#if PG_VERSION_NUM >= 160000
#define file_of(rel) ((rel)->rd_locator)
#else
#define file_of(rel) ((rel)->rd_node)
#endif

/* Does text sort by its bytes in this collation? */
bool
ki_collation_is_bytewise(Oid collation)
{
	if (!OidIsValid(collation))
		return false;
#if PG_VERSION_NUM >= 180000
	return pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}

#if PG_VERSION_NUM >= 190000

#define read_buffer_state(header) pg_atomic_read_u64(&(header)->state)

static bool
holds_content_lock(Buffer buffer, int mode)
{
	if (mode == BUFFER_LOCK_SHARE)
		return BufferIsLockedByMe(buffer);
	return BufferIsLockedByMeInMode(buffer, BUFFER_LOCK_EXCLUSIVE);
}

/*
 * The server's conditional lock is exclusive only, and nothing else can take a
 * content lock.  So a caller that wants to share gives way to readers too.
 */
bool
ki_try_lock_buffer(Buffer buffer, int mode)
{
	return ConditionalLockBuffer(buffer);
}

/* This version does not tell.  Only assertions ask, and they expect false. */
bool
ki_any_page_is_locked(void)
{
	return false;
}

#else

#define read_buffer_state(header) pg_atomic_read_u32(&(header)->state)

static LWLock *
content_lock(Buffer buffer)
{
	return BufferDescriptorGetContentLock(GetBufferDescriptor(buffer - 1));
}

static bool
holds_content_lock(Buffer buffer, int mode)
{
	if (mode == BUFFER_LOCK_SHARE)
		return LWLockHeldByMe(content_lock(buffer));
	return LWLockHeldByMeInMode(content_lock(buffer), LW_EXCLUSIVE);
}

/* The server's own conditional lock is exclusive only. */
bool
ki_try_lock_buffer(Buffer buffer, int mode)
{
	if (mode == BUFFER_LOCK_EXCLUSIVE || BufferIsLocal(buffer))
		return ConditionalLockBuffer(buffer);
	return LWLockConditionalAcquire(content_lock(buffer), LW_SHARED);
}

/* True if we hold the content lock of any shared buffer, of any relation. */
bool
ki_any_page_is_locked(void)
{
	return LWLockAnyHeldByMe(content_lock(1), NBuffers,
							 sizeof(BufferDescPadded));
}

#endif

/* The buffers of temporary relations are never locked. */
bool
ki_buffer_is_locked_by_me(Buffer buffer)
{
	return !BufferIsLocal(buffer) &&
		   holds_content_lock(buffer, BUFFER_LOCK_SHARE);
}

/*
 * True if we hold the page's content lock, in at least this mode.  A page
 * outside shared buffers is private to this backend, and so counts as locked.
 */
bool
ki_page_is_locked(Page page, int mode)
{
	Size id = ((uintptr_t) page - (uintptr_t) BufferBlocks) / BLCKSZ;

	return id >= (Size) NBuffers || holds_content_lock((Buffer) id + 1, mode);
}

/* Like ConditionalLockPage, but a full lock table is no error. */
bool
ki_try_lock_page(Relation rel, BlockNumber block, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_PAGE(tag, rel->rd_lockInfo.lockRelId.dbId,
					 rel->rd_lockInfo.lockRelId.relId, block);
#if PG_VERSION_NUM >= 180000
	return LockAcquireExtended(&tag, mode, false, true, false, NULL, false) !=
		   LOCKACQUIRE_NOT_AVAIL;
#else
	return LockAcquireExtended(&tag, mode, false, true, false, NULL) !=
		   LOCKACQUIRE_NOT_AVAIL;
#endif
}

/* False if pinning this many more pages could exhaust temp_buffers. */
bool
ki_can_pin_buffers(Relation rel, int count)
{
	if (!RelationUsesLocalBuffers(rel))
		return true;
	for (int i = 0; i < NLocBuffer && count > 0; i++)
		count -= LocalRefCount[i] == 0;
	return count == 0;
}

/*
 * Adds a zeroed block and returns it locked exclusively.  Nobody can lock it
 * first, so VACUUM never takes it for a free page.
 */
Buffer
ki_extend_relation(Relation rel)
{
#if PG_VERSION_NUM >= 160000
	return ExtendBufferedRel(BMR_REL(rel), MAIN_FORKNUM, NULL, EB_LOCK_FIRST);
#else
	Buffer buffer;

	LockRelationForExtension(rel, ExclusiveLock);
	buffer =
		ReadBufferExtended(rel, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, NULL);
	UnlockRelationForExtension(rel, ExclusiveLock);
	return buffer;
#endif
}

/* Counts a hit wherever ReadBuffer would, and ReadRecentBuffer does not. */
static inline void
count_buffer_hit(Relation rel)
{
	pgstat_count_buffer_read(rel);
	pgstat_count_buffer_hit(rel);
#if PG_VERSION_NUM >= 180000
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0);
#elif PG_VERSION_NUM >= 160000
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT);
#endif
}

/*
 * Like ReadBuffer, but first tries the buffer in *recent, which saves a lookup
 * in the buffer table.  *recent may be invalid or out of date, and is updated.
 *
 * ReadRecentBuffer does not raise a buffer's usage count, so hot pages would be
 * evicted.  We use it only where the count can rise no further.
 *
 * A temporary relation's file number can also be that of a permanent one, so
 * shared buffers must not be searched for its blocks.
 */
Buffer
ki_read_recent_buffer(Relation rel, BlockNumber block, Buffer *recent)
{
	Buffer buffer = *recent;

	if (buffer > 0 && !RelationUsesLocalBuffers(rel) &&
		BUF_STATE_GET_USAGECOUNT(read_buffer_state(
			GetBufferDescriptor(buffer - 1))) == BM_MAX_USAGE_COUNT &&
		ReadRecentBuffer(file_of(rel), MAIN_FORKNUM, block, buffer))
	{
		count_buffer_hit(rel);
		return buffer;
	}
	return *recent = ReadBuffer(rel, block);
}

/*
 * The shared buffer that holds a block just now, or InvalidBuffer.  Unlike
 * PrefetchBuffer, this starts no read.  The buffer is not pinned.
 */
Buffer
ki_look_up_buffer(Relation rel, BlockNumber block)
{
	BufferTag tag;
	uint32 hash;
	int id;

#if PG_VERSION_NUM >= 160000
	InitBufferTag(&tag, &file_of(rel), MAIN_FORKNUM, block);
#else
	INIT_BUFFERTAG(tag, file_of(rel), MAIN_FORKNUM, block);
#endif
	hash = BufTableHashCode(&tag);
	LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);
	id = BufTableLookup(&tag, hash);
	LWLockRelease(BufMappingPartitionLock(hash));
	return id + 1;
}

/*
 * Has the processor fetch what it takes to pin and lock a shared buffer.  Returns
 * its page, which is not pinned and so may hold anything.
 */
Page
ki_prefetch_buffer_header(Buffer buffer)
{
	Assert(buffer > 0 && buffer <= NBuffers);
	__builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
	return (Page) (BufferBlocks + (Size) (buffer - 1) * BLCKSZ);
}

/*
 * Makes standbys end the snapshots to which transaction "xid" is still
 * running.  This record of btree's touches no page, and every server can
 * replay it.
 */
void
ki_log_snapshot_conflict(Relation index, Relation heap, uint64 xid)
{
	xl_btree_reuse_page record;

	memset(&record, 0, sizeof(record));
#if PG_VERSION_NUM >= 160000
	record.locator = index->rd_locator;
	record.snapshotConflictHorizon = FullTransactionIdFromU64(xid);
	record.isCatalogRel = RelationIsAccessibleInLogicalDecoding(heap);
#else
	record.node = index->rd_node;
	record.latestRemovedFullXid = FullTransactionIdFromU64(xid);
#endif

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeReusePage);
	XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
}

/* Does the same for the first block of a record of ours, during replay. */
void
ki_resolve_snapshot_conflict(XLogReaderState *record, uint64 xid,
							 bool is_catalog)
{
#if PG_VERSION_NUM >= 160000
	ResolveRecoveryConflictWithSnapshotFullXid(FullTransactionIdFromU64(xid),
											   is_catalog,
											   XLogRecGetBlock(record, 0)
												   ->rlocator);
#else
	ResolveRecoveryConflictWithSnapshotFullXid(FullTransactionIdFromU64(xid),
											   XLogRecGetBlock(record, 0)
												   ->rnode);
#endif
}

/* Counts one search in the statistics views and in EXPLAIN. */
void
ki_count_search(IndexScanDesc scan)
{
	pgstat_count_index_scan(scan->indexRelation);
#if PG_VERSION_NUM >= 180000
	if (scan->instrument != NULL)
		scan->instrument->nsearches++;
#endif
}

/* The access method's part of a parallel scan's shared memory. */
void *
ki_parallel_scan_area(IndexScanDesc scan)
{
#if PG_VERSION_NUM >= 180000
	return (char *) scan->parallel_scan + scan->parallel_scan->ps_offset_am;
#else
	return (char *) scan->parallel_scan + scan->parallel_scan->ps_offset;
#endif
}

void
ki_vacuum_delay_point(void)
{
#if PG_VERSION_NUM >= 180000
	vacuum_delay_point(false);
#else
	vacuum_delay_point();
#endif
}
