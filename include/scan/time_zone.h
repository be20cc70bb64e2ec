/*
 * time_zone.h
 *	  Restates arguments whose comparison with a column rests on the time zone.
 */
#ifndef KILLIDX_SCAN_TIME_ZONE_H
#define KILLIDX_SCAN_TIME_ZONE_H

#include "utils/fmgroids.h"

#include "format/key.h"

/* An instant in the hour after the clocks go forward has two local times. */
#define KI_MAX_LOCAL_TIMES 2

/* Is this an instant that is to be compared with a column of local times? */
static inline bool
ki_needs_local_times(const KiTerm *term)
{
	const KiComparator *comparator = term->comparator;

	return comparator->kind == KI_COMPARE_CALL && !term->isnull &&
		   (comparator->function->fn_oid == F_TIMESTAMP_CMP_TIMESTAMPTZ ||
			comparator->function->fn_oid == F_DATE_CMP_TIMESTAMPTZ);
}

extern void ki_convert_to_instant(KiTerm *term, const KiColumn *column);
extern int ki_find_local_times(const KiTerm *term, const KiColumn *column,
							   KiTerm *times);

#endif /* KILLIDX_SCAN_TIME_ZONE_H */
