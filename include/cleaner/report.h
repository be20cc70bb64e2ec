/*
 * report.h
 *	  What one transaction tells the cleaner about one table or index.
 */
#ifndef KILLIDX_CLEANER_REPORT_H
#define KILLIDX_CLEANER_REPORT_H

#include "lib/ilist.h"

#include "base/observer.h"
#include "cleaner/blocks.h"

typedef struct KiReport
{
	slist_node link;
	Oid table;
	Oid relation; /* the table again, or one of its indexes */

	KiBlocks blocks;   /* the cleaner should visit these */
	KiBlocks inserted; /* and these too, if the inserts were rolled back */
	bool rolled_back;
	bool incomplete; /* the lists overflowed, so only a sweep will do */
	bool waiting;	 /* nothing can be done until current snapshots end */

	/* For a table */
	int64 churn;	/* rows that died and left entries behind */
	bool unlocated; /* "blocks" lacks the heap blocks of some of them */

	/* For an index */
	int64 events[KI_NUM_EVENTS];
	int passes;
	int sweeps;
	int64 wasted_reads; /* heap pages read by a sweep that found little */
} KiReport;

#endif /* KILLIDX_CLEANER_REPORT_H */
