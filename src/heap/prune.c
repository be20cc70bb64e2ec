/*
 * prune.c
 *	  Reads heap blocks for a pass, prunes them, and remembers which of their
 *	  rows are gone.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "utils/snapmgr.h"

#include "base/observer.h"
#include "heap/prune.h"

/* Less free space than this is better kept for HOT updates. */
#define SPACE_WORTH_RECORDING (BLCKSZ / 10)

/* The offsets of one block at which a chain seems to be over. */
typedef struct Finding
{
	BlockNumber block;
	char status;
	uint8 gone[MaxHeapTuplesPerPage / BITS_PER_BYTE + 1];
} Finding;

#define SH_PREFIX findings
#define SH_ELEMENT_TYPE Finding
#define SH_KEY_TYPE BlockNumber
#define SH_KEY block
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* One look at one block. */
typedef struct Visit
{
	Relation heap;
	Buffer buffer;
	Finding *finding;
	bool want_rows;
	List *rows;

	TransactionId prune_xid; /* of a version that can be pruned now, if any */
	bool busy;				 /* some version cannot be pruned yet */
	bool has_roots;
	OffsetNumber roots[MaxHeapTuplesPerPage];
} Visit;

void
ki_survey_init(KiSurvey *survey)
{
	survey->findings = findings_create(CurrentMemoryContext, 64, NULL);
	survey->strategy = GetAccessStrategy(BAS_BULKREAD);
	survey->nread = survey->npruned = 0;
}

void
ki_survey_open(KiSurvey *survey, Relation heap)
{
	survey->heap = heap;
	survey->nblocks = RelationGetNumberOfBlocks(heap);
	survey->map_buffer = InvalidBuffer;
}

void
ki_survey_close(KiSurvey *survey)
{
	if (BufferIsValid(survey->map_buffer))
		ReleaseBuffer(survey->map_buffer);
	survey->heap = NULL;
}

/* The table may double once more, and holds both arrays while it does. */
static Finding *
new_finding(KiSurvey *survey, BlockNumber block)
{
	Finding *finding;
	bool found;

	if ((uint64) survey->findings->members * 4 * sizeof(Finding) >=
		(uint64) maintenance_work_mem * 1024)
		findings_reset(survey->findings);
	finding = findings_insert(survey->findings, block, &found);
	memset(finding->gone, 0, sizeof(finding->gone));
	return finding;
}

static void
set_gone(Finding *finding, OffsetNumber offset)
{
	finding->gone[offset / BITS_PER_BYTE] |= 1 << offset % BITS_PER_BYTE;
}

static bool
is_gone(const Finding *finding, OffsetNumber offset)
{
	return (finding->gone[offset / BITS_PER_BYTE] &
			1 << offset % BITS_PER_BYTE) != 0;
}

/* The offset that the version's entries have, if it has any. */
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
 * A version that never committed is not copied: it may have columns that were
 * rolled back with it, and so cannot be read safely.
 */
static void
end_chain(Visit *visit, HeapTuple version, bool committed)
{
	OffsetNumber root = root_of(visit, version);

	if (root == InvalidOffsetNumber)
		return;
	set_gone(visit->finding, root);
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

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId id = PageGetItemId(page, offset);
		HeapTupleData version;

		if (ItemIdIsDead(id))
			set_gone(visit->finding, offset);
		if (!ItemIdIsNormal(id))
			continue;
		version.t_data = (HeapTupleHeader) PageGetItem(page, id);
		version.t_len = ItemIdGetLength(id);
		version.t_tableOid = RelationGetRelid(visit->heap);
		ItemPointerSet(&version.t_self, visit->finding->block, offset);
		examine_version(visit, &version);
	}
}

/*
 * The server prunes on request only a page that is hinted to be full and to
 * have something to prune.  Returns false if somebody else has it pinned.
 */
static bool
prune(const Visit *visit)
{
	Page page = BufferGetPage(visit->buffer);

	if (!ConditionalLockBufferForCleanup(visit->buffer))
		return false;
	PageSetFull(page);
	PageSetPrunable(page, visit->prune_xid);
	LockBuffer(visit->buffer, BUFFER_LOCK_UNLOCK);
	heap_page_prune_opt(visit->heap, visit->buffer);
	return !PageIsFull(page);
}

static void
record_free_space(Relation heap, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	Size space;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	space = PageGetHeapFreeSpace(BufferGetPage(buffer));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (space < SPACE_WORTH_RECORDING)
		return;
	RecordPageWithFreeSpace(heap, block, space);
	FreeSpaceMapVacuumRange(heap, block, block + 1);
}

/* The caller holds no page.  Returns the finding, good until the next visit. */
static Finding *
visit_block(KiSurvey *survey, BlockNumber block, bool noted, List **rows)
{
	Visit visit;
	bool pruned = false;

	memset(&visit, 0, offsetof(Visit, roots));
	visit.heap = survey->heap;
	visit.finding = new_finding(survey, block);
	visit.want_rows = rows != NULL;
	if (block >= survey->nblocks ||
		VM_ALL_VISIBLE(survey->heap, block, &survey->map_buffer))
		return visit.finding;

	visit.buffer = ReadBufferExtended(survey->heap, MAIN_FORKNUM, block,
									  RBM_NORMAL, survey->strategy);
	LockBuffer(visit.buffer, BUFFER_LOCK_SHARE);
	examine_page(&visit);
	LockBuffer(visit.buffer, BUFFER_LOCK_UNLOCK);

	if (TransactionIdIsValid(visit.prune_xid))
	{
		pruned = prune(&visit);
		visit.busy |= !pruned;
	}
	survey->nread++;
	survey->npruned += pruned;
	if (pruned || noted)
		record_free_space(survey->heap, visit.buffer);
	ReleaseBuffer(visit.buffer);

	if (visit.busy && ki_observer != NULL)
		ki_observer->needs_visit(survey->heap, block);
	if (rows != NULL)
		*rows = visit.rows;
	return visit.finding;
}

/*
 * Visits a block in which rows are said to have gone.  Returns copies of those
 * still stored, if they are wanted, each with the TID that its entries have.
 */
List *
ki_survey_noted_block(KiSurvey *survey, BlockNumber block, bool want_rows)
{
	List *rows = NIL;

	visit_block(survey, block, true, want_rows ? &rows : NULL);
	return rows;
}

/* Does the row seem to be gone?  Visits its block unless we have done so. */
bool
ki_survey_row(KiSurvey *survey, ItemPointerData tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(&tid);
	const Finding *finding = findings_lookup(survey->findings, block);

	if (finding == NULL)
		finding = visit_block(survey, block, false, NULL);
	return is_gone(finding, ItemPointerGetOffsetNumber(&tid));
}

/* The same from memory alone, so the caller may hold a page. */
bool
ki_survey_remembers(const KiSurvey *survey, ItemPointerData tid)
{
	const Finding *finding =
		findings_lookup(survey->findings, ItemPointerGetBlockNumber(&tid));

	return finding != NULL &&
		   is_gone(finding, ItemPointerGetOffsetNumber(&tid));
}
