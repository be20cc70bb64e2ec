/*
 * format.c
 *	  killidx_format.
 */
#include "postgres.h"

#include "inspect/target.h"

PG_FUNCTION_INFO_V1(killidx_format);

/* Formats are numbered from 1. */
#define NO_FORMAT 0

static void
note_format(KiTarget *target, void *argument)
{
	int *oldest = argument;
	int format = target->index->format;

	if (*oldest == NO_FORMAT || format < *oldest)
		*oldest = format;
}

/*
 * A partitioned index has the oldest format among its partitions, which tells
 * whether REINDEX would change any.  Without partitions it has none.
 */
Datum
killidx_format(PG_FUNCTION_ARGS)
{
	int oldest = NO_FORMAT;

	ki_visit_targets(PG_GETARG_OID(0), KI_SHOWS_SHAPE, note_format, &oldest);
	if (oldest == NO_FORMAT)
		PG_RETURN_NULL();
	PG_RETURN_INT32(oldest);
}
