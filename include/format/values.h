/*
 * values.h
 *	  Steps through the stored values of a tuple, never leaving it.
 */
#ifndef KILLIDX_FORMAT_VALUES_H
#define KILLIDX_FORMAT_VALUES_H

#include "access/tupmacs.h"

#include "format/entry.h"

typedef struct KiValueReader
{
	const KiIndex *index;
	BlockNumber block;	  /* for reports of damage */
	const uint8 *present; /* NULL if no value is null */
	const char *next;
	const char *end;
} KiValueReader;

static inline KiValueReader
ki_read_values(const KiIndex *index, BlockNumber block, IndexTuple tuple)
{
	const char *start = (const char *) tuple;
	KiValueReader reader = {index, block, NULL,
							start + IndexInfoFindDataOffset(tuple->t_info),
							start + ki_tuple_size(tuple)};

	if (IndexTupleHasNulls(tuple))
		reader.present = (const uint8 *) (tuple + 1);
	return reader;
}

/* The size of a value of variable length, or more than "room" if it is bad. */
static inline int64
ki_variable_size(const KiColumn *column, const char *value, int64 room)
{
	if (room <= 0)
		return 1;
	if (column->length == -2)
		return (int64) strnlen(value, room) + 1;
	if (VARATT_IS_1B(value))
		return VARATT_IS_1B_E(value) ? room + 1 : (int64) VARSIZE_1B(value);
	if (room < VARHDRSZ || !PointerIsAligned(value, uint32) ||
		VARSIZE_4B(value) < (VARATT_IS_4B_C(value) ? 2 * VARHDRSZ : VARHDRSZ))
		return room + 1;
	return VARSIZE_4B(value);
}

/* The value of column "number", or NULL.  Columns are read in order. */
static pg_attribute_always_inline const char *
ki_next_value(KiValueReader *reader, int number)
{
	const KiColumn *column = &reader->index->columns[number];
	const char *value = reader->next;
	int64 size = column->length;

	if (unlikely(reader->present != NULL) &&
		att_isnull(number, reader->present))
		return NULL;

	/* Short varlenas are not aligned, and never begin with a zero byte. */
	if (size != -1 || (value < reader->end && *value == 0))
		value += -(uintptr_t) value & (column->alignment - 1);
	if (size < 0)
		size = ki_variable_size(column, value, reader->end - value);
	if (unlikely(size > reader->end - value))
		ki_report_damage(reader->index, reader->block,
						 "value of column %d runs past its item", number + 1);
	reader->next = value + size;
	return value;
}

static pg_attribute_always_inline int64
ki_stored_integer(KiCompareKind kind, const char *stored)
{
	switch (kind)
	{
		case KI_COMPARE_INT32:
			return *(const int32 *) stored;
		case KI_COMPARE_INT64:
			return *(const int64 *) stored;
		case KI_COMPARE_INT16:
			return *(const int16 *) stored;
		case KI_COMPARE_UINT32:
			return *(const uint32 *) stored;
		default:
			return *(const uint8 *) stored;
	}
}

/* Is it neither compressed nor out of line? */
static inline bool
ki_is_plain_varlena(const char *value)
{
	return VARATT_IS_1B(value) ? !VARATT_IS_1B_E(value) :
								 VARATT_IS_4B_U(value);
}

/* Is the tuple just one short varlena that lies within it, as most text is? */
static inline bool
ki_is_one_short_value(const KiIndex *index, IndexTuple tuple)
{
	const char *value = (const char *) (tuple + 1);

	return index->ncolumns == 1 && index->columns[0].length == -1 &&
		   !IndexTupleHasNulls(tuple) && VARATT_IS_1B(value) &&
		   !VARATT_IS_1B_E(value) &&
		   sizeof(IndexTupleData) + VARSIZE_1B(value) <= ki_tuple_size(tuple);
}

static inline Datum
ki_stored_datum(const KiColumn *column, const char *stored)
{
	return fetch_att(stored, column->by_value, column->length);
}

#endif /* KILLIDX_FORMAT_VALUES_H */
