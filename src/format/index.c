/*
 * index.c
 *	  Describes an index's columns, and reports damage.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/btree_family.h"
#include "base/settings.h"
#include "format/index.h"

/* The format of new and rebuilt indexes.  Only tests can change it. */
static int new_format = KI_NEWEST_FORMAT;

/* The comparison functions whose work we do inline. */
static const struct
{
	Oid function;
	KiCompareKind stored;
	KiCompareKind argument;
} inline_functions[] = {
	{F_BTINT4CMP, KI_COMPARE_INT32, KI_COMPARE_INT32},
	{F_BTINT8CMP, KI_COMPARE_INT64, KI_COMPARE_INT64},
	{F_BTINT2CMP, KI_COMPARE_INT16, KI_COMPARE_INT16},
	{F_BTINT84CMP, KI_COMPARE_INT64, KI_COMPARE_INT32},
	{F_BTINT82CMP, KI_COMPARE_INT64, KI_COMPARE_INT16},
	{F_BTINT48CMP, KI_COMPARE_INT32, KI_COMPARE_INT64},
	{F_BTINT42CMP, KI_COMPARE_INT32, KI_COMPARE_INT16},
	{F_BTINT28CMP, KI_COMPARE_INT16, KI_COMPARE_INT64},
	{F_BTINT24CMP, KI_COMPARE_INT16, KI_COMPARE_INT32},
	{F_DATE_CMP, KI_COMPARE_INT32, KI_COMPARE_INT32},
	{F_TIME_CMP, KI_COMPARE_INT64, KI_COMPARE_INT64},
	{F_TIMESTAMP_CMP, KI_COMPARE_INT64, KI_COMPARE_INT64},
	{F_TIMESTAMPTZ_CMP, KI_COMPARE_INT64, KI_COMPARE_INT64},
	{F_CASH_CMP, KI_COMPARE_INT64, KI_COMPARE_INT64},
	{F_BTOIDCMP, KI_COMPARE_UINT32, KI_COMPARE_UINT32},
	{F_BTBOOLCMP, KI_COMPARE_UINT8, KI_COMPARE_UINT8},
	{F_UUID_CMP, KI_COMPARE_UUID, KI_COMPARE_UUID},
	{F_BYTEACMP, KI_COMPARE_BYTES, KI_COMPARE_BYTES},
	{F_BTTEXT_PATTERN_CMP, KI_COMPARE_BYTES, KI_COMPARE_BYTES},
	{F_BTTEXTCMP, KI_COMPARE_TEXT, KI_COMPARE_TEXT},
	{F_ENUM_CMP, KI_COMPARE_ENUM, KI_COMPARE_ENUM},
};

void
ki_format_init(void)
{
#ifdef KILLIDX_TESTING
	DefineCustomIntVariable("killidx.test_format",
							"The format of indexes built from now on.", NULL,
							&new_format, KI_NEWEST_FORMAT, KI_FORMAT_1,
							KI_NEWEST_FORMAT, PGC_USERSET, KI_SETTING_FLAGS,
							NULL, NULL, NULL);
#endif
}

static void
choose_kind(KiComparator *comparator)
{
	comparator->kind = comparator->argument_kind = KI_COMPARE_CALL;
	for (size_t i = 0; i < lengthof(inline_functions); i++)
	{
		if (inline_functions[i].function == comparator->function->fn_oid)
		{
			comparator->kind = inline_functions[i].stored;
			comparator->argument_kind = inline_functions[i].argument;
			break;
		}
	}
	if (comparator->kind == KI_COMPARE_TEXT &&
		ki_collation_is_bytewise(comparator->collation))
		comparator->kind = KI_COMPARE_BYTES;
}

/*
 * Sets up the comparison of a key column with arguments of another type of
 * its family.  The function is looked up in the current memory context.
 */
void
ki_comparator_init(KiComparator *comparator, const KiIndex *index, int column,
				   Oid argument_type)
{
	Relation rel = index->rel;
	Oid function =
		get_opfamily_proc(rel->rd_opfamily[column], rel->rd_opcintype[column],
						  argument_type, KI_COMPARE_PROC);

	if (!OidIsValid(function))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("column %d of index \"%s\" cannot be compared with type %s",
						column + 1, RelationGetRelationName(rel),
						format_type_be(argument_type)),
				 errhint(
					 "Add support function 1 for these types to the operator family.")));

	*comparator = index->columns[column].comparator;
	comparator->argument_type = argument_type;
	comparator->function = palloc(sizeof(FmgrInfo));
	fmgr_info(function, comparator->function);
	choose_kind(comparator);
}

static void
describe_column(KiIndex *index, int number)
{
	Relation rel = index->rel;
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), number);
	KiColumn *column = &index->columns[number];
	KiComparator *comparator = &column->comparator;

	column->length = attribute->attlen;
	column->alignment = att_align_nominal(1, attribute->attalign);
	column->by_value = attribute->attbyval;
	if (number >= index->nkeys)
		return;

	comparator->descending = (rel->rd_indoption[number] & INDOPTION_DESC) != 0;
	comparator->nulls_first =
		(rel->rd_indoption[number] & INDOPTION_NULLS_FIRST) != 0;
	comparator->argument_type = rel->rd_opcintype[number];
	comparator->collation = rel->rd_indcollation[number];
	comparator->function =
		index_getprocinfo(rel, (AttrNumber) (number + 1), KI_COMPARE_PROC);
	choose_kind(comparator);
}

static int
plain_info(const KiIndex *index)
{
	Size size = sizeof(IndexTupleData);

	for (int i = 0; i < index->ncolumns; i++)
	{
		if (index->columns[i].length < 0)
			return -1;
		size = TYPEALIGN(index->columns[i].alignment, size) +
			   index->columns[i].length;
	}
	return (int) MAXALIGN(size);
}

/*
 * Describes an index from the catalogs alone, so its file may be empty.  The
 * result is palloc'd, and holds for as long as the relation is open.
 */
KiIndex *
ki_index_describe(Relation rel)
{
	int ncolumns = IndexRelationGetNumberOfAttributes(rel);
	KiIndex *index = palloc0(ki_index_size(ncolumns));

	index->rel = rel;
	index->format = new_format;
	index->ncolumns = ncolumns;
	index->nkeys = IndexRelationGetNumberOfKeyAttributes(rel);
	for (int i = 0; i < ncolumns; i++)
		describe_column(index, i);
	index->plain_info = plain_info(index);
	return index;
}

/* This reads the catalogs, so the caller must hold no page. */
KiImages
ki_look_up_images(const KiIndex *index)
{
	AssertNoPageLocked();
	if (index->ncolumns == index->nkeys &&
		ki_index_has_equal_images(index->rel))
		return KI_IMAGES_EQUAL;
	return KI_IMAGES_MAY_DIFFER;
}

/* Raises the error for a broken rule.  "index" is NULL during replay. */
void
ki_report_damage(const KiIndex *index, BlockNumber block, const char *format,
				 ...)
{
	char problem[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);

	if (index == NULL)
		ereport(ERROR, (errcode(ERRCODE_INDEX_CORRUPTED),
						errmsg("killidx index is damaged at block %u: %s",
							   block, problem)));
	ereport(ERROR,
			(errcode(ERRCODE_INDEX_CORRUPTED),
			 errmsg("index \"%s\" is damaged at block %u: %s",
					RelationGetRelationName(index->rel), block, problem),
			 errhint("REINDEX repairs the index.")));
}
