/*
 * prune.c
 *	  Reads heap blocks, prunes them on request, and remembers which of their
 *	  rows are gone.
 *
 * A sweep asks about rows in key order, which may be unrelated to their order in
 * the heap, and yet each heap block should be read only once.  A block in which
 * nothing is gone costs one bit to remember.  Any other needs a Finding, and
 * those must fit in maintenance_work_mem.  So in a very large table, distant
 * blocks share one, and a few live rows seem to be gone.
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

/* The offsets at which a HOT chain seems to have ended. */
typedef struct KiFinding
{
	uint32 number; /* the block's, modulo the most findings that fit */
	uint8 gone[KI_BITMAP_BYTES(MaxHeapTuplesPerPage + 1)];
} KiFinding;

#define FINDING_SIZE \
	(MAXALIGN(sizeof(KiFinding)) + sizeof(HASHELEMENT) + sizeof(void *))

/* One look at one block. */
typedef struct Visit
{
	KiPruner *pruner;
	Relation heap;
	Buffer buffer;
	BlockNumber block;
	int ngone;
	List **rows; /* for copies of the rows that are gone; or NULL */

	TransactionId prune_xid; /* of a version that can be pruned now, if any */
	bool busy;				 /* some version cannot be pruned yet */
	bool has_roots;
	OffsetNumber roots[MaxHeapTuplesPerPage];
} Visit;

/* The pruner keeps what it learns in the current memory context. */
void
ki_pruner_init(KiPruner *pruner, bool prunes, BufferAccessStrategy strategy)
{
	HASHCTL control = {.keysize = sizeof(uint32),
					   .entrysize = sizeof(KiFinding),
					   .hcxt = CurrentMemoryContext};

	*pruner = (KiPruner){.context = CurrentMemoryContext,
						 .prunes = prunes,
						 .strategy = strategy,
						 .last_asked = InvalidBlockNumber};
	pruner->max_findings =
		Min((uint64) maintenance_work_mem * 1024 / FINDING_SIZE,
			MaxBlockNumber);
	pruner->findings = hash_create("killidx heap blocks", 64, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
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

/* Neighbouring entries often share a heap block, so we keep the last answer. */
static KiFinding *
finding_for(KiPruner *pruner, BlockNumber block, HASHACTION action)
{
	uint32 number;
	bool found;

	if (block == pruner->last_asked &&
		(pruner->last_found != NULL || action == HASH_FIND))
		return pruner->last_found;
	number = block % pruner->max_findings;
	pruner->last_found =
		hash_search(pruner->findings, &number, action, &found);
	pruner->last_asked = block;
	if (!found && action == HASH_ENTER)
		*pruner->last_found = (KiFinding){number};
	return pruner->last_found;
}

static void
set_gone(Visit *visit, OffsetNumber offset)
{
	Assert(offset >= FirstOffsetNumber && offset <= MaxHeapTuplesPerPage);
	ki_set_bit(finding_for(visit->pruner, visit->block, HASH_ENTER)->gone,
			   offset);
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
	visit->pruner->ndeleted += committed;
	if (visit->rows != NULL && committed)
	{
		HeapTuple row = heap_copytuple(version);

		ItemPointerSetOffsetNumber(&row->t_self, root);
		*visit->rows = lappend(*visit->rows, row);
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
		ItemPointerSet(&version.t_self, visit->block, offset);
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
 * Examines and prunes a block, unless it is all-visible or no longer exists, and
 * returns how many of its rows are gone.
 *
 * "rows" is given for a block in which rows were reported to have gone.  It gets
 * copies of those that are still stored, each with the TID that its entries have.
 * We come back to such a block for versions that a snapshot still needs, but not
 * because of a pin, which a cursor may keep for hours.
 */
int
ki_pruner_visit(KiPruner *pruner, BlockNumber block, List **rows)
{
	Visit visit = {pruner, pruner->heap, .block = block, .rows = rows};
	bool pruned;

	AssertNoPageLocked();
	CHECK_FOR_INTERRUPTS();
	if (block < pruner->ntracked)
		ki_set_bit(pruner->visited, block);
	if (block >= pruner->nblocks ||
		VM_ALL_VISIBLE(pruner->heap, block, &pruner->map_buffer))
		return 0;

	visit.buffer = ReadBufferExtended(pruner->heap, MAIN_FORKNUM, block,
									  RBM_NORMAL, pruner->strategy);
	LockBuffer(visit.buffer, BUFFER_LOCK_SHARE);
	examine_page(&visit);
	LockBuffer(visit.buffer, BUFFER_LOCK_UNLOCK);

	pruned = pruner->prunes && TransactionIdIsValid(visit.prune_xid) &&
			 prune(&visit, &pruner->map_buffer);
	pruner->nread++;
	pruner->npruned += pruned;
	if (pruned || (rows != NULL && visit.ngone > 0))
		record_free_space(pruner, visit.buffer);
	ReleaseBuffer(visit.buffer);
	if (visit.busy && rows != NULL)
		ki_observer->needs_visit(pruner->heap, block);
	return visit.ngone;
}

/*
 * Begins to keep track of the blocks that are visited.  Those added to the table
 * from now on are ignored: whoever deletes rows there reports them.
 */
void
ki_pruner_track_visits(KiPruner *pruner)
{
	pruner->ntracked = pruner->nblocks;
	pruner->visited = MemoryContextAllocZero(pruner->context,
											 KI_BITMAP_BYTES(pruner->nblocks));
}

/*
 * True if the row seems to be gone.  With "read_heap" its block is visited first
 * if need be, so the caller must hold no page.
 */
bool
ki_pruner_row_is_gone(KiPruner *pruner, ItemPointerData tid, bool read_heap)
{
	BlockNumber block = ItemPointerGetBlockNumber(&tid);
	const KiFinding *finding;

	if (read_heap && pruner->visited == NULL)
		ki_pruner_track_visits(pruner);
	if (read_heap && block < pruner->ntracked &&
		!ki_test_bit(pruner->visited, block))
		(void) ki_pruner_visit(pruner, block, NULL);
	finding = finding_for(pruner, block, HASH_FIND);
	return finding != NULL &&
		   ki_test_bit(finding->gone, ItemPointerGetOffsetNumber(&tid));
}
