/*
 * result.c
 *	  Checks the result columns that a function was declared with.
 *
 * The library and the extension's SQL objects are replaced at different times,
 * so the declaration may come from the script of another release.  Forming a
 * row for columns that we do not expect would misread our values.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"

#include "inspect/result.h"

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
