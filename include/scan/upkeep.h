/*
 * upkeep.h
 *	  What the files that read tell upkeep, so that it can do its work.
 *
 * They decide nothing about upkeep, and include none of its other headers.
 */
#ifndef KILLIDX_SCAN_UPKEEP_H
#define KILLIDX_SCAN_UPKEEP_H

#include "scan/page_group.h"

/* The scan's life */
extern void ki_upkeep_begin(KiScan *scan);
extern void ki_upkeep_adopt_snapshot(KiScan *scan);
extern void ki_upkeep_pause(KiScan *scan);

/* Each batch's */
extern void ki_upkeep_plan(KiScan *scan, Page leaf);
extern void ki_upkeep_ahead(KiScan *scan);
extern void ki_upkeep_behind(KiScan *scan, bool scan_is_ending);

/* The rows that are fetched (upkeep_sample.c) */
extern void ki_upkeep_start(KiScan *scan);
extern void ki_upkeep_note_row(KiScan *scan);
extern void ki_upkeep_note_group(KiScan *scan, const KiPageGroup *group);

/* Summaries */
extern bool ki_upkeep_wants_leaves(KiScan *scan, Page page);
extern void ki_upkeep_note_skip(KiScan *scan, Page page);

/* Unless its row is dead, no item before this one needs ki_upkeep_note_row. */
static inline int
ki_upkeep_next_sample(const KiScan *scan)
{
	return scan->upkeep.sample_at;
}

#endif /* KILLIDX_SCAN_UPKEEP_H */
