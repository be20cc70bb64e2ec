/*
 * own_deletions.c
 *	  Remembers the rows that this backend's transaction has deleted.
 *
 * Their entries cannot be marked, since the transaction may abort.  But its own
 * later scans need not visit them again.  Scans report the HOT chains that they
 * have fetched in vain, and we keep those whose last version this transaction
 * deleted or replaced.  docs/design.md argues why they may be skipped.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/assertions.h"
#include "base/bitmap.h"
#include "heap/own_deletions.h"

typedef struct BlockKey
{
	Oid table;
	Oid file; /* a rewrite gives the same TIDs to other rows */
	BlockNumber block;
} BlockKey;

/* Who deleted the versions of some chains. */
typedef struct Deleters
{
	CommandId command; /* the latest of this transaction's */
	KiHorizon others; /* committed transactions that made HOT updates before */
} Deleters;

typedef struct OwnBlock
{
	BlockKey key;
	Deleters deleters;
	uint8 offsets[KI_BITMAP_BYTES(MaxHeapTuplesPerPage + 1)];
} OwnBlock;

HTAB *ki_own_deletions = NULL;

/* It holds the hash table, and goes with the transaction's memory. */
static MemoryContext context = NULL;

static void
on_context_deletion(void *unused)
{
	ki_own_deletions = NULL;
	context = NULL;
}

/* Call this whenever a deletion may be undone, or a file's TIDs be used again. */
void
ki_forget_own_deletions(void)
{
	if (context != NULL)
		MemoryContextDelete(context);
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *unused)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		ki_forget_own_deletions();
}

static void
create_table(void)
{
	static MemoryContextCallback callback = {on_context_deletion};
	static bool is_registered = false;
	HASHCTL layout = {.keysize = sizeof(BlockKey),
					  .entrysize = sizeof(OwnBlock)};

	if (!is_registered)
		RegisterSubXactCallback(on_subtransaction_event, NULL);
	is_registered = true;
	context =
		AllocSetContextCreate(TopTransactionContext, "killidx own deletions",
							  ALLOCSET_SMALL_SIZES);
	MemoryContextRegisterResetCallback(context, &callback);
	layout.hcxt = context;
	ki_own_deletions = hash_create("killidx own deletions", 32, &layout,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Returns false unless the version's deleter is ours, or has committed and ended. */
static bool
add_deleter(Deleters *deleters, HeapTupleHeader version, TransactionId xid)
{
	KiHorizon horizon;

	if (TransactionIdIsCurrentTransactionId(xid))
	{
		deleters->command =
			Max(deleters->command, HeapTupleHeaderGetCmax(version));
		return true;
	}
	if (!HeapTupleHeaderIsHotUpdated(version) ||
		TransactionIdIsInProgress(xid) || !TransactionIdDidCommit(xid))
		return false;
	horizon.stamp = ki_next_xid();
	horizon.lowest = horizon.highest = ki_widen_xid(xid, horizon.stamp);
	ki_horizon_add(&deleters->others, &horizon);
	return true;
}

/* Returns NULL if the slot of this locked page holds no version. */
static HeapTupleHeader
version_at(Page page, OffsetNumber offset)
{
	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, offset)))
		return NULL;
	return (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));
}

/* Did this transaction end the chain that begins at this offset of a locked page? */
static bool
chain_is_ours(Page page, OffsetNumber offset, Deleters *deleters)
{
	HeapTupleHeader version = version_at(page, offset);

	if (version != NULL && HeapTupleHeaderIsHeapOnly(version))
		return false;
	if (offset <= PageGetMaxOffsetNumber(page) &&
		ItemIdIsRedirected(PageGetItemId(page, offset)))
		version =
			version_at(page, ItemIdGetRedirect(PageGetItemId(page, offset)));

	for (int i = 0; version != NULL && i < MaxHeapTuplesPerPage; i++)
	{
		TransactionId xid;

		if ((version->t_infomask & HEAP_XMAX_INVALID) ||
			HEAP_XMAX_IS_LOCKED_ONLY(version->t_infomask))
			return false;
		xid = HeapTupleHeaderGetUpdateXid(version);
		if (!add_deleter(deleters, version, xid))
			return false;
		if (!HeapTupleHeaderIsHotUpdated(version))
			return true;
		version =
			version_at(page, ItemPointerGetOffsetNumber(&version->t_ctid));
		if (version != NULL && HeapTupleHeaderGetXmin(version) != xid)
			return false;
	}
	return false;
}

/* Returns NULL for a new block if work_mem has no room for it. */
static OwnBlock *
enter_block(Relation heap, BlockNumber number)
{
	BlockKey key = {RelationGetRelid(heap), heap->rd_rel->relfilenode, number};
	OwnBlock *block;

	if (ki_own_deletions == NULL)
		create_table();
	block = hash_search(ki_own_deletions, &key, HASH_FIND, NULL);

	/* The context's next allocation may be as large as all before it. */
	if (block == NULL &&
		2 * MemoryContextMemAllocated(context, true) <= (Size) work_mem * 1024)
	{
		block = hash_search(ki_own_deletions, &key, HASH_ENTER, NULL);
		*block = (OwnBlock){key};
	}
	return block;
}

/*
 * Remembers the chain at this offset of a pinned buffer, if this transaction
 * ended it before the command of this MVCC snapshot.  Returns whether it did.
 */
bool
ki_remember_if_own_deletion(Relation heap, Buffer buffer, OffsetNumber offset,
							Snapshot snapshot)
{
	Deleters deleters = {FirstCommandId};
	OwnBlock *block;
	bool is_ours;

	AssertBufferOnlyPinned(buffer);
	Assert(snapshot->snapshot_type == SNAPSHOT_MVCC);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	is_ours = chain_is_ours(BufferGetPage(buffer), offset, &deleters);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (!is_ours || deleters.command >= snapshot->curcid)
		return false;

	block = enter_block(heap, BufferGetBlockNumber(buffer));
	if (block == NULL)
		return false;
	block->deleters.command = Max(block->deleters.command, deleters.command);
	ki_horizon_add(&block->deleters.others, &deleters.others);
	ki_set_bit(block->offsets, offset);
	return true;
}

static bool
snapshot_is_past(const Deleters *deleters, KiSnapshot *snap)
{
	if (snap->snapshot->snapshot_type != SNAPSHOT_MVCC)
		return snap->snapshot->snapshot_type == SNAPSHOT_DIRTY;
	return deleters->command < snap->snapshot->curcid &&
		   (deleters->others.highest == 0 ||
			ki_horizon_is_past(&deleters->others, snap));
}

/* True if we know that the snapshot sees no version in this TID's chain. */
bool
ki_is_own_deletion(KiOwnLookup *lookup, Relation heap,
				   const ItemPointerData *tid, KiSnapshot *snap)
{
	BlockNumber number = ItemPointerGetBlockNumber(tid);
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);

	Assert(ki_own_deletions != NULL && offset <= MaxHeapTuplesPerPage);
	if (!lookup->has_block || lookup->block != number)
	{
		BlockKey key = {RelationGetRelid(heap), heap->rd_rel->relfilenode,
						number};
		const OwnBlock *block =
			hash_search(ki_own_deletions, &key, HASH_FIND, NULL);

		*lookup = (KiOwnLookup){true, number, NULL};
		if (block != NULL && snapshot_is_past(&block->deleters, snap))
			lookup->offsets = block->offsets;
	}
	return lookup->offsets != NULL && ki_test_bit(lookup->offsets, offset);
}
