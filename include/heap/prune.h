/*
 * prune.h
 *	  Reads heap blocks for a pass, prunes them, and remembers which of their
 *	  rows are gone.
 *
 * What it remembers only names candidates, so it may be stale or incomplete.
 */
#ifndef KILLIDX_HEAP_PRUNE_H
#define KILLIDX_HEAP_PRUNE_H

#include "nodes/pg_list.h"
#include "storage/bufmgr.h"

typedef struct KiSurvey
{
	struct findings_hash *findings;
	BufferAccessStrategy strategy;
	int64 nread;
	int64 npruned;

	/* These hold while the table is open. */
	Relation heap;
	BlockNumber nblocks;
	Buffer map_buffer;
} KiSurvey;

extern void ki_survey_init(KiSurvey *survey);
extern void ki_survey_open(KiSurvey *survey, Relation heap);
extern void ki_survey_close(KiSurvey *survey);
extern List *ki_survey_noted_block(KiSurvey *survey, BlockNumber block,
								   bool want_rows);
extern bool ki_survey_row(KiSurvey *survey, ItemPointerData tid);
extern bool ki_survey_remembers(const KiSurvey *survey, ItemPointerData tid);

#endif /* KILLIDX_HEAP_PRUNE_H */
