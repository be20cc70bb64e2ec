/*
 * columns.h
 *	  Copies columns from a stored row to a slot, where their offsets are fixed.
 *
 * That holds for a column that has only columns of fixed width before it, in a
 * row that has no null.  Any other row is left to the server.
 */
#ifndef KILLIDX_EXEC_COLUMNS_H
#define KILLIDX_EXEC_COLUMNS_H

#include "access/tupmacs.h"
#include "executor/tuptable.h"
#include "nodes/pg_list.h"

#define KI_MAX_FIXED_COLUMNS 16

typedef struct KiFixedColumn
{
	uint16 offset;
	int16 length;
	bool by_value;
} KiFixedColumn;

typedef struct KiFixedColumns
{
	bool usable;
	int count;
	int natts; /* a row must store this many; an older one may have fewer */
	KiFixedColumn columns[KI_MAX_FIXED_COLUMNS];
} KiFixedColumns;

extern void ki_locate_all_columns(KiFixedColumns *fixed, TupleDesc row_type);
extern void ki_locate_targets(KiFixedColumns *fixed, TupleDesc row_type,
							  List *targets);

/* "data" follows the row's header.  The virtual slot may point into it. */
static inline TupleTableSlot *
ki_store_columns(const KiFixedColumns *fixed, const char *data,
				 TupleTableSlot *slot)
{
	const int count = fixed->count;
	Datum *values = slot->tts_values;
	bool *isnull = slot->tts_isnull;

	Assert(fixed->usable && TTS_IS_VIRTUAL(slot));
	if (unlikely(TTS_SHOULDFREE(slot)))
		ExecClearTuple(slot);
	for (int i = 0; i < count; i++)
	{
		const KiFixedColumn column = fixed->columns[i];

		if (likely(column.length == sizeof(int32) && column.by_value))
			values[i] = Int32GetDatum(*(const int32 *) (data + column.offset));
		else
			values[i] = fetch_att(data + column.offset, column.by_value,
								  column.length);
		isnull[i] = false;
	}
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = (AttrNumber) count;
	return slot;
}

#endif /* KILLIDX_EXEC_COLUMNS_H */
