/*
 * match.h
 *	  Tries entries against a scan's conditions.
 */
#ifndef KILLIDX_SCAN_MATCH_H
#define KILLIDX_SCAN_MATCH_H

#include "scan/conditions.h"

typedef enum KiMatch
{
	KI_MATCH_PASS, /* it passes the rules, and so does all up to the key */
	KI_MATCH_SEEK, /* nothing passes them before the key */
	KI_MATCH_END   /* nothing further passes them */
} KiMatch;

extern void ki_extend_to_edge(const KiConditions *conditions, KiKey *key,
							  int side);
extern bool ki_find_range_end(const KiConditions *conditions,
							  const KiKey *from, bool backward,
							  bool contiguous_only, KiKey *end);
extern KiMatch ki_match_rules(const KiConditions *conditions,
							  BlockNumber block, IndexTuple entry,
							  bool backward, KiKey *key);
extern OffsetNumber ki_find_match(const KiConditions *conditions, Page page,
								  OffsetNumber from, OffsetNumber stop);
extern bool ki_passes_filters(const KiConditions *conditions,
							  BlockNumber block, IndexTuple entry);

#endif /* KILLIDX_SCAN_MATCH_H */
