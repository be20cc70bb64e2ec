/*
 * key.h
 *	  Search keys and saved positions.
 *
 * A key stands for a gap in the index's order: the one just before its column
 * values and TID.  With KI_TID_BEFORE_ALL or KI_TID_AFTER_ALL it may have
 * fewer columns than the index, and is then the gap before or after all the
 * entries that begin with those values.  Moving forward from a key reads what
 * sorts at or after it; moving backward reads what sorts before it.
 */
#ifndef KILLIDX_FORMAT_KEY_H
#define KILLIDX_FORMAT_KEY_H

#include "format/entry.h"

/* A value to compare with one column. */
typedef struct KiTerm
{
	Datum value;
	int64 number; /* the value, for the integer kinds */
	const KiComparator *comparator;
	bool isnull;
} KiTerm;

typedef struct KiKey
{
	int nterms;
	KiTid tid;
	KiTerm terms[INDEX_MAX_KEYS];
} KiKey;

/* A key in a form that outlives its page and can go to another process. */
typedef struct KiPosition
{
	int ncolumns;
	BlockNumber source; /* for reports of damage */
	KiTid tid;
	KiItemBuffer buffer;
} KiPosition;

/* Points at the stored value of each column, or is NULL for a null. */
typedef const char *KiStoredValues[INDEX_MAX_KEYS];

static inline void
ki_key_copy(KiKey *to, const KiKey *from)
{
	memcpy(to, from, offsetof(KiKey, terms) + from->nterms * sizeof(KiTerm));
}

extern void ki_term_init(KiTerm *term, const KiComparator *comparator,
						 Datum value, bool isnull);
extern void ki_term_from_stored(KiTerm *term, const KiColumn *column,
								const char *stored);
extern void ki_locate_values(const KiIndex *index, BlockNumber block,
							 IndexTuple tuple, int ncolumns,
							 const char **values);
extern void ki_key_from_tuple(KiKey *key, const KiIndex *index,
							  BlockNumber block, IndexTuple tuple,
							  int ncolumns, KiTid tid);
extern void ki_key_from_entry(KiKey *key, const KiIndex *index,
							  BlockNumber block, IndexTuple entry);
extern void ki_key_from_position(KiKey *key, const KiIndex *index,
								 const KiPosition *position);

extern void ki_position_set(KiPosition *position, Page page, IndexTuple tuple,
							int ncolumns, KiTid tid);
extern void ki_position_at_separator(KiPosition *position,
									 const KiIndex *index, Page page,
									 OffsetNumber offset);
extern void ki_position_at_edge(KiPosition *position, KiTid tid);
extern void ki_position_at_page_end(KiPosition *position, const KiIndex *index,
									Page page);
extern void ki_position_copy(KiPosition *to, const KiPosition *from);

#endif /* KILLIDX_FORMAT_KEY_H */
