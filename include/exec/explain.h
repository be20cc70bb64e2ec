/*
 * explain.h
 *	  Adds each scan's counts to EXPLAIN (ANALYZE, VERBOSE).
 */
#ifndef KILLIDX_EXEC_EXPLAIN_H
#define KILLIDX_EXEC_EXPLAIN_H

#include "executor/execdesc.h"
#include "storage/dsm.h"

/* One call of ExecutorRun, between the two functions below. */
typedef struct KiWorkerCounts
{
	dsm_segment *segment; /* or NULL */
	int guc_level;
} KiWorkerCounts;

extern KiWorkerCounts ki_share_counts(QueryDesc *query);
extern void ki_gather_counts(QueryDesc *query, KiWorkerCounts counts);
extern void ki_explain_init(void);

#endif /* KILLIDX_EXEC_EXPLAIN_H */
