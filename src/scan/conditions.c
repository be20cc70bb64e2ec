/*
 * conditions.c
 *	  Turns scan keys into rules and filters.
 *
 * Several conditions on one column are combined if their arguments can be
 * compared with each other.  If not, the later one becomes a filter.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "scan/arguments.h"
#include "scan/match.h"
#include "scan/time_zone.h"
#include "scan/row_bound.h"

/* Everything is allocated in, or under, the current memory context. */
void
ki_conditions_init(KiConditions *conditions, const KiIndex *index, int nkeys)
{
	conditions->index = index;
	conditions->rules = palloc(index->nkeys * sizeof(KiRule));
	conditions->filters = palloc(nkeys * sizeof(KiFilter));
	conditions->scan_context = CurrentMemoryContext;
	conditions->rescan_context = NULL;
	conditions->comparators = NIL;
}

void
ki_conditions_free(KiConditions *conditions)
{
	if (conditions->rescan_context != NULL)
		MemoryContextDelete(conditions->rescan_context);
	ki_forget_comparators(conditions);
	pfree(conditions->filters);
	pfree(conditions->rules);
}

/* Columns that are passed over get an open range. */
static inline KiRule *
rule_for(KiConditions *conditions, int column)
{
	while (conditions->nrules <= column)
	{
		KiRule *rule = &conditions->rules[conditions->nrules++];

		rule->nvalues = 0;
		rule->edges[KI_LOW].present = rule->edges[KI_HIGH].present = false;
	}
	return &conditions->rules[column];
}

static void
add_filter(KiConditions *conditions, StrategyNumber strategy, int column,
		   const KiTerm *terms, int nterms)
{
	KiFilter *filter = &conditions->filters[conditions->nfilters++];
	Size size = nterms * sizeof(KiTerm);
	KiTerm *copy = MemoryContextAllocHuge(ki_rescan_context(conditions), size);

	*filter =
		(KiFilter){strategy, column, NULL, memcpy(copy, terms, size), nterms};
}

/* A set that has lost all its values matches nothing. */
static void
shrink_set(KiConditions *conditions, KiRule *rule, int nvalues)
{
	rule->nvalues = nvalues;
	if (nvalues == 0)
		conditions->impossible = true;
}

static void
intersect_set(KiConditions *conditions, int column, const KiTerm *terms,
			  int nterms)
{
	KiRule *rule = &conditions->rules[column];
	KiArgumentOrder order;
	int kept = 0;

	if (!ki_find_argument_order(&order, conditions, column, rule->values,
								terms))
	{
		add_filter(conditions, BTEqualStrategyNumber, column, terms, nterms);
		return;
	}
	for (int i = 0; i < rule->nvalues; i++)
	{
		if (bsearch_arg(&rule->values[i], terms, nterms, sizeof(KiTerm),
						ki_compare_arguments, &order) != NULL)
			rule->values[kept++] = rule->values[i];
	}
	shrink_set(conditions, rule, kept);
}

/* Applies "=", "= ANY" or IS NULL.  No range has been applied yet. */
static void
add_set(KiConditions *conditions, ScanKey key)
{
	int column = key->sk_attno - 1;
	KiRule *rule = rule_for(conditions, column);
	KiTerm another;
	KiTerm *terms = rule->nvalues == 0 ? &rule->only : &another;
	int nterms = 1;

	if (key->sk_flags & SK_SEARCHARRAY)
		nterms = ki_terms_from_array(&terms, conditions, key);
	else
		ki_term_from_key(terms, conditions, key);
	nterms = ki_restate_set(&terms, nterms, conditions, column);

	if (rule->nvalues > 0 && nterms > 0)
		intersect_set(conditions, column, terms, nterms);
	else
	{
		rule->values = terms;
		shrink_set(conditions, rule, nterms);
	}
}

/* Is a value inside an edge, given the sign of (value - edge)? */
static bool
is_inside(int order, int side, bool inclusive)
{
	return order == 0 ? inclusive : (order > 0) == (side == KI_LOW);
}

/*
 * Of two edges at the same value, is the new one at least as tight?  A row
 * comparison is looser than an exclusive edge, and tighter than an inclusive one.
 */
static bool
wins_tie(KiConditions *conditions, int column, int side, const KiEdge *edge,
		 const KiEdge *old)
{
	if (!old->inclusive || !edge->inclusive)
		return !edge->inclusive;
	for (int i = 0; i < Min(edge->nmore, old->nmore); i++)
	{
		KiArgumentOrder order;
		int sign;

		if (!ki_find_argument_order(&order, conditions, column + 1 + i,
									&edge->more[i], &old->more[i]))
			break;
		sign = ki_compare_arguments(&edge->more[i], &old->more[i], &order);
		if (sign != 0)
			return is_inside(sign, side, false);
	}
	return edge->nmore > old->nmore;
}

/* Keeps the tighter edge.  Returns false if the two cannot be compared. */
static bool
tighten_edge(KiConditions *conditions, int column, int side,
			 const KiEdge *edge)
{
	KiEdge *old = &conditions->rules[column].edges[side];
	KiArgumentOrder order;

	if (old->present && !ki_find_argument_order(&order, conditions, column,
												&edge->term, &old->term))
		return false;
	if (!old->present ||
		is_inside(ki_compare_arguments(&edge->term, &old->term, &order), side,
				  wins_tie(conditions, column, side, edge, old)))
		*old = *edge;
	return true;
}

/* Drops the values outside an edge.  Returns false if they cannot be compared. */
static bool
trim_set(KiConditions *conditions, int column, int side, const KiEdge *edge)
{
	KiRule *rule = &conditions->rules[column];
	KiArgumentOrder order;
	bool edge_is_in_set = false;
	int kept = 0;

	if (!ki_find_argument_order(&order, conditions, column, rule->values,
								&edge->term))
		return false;
	for (int i = 0; i < rule->nvalues; i++)
	{
		int sign = ki_compare_arguments(&rule->values[i], &edge->term, &order);

		edge_is_in_set |= sign == 0;
		if (is_inside(sign, side, edge->inclusive))
			rule->values[kept++] = rule->values[i];
	}

	/* A set has an edge only where a row comparison divides its last value. */
	if (kept < rule->nvalues)
		rule->edges[side].present = false;
	if (edge_is_in_set && edge->nmore > 0)
		tighten_edge(conditions, column, side, edge);
	shrink_set(conditions, rule, kept);
	return true;
}

/* Returns false if the edge could not be compared with what is there. */
static bool
add_edge(KiConditions *conditions, int column, int side, const KiEdge *edge)
{
	if (conditions->impossible)
		return true;
	if (rule_for(conditions, column)->nvalues > 0)
		return trim_set(conditions, column, side, edge);
	return tighten_edge(conditions, column, side, edge);
}

/* Nulls are all at one end of a column, so to leave them out is an edge. */
static void
add_not_null(KiConditions *conditions, int column)
{
	const KiComparator *comparator =
		&conditions->index->columns[column].comparator;
	KiEdge edge = {.present = true, .inclusive = false};

	ki_term_init(&edge.term, comparator, (Datum) 0, true);
	add_edge(conditions, column, comparator->nulls_first ? KI_LOW : KI_HIGH,
			 &edge);
}

static bool
is_greater(StrategyNumber strategy)
{
	return strategy == BTGreaterStrategyNumber ||
		   strategy == BTGreaterEqualStrategyNumber;
}

static bool
is_inclusive(StrategyNumber strategy)
{
	return strategy == BTLessEqualStrategyNumber ||
		   strategy == BTGreaterEqualStrategyNumber;
}

static int
side_of(const KiConditions *conditions, int column, StrategyNumber strategy)
{
	return is_greater(strategy) !=
				   conditions->index->columns[column].comparator.descending ?
			   KI_LOW :
			   KI_HIGH;
}

/* Applies an inequality.  With ANY, only the loosest element matters. */
static void
add_inequality(KiConditions *conditions, ScanKey key)
{
	int column = key->sk_attno - 1;
	int side = side_of(conditions, column, key->sk_strategy);
	KiEdge edge = {.present = true,
				   .inclusive = is_inclusive(key->sk_strategy)};
	KiTerm argument;
	bool exact;

	if (key->sk_flags & SK_SEARCHARRAY)
	{
		KiTerm *terms;
		int nterms = ki_terms_from_array(&terms, conditions, key);

		if (nterms == 0)
		{
			conditions->impossible = true;
			return;
		}
		argument = terms[side == KI_LOW ? 0 : nterms - 1];
	}
	else
		ki_term_from_key(&argument, conditions, key);

	edge.term = argument;
	exact = ki_restate_bound(&edge.term, conditions, column, side);
	edge.inclusive |= !exact;
	if (!add_edge(conditions, column, side, &edge) || !exact)
		add_filter(conditions, key->sk_strategy, column, &argument, 1);
	add_not_null(conditions, column);
}

/* Do the rules leave the column only this value? */
static bool
is_only_value(KiConditions *conditions, int column, const KiTerm *term)
{
	const KiRule *rule = rule_for(conditions, column);
	KiArgumentOrder order;

	return rule->nvalues == 1 &&
		   ki_find_argument_order(&order, conditions, column, rule->values,
								  term) &&
		   ki_compare_arguments(rule->values, term, &order) == 0;
}

/*
 * Makes an edge of a row's members from "first" on, for as long as they are
 * non-null and in successive columns of one direction.
 */
static void
add_row_edge(KiConditions *conditions, const KiFilter *row, int first)
{
	int column = row->row_columns[first];
	int side = side_of(conditions, column, row->strategy);
	KiTerm *bounds = MemoryContextAlloc(ki_rescan_context(conditions),
										row->nterms * sizeof(KiTerm));
	KiEdge edge = {.present = true, .inclusive = true, .more = bounds + 1};
	bool exact = true;
	int count = 0;

	for (int i = first; exact && i < row->nterms; i++)
	{
		if (row->row_columns[i] != column + count ||
			side_of(conditions, column + count, row->strategy) != side)
			break;
		bounds[count] = row->terms[i];
		exact =
			ki_restate_bound(&bounds[count], conditions, column + count, side);
		count++;
	}

	edge.term = bounds[0];
	edge.nmore = count - 1;

	/* What equals the edge is left to the next member, and fails if that is null. */
	if (!exact)
		edge.more_inclusive = true;
	else if (first + count < row->nterms)
		edge.more_inclusive = !row->terms[first + count].isnull;
	else
		edge.more_inclusive = is_inclusive(row->strategy);
	if (edge.nmore == 0)
		edge.inclusive = edge.more_inclusive;
	add_edge(conditions, column, side, &edge);
	add_not_null(conditions, column);
}

/*
 * A comparison that gets as far as a null member fails.  So the row ends before
 * that member, and what equals the shorter row does not pass.
 */
static void
end_row_at_null(KiFilter *row)
{
	for (int i = 1; i < row->nterms; i++)
	{
		if (!row->terms[i].isnull)
			continue;
		row->nterms = i;
		row->strategy = row->strategy < BTEqualStrategyNumber ?
							BTLessStrategyNumber :
							BTGreaterStrategyNumber;
	}
}

/* The filter decides.  The edge only saves reading what cannot pass it. */
static void
add_row_comparison(KiConditions *conditions, ScanKey header)
{
	ScanKey members = (ScanKey) DatumGetPointer(header->sk_argument);
	KiFilter *row = &conditions->filters[conditions->nfilters++];
	int first = 0;
	int count = 1;
	KiTerm *terms;
	int *columns;

	while (!(members[count - 1].sk_flags & SK_ROW_END))
		count++;
	terms = MemoryContextAlloc(ki_rescan_context(conditions),
							   count * sizeof(KiTerm));
	columns =
		MemoryContextAlloc(ki_rescan_context(conditions), count * sizeof(int));
	for (int i = 0; i < count; i++)
	{
		ki_term_from_key(&terms[i], conditions, &members[i]);
		columns[i] = members[i].sk_attno - 1;
	}
	*row = (KiFilter){header->sk_strategy, columns[0], columns, terms, count};
	end_row_at_null(row);

	/* A member that must equal its column leaves the decision to the next. */
	while (first < row->nterms - 1 && !terms[first].isnull &&
		   is_only_value(conditions, columns[first], &terms[first]))
		first++;
	if (terms[first].isnull)
		conditions->impossible = true;
	else
		add_row_edge(conditions, row, first);
}

static inline bool
makes_set(ScanKey key)
{
	return (key->sk_flags & SK_SEARCHNULL) ||
		   (key->sk_strategy == BTEqualStrategyNumber &&
			!(key->sk_flags & SK_SEARCHNOTNULL));
}

static void
add_range(KiConditions *conditions, ScanKey key)
{
	if (key->sk_flags & SK_ROW_HEADER)
		add_row_comparison(conditions, key);
	else if (key->sk_flags & SK_SEARCHNOTNULL)
		add_not_null(conditions, key->sk_attno - 1);
	else
		add_inequality(conditions, key);
}

static bool
is_contiguous(const KiConditions *conditions)
{
	int last = conditions->nrules - 1;

	for (int i = 0; i < last; i++)
	{
		const KiRule *rule = &conditions->rules[i];

		if (rule->nvalues != 1 || rule->edges[KI_LOW].present ||
			rule->edges[KI_HIGH].present)
			return false;
	}
	return last < 0 || conditions->rules[last].nvalues <= 1;
}

static bool
skips_column(const KiConditions *conditions)
{
	for (int i = 0; i < conditions->nrules - 1; i++)
	{
		if (conditions->rules[i].nvalues == 0)
			return true;
	}
	return false;
}

/*
 * The commonest conditions are one "=" for each of the first columns, and need
 * no combining.  Returns false, with no rule made, for any others.
 */
static bool
set_lookup(KiConditions *conditions, ScanKey keys, int nkeys)
{
	for (int i = 0; i < nkeys; i++)
	{
		KiRule *rule = &conditions->rules[i];

		if (keys[i].sk_flags != 0 || keys[i].sk_attno != i + 1 ||
			keys[i].sk_strategy != BTEqualStrategyNumber)
			return false;
		ki_term_from_key(&rule->only, conditions, &keys[i]);
		if (ki_needs_local_times(&rule->only))
			return false;
		rule->nvalues = 1;
		rule->values = &rule->only;
		rule->edges[KI_LOW].present = rule->edges[KI_HIGH].present = false;
		conditions->ends[KI_LOW].terms[i] = rule->only;
		conditions->ends[KI_HIGH].terms[i] = rule->only;
	}
	conditions->nrules = nkeys;
	conditions->ends[KI_LOW].nterms = conditions->ends[KI_HIGH].nterms = nkeys;
	conditions->ends[KI_LOW].tid = KI_TID_BEFORE_ALL;
	conditions->ends[KI_HIGH].tid = KI_TID_AFTER_ALL;
	conditions->contiguous = true;
	conditions->skips = false;
	return true;
}

/* The terms point into the keys' arguments, which last until the next rescan. */
void
ki_conditions_set(KiConditions *conditions, ScanKey keys, int nkeys)
{
	if (conditions->rescan_context != NULL)
		MemoryContextReset(conditions->rescan_context);
	conditions->impossible = false;
	conditions->nrules = conditions->nfilters = 0;
	if (set_lookup(conditions, keys, nkeys))
		return;

	for (int i = 0; i < nkeys && !conditions->impossible; i++)
	{
		/* Our operators are all strict. */
		if ((keys[i].sk_flags &
			 (SK_ISNULL | SK_SEARCHNULL | SK_SEARCHNOTNULL)) == SK_ISNULL)
			conditions->impossible = true;
		else if (makes_set(&keys[i]))
			add_set(conditions, &keys[i]);
	}
	for (int i = 0; i < nkeys && !conditions->impossible; i++)
	{
		if (!makes_set(&keys[i]))
			add_range(conditions, ki_carried_row(&keys[i]));
	}
	if (conditions->impossible)
		return;

	conditions->contiguous = is_contiguous(conditions);
	conditions->skips = !conditions->contiguous && skips_column(conditions);
	for (int side = KI_LOW; side <= KI_HIGH; side++)
	{
		conditions->ends[side].nterms = 0;
		ki_extend_to_edge(conditions, &conditions->ends[side], side);
	}
}
