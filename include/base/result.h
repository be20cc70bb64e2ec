/*
 * result.h
 *	  Forms the result rows of SQL functions.
 */
#ifndef KILLIDX_BASE_RESULT_H
#define KILLIDX_BASE_RESULT_H

#include "access/tupdesc.h"
#include "fmgr.h"

extern TupleDesc ki_result_columns(FunctionCallInfo fcinfo, const Oid *types,
								   int count);
extern Datum ki_result_row(FunctionCallInfo fcinfo, const Oid *types,
						   Datum *values, bool *isnull, int count);

#endif /* KILLIDX_BASE_RESULT_H */
