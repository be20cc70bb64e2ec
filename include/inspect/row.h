/*
 * row.h
 *	  What the index should hold for one row of the table.
 */
#ifndef KILLIDX_INSPECT_ROW_H
#define KILLIDX_INSPECT_ROW_H

#include "format/key.h"

/* For printing a KiTid. */
#define KI_TID_FORMAT "(%u,%u)"
#define KI_TID_ARGS(tid) ki_tid_block(tid), (OffsetNumber) (tid)

typedef struct KiRow
{
	const KiIndex *index;
	KiKey key; /* with the row's TID */
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
} KiRow;

extern void ki_row_init(KiRow *row, const KiIndex *index, KiTid tid,
						const Datum *values, const bool *isnull);
extern bool ki_row_has_key(const KiRow *row, Page leaf, KiItem entry);
extern bool ki_row_has_values(const KiRow *row, Page leaf, KiItem entry);
extern ItemPointer ki_find_tid(const KiIndex *index, Page leaf,
							   const KiKey *key, OffsetNumber *offset);

#endif /* KILLIDX_INSPECT_ROW_H */
