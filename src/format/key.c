/*
 * key.c
 *	  Makes search keys and saved positions.
 *
 * A key points into the tuple that it was made from.  Where a function takes
 * a block number, it is only for reports of damage.
 */
#include "postgres.h"

#include "format/key.h"
#include "format/values.h"

static int64
integer_argument(KiCompareKind kind, Datum value)
{
	switch (kind)
	{
		case KI_COMPARE_INT32:
			return DatumGetInt32(value);
		case KI_COMPARE_INT64:
			return DatumGetInt64(value);
		case KI_COMPARE_INT16:
			return DatumGetInt16(value);
		case KI_COMPARE_UINT32:
			return DatumGetUInt32(value);
		case KI_COMPARE_UINT8:
			return DatumGetBool(value);
		default:
			return 0;
	}
}

void
ki_term_init(KiTerm *term, const KiComparator *comparator, Datum value,
			 bool isnull)
{
	term->value = value;
	term->number =
		isnull ? 0 : integer_argument(comparator->argument_kind, value);
	term->comparator = comparator;
	term->isnull = isnull;
}

void
ki_term_from_stored(KiTerm *term, const KiColumn *column, const char *stored)
{
	ki_term_init(term, &column->comparator,
				 stored != NULL ? ki_stored_datum(column, stored) : (Datum) 0,
				 stored == NULL);
}

/* Finds a tuple's first values, and so checks that they lie within it. */
void
ki_locate_values(const KiIndex *index, BlockNumber block, IndexTuple tuple,
				 int ncolumns, const char **values)
{
	KiValueReader reader = ki_read_values(index, block, tuple);

	for (int i = 0; i < ncolumns; i++)
		values[i] = ki_next_value(&reader, i);
}

void
ki_key_from_tuple(KiKey *key, const KiIndex *index, BlockNumber block,
				  IndexTuple tuple, int ncolumns, KiTid tid)
{
	KiValueReader reader = ki_read_values(index, block, tuple);

	for (int i = 0; i < ncolumns; i++)
		ki_term_from_stored(&key->terms[i], &index->columns[i],
							ki_next_value(&reader, i));
	key->nterms = ncolumns;
	key->tid = tid;
}

/* The key that finds an entry's first TID. */
void
ki_key_from_entry(KiKey *key, const KiIndex *index, BlockNumber block,
				  IndexTuple entry)
{
	ki_key_from_tuple(key, index, block, entry, index->nkeys,
					  ki_tid_number(&entry->t_tid));
}

void
ki_key_from_position(KiKey *key, const KiIndex *index,
					 const KiPosition *position)
{
	ki_key_from_tuple(key, index, position->source,
					  unconstify(IndexTupleData *, &position->buffer.tuple),
					  position->ncolumns, position->tid);
}

/* Saves the first columns of a tuple of "page", with a TID. */
void
ki_position_set(KiPosition *position, Page page, IndexTuple tuple,
				int ncolumns, KiTid tid)
{
	position->ncolumns = ncolumns;
	position->source = ki_page_block(page);
	position->tid = tid;
	memcpy(&position->buffer, tuple, ki_tuple_size(tuple));
}

/* Saves a page's high key, or the low boundary of one of its children. */
void
ki_position_at_separator(KiPosition *position, const KiIndex *index, Page page,
						 OffsetNumber offset)
{
	IndexTuple separator = ki_item(index, page, offset).tuple;

	ki_position_set(position, page, separator,
					ki_separator_ncolumns(index, separator),
					ki_separator_tid(separator));
}

/* The gap before or after everything in the index, according to "tid". */
void
ki_position_at_edge(KiPosition *position, KiTid tid)
{
	position->ncolumns = 0;
	position->source = KI_ROOT_BLOCK;
	position->tid = tid;
	position->buffer.tuple = *ki_empty_separator().tuple;
}

/* Saves the key from which a backward descent leads to this page. */
void
ki_position_at_page_end(KiPosition *position, const KiIndex *index, Page page)
{
	if (ki_page_is_rightmost(page))
		ki_position_at_edge(position, KI_TID_AFTER_ALL);
	else
		ki_position_at_separator(position, index, page, KI_HIGH_KEY);
}

void
ki_position_copy(KiPosition *to, const KiPosition *from)
{
	memcpy(to, from,
		   offsetof(KiPosition, buffer) + ki_tuple_size(&from->buffer.tuple));
}
