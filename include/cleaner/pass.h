/*
 * pass.h
 *	  One pass over a table and its killidx indexes.
 */
#ifndef KILLIDX_CLEANER_PASS_H
#define KILLIDX_CLEANER_PASS_H

#include "cleaner/queue.h"
#include "tidy/tidy.h"

typedef struct KiPassTotals
{
	int64 indexes;
	KiTidyTotals entries;
	int64 pruned;
} KiPassTotals;

extern bool ki_pass_for_job(KiJob *job, uint8 needs);
extern void ki_sweep_table(Oid table, KiPassTotals *totals);

#endif /* KILLIDX_CLEANER_PASS_H */
