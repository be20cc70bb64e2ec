/*
 * disorder.c
 *	  Reports entries that are out of order.
 *
 * Unlike other damage, this can happen with every byte intact: it is enough
 * for a comparison function to change its mind.  The usual cause is a new
 * version of the library behind a collation.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "format/disorder.h"

/* The first collation of the index that a library defines, or InvalidOid. */
static Oid
changeable_collation(const KiIndex *index)
{
	for (int i = 0; i < index->nkeys; i++)
	{
		const KiComparator *comparator = &index->columns[i].comparator;

		if (comparator->kind != KI_COMPARE_BYTES &&
			OidIsValid(comparator->collation) &&
			!ki_collation_is_bytewise(comparator->collation))
			return comparator->collation;
	}
	return InvalidOid;
}

/* Like ki_report_damage, but names the collation that is likely to blame. */
void
ki_report_disorder(const KiIndex *index, BlockNumber block, const char *format,
				   ...)
{
	Oid collation = changeable_collation(index);
	char problem[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);

	if (!OidIsValid(collation))
		ki_report_damage(index, block, "%s", problem);
	ereport(ERROR,
			(errcode(ERRCODE_INDEX_CORRUPTED),
			 errmsg("index \"%s\" is damaged at block %u: %s",
					RelationGetRelationName(index->rel), block, problem),
			 errdetail("The likely cause is that the order of collation \"%s\" has changed since the index was built, as it can when the C library or ICU is upgraded.",
					   get_collation_name(collation)),
			 errhint(
				 "REINDEX this index, and all others that use the collation.")));
}
