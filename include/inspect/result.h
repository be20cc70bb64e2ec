/*
 * result.h
 *	  Checks the result columns that a function was declared with.
 */
#ifndef KILLIDX_INSPECT_RESULT_H
#define KILLIDX_INSPECT_RESULT_H

#include "access/tupdesc.h"
#include "fmgr.h"

extern TupleDesc ki_result_columns(FunctionCallInfo fcinfo, const Oid *types,
								   int count);

#endif /* KILLIDX_INSPECT_RESULT_H */
