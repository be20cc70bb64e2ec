/*
 * time_zone.c
 *	  Restates arguments whose comparison with a column rests on the time zone.
 *
 * To compare a local time (a timestamp or a date) with an instant (a
 * timestamptz), the server converts the local time.  Where the clocks skip an
 * hour, that does not keep the order: 02:30 becomes 03:30, which is after 03:00.
 * A search needs an order, so we give it values of the column's own type.  Those
 * are also compared without a function call.
 */
#include "postgres.h"

#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "scan/time_zone.h"

/* An instant may lie just outside the type's range.  It is only compared. */
static TimestampTz
instant_of_timestamp(Timestamp local)
{
	struct pg_tm fields;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(local) ||
		timestamp2tm(local, NULL, &fields, &fraction, NULL, NULL) != 0)
		return local;
	return local +
		   DetermineTimeZoneOffset(&fields, session_timezone) * USECS_PER_SEC;
}

static TimestampTz
instant_of_date(DateADT date)
{
	if (DATE_NOT_FINITE(date))
		return DATE_IS_NOEND(date) ? DT_NOEND : DT_NOBEGIN;
	if (date >= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE)
		return END_TIMESTAMP;
	return instant_of_timestamp(date * USECS_PER_DAY);
}

/* Converts a local time that is to be compared with a column of instants. */
void
ki_convert_to_instant(KiTerm *term, const KiColumn *column)
{
	Oid function = term->comparator->function->fn_oid;
	TimestampTz instant;

	if (term->isnull || column->comparator.kind != KI_COMPARE_INT64)
		return;
	if (function == F_TIMESTAMPTZ_CMP_TIMESTAMP)
		instant = instant_of_timestamp(DatumGetTimestamp(term->value));
	else if (function == F_TIMESTAMPTZ_CMP_DATE)
		instant = instant_of_date(DatumGetDateADT(term->value));
	else
		return;
	ki_term_init(term, &column->comparator, TimestampTzGetDatum(instant),
				 false);
}

/*
 * Sets *value to what the term's instant is on a clock that has the UTC offset of
 * so many days earlier.  Returns whether the server takes that to equal the term.
 */
static bool
try_local_time(const KiTerm *term, int days_earlier, Datum *value)
{
	FmgrInfo *compare = term->comparator->function;
	bool is_date = compare->fn_oid == F_DATE_CMP_TIMESTAMPTZ;
	TimestampTz instant = DatumGetTimestampTz(term->value);
	struct pg_tm fields;
	fsec_t fraction;
	Timestamp local;
	int offset;

	if (TIMESTAMP_NOT_FINITE(instant))
	{
		DateADT date = instant == DT_NOEND ? DATEVAL_NOEND : DATEVAL_NOBEGIN;

		*value = is_date ? DateADTGetDatum(date) : term->value;
		return true;
	}
	if (timestamp2tm(instant - days_earlier * USECS_PER_DAY, &offset, &fields,
					 &fraction, NULL, NULL) != 0)
		return false;

	local = instant - offset * USECS_PER_SEC;
	*value = is_date ? DateADTGetDatum((DateADT) (local / USECS_PER_DAY)) :
					   TimestampGetDatum(local);
	return IS_VALID_TIMESTAMP(local) &&
		   DatumGetInt32(FunctionCall2(compare, *value, term->value)) == 0;
}

/*
 * Lists the column's values that equal an instant, earliest first, and returns
 * how many they are.  The server reads a skipped time with the UTC offset from
 * before the change, and no change has skipped more than a day.
 *
 * If there are fewer than two, all values that are less than the instant sort
 * before all that are greater.  Otherwise, those between the two may be either.
 */
int
ki_find_local_times(const KiTerm *term, const KiColumn *column, KiTerm *times)
{
	int count = 0;

	Assert(ki_needs_local_times(term));
	for (int days_earlier = 1; days_earlier >= 0; days_earlier--)
	{
		Datum value;

		if (try_local_time(term, days_earlier, &value))
			ki_term_init(&times[count++], &column->comparator, value, false);
	}
	return count == 2 && times[0].number == times[1].number ? 1 : count;
}
