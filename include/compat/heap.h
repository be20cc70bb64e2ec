/*
 * heap.h
 *	  The heap's pruning and the executor's heap pins, on each server version.
 */
#ifndef KILLIDX_COMPAT_HEAP_H
#define KILLIDX_COMPAT_HEAP_H

#include "access/genam.h"
#include "access/heapam.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

/* True if no snapshot can see a row that this committed transaction deleted. */
static inline bool
ki_deleter_is_past(GlobalVisState *visibility, TransactionId xid)
{
#if PG_VERSION_NUM >= 190000
	return GlobalVisTestIsRemovableXid(visibility, xid, true);
#else
	return GlobalVisTestIsRemovableXid(visibility, xid);
#endif
}

/*
 * Prunes a pinned heap page if its hints ask for that.  From version 19 on, this
 * may leave a page of the visibility map pinned in *map.
 */
static inline void
ki_prune_if_hinted(Relation heap, Buffer buffer, Buffer *map)
{
#if PG_VERSION_NUM >= 190000
	heap_page_prune_opt(heap, buffer, map, false);
#else
	heap_page_prune_opt(heap, buffer);
#endif
}

/* The heap page that the executor last fetched for a scan, and still pins. */
static inline Buffer
ki_executor_heap_pin(IndexScanDesc desc)
{
	return ((IndexFetchHeapData *) desc->xs_heapfetch)->xs_cbuf;
}

static inline void
ki_drop_executor_heap_pin(IndexScanDesc desc)
{
	IndexFetchHeapData *fetch = (IndexFetchHeapData *) desc->xs_heapfetch;

	if (BufferIsValid(fetch->xs_cbuf))
		ReleaseBuffer(fetch->xs_cbuf);
	fetch->xs_cbuf = InvalidBuffer;
#if PG_VERSION_NUM >= 190000
	fetch->xs_blk = InvalidBlockNumber;
#endif
}

/*
 * Hands a new pin over to the executor, which has none, and prunes the page as
 * the executor's own fetch would have.
 */
static inline void
ki_give_executor_heap_pin(IndexScanDesc desc, Buffer buffer)
{
	IndexFetchHeapData *fetch = (IndexFetchHeapData *) desc->xs_heapfetch;

	Assert(!BufferIsValid(fetch->xs_cbuf));
	fetch->xs_cbuf = buffer;
#if PG_VERSION_NUM >= 190000
	fetch->xs_blk = BufferGetBlockNumber(buffer);
	heap_page_prune_opt(desc->heapRelation, buffer, &fetch->xs_vmbuffer,
						(fetch->xs_base.flags & SO_HINT_REL_READ_ONLY) != 0);
#else
	heap_page_prune_opt(desc->heapRelation, buffer);
#endif
}

#endif /* KILLIDX_COMPAT_HEAP_H */
