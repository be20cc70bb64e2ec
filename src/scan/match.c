/*
 * match.c
 *	  Tries entries against a scan's conditions.
 *
 * From any one entry, the rules tell where the next match can be.  That is how
 * arrays and skip scans advance, and it needs no state: a scan can turn round,
 * go back to a saved position or pass to another worker with only its cursor.
 */
#include "postgres.h"

#include "format/compare.h"
#include "format/values.h"
#include "scan/match.h"

/* The TID that puts a key at one side of all the entries equal to it. */
static inline KiTid
tid_at(int side)
{
	return side == KI_LOW ? KI_TID_BEFORE_ALL : KI_TID_AFTER_ALL;
}

/*
 * Adds columns to a key until it is at one side of all the matches that begin
 * with the columns that it has.
 */
void
ki_extend_to_edge(const KiConditions *conditions, KiKey *key, int side)
{
	bool inclusive = true;

	while (inclusive && key->nterms < conditions->nrules)
	{
		const KiRule *rule = &conditions->rules[key->nterms];
		const KiEdge *edge = &rule->edges[side];

		if (rule->nvalues > 0 && !edge->present)
		{
			key->terms[key->nterms++] =
				rule->values[side == KI_LOW ? 0 : rule->nvalues - 1];
			continue;
		}
		if (!edge->present)
			break;

		key->terms[key->nterms++] = edge->term;
		inclusive = edge->inclusive;
		if (edge->nmore > 0)
		{
			for (int i = 0; i < edge->nmore; i++)
				key->terms[key->nterms++] = edge->more[i];
			inclusive = edge->more_inclusive;
			break;
		}
	}
	key->tid = tid_at(inclusive ? side : !side);
}

/*
 * Sets *end to the far side of the matches that have the same array elements as
 * "from".  With "contiguous_only" they also have the same values in the columns
 * that a skip scan steps through.  Returns false if "from" lacks such a column.
 */
bool
ki_find_range_end(const KiConditions *conditions, const KiKey *from,
				  bool backward, bool contiguous_only, KiKey *end)
{
	int nfixed = contiguous_only ? conditions->nrules - 1 : 0;

	while (nfixed < conditions->nrules &&
		   conditions->rules[nfixed].nvalues > 0)
		nfixed++;
	if (from->nterms < nfixed)
		return false;

	memcpy(end->terms, from->terms, nfixed * sizeof(KiTerm));
	end->nterms = nfixed;
	ki_extend_to_edge(conditions, end, backward ? KI_LOW : KI_HIGH);
	return true;
}

typedef struct Matcher
{
	const KiConditions *conditions;
	BlockNumber block;
	IndexTuple entry;
	int side; /* that the scan comes from */
	KiKey *key;
	KiStoredValues stored;
	int places[INDEX_MAX_KEYS]; /* of the entry's values in their sets */
} Matcher;

/* Positive if the scan comes to the term after the entry's value. */
static inline int
term_is_ahead(const Matcher *matcher, const KiTerm *term, int column)
{
	int order =
		ki_compare_term(term, &matcher->conditions->index->columns[column],
						matcher->stored[column]);

	return matcher->side == KI_LOW ? order : -order;
}

/* The value of a set that the scan comes to in this place. */
static inline const KiTerm *
set_value(const Matcher *matcher, const KiRule *rule, int place)
{
	return &rule->values[matcher->side == KI_LOW ? place :
												   rule->nvalues - 1 - place];
}

static void
take_prefix(Matcher *matcher, int ncolumns)
{
	for (int i = 0; i < ncolumns; i++)
		ki_term_from_stored(&matcher->key->terms[i],
							&matcher->conditions->index->columns[i],
							matcher->stored[i]);
	matcher->key->nterms = ncolumns;
}

/* Completes the key to the first match that there can be with its columns. */
static KiMatch
seek_first_match(Matcher *matcher)
{
	ki_extend_to_edge(matcher->conditions, matcher->key, matcher->side);
	return KI_MATCH_SEEK;
}

/* Seeks a value of a column, within the entry's values for those before. */
static KiMatch
seek_value(Matcher *matcher, int column, const KiTerm *value)
{
	take_prefix(matcher, column);
	matcher->key->terms[matcher->key->nterms++] = *value;
	return seek_first_match(matcher);
}

/* The entry's first columns have no more matches, so one of them must move. */
static KiMatch
seek_next_prefix(Matcher *matcher, int ncolumns)
{
	for (int column = ncolumns - 1; column >= 0; column--)
	{
		const KiRule *rule = &matcher->conditions->rules[column];

		if (rule->nvalues == 0)
		{
			take_prefix(matcher, column + 1);
			matcher->key->tid = tid_at(!matcher->side);
			return KI_MATCH_SEEK;
		}
		if (matcher->places[column] + 1 < rule->nvalues)
			return seek_value(matcher, column,
							  set_value(matcher, rule,
										matcher->places[column] + 1));
	}
	return KI_MATCH_END;
}

static KiMatch
match_set(Matcher *matcher, const KiRule *rule, int column)
{
	int low = 0;
	int high = rule->nvalues;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int ahead =
			term_is_ahead(matcher, set_value(matcher, rule, middle), column);

		if (ahead == 0)
		{
			matcher->places[column] = middle;
			return KI_MATCH_PASS;
		}
		if (ahead < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == rule->nvalues)
		return seek_next_prefix(matcher, column);
	return seek_value(matcher, column, set_value(matcher, rule, low));
}

/*
 * Does the entry lie outside the edge on one side of a column's range?  Only
 * this reads the columns into which a row comparison goes on.
 */
static pg_attribute_always_inline bool
is_outside_edge(Matcher *matcher, const KiRule *rule, int column, int side)
{
	const KiEdge *edge = &rule->edges[side];
	bool inclusive;
	int ahead;

	if (!edge->present)
		return false;
	inclusive = edge->inclusive;
	ahead = term_is_ahead(matcher, &edge->term, column);
	if (ahead == 0 && edge->nmore > 0)
	{
		ki_locate_values(matcher->conditions->index, matcher->block,
						 matcher->entry, column + 1 + edge->nmore,
						 matcher->stored);
		for (int i = 0; ahead == 0 && i < edge->nmore; i++)
			ahead = term_is_ahead(matcher, &edge->more[i], column + 1 + i);
		inclusive = edge->more_inclusive;
	}
	return ahead == 0 ? !inclusive : (ahead > 0) == (side == matcher->side);
}

static KiMatch
match_edges(Matcher *matcher, const KiRule *rule, int column)
{
	if (is_outside_edge(matcher, rule, column, matcher->side))
	{
		take_prefix(matcher, column);
		return seek_first_match(matcher);
	}
	if (is_outside_edge(matcher, rule, column, !matcher->side))
		return seek_next_prefix(matcher, column);
	return KI_MATCH_PASS;
}

/* The matches go on while the last rule's column stays at its value or in its range. */
static void
find_end_of_matches(Matcher *matcher)
{
	int last = matcher->conditions->nrules - 1;
	const KiRule *rule = &matcher->conditions->rules[last];

	take_prefix(matcher, rule->nvalues > 0 ? last + 1 : last);
	ki_extend_to_edge(matcher->conditions, matcher->key, !matcher->side);
}

/*
 * There is at least one rule.  Unless the scan is at its end, *key is set, and
 * lies beyond the entry.  It points into the entry.
 */
KiMatch
ki_match_rules(const KiConditions *conditions, BlockNumber block,
			   IndexTuple entry, bool backward, KiKey *key)
{
	Matcher matcher;

	matcher.conditions = conditions;
	matcher.block = block;
	matcher.entry = entry;
	matcher.side = backward ? KI_HIGH : KI_LOW;
	matcher.key = key;
	ki_locate_values(conditions->index, block, entry, conditions->nrules,
					 matcher.stored);

	for (int column = 0; column < conditions->nrules; column++)
	{
		const KiRule *rule = &conditions->rules[column];
		KiMatch match = match_edges(&matcher, rule, column);

		if (match == KI_MATCH_PASS && rule->nvalues > 0)
			match = match_set(&matcher, rule, column);
		if (match != KI_MATCH_PASS)
			return match;
	}
	find_end_of_matches(&matcher);
	return KI_MATCH_PASS;
}

/* The sign of (term - stored), with no call for the commonest types. */
static pg_attribute_always_inline int
compare_term(const KiTerm *term, const KiColumn *column, const char *stored)
{
	const KiComparator *comparator = term->comparator;
	int64 number;

	if (!KI_IS_INTEGER_KIND(comparator->kind) || term->isnull ||
		stored == NULL || comparator->descending)
		return ki_compare_term(term, column, stored);
	number = ki_stored_integer(comparator->kind, stored);
	return (term->number > number) - (term->number < number);
}

static pg_attribute_always_inline bool
is_in_set(const KiRule *rule, const KiColumn *column, const char *stored)
{
	int low = 0;
	int high = rule->nvalues;

	if (high == 1)
		return compare_term(rule->values, column, stored) == 0;
	while (low < high)
	{
		int middle = low + (high - low) / 2;
		int order = compare_term(&rule->values[middle], column, stored);

		if (order == 0)
			return true;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

static pg_attribute_always_inline bool
is_in_range(const KiRule *rule, const KiColumn *column, const char *stored)
{
	const KiEdge *low = &rule->edges[KI_LOW];
	const KiEdge *high = &rule->edges[KI_HIGH];

	return (!low->present ||
			compare_term(&low->term, column, stored) < (int) low->inclusive) &&
		   (!high->present || compare_term(&high->term, column, stored) >=
								  (int) !high->inclusive);
}

static pg_attribute_always_inline bool
passes_rules(const KiConditions *conditions, BlockNumber block,
			 IndexTuple entry)
{
	KiValueReader reader = ki_read_values(conditions->index, block, entry);

	for (int i = 0; i < conditions->nrules; i++)
	{
		const KiRule *rule = &conditions->rules[i];
		const KiColumn *column = &conditions->index->columns[i];
		const char *stored = ki_next_value(&reader, i);

		if (!(rule->nvalues > 0 ? is_in_set(rule, column, stored) :
								  is_in_range(rule, column, stored)))
			return false;
	}
	return true;
}

/*
 * Tries a leaf's entries in turn, from "from" towards "stop", which is not tried.
 * Returns the first that passes the rules, or else "stop".  Unlike ki_match_rules
 * it makes no key, and so costs less for each entry.
 */
OffsetNumber
ki_find_match(const KiConditions *conditions, Page page, OffsetNumber from,
			  OffsetNumber stop)
{
	const BlockNumber block = ki_page_block(page);
	const int step = from < stop ? 1 : -1;
	int offset = from;

	while (offset != stop &&
		   !passes_rules(conditions, block,
						 ki_item(conditions->index, page, offset).tuple))
		offset += step;
	return offset;
}

/* The sign of (stored - term) in SQL's order.  Neither is null. */
static int
sql_order(const KiIndex *index, const KiTerm *term, int column,
		  const char *stored)
{
	int order = ki_compare_term(term, &index->columns[column], stored);

	return term->comparator->descending ? order : -order;
}

static bool
satisfies(StrategyNumber strategy, int order)
{
	switch (strategy)
	{
		case BTLessStrategyNumber:
			return order < 0;
		case BTLessEqualStrategyNumber:
			return order <= 0;
		case BTGreaterEqualStrategyNumber:
			return order >= 0;
		case BTGreaterStrategyNumber:
			return order > 0;
		default:
			return order == 0;
	}
}

/* The first unequal pair decides, and a null before that fails. */
static bool
passes_row(const KiIndex *index, const KiFilter *filter, const char **stored)
{
	int order = 0;

	for (int i = 0; i < filter->nterms && order == 0; i++)
	{
		int column = filter->row_columns[i];

		if (filter->terms[i].isnull || stored[column] == NULL)
			return false;
		order = sql_order(index, &filter->terms[i], column, stored[column]);
	}
	return satisfies(filter->strategy, order);
}

static bool
passes_any(const KiIndex *index, const KiFilter *filter, const char *stored)
{
	for (int i = 0; i < filter->nterms && stored != NULL; i++)
	{
		if (satisfies(filter->strategy, sql_order(index, &filter->terms[i],
												  filter->column, stored)))
			return true;
	}
	return false;
}

bool
ki_passes_filters(const KiConditions *conditions, BlockNumber block,
				  IndexTuple entry)
{
	const KiIndex *index = conditions->index;
	KiStoredValues stored;

	ki_locate_values(index, block, entry, index->nkeys, stored);
	for (int i = 0; i < conditions->nfilters; i++)
	{
		const KiFilter *filter = &conditions->filters[i];

		if (filter->row_columns != NULL ?
				!passes_row(index, filter, stored) :
				!passes_any(index, filter, stored[filter->column]))
			return false;
	}
	return true;
}
