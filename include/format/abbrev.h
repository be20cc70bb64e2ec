/*
 * abbrev.h
 *	  Abbreviated keys: 64-bit values that sort like the first key column.
 *
 * Of two keys, the one with the lower abbreviation sorts first.  Equal
 * abbreviations say nothing.  They are never stored.
 */
#ifndef KILLIDX_FORMAT_ABBREV_H
#define KILLIDX_FORMAT_ABBREV_H

#include "format/key.h"

typedef uint64 KiAbbrev;

#define KI_ABBREV_MAX PG_UINT64_MAX

extern bool ki_abbreviate_key(const KiIndex *index, const KiKey *key,
							  KiAbbrev *abbrev);
extern KiAbbrev ki_abbreviate_separator(const KiIndex *index, Page page,
										OffsetNumber offset);

#endif /* KILLIDX_FORMAT_ABBREV_H */
