/*
 * result.c
 *	  Forms the result rows of SQL functions.
 *
 * The library and the extension's SQL objects are replaced at different times,
 * so the declaration may come from the script of another release.  Forming a
 * row for columns that we do not expect would misread our values.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/lsyscache.h"

#include "base/result.h"

static bool
has_types(TupleDesc columns, const Oid *types, int count)
{
	if (columns->natts != count)
		return false;
	for (int i = 0; i < count; i++)
	{
		if (TupleDescAttr(columns, i)->atttypid != types[i])
			return false;
	}
	return true;
}

/* Returns the declared columns, or raises an error unless they have "types". */
TupleDesc
ki_result_columns(FunctionCallInfo fcinfo, const Oid *types, int count)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE ||
		!has_types(columns, types, count))
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("result columns of function %s do not match the killidx library",
						get_func_name(fcinfo->flinfo->fn_oid)),
				 errhint(
					 "Install the newest killidx release that this database has used, and run ALTER EXTENSION killidx UPDATE.")));
	return columns;
}

/* Forms the one row of a function whose declared columns must have "types". */
Datum
ki_result_row(FunctionCallInfo fcinfo, const Oid *types, Datum *values,
			  bool *isnull, int count)
{
	TupleDesc columns = ki_result_columns(fcinfo, types, count);

	return HeapTupleGetDatum(heap_form_tuple(columns, values, isnull));
}
