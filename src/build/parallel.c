/*
 * parallel.c
 *	  Shares a build's table scan and sort among several processes.
 *
 * Each participant, the leader too, sorts the blocks that it gets into runs
 * in shared files, and leaves a report in a slot of its own.  The leader
 * waits for the workers to exit, so it reads the reports without a lock, and
 * then merges the runs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "build/parallel.h"
#include "compat/version.h"

/* The parts of shared memory, which are also their keys. */
typedef enum SharedPart
{
	PART_JOB,
	PART_SCAN,
	PART_QUERY,
	PART_SORTS /* the first of KI_SPOOL_SORTS */
} SharedPart;

#define NUM_PARTS (PART_SORTS + KI_SPOOL_SORTS)

typedef struct WorkerReport
{
	KiSpoolTotals totals;
	BufferUsage buffers;
	WalUsage wal;
} WorkerReport;

typedef struct SharedJob
{
	Oid heap;
	Oid index;
	bool concurrent;
	bool unique;   /* false during a table rewrite, even for a unique index */
	int kilobytes; /* for each participant */
	uint64 query_id;
	WorkerReport reports[FLEXIBLE_ARRAY_MEMBER];
} SharedJob;

struct KiParallelBuild
{
	Relation heap;
	const KiIndex *index;
	ParallelContext *context;
	Snapshot snapshot;
};

/*
 * Begins a spool on the shared sorts.  The leader, when it merges, passes the
 * number of participants as "nruns".  A participant that scans passes -1.
 */
static KiSpool *
begin_spool(shm_toc *toc, Relation heap, const KiIndex *index,
			const IndexInfo *info, int kilobytes, int nruns)
{
	SortCoordinateData coordinates[KI_SPOOL_SORTS];

	for (int i = 0; i < KI_SPOOL_SORTS; i++)
	{
		coordinates[i].isWorker = nruns < 0;
		coordinates[i].nParticipants = nruns;
		coordinates[i].sharedsort = shm_toc_lookup(toc, PART_SORTS + i, false);
	}
	return ki_spool_begin(heap, index, info, kilobytes, coordinates);
}

/* Sorts this process's share of the table. */
static KiSpoolTotals
participate(shm_toc *toc, Relation heap, const KiIndex *index, IndexInfo *info)
{
	SharedJob *job = shm_toc_lookup(toc, PART_JOB, false);
	KiSpool *spool = begin_spool(toc, heap, index, info, job->kilobytes, -1);
	TableScanDesc scan =
		table_beginscan_parallel(heap, shm_toc_lookup(toc, PART_SCAN, false)
										   KI_NO_SCAN_FLAGS);
	KiSpoolTotals totals = ki_spool_scan(spool, info, scan);

	ki_spool_sort(spool);
	ki_spool_end(spool);
	return totals;
}

/* The entry point of a parallel worker. */
void
ki_build_worker_main(dsm_segment *segment, shm_toc *toc)
{
	SharedJob *job = shm_toc_lookup(toc, PART_JOB, false);
	WorkerReport *report = &job->reports[ParallelWorkerNumber];

	/* The leader holds these locks, and shares them with its workers. */
	LOCKMODE heap_lock =
		job->concurrent ? ShareUpdateExclusiveLock : ShareLock;
	LOCKMODE index_lock =
		job->concurrent ? RowExclusiveLock : AccessExclusiveLock;
	Relation heap = table_open(job->heap, heap_lock);
	Relation rel = index_open(job->index, index_lock);
	IndexInfo *info = BuildIndexInfo(rel);

	info->ii_Concurrent = job->concurrent;
	info->ii_Unique = job->unique;
	debug_query_string = shm_toc_lookup(toc, PART_QUERY, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	pgstat_report_query_id(job->query_id, false);
	for (int part = PART_SORTS; part < NUM_PARTS; part++)
		tuplesort_attach_shared(shm_toc_lookup(toc, part, false), segment);

	InstrStartParallelQuery();
	report->totals = participate(toc, heap, ki_index_describe(rel), info);
	InstrEndParallelQuery(&report->buffers, &report->wal);

	index_close(rel, index_lock);
	table_close(heap, heap_lock);
}

/* Sets up shared memory and fills "parts".  Returns false if none is left. */
static bool
allocate_parts(ParallelContext *context, const Size *sizes, void **parts)
{
	for (int part = 0; part < NUM_PARTS; part++)
		shm_toc_estimate_chunk(&context->estimator, sizes[part]);
	shm_toc_estimate_keys(&context->estimator, NUM_PARTS);

	InitializeParallelDSM(context);
	if (context->seg == NULL)
		return false;

	for (int part = 0; part < NUM_PARTS; part++)
	{
		parts[part] = shm_toc_allocate(context->toc, sizes[part]);
		shm_toc_insert(context->toc, part, parts[part]);
	}
	return true;
}

/* Describes the job in shared memory.  Returns true if any worker started. */
static bool
launch_workers(KiParallelBuild *build, const IndexInfo *info)
{
	ParallelContext *context = build->context;
	int participants = context->nworkers + 1;
	const char *query = debug_query_string != NULL ? debug_query_string : "";
	Size sizes[NUM_PARTS] = {
		[PART_JOB] = offsetof(SharedJob, reports) +
					 context->nworkers * sizeof(WorkerReport),
		[PART_SCAN] =
			table_parallelscan_estimate(build->heap, build->snapshot),
		[PART_QUERY] = strlen(query) + 1,
	};
	void *parts[NUM_PARTS];
	SharedJob *job;

	for (int part = PART_SORTS; part < NUM_PARTS; part++)
		sizes[part] = tuplesort_estimate_shared(participants);
	if (!allocate_parts(context, sizes, parts))
		return false;

	job = parts[PART_JOB];
	job->heap = RelationGetRelid(build->heap);
	job->index = RelationGetRelid(build->index->rel);
	job->concurrent = info->ii_Concurrent;
	job->unique = info->ii_Unique;
	job->kilobytes = maintenance_work_mem / participants;
	job->query_id = pgstat_get_my_query_id();
	table_parallelscan_initialize(build->heap, parts[PART_SCAN],
								  build->snapshot);
	for (int part = PART_SORTS; part < NUM_PARTS; part++)
		tuplesort_initialize_shared(parts[part], participants, context->seg);
	memcpy(parts[PART_QUERY], query, sizes[PART_QUERY]);

	LaunchParallelWorkers(context);
	return context->nworkers_launched > 0;
}

/* Waits for the workers, and adds what they did to the leader's totals. */
static void
collect_reports(ParallelContext *context, KiSpoolTotals *totals)
{
	SharedJob *job = shm_toc_lookup(context->toc, PART_JOB, false);

	Assert(!IsParallelWorker());
	WaitForParallelWorkersToFinish(context);
	for (int i = 0; i < context->nworkers_launched; i++)
	{
		WorkerReport *report = &job->reports[i];

		totals->rows += report->totals.rows;
		totals->entries += report->totals.entries;
		totals->broken_hot_chain |= report->totals.broken_hot_chain;
		InstrAccumParallelQuery(&report->buffers, &report->wal);
	}
}

/* Starts workers.  Returns NULL if none are wanted or none can be had. */
KiParallelBuild *
ki_parallel_begin(Relation heap, const KiIndex *index, const IndexInfo *info)
{
	int nworkers = ki_plan_build_workers(heap, index->rel, info);
	KiParallelBuild *build;

	if (nworkers == 0)
		return NULL;

	build = palloc(sizeof(KiParallelBuild));
	build->heap = heap;
	build->index = index;
	build->snapshot = info->ii_Concurrent ?
						  RegisterSnapshot(GetTransactionSnapshot()) :
						  SnapshotAny;
	EnterParallelMode();
	build->context = CreateParallelContext("$libdir/killidx",
										   "ki_build_worker_main", nworkers);
	if (!launch_workers(build, info))
	{
		ki_parallel_end(build);
		return NULL;
	}
	elog(DEBUG1, "killidx build launched %d of %d parallel workers",
		 build->context->nworkers_launched, nworkers);
	return build;
}

/*
 * Scans the table along with the workers.  Returns a spool of everyone's
 * runs, to be sorted, read and ended before ki_parallel_end.
 */
KiSpool *
ki_parallel_spool(KiParallelBuild *build, IndexInfo *info,
				  KiSpoolTotals *totals)
{
	ParallelContext *context = build->context;

	*totals = participate(context->toc, build->heap, build->index, info);
	collect_reports(context, totals);

	/* The participants have freed their memory, so the merge gets it all. */
	return begin_spool(context->toc, build->heap, build->index, info,
					   maintenance_work_mem, context->nworkers_launched + 1);
}

void
ki_parallel_end(KiParallelBuild *build)
{
	Assert(IsInParallelMode());
	DestroyParallelContext(build->context);
	ExitParallelMode();
	if (build->snapshot != SnapshotAny)
		UnregisterSnapshot(build->snapshot);
	pfree(build);
}
