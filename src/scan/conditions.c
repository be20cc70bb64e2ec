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

static bool
trim_set(KiConditions *conditions, int column, int side, const KiEdge *edge)
{
	KiRule *rule = &conditions->rules[column];
	KiArgumentOrder order;
	int kept = 0;

	if (!ki_find_argument_order(&order, conditions, column, rule->values,
								&edge->term))
		return false;
	for (int i = 0; i < rule->nvalues; i++)
	{
		if (is_inside(ki_compare_arguments(&rule->values[i], &edge->term,
										   &order),
					  side, edge->inclusive))
			rule->values[kept++] = rule->values[i];
	}
	shrink_set(conditions, rule, kept);
	return true;
}

/* Returns false if the edge could not be compared with what is there. */
static bool
add_edge(KiConditions *conditions, int column, int side, const KiEdge *edge)
{
	KiRule *rule = rule_for(conditions, column);
	KiEdge *old = &rule->edges[side];
	KiArgumentOrder order;

	if (conditions->impossible)
		return true;
	if (rule->nvalues > 0)
		return trim_set(conditions, column, side, edge);
	if (old->present && !ki_find_argument_order(&order, conditions, column,
												&edge->term, &old->term))
		return false;
	if (!old->present ||
		is_inside(ki_compare_arguments(&edge->term, &old->term, &order), side,
				  old->inclusive && (!edge->inclusive || edge->nmore > 0)))
		*old = *edge;
	return true;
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

	if (key->sk_flags & SK_SEARCHARRAY)
	{
		KiTerm *terms;
		int nterms = ki_terms_from_array(&terms, conditions, key);

		if (nterms == 0)
		{
			conditions->impossible = true;
			return;
		}
		edge.term = terms[side == KI_LOW ? 0 : nterms - 1];
	}
	else
		ki_term_from_key(&edge.term, conditions, key);

	if (!add_edge(conditions, column, side, &edge))
		add_filter(conditions, key->sk_strategy, column, &edge.term, 1);
	add_not_null(conditions, column);
}

/* How many members are non-null and in successive columns of one direction? */
static int
count_ordered_members(const KiFilter *row)
{
	int count = 1;

	while (count < row->nterms && !row->terms[count].isnull &&
		   row->row_columns[count] == row->column + count &&
		   row->terms[count].comparator->descending ==
			   row->terms[0].comparator->descending)
		count++;
	return count;
}

/* The filter decides.  The edge only saves reading what cannot pass it. */
static void
add_row_comparison(KiConditions *conditions, ScanKey header)
{
	ScanKey members = (ScanKey) DatumGetPointer(header->sk_argument);
	KiFilter *row = &conditions->filters[conditions->nfilters++];
	KiEdge edge = {.present = true, .inclusive = true};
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
	if (terms[0].isnull)
	{
		conditions->impossible = true;
		return;
	}

	edge.term = terms[0];
	edge.nmore = count_ordered_members(row) - 1;
	edge.more = terms + 1;
	edge.more_inclusive =
		edge.nmore + 1 < count || is_inclusive(row->strategy);
	add_edge(conditions, row->column,
			 side_of(conditions, row->column, row->strategy), &edge);
	add_not_null(conditions, row->column);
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
is_one_run(const KiConditions *conditions)
{
	int last = conditions->nrules - 1;

	for (int i = 0; i < last; i++)
	{
		if (conditions->rules[i].nvalues != 1)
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

/* The terms point into the keys' arguments, which last until the next rescan. */
void
ki_conditions_set(KiConditions *conditions, ScanKey keys, int nkeys)
{
	if (conditions->rescan_context != NULL)
		MemoryContextReset(conditions->rescan_context);
	conditions->impossible = false;
	conditions->nrules = conditions->nfilters = 0;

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
			add_range(conditions, &keys[i]);
	}
	if (conditions->impossible)
		return;

	conditions->one_run = is_one_run(conditions);
	conditions->skips = !conditions->one_run && skips_column(conditions);
	for (int side = KI_LOW; side <= KI_HIGH; side++)
	{
		conditions->ends[side].nterms = 0;
		ki_extend_to_edge(conditions, &conditions->ends[side], side);
	}
}
