/*
 * page_items.c
 *	  killidx_page_items.
 *
 * The page is copied and unlocked before any value is converted to text.  It
 * is checked only as far as is needed to read it safely, so that the function
 * can also show many damaged pages.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "base/result.h"
#include "format/key.h"
#include "format/values.h"
#include "inspect/target.h"

PG_FUNCTION_INFO_V1(killidx_page_items);

/* The result's columns, as the extension's script declares them. */
typedef enum Field
{
	FIELD_LEVEL,
	FIELD_ITEM,
	FIELD_KIND,
	FIELD_BYTES,
	FIELD_KEY,
	FIELD_INCLUDED,
	FIELD_HEAP_TID,
	FIELD_MARK,
	FIELD_CHILD,
	FIELD_SUMMARISED,
	NUM_FIELDS
} Field;

static const Oid field_types[NUM_FIELDS] = {
	[FIELD_LEVEL] = INT4OID,	[FIELD_ITEM] = INT4OID,
	[FIELD_KIND] = TEXTOID,		[FIELD_BYTES] = INT4OID,
	[FIELD_KEY] = TEXTARRAYOID, [FIELD_INCLUDED] = TEXTARRAYOID,
	[FIELD_HEAP_TID] = TIDOID,	[FIELD_MARK] = TEXTOID,
	[FIELD_CHILD] = INT8OID,	[FIELD_SUMMARISED] = BOOLOID,
};

typedef struct Row
{
	ReturnSetInfo *result;
	Datum values[NUM_FIELDS];
	bool isnull[NUM_FIELDS];
} Row;

static void
set_field(Row *row, Field field, Datum value)
{
	row->values[field] = value;
	row->isnull[field] = false;
}

static void
emit(Row *row)
{
	tuplestore_putvalues(row->result->setResult, row->result->setDesc,
						 row->values, row->isnull);
}

static Datum
value_as_text(const KiIndex *index, int number, const char *stored)
{
	Oid type = TupleDescAttr(RelationGetDescr(index->rel), number)->atttypid;
	Datum value = ki_stored_datum(&index->columns[number], stored);
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return PointerGetDatum(
		cstring_to_text(OidOutputFunctionCall(output, value)));
}

/* The columns [from, to) of a tuple, as an array of text. */
static Datum
columns_as_text(const KiIndex *index, Page page, IndexTuple tuple, int from,
				int to)
{
	KiStoredValues stored;
	Datum texts[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	int count = to - from;
	int lower_bound = 1;

	ki_locate_values(index, ki_page_block(page), tuple, to, stored);
	for (int i = from; i < to; i++)
	{
		isnull[i] = stored[i] == NULL;
		texts[i] = isnull[i] ? (Datum) 0 : value_as_text(index, i, stored[i]);
	}
	return PointerGetDatum(construct_md_array(texts + from, isnull + from, 1,
											  &count, &lower_bound, TEXTOID,
											  -1, false, TYPALIGN_INT));
}

static const char *
mark_name(const ItemPointerData *tid)
{
	if (tid->ip_posid & KI_MARK_DEAD)
		return "dead";
	return (tid->ip_posid & KI_MARK_RETIRED) ? "retired" : "live";
}

static void
emit_entry(Row *row, const KiIndex *index, Page page, KiItem entry)
{
	set_field(row, FIELD_KIND, CStringGetTextDatum("entry"));
	set_field(row, FIELD_KEY,
			  columns_as_text(index, page, entry.tuple, 0, index->nkeys));
	set_field(row, FIELD_INCLUDED,
			  columns_as_text(index, page, entry.tuple, index->nkeys,
							  index->ncolumns));
	for (int slot = 0; slot < ki_entry_ntids(entry); slot++)
	{
		ItemPointer marked = ki_entry_tid(entry, slot);
		ItemPointerData tid = ki_tid_unmarked(marked);

		set_field(row, FIELD_HEAP_TID, PointerGetDatum(&tid));
		set_field(row, FIELD_MARK, CStringGetTextDatum(mark_name(marked)));
		emit(row);
	}
}

static void
emit_separator(Row *row, const KiIndex *index, Page page, OffsetNumber offset,
			   IndexTuple separator)
{
	set_field(row, FIELD_KIND,
			  CStringGetTextDatum(offset == KI_HIGH_KEY ? "high key" :
														  "downlink"));
	set_field(row, FIELD_KEY,
			  columns_as_text(index, page, separator, 0,
							  ki_separator_ncolumns(index, separator)));
	if (ki_separator_tid(separator) != KI_TID_BEFORE_ALL)
		set_field(row, FIELD_HEAP_TID, PointerGetDatum(&separator->t_tid));
	if (offset != KI_HIGH_KEY)
	{
		set_field(row, FIELD_CHILD,
				  Int64GetDatum(ki_downlink_child(index, page, offset).block));
		set_field(row, FIELD_SUMMARISED,
				  BoolGetDatum(ki_downlink_is_summarised(separator)));
	}
	emit(row);
}

/* The rightmost page of a level has no upper bound, so skip its high key. */
static void
emit_items(ReturnSetInfo *result, const KiIndex *index, Page page)
{
	OffsetNumber offset =
		ki_page_is_rightmost(page) ? KI_FIRST_ITEM : KI_HIGH_KEY;

	for (; offset < ki_page_end(page); offset++)
	{
		KiItem item = ki_item(index, page, offset);
		Row row = {result};

		memset(row.isnull, true, sizeof(row.isnull));
		set_field(&row, FIELD_LEVEL, Int32GetDatum(ki_tail(page)->kpt_level));
		set_field(&row, FIELD_ITEM, Int32GetDatum(offset));
		set_field(&row, FIELD_BYTES, Int32GetDatum(item.length));
		if (ki_page_is_leaf(page) && offset != KI_HIGH_KEY)
			emit_entry(&row, index, page, item);
		else
			emit_separator(&row, index, page, offset, item.tuple);
	}
}

/* The metapage and free pages have no items. */
Datum
killidx_page_items(PG_FUNCTION_ARGS)
{
	int64 block = PG_GETARG_INT64(1);
	PGAlignedBlock space;
	KiTarget target;
	Page page;

	(void) ki_result_columns(fcinfo, field_types, NUM_FIELDS);
	InitMaterializedSRF(fcinfo, 0);
	ki_target_open(&target, PG_GETARG_OID(0), KI_SHOWS_KEYS);
	if (block < 0 || block >= target.nblocks)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("index \"%s\" has no block %lld",
						RelationGetRelationName(target.index->rel),
						(long long) block),
				 errhint("Its blocks are 0 to %u.", target.nblocks - 1)));

	page = ki_copy_block(&target, (BlockNumber) block, &space);
	if (block != KI_META_BLOCK && !ki_page_is_free(page))
		emit_items((ReturnSetInfo *) fcinfo->resultinfo, target.index, page);
	ki_target_close(&target);
	return (Datum) 0;
}
