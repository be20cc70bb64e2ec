/*
 * sample.h
 *	  Estimates what a scan of a whole index would read.
 */
#ifndef KILLIDX_PLANNER_SAMPLE_H
#define KILLIDX_PLANNER_SAMPLE_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct KiScanSize
{
	double pages;	/* index pages that it cannot skip */
	double entries; /* heap TIDs that it would return */
} KiScanSize;

extern bool ki_sample_index(Relation rel, Snapshot snapshot, KiScanSize *size);

#endif /* KILLIDX_PLANNER_SAMPLE_H */
