/*
 * pass.h
 *	  One pass of the cleaner over a table and its killidx indexes.
 *
 * A pass is run in slices.  Between them it holds nothing, so the table may be
 * rewritten and its indexes dropped.
 */
#ifndef KILLIDX_CLEANER_PASS_H
#define KILLIDX_CLEANER_PASS_H

#include "cleaner/work_queue.h"

typedef struct KiPass KiPass;

typedef enum KiProgress
{
	KI_PASS_DONE,
	KI_PASS_GOES_ON,
	KI_PASS_BLOCKED /* by a lock on an index */
} KiProgress;

typedef struct KiPassTotals
{
	int64 indexes;
	int64 killed;
	int64 retired;
	int64 removed;
	int64 merged;
	int64 pruned;
} KiPassTotals;

/* As a time limit: run to the end, and wait for locks. */
#define KI_NO_TIME_LIMIT 0

extern KiPass *ki_pass_begin(Relation heap, const KiJob *job,
							 KiPassTotals *totals);
extern KiProgress ki_pass_run(KiPass *pass, Relation heap, int limit_ms);

#endif /* KILLIDX_CLEANER_PASS_H */
