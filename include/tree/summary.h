/*
 * summary.h
 *	  Summaries let a descent pass a subtree in which every TID is marked.
 *
 * A downlink is summarised exactly when its child has KI_PAGE_SUMMARISED.  All
 * the child's TIDs are then marked, or all its downlinks summarised, and the
 * parent's horizon covers the child's.  So summaries are set from the bottom
 * up and cleared from the top down, one level to a change.
 */
#ifndef KILLIDX_TREE_SUMMARY_H
#define KILLIDX_TREE_SUMMARY_H

#include "format/key.h"

extern void ki_summarise(const KiIndex *index, const KiPosition *page_end,
						 int level);
extern void ki_clear_summary(const KiIndex *index, KiKey *key);

#endif /* KILLIDX_TREE_SUMMARY_H */
