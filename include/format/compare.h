/*
 * compare.h
 *	  Compares keys with stored items, and searches a page.
 *
 * Comparisons are in index order, so DESC and the place of NULLs are already
 * accounted for.  They return the sign of (key - stored).  Where a function
 * takes a block number, it is only for reports of damage.
 */
#ifndef KILLIDX_FORMAT_COMPARE_H
#define KILLIDX_FORMAT_COMPARE_H

#include "format/key.h"

extern int ki_compare_term(const KiTerm *term, const KiColumn *column,
						   const char *stored);
extern int ki_compare_columns(const KiIndex *index, BlockNumber block,
							  const KiKey *key, IndexTuple tuple,
							  int ncolumns);
extern int ki_count_equal_columns(const KiIndex *index, BlockNumber block,
								  IndexTuple a, IndexTuple b);
extern int ki_compare_entry(const KiIndex *index, Page page, const KiKey *key,
							OffsetNumber offset);
extern int ki_compare_separator(const KiIndex *index, Page page,
								const KiKey *key, OffsetNumber offset);

extern bool ki_key_is_past_page(const KiIndex *index, Page page,
								const KiKey *key, bool backward);
extern OffsetNumber ki_choose_child(const KiIndex *index, Page page,
									const KiKey *key, bool backward);
extern OffsetNumber ki_choose_child_among(const KiIndex *index, Page page,
										  const KiKey *key, bool backward,
										  OffsetNumber low, OffsetNumber high);
extern KiSpot ki_leaf_search_from(const KiIndex *index, Page page,
								  const KiKey *key, int guess);
extern KiSpot ki_leaf_search(const KiIndex *index, Page page,
							 const KiKey *key);
extern OffsetNumber ki_leaf_search_near(const KiIndex *index, Page page,
										const KiKey *key, OffsetNumber low,
										OffsetNumber high, bool near_high);
extern int ki_entry_search(KiItem entry, KiTid tid);

#endif /* KILLIDX_FORMAT_COMPARE_H */
