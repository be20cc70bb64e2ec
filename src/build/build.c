/*
 * build.c
 *	  The callbacks that build an index.
 *
 * A build scans the table into a sort (spool.c), with workers if it can
 * (parallel.c).  It then reads the entries back in order, and writes the
 * tree from its leaves upward (load.c).
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/stop_point.h"
#include "build/build.h"
#include "build/load.h"
#include "build/parallel.h"
#include "format/meta.h"
#include "heap/own_deletions.h"

/* Entries between two progress reports. */
#define REPORT_INTERVAL 256

/* Scans and the cleaner read the table's pages directly, so it must be a heap. */
static void
check_table(Relation heap)
{
	if (heap->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("killidx cannot index table \"%s\", which uses access method \"%s\"",
					   RelationGetRelationName(heap),
					   get_am_name(heap->rd_rel->relam)),
				errhint("Use a btree index, or store the table as a heap."));
}

/* Is this the build of a new index, and not a rebuild of an old one? */
static bool
is_first_build(Relation rel, const IndexInfo *info)
{
	/* A concurrent build is always a statement of its own. */
	if (info->ii_Concurrent)
		return ActivePortal == NULL ||
			   ActivePortal->commandTag != CMDTAG_REINDEX;
	return rel->rd_createSubid != InvalidSubTransactionId &&
		   !ReindexIsProcessingIndex(RelationGetRelid(rel));
}

static void
warn_of_on_conflict(Relation heap, Relation rel, const IndexInfo *info)
{
	if (KI_UNIQUE_ALLOWS_ON_CONFLICT || !is_first_build(rel, info))
		return;
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("unique killidx index \"%s\" makes INSERT ... ON CONFLICT fail on table \"%s\"",
				   RelationGetRelationName(rel),
				   RelationGetRelationName(heap)),
			errdetail(
				"Before PostgreSQL 18, ON CONFLICT needs every unique index of its table to be a btree."),
			errhint(
				"If the table needs ON CONFLICT, make this index a btree. For DO NOTHING, an EXCLUDE USING killidx constraint works too."));
}

static void
report_load_phase(int64 entries)
{
	const int fields[] = {PROGRESS_CREATEIDX_SUBPHASE,
						  PROGRESS_CREATEIDX_TUPLES_TOTAL,
						  PROGRESS_SCAN_BLOCKS_TOTAL,
						  PROGRESS_SCAN_BLOCKS_DONE};
	const int64 values[] = {KI_PHASE_LOAD, entries, 0, 0};

	pgstat_progress_update_multi_param(lengthof(fields), fields, values);
}

/* Loads REPORT_INTERVAL entries, or as many as are left.  Returns the count. */
static int
load_some(KiSpool *spool, KiLoader *loader)
{
	IndexTuple entry;
	int count = 0;

	while (count < REPORT_INTERVAL && (entry = ki_spool_next(spool)) != NULL)
	{
		ki_load_entry(loader, entry);
		count++;
	}
	return count;
}

static void
load_tree(const KiIndex *index, KiSpool *spool, int64 entries)
{
	KiLoader *loader = ki_load_begin(index, MAIN_FORKNUM);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "killidx build batch",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 done = 0;
	int count;

	report_load_phase(entries);
	do
	{
		count = load_some(spool, loader);
		done += count;
		pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, done);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	} while (count == REPORT_INTERVAL);
	if (done != entries)
		elog(ERROR,
			 "sort returned " INT64_FORMAT " of " INT64_FORMAT " entries",
			 done, entries);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	ki_load_end(loader);
	ki_stop_point("build-done");
}

/* A horizon that covers every transaction with an ID below "limit". */
static KiHorizon
horizon_below(uint64 limit)
{
	return (KiHorizon){.lowest = FirstNormalTransactionId,
					   .highest = limit - 1,
					   .stamp = ki_next_xid()};
}

/*
 * Describes the index that is to be built.  The table scan leaves out only rows
 * whose deleters are older than every xmin on this server, ours included.  A
 * concurrent build leaves out more, and is dated again when it is validated.
 */
static KiIndex *
describe_new_index(Relation rel)
{
	KiIndex *index = ki_index_describe(rel);
	uint64 limit = ki_next_xid();

	if (ActiveSnapshotSet())
		limit = ki_widen_xid(GetActiveSnapshot()->xmin, limit);
	index->build_horizon = horizon_below(limit);
	return index;
}

static KiSpoolTotals
build_tree(Relation heap, const KiIndex *index, IndexInfo *info)
{
	KiParallelBuild *parallel = ki_parallel_begin(heap, index, info);
	KiSpoolTotals totals;
	KiSpool *spool;

	if (parallel != NULL)
		spool = ki_parallel_spool(parallel, info, &totals);
	else
	{
		spool = ki_spool_begin(heap, index, info, maintenance_work_mem, NULL);
		totals = ki_spool_scan(spool, info, NULL);
	}
	ki_spool_sort(spool);
	load_tree(index, spool, totals.entries);
	ki_spool_end(spool);
	if (parallel != NULL)
		ki_parallel_end(parallel);
	return totals;
}

/* The ambuild callback. */
IndexBuildResult *
ki_build(Relation heap, Relation rel, IndexInfo *info)
{
	IndexBuildResult *result = palloc(sizeof(IndexBuildResult));
	KiSpoolTotals totals;

	check_table(heap);
	if (RelationGetNumberOfBlocks(rel) != 0)
		elog(ERROR, "cannot build index \"%s\", whose file is not empty",
			 RelationGetRelationName(rel));

	/* TRUNCATE can keep the table's file, and give its TIDs to new rows. */
	ki_forget_own_deletions();
	totals = build_tree(heap, describe_new_index(rel), info);
	if (info->ii_Unique)
		warn_of_on_conflict(heap, rel, info);

	info->ii_BrokenHotChain = totals.broken_hot_chain;
	result->heap_tuples = totals.rows;
	result->index_tuples = (double) totals.entries;
	return result;
}

/*
 * A concurrent build lacks the rows that came and went while it ran.  The
 * snapshot that validates it has been taken, so their deleters all have IDs.
 * Making the index valid then has every backend read its metapage again.
 */
void
ki_date_concurrent_build(Relation rel)
{
	KiIndex *index = ki_index_open(rel);
	Buffer buffer = ReadBuffer(rel, KI_META_BLOCK);
	GenericXLogState *record = GenericXLogStart(rel);

	index->build_horizon = horizon_below(ki_next_xid());
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	ki_meta_init(GenericXLogRegisterBuffer(record, buffer,
										   GENERIC_XLOG_FULL_IMAGE),
				 index);
	GenericXLogFinish(record);
	UnlockReleaseBuffer(buffer);
	pfree(index);
}

/* The ambuildempty callback: what an unlogged index becomes after a crash. */
void
ki_build_empty(Relation rel)
{
	ki_load_end(ki_load_begin(ki_index_describe(rel), INIT_FORKNUM));
}

/* The ambuildphasename callback. */
char *
ki_build_phase_name(int64 phase)
{
	switch (phase)
	{
		case KI_PHASE_INITIALIZE:
			return "initializing";
		case KI_PHASE_SCAN:
			return "scanning table";
		case KI_PHASE_SORT:
			return "sorting tuples";
		case KI_PHASE_LOAD:
			return "loading tuples in tree";
		default:
			return NULL;
	}
}
