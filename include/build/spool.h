/*
 * spool.h
 *	  Collects a table's entries and hands them back in index order.
 */
#ifndef KILLIDX_BUILD_SPOOL_H
#define KILLIDX_BUILD_SPOOL_H

#include "access/itup.h"
#include "access/relscan.h"
#include "commands/progress.h"

#include "compat/build.h"
#include "format/index.h"

/* The steps that pg_stat_progress_create_index shows. */
typedef enum KiBuildPhase
{
	KI_PHASE_INITIALIZE = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE,
	KI_PHASE_SCAN,
	KI_PHASE_SORT,
	KI_PHASE_LOAD
} KiBuildPhase;

/* What a table scan, or one process's share of it, came across. */
typedef struct KiSpoolTotals
{
	double rows;
	int64 entries;
	bool broken_hot_chain;
} KiSpoolTotals;

/* A spool has up to this many sorts. */
#define KI_SPOOL_SORTS 2

typedef struct KiSpool KiSpool;

/* "coordinates" has one element for each sort, or is NULL if not parallel. */
extern KiSpool *ki_spool_begin(Relation heap, const KiIndex *index,
							   const IndexInfo *info, int kilobytes,
							   SortCoordinateData *coordinates);
extern KiSpoolTotals ki_spool_scan(KiSpool *spool, IndexInfo *info,
								   TableScanDesc scan);
extern void ki_spool_sort(KiSpool *spool);
extern IndexTuple ki_spool_next(KiSpool *spool);
extern void ki_spool_end(KiSpool *spool);

#endif /* KILLIDX_BUILD_SPOOL_H */
