/*
 * prune.c
 *	  Reads heap blocks for a pass, prunes them, and remembers which of their
 *	  rows are gone.
 *
 * A sweep asks about rows in key order, which may be unrelated to their order in
 * the heap, and yet each heap block should be read only once.  A block in which
 * nothing is gone costs one bit to remember.  Any other needs a Finding, and
 * those must fit in maintenance_work_mem.  When they do not, we read no further
 * blocks, and the caller goes over its leaves again in another round.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "utils/snapmgr.h"

#include "base/assertions.h"
#include "base/bitmap.h"
#include "base/observer.h"
#include "compat/heap.h"
#include "heap/prune.h"

/* Less free space than this is better kept for HOT updates. */
#define SPACE_WORTH_RECORDING (BLCKSZ / 10)

/* A range of this many blocks spans a few pages of the free space map. */
#define FREED_RANGE_BLOCKS (2 * BLCKSZ)

/* The offsets in one block at which a HOT chain seems to have ended. */
typedef struct KiFinding
{
	BlockNumber block;
	uint8 gone[KI_BITMAP_BYTES(MaxHeapTuplesPerPage + 1)];
} KiFinding;

#define FINDING_SIZE \
	(MAXALIGN(sizeof(KiFinding)) + sizeof(HASHELEMENT) + sizeof(void *))

/* One look at one block. */
typedef struct Visit
{
	Relation heap;
	Buffer buffer;
	KiFinding finding;
	int ngone;
	bool want_rows;
	List *rows; /* copies of the rows that are gone */

	TransactionId prune_xid; /* of a version that can be pruned now, if any */
	bool busy;				 /* some version cannot be pruned yet */
	bool has_roots;
	OffsetNumber roots[MaxHeapTuplesPerPage];
} Visit;

/* The pruner keeps what it learns in the current memory context. */
void
ki_pruner_init(KiPruner *pruner)
{
	HASHCTL control = {.keysize = sizeof(BlockNumber),
					   .entrysize = sizeof(KiFinding),
					   .hcxt = CurrentMemoryContext};

	*pruner = (KiPruner){.context = CurrentMemoryContext,
						 .last_asked = InvalidBlockNumber};
	pruner->findings = hash_create("killidx heap blocks", 64, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	pruner->strategy = GetAccessStrategy(BAS_BULKREAD);
}

void
ki_pruner_open(KiPruner *pruner, Relation heap)
{
	pruner->heap = heap;
	pruner->nblocks = RelationGetNumberOfBlocks(heap);
	pruner->map_buffer = InvalidBuffer;
	pruner->freed_start = pruner->freed_end = 0;
}

/* Inserts find recorded space only once the map's upper levels know of it. */
static void
publish_free_space(KiPruner *pruner)
{
	FreeSpaceMapVacuumRange(pruner->heap, pruner->freed_start,
							pruner->freed_end);
	pruner->freed_start = pruner->freed_end = 0;
}

void
ki_pruner_close(KiPruner *pruner)
{
	publish_free_space(pruner);
	if (BufferIsValid(pruner->map_buffer))
		ReleaseBuffer(pruner->map_buffer);
	pruner->heap = NULL;
}

static void
set_gone(Visit *visit, OffsetNumber offset)
{
	Assert(offset >= FirstOffsetNumber && offset <= MaxHeapTuplesPerPage);
	ki_set_bit(visit->finding.gone, offset);
	visit->ngone++;
}

/* Returns the offset at which the version's HOT chain starts, if it has one. */
static OffsetNumber
root_of(Visit *visit, HeapTuple version)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(&version->t_self);

	if (!HeapTupleIsHeapOnly(version))
		return offset;
	if (!visit->has_roots)
		heap_get_root_tuples(BufferGetPage(visit->buffer), visit->roots);
	visit->has_roots = true;
	return visit->roots[offset - 1];
}

/*
 * Records that the last version of a chain is gone.  If it never committed, it
 * is not copied: it may have columns that were rolled back with it, and so
 * cannot be read safely.
 */
static void
end_chain(Visit *visit, HeapTuple version, bool committed)
{
	OffsetNumber root = root_of(visit, version);

	if (root == InvalidOffsetNumber)
		return;
	set_gone(visit, root);
	if (visit->want_rows && committed)
	{
		HeapTuple row = heap_copytuple(version);

		ItemPointerSetOffsetNumber(&row->t_self, root);
		visit->rows = lappend(visit->rows, row);
	}
}

static void
examine_version(Visit *visit, HeapTuple version)
{
	TransactionId xid;
	HTSV_Result state =
		HeapTupleSatisfiesVacuumHorizon(version, visit->buffer, &xid);

	if (state == HEAPTUPLE_DELETE_IN_PROGRESS)
		visit->busy = true;
	if (state != HEAPTUPLE_DEAD && state != HEAPTUPLE_RECENTLY_DEAD)
		return;

	if (state == HEAPTUPLE_DEAD)
		xid = HeapTupleHeaderGetRawXmin(version->t_data);
	if (TransactionIdIsNormal(xid))
	{
		if (GlobalVisCheckRemovableXid(visit->heap, xid))
			visit->prune_xid = xid;
		else
			visit->busy = true;
	}
	if (!HeapTupleIsHotUpdated(version))
		end_chain(visit, version, state == HEAPTUPLE_RECENTLY_DEAD);
}

static void
examine_page(Visit *visit)
{
	Page page = BufferGetPage(visit->buffer);
	OffsetNumber last =
		Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);

	AssertBufferLocked(visit->buffer);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId id = PageGetItemId(page, offset);
		HeapTupleData version;

		if (ItemIdIsDead(id))
			set_gone(visit, offset);
		if (!ItemIdIsNormal(id))
			continue;
		version.t_data = (HeapTupleHeader) PageGetItem(page, id);
		version.t_len = ItemIdGetLength(id);
		version.t_tableOid = RelationGetRelid(visit->heap);
		ItemPointerSet(&version.t_self, visit->finding.block, offset);
		examine_version(visit, &version);
	}
}

/*
 * heap_page_prune_opt acts only on a page that is hinted to be full and to have
 * something to prune, so we set both hints.  Returns false if somebody else has
 * the page pinned.
 */
static bool
prune(const Visit *visit, Buffer *map)
{
	Page page = BufferGetPage(visit->buffer);

	AssertBufferOnlyPinned(visit->buffer);
	if (!ConditionalLockBufferForCleanup(visit->buffer))
		return false;
	PageSetFull(page);
	PageSetPrunable(page, visit->prune_xid);
	LockBuffer(visit->buffer, BUFFER_LOCK_UNLOCK);
	ki_prune_if_hinted(visit->heap, visit->buffer, map);
	return !PageIsFull(page);
}

static void
record_free_space(KiPruner *pruner, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	Size space;

	AssertBufferOnlyPinned(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	space = PageGetHeapFreeSpace(BufferGetPage(buffer));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (space < SPACE_WORTH_RECORDING)
		return;
	RecordPageWithFreeSpace(pruner->heap, block, space);

	if (Max(pruner->freed_end, block + 1) - Min(pruner->freed_start, block) >
		FREED_RANGE_BLOCKS)
		publish_free_space(pruner);
	pruner->freed_start =
		pruner->freed_end == 0 ? block : Min(pruner->freed_start, block);
	pruner->freed_end = Max(pruner->freed_end, block + 1);
}

/*
 * Examines a block, and leaves it pinned.  Returns false, with nothing found or
 * pinned, if the block is all-visible or no longer exists.
 */
static bool
begin_visit(Visit *visit, KiPruner *pruner, BlockNumber block, bool want_rows)
{
	AssertNoPageLocked();
	memset(visit, 0, offsetof(Visit, roots));
	visit->heap = pruner->heap;
	visit->finding.block = block;
	visit->want_rows = want_rows;
	if (block >= pruner->nblocks ||
		VM_ALL_VISIBLE(pruner->heap, block, &pruner->map_buffer))
		return false;

	visit->buffer = ReadBufferExtended(pruner->heap, MAIN_FORKNUM, block,
									   RBM_NORMAL, pruner->strategy);
	LockBuffer(visit->buffer, BUFFER_LOCK_SHARE);
	examine_page(visit);
	LockBuffer(visit->buffer, BUFFER_LOCK_UNLOCK);
	return true;
}

/*
 * Prunes the block and unpins it.  We come back for versions that a snapshot
 * still needs, but not because of a pin, which a cursor may keep for hours.  The
 * entries can go regardless, and a later reader or VACUUM prunes the page.
 */
static void
end_visit(Visit *visit, KiPruner *pruner, bool reported)
{
	bool pruned = TransactionIdIsValid(visit->prune_xid) &&
				  prune(visit, &pruner->map_buffer);

	pruner->nread++;
	pruner->npruned += pruned;
	if (pruned || reported)
		record_free_space(pruner, visit->buffer);
	ReleaseBuffer(visit->buffer);
	if (visit->busy && ki_observer != NULL)
		ki_observer->needs_visit(pruner->heap, visit->finding.block);
}

static bool
is_full(const KiPruner *pruner)
{
	return (uint64) hash_get_num_entries(pruner->findings) * FINDING_SIZE >=
		   (uint64) maintenance_work_mem * 1024;
}

static void
keep_finding(KiPruner *pruner, const KiFinding *finding)
{
	KiFinding *kept =
		hash_search(pruner->findings, &finding->block, HASH_ENTER, NULL);

	*kept = *finding;
	pruner->last_asked = InvalidBlockNumber;
}

/* Returns how many rows of a block seem to be gone, and changes nothing. */
int
ki_pruner_count_gone(KiPruner *pruner, BlockNumber block)
{
	Visit visit;

	if (begin_visit(&visit, pruner, block, false))
		ReleaseBuffer(visit.buffer);
	return visit.ngone;
}

/*
 * Prunes a block in which rows are reported to have gone.  On request, returns
 * copies of those that were still stored, each with the TID that its entries
 * have.  If memory is full, those entries are left for a sweep to find.
 */
List *
ki_pruner_visit(KiPruner *pruner, BlockNumber block, bool want_rows)
{
	bool has_room = !is_full(pruner);
	Visit visit;

	if (begin_visit(&visit, pruner, block, want_rows && has_room))
		end_visit(&visit, pruner, true);
	if (visit.ngone > 0 && has_room)
		keep_finding(pruner, &visit.finding);
	return visit.rows;
}

static Size
bitmap_size(const KiPruner *pruner)
{
	return (Size) pruner->ntracked / BITS_PER_BYTE + 1;
}

/* Starts the first round of calls to ki_pruner_check_row for an index. */
void
ki_pruner_begin_rounds(KiPruner *pruner)
{
	if (pruner->clean == NULL)
	{
		pruner->ntracked = pruner->nblocks;
		pruner->clean =
			MemoryContextAllocZero(pruner->context, bitmap_size(pruner));
		pruner->done =
			MemoryContextAlloc(pruner->context, bitmap_size(pruner));
	}
	memset(pruner->done, 0, bitmap_size(pruner));
	pruner->passed_over = false;
}

/*
 * Call this after asking about all the rows.  If it returns true, some blocks
 * were passed over for lack of memory, and the caller must ask about them all
 * again.  The blocks that this round dealt with will not be read in the next.
 */
bool
ki_pruner_next_round(KiPruner *pruner)
{
	HASH_SEQ_STATUS scan;
	const KiFinding *finding;

	if (!pruner->passed_over)
		return false;
	hash_seq_init(&scan, pruner->findings);
	while ((finding = hash_seq_search(&scan)) != NULL)
	{
		if (finding->block < pruner->ntracked)
			ki_set_bit(pruner->done, finding->block);
		hash_search(pruner->findings, &finding->block, HASH_REMOVE, NULL);
	}
	pruner->last_asked = InvalidBlockNumber;
	pruner->passed_over = false;
	return true;
}

/* Neighbouring entries often share a heap block, so we keep the last answer. */
static const KiFinding *
look_up(KiPruner *pruner, BlockNumber block)
{
	if (block != pruner->last_asked)
		pruner->last_found =
			hash_search(pruner->findings, &block, HASH_FIND, NULL);
	pruner->last_asked = block;
	return pruner->last_found;
}

/*
 * True if the row seems to be gone, going only by the blocks already visited.
 * This reads no buffer, so the caller may hold a leaf's lock.
 */
bool
ki_pruner_recall_row(KiPruner *pruner, ItemPointerData tid)
{
	const KiFinding *finding =
		look_up(pruner, ItemPointerGetBlockNumber(&tid));

	return finding != NULL &&
		   ki_test_bit(finding->gone, ItemPointerGetOffsetNumber(&tid));
}

/*
 * True if the row seems to be gone.  Its block is visited first if need be, so
 * the caller must hold no page.  Blocks added since the first round began are
 * ignored: whoever deletes rows there reports them.
 */
bool
ki_pruner_check_row(KiPruner *pruner, ItemPointerData tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(&tid);
	Visit visit;

	Assert(pruner->clean != NULL);
	if (block >= pruner->ntracked || ki_test_bit(pruner->clean, block) ||
		ki_test_bit(pruner->done, block))
		return false;
	if (look_up(pruner, block) != NULL)
		return ki_pruner_recall_row(pruner, tid);
	if (is_full(pruner))
	{
		pruner->passed_over = true;
		return false;
	}

	if (begin_visit(&visit, pruner, block, false))
		end_visit(&visit, pruner, false);
	if (visit.ngone > 0)
		keep_finding(pruner, &visit.finding);
	else
		ki_set_bit(pruner->clean, block);
	return ki_test_bit(visit.finding.gone, ItemPointerGetOffsetNumber(&tid));
}
