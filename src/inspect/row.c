/*
 * row.c
 *	  Compares a row of the table with entries.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "format/compare.h"
#include "format/values.h"
#include "inspect/row.h"

/*
 * Takes the values of the index's columns.  They are detoasted now, so that
 * nothing reads the TOAST table with a page locked.
 */
void
ki_row_init(KiRow *row, const KiIndex *index, KiTid tid, const Datum *values,
			const bool *isnull)
{
	AssertNoPageLocked();

	for (int i = 0; i < index->ncolumns; i++)
	{
		Datum value = values[i];

		if (!isnull[i] && index->columns[i].length == -1)
			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
		row->values[i] = value;
		row->isnull[i] = isnull[i];
		if (i < index->nkeys)
			ki_term_init(&row->key.terms[i], &index->columns[i].comparator,
						 value, isnull[i]);
	}
	row->index = index;
	row->key.nterms = index->nkeys;
	row->key.tid = tid;
}

/* True if the entry's key columns compare as equal to the row's. */
bool
ki_row_has_key(const KiRow *row, Page leaf, KiItem entry)
{
	return ki_compare_columns(row->index, ki_page_block(leaf), &row->key,
							  entry.tuple, row->index->nkeys) == 0;
}

/*
 * True if the entry stores the very bytes of the row's values.  Comparing as
 * equal is not enough, since index-only scans return what is stored.  The
 * result of an expression is not compared, because it may embed values that the
 * table has compressed since the entry was made.
 */
bool
ki_row_has_values(const KiRow *row, Page leaf, KiItem entry)
{
	const KiIndex *index = row->index;
	KiStoredValues stored;

	ki_locate_values(index, ki_page_block(leaf), entry.tuple, index->ncolumns,
					 stored);
	for (int i = 0; i < index->ncolumns; i++)
	{
		const KiColumn *column = &index->columns[i];

		if (row->isnull[i] != (stored[i] == NULL))
			return false;
		if (stored[i] != NULL && index->rel->rd_index->indkey.values[i] != 0 &&
			!datum_image_eq(row->values[i], ki_stored_datum(column, stored[i]),
							column->by_value, column->length))
			return false;
	}
	return true;
}

/*
 * Searches a leaf, locked or copied, for exactly this key and heap TID.  Returns
 * the stored TID with its mark bits and sets "offset" to its entry, or returns
 * NULL.
 */
ItemPointer
ki_find_tid(const KiIndex *index, Page leaf, const KiKey *key,
			OffsetNumber *offset)
{
	KiSpot spot = ki_leaf_search(index, leaf, key);
	KiItem entry;

	*offset = spot.offset;
	if (spot.offset == ki_page_end(leaf))
		return NULL;
	entry = ki_item(index, leaf, spot.offset);
	if (ki_tid_number(ki_entry_tid(entry, spot.slot)) != key->tid ||
		ki_compare_columns(index, ki_page_block(leaf), key, entry.tuple,
						   index->nkeys) != 0)
		return NULL;
	return ki_entry_tid(entry, spot.slot);
}
