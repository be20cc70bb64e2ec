/*
 * fetch.c
 *	  Finds the visible versions of several rows of one heap page, under one lock.
 */
#include "postgres.h"

#include "access/heapam.h"

#include "base/assertions.h"
#include "compat/server.h"
#include "heap/fetch.h"

/*
 * Guesses from its hint bits whether a version's deleter has committed.  The
 * server sets no such hint for a multixact.
 */
static bool
seems_deleted(HeapTupleHeader version)
{
	return (version->t_infomask &
			(HEAP_XMAX_COMMITTED | HEAP_XMAX_IS_MULTI)) &&
		   !(version->t_infomask & HEAP_XMAX_INVALID) &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask);
}

static OffsetNumber
search_chain(Relation heap, Buffer buffer, Snapshot snapshot,
			 OffsetNumber offset)
{
	HeapTupleData version;
	ItemPointerData tid;
	bool all_dead;

	version.t_data = NULL;
	ItemPointerSet(&tid, BufferGetBlockNumber(buffer), offset);
	if (heap_hot_search_buffer(&tid, heap, buffer, snapshot, &version,
							   &all_dead, true))
		return ItemPointerGetOffsetNumber(&tid);
	if (all_dead)
		return KI_ROW_DEAD;
	return version.t_data != NULL && seems_deleted(version.t_data) ?
			   KI_ROW_DELETED :
			   KI_ROW_INVISIBLE;
}

/*
 * Replaces each offset, at which a HOT chain begins, with that of the version
 * that the snapshot sees.  Returns whether all the chains have one.
 *
 * The buffer is pinned and not locked.  The versions can be read for as long as
 * the pin is kept, as in a sequential scan: an MVCC snapshot never changes its
 * mind, and pruning needs the page to itself.
 */
bool
ki_fetch_versions(Relation heap, Buffer buffer, Snapshot snapshot,
				  OffsetNumber *offsets, int count)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last_trusted = InvalidOffsetNumber;
	bool all_found = true;

	AssertBufferOnlyPinned(buffer);
	Assert(snapshot->snapshot_type == SNAPSHOT_MVCC);

	/*
	 * The all-visible flag needs the lock too, since an insert adds its row
	 * before it clears the flag.  On a standby the flag says only what is
	 * visible on the primary, and VACUUM may set it without regard to a
	 * snapshot that has expired.
	 */
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (PageIsAllVisible(page) && !snapshot->takenDuringRecovery &&
		!ki_snapshots_can_expire())
		last_trusted = PageGetMaxOffsetNumber(page);

	for (int i = 0; i < count; i++)
	{
		if (likely(offsets[i] <= last_trusted &&
				   ItemIdIsNormal(PageGetItemId(page, offsets[i]))))
			continue;
		offsets[i] = search_chain(heap, buffer, snapshot, offsets[i]);
		all_found &= ki_is_visible_version(offsets[i]);
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return all_found;
}
