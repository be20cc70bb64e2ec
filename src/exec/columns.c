/*
 * columns.c
 *	  Works out which columns of a stored row are at fixed offsets.
 */
#include "postgres.h"

#include "nodes/primnodes.h"

#include "exec/columns.h"

/* Adds the column with this attribute number, if its offset is fixed. */
static bool
add_column(KiFixedColumns *fixed, TupleDesc row_type, int number)
{
	Form_pg_attribute attribute = NULL;
	Size offset = 0;

	if (number < 1 || number > row_type->natts ||
		fixed->count == KI_MAX_FIXED_COLUMNS)
		return false;
	for (int i = 0; i < number; i++)
	{
		if (attribute != NULL)
			offset += attribute->attlen;
		attribute = TupleDescAttr(row_type, i);
		if (attribute->attlen <= 0)
			return false;
		offset = att_align_nominal(offset, attribute->attalign);
	}
	if (attribute->attisdropped || offset >= BLCKSZ)
		return false;

	fixed->columns[fixed->count++] =
		(KiFixedColumn){offset, attribute->attlen, attribute->attbyval};
	fixed->natts = Max(fixed->natts, number);
	return true;
}

void
ki_locate_all_columns(KiFixedColumns *fixed, TupleDesc row_type)
{
	*fixed = (KiFixedColumns){.usable = true};
	for (int number = 1; fixed->usable && number <= row_type->natts; number++)
		fixed->usable = add_column(fixed, row_type, number);
}

/* The result is usable only if every target is a plain column of the row. */
void
ki_locate_targets(KiFixedColumns *fixed, TupleDesc row_type, List *targets)
{
	*fixed = (KiFixedColumns){.usable = true};
	for (int i = 0; fixed->usable && i < list_length(targets); i++)
	{
		const Var *var =
			(const Var *) list_nth_node(TargetEntry, targets, i)->expr;

		fixed->usable = IsA(var, Var) && !IS_SPECIAL_VARNO(var->varno) &&
						add_column(fixed, row_type, var->varattno) &&
						TupleDescAttr(row_type, var->varattno - 1)->atttypid ==
							var->vartype;
	}
}
