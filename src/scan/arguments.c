/*
 * arguments.c
 *	  Turns the arguments of scan keys into terms, and orders them.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "scan/arguments.h"
#include "scan/time_zone.h"

typedef struct OtherComparator
{
	int column;
	KiComparator comparator;
} OtherComparator;

/* Memory that the next rescan frees.  Simple scans never need any. */
MemoryContext
ki_rescan_context(KiConditions *conditions)
{
	if (conditions->rescan_context == NULL)
		conditions->rescan_context =
			AllocSetContextCreate(conditions->scan_context,
								  "killidx scan keys", ALLOCSET_SMALL_SIZES);
	return conditions->rescan_context;
}

/* Looks a comparator up once in a scan's life, however often it is rescanned. */
static const KiComparator *
comparator_for(KiConditions *conditions, ScanKey key)
{
	int column = key->sk_attno - 1;
	const KiComparator *own = &conditions->index->columns[column].comparator;
	OtherComparator *other;
	MemoryContext caller;
	ListCell *cell;

	if (key->sk_subtype == own->argument_type || !OidIsValid(key->sk_subtype))
		return own;
	foreach(cell, conditions->comparators)
	{
		other = lfirst(cell);
		if (other->column == column &&
			other->comparator.argument_type == key->sk_subtype)
			return &other->comparator;
	}

	caller = MemoryContextSwitchTo(conditions->scan_context);
	other = palloc(sizeof(OtherComparator));
	other->column = column;
	ki_comparator_init(&other->comparator, conditions->index, column,
					   key->sk_subtype);
	conditions->comparators = lappend(conditions->comparators, other);
	MemoryContextSwitchTo(caller);
	return &other->comparator;
}

void
ki_forget_comparators(KiConditions *conditions)
{
	ListCell *cell;

	foreach(cell, conditions->comparators)
		pfree(((OtherComparator *) lfirst(cell))->comparator.function);
	list_free_deep(conditions->comparators);
}

static inline void
make_term(KiTerm *term, const KiColumn *column, const KiComparator *comparator,
		  Datum value, bool isnull)
{
	ki_term_init(term, comparator, value, isnull);
	if (comparator->kind == KI_COMPARE_CALL)
		ki_convert_to_instant(term, column);
}

void
ki_term_from_key(KiTerm *term, KiConditions *conditions, ScanKey key)
{
	make_term(term, &conditions->index->columns[key->sk_attno - 1],
			  comparator_for(conditions, key), key->sk_argument,
			  (key->sk_flags & SK_ISNULL) != 0);
}

/*
 * Prepares to compare arguments of these two types.  Returns false if the
 * operator family cannot.
 */
bool
ki_find_argument_order(KiArgumentOrder *order, KiConditions *conditions,
					   int column, const KiTerm *left, const KiTerm *right)
{
	Oid function;

	order->as_integers = KI_IS_INTEGER_KIND(left->comparator->kind) &&
						 KI_IS_INTEGER_KIND(right->comparator->kind);
	if (order->as_integers || left->isnull || right->isnull)
		return true;

	function =
		get_opfamily_proc(conditions->index->rel->rd_opfamily[column],
						  left->comparator->argument_type,
						  right->comparator->argument_type, KI_COMPARE_PROC);
	if (!OidIsValid(function))
		return false;
	fmgr_info_cxt(function, &order->function, ki_rescan_context(conditions));
	return true;
}

/* Compares two terms, in the manner of qsort_arg. */
int
ki_compare_arguments(const void *left, const void *right, void *order)
{
	const KiTerm *a = left;
	const KiTerm *b = right;
	KiArgumentOrder *how = order;
	int result;

	if (a->isnull || b->isnull)
	{
		result = (int) a->isnull - (int) b->isnull;
		return a->comparator->nulls_first ? -result : result;
	}

	if (how->as_integers)
		result = (a->number > b->number) - (a->number < b->number);
	else
		result = DatumGetInt32(FunctionCall2Coll(&how->function,
												 a->comparator->collation,
												 a->value, b->value));
	if (a->comparator->descending)
		INVERT_COMPARE_RESULT(result);
	return result;
}

static int
sort_terms(KiConditions *conditions, int column, KiTerm *terms, int count)
{
	KiArgumentOrder order;

	if (count < 2)
		return count;
	if (!ki_find_argument_order(&order, conditions, column, terms, terms))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("cannot sort an array of %s for index \"%s\"",
						format_type_be(terms->comparator->argument_type),
						RelationGetRelationName(conditions->index->rel)),
				 errhint(
					 "Add support function 1 for that type to the operator family.")));
	qsort_interruptible(terms, count, sizeof(KiTerm), ki_compare_arguments,
						&order);
	return (int) qunique_arg(terms, count, sizeof(KiTerm),
							 ki_compare_arguments, &order);
}

/* Returns how many distinct non-null elements there are, in index order. */
int
ki_terms_from_array(KiTerm **terms, KiConditions *conditions, ScanKey key)
{
	const KiComparator *comparator = comparator_for(conditions, key);
	MemoryContext caller =
		MemoryContextSwitchTo(ki_rescan_context(conditions));
	ArrayType *array = DatumGetArrayTypeP(key->sk_argument);
	int16 length;
	bool by_value;
	char alignment;
	Datum *values;
	bool *nulls;
	int nelements;
	int count = 0;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &values, &nulls, &nelements);
	*terms = palloc_extended(nelements * sizeof(KiTerm), MCXT_ALLOC_HUGE);
	for (int i = 0; i < nelements; i++)
	{
		if (!nulls[i])
			make_term(&(*terms)[count++],
					  &conditions->index->columns[key->sk_attno - 1],
					  comparator, values[i], false);
	}

	count = sort_terms(conditions, key->sk_attno - 1, *terms, count);
	MemoryContextSwitchTo(caller);
	return count;
}

/*
 * Replaces instants with the local times that equal them, if the column holds
 * those.  Returns the new number of terms, which are distinct and in index order.
 */
int
ki_restate_set(KiTerm **terms, int count, KiConditions *conditions, int column)
{
	KiTerm *times;
	int ntimes = 0;

	if (count == 0 || !ki_needs_local_times(*terms))
		return count;
	times =
		MemoryContextAllocHuge(ki_rescan_context(conditions),
							   sizeof(KiTerm) * KI_MAX_LOCAL_TIMES * count);
	for (int i = 0; i < count; i++)
		ntimes += ki_find_local_times(&(*terms)[i],
									  &conditions->index->columns[column],
									  &times[ntimes]);
	*terms = times;
	return sort_terms(conditions, column, times, ntimes);
}

/*
 * The same for the bound on one side of a range.  Returns false if no value of
 * the column is an exact bound.  The term is then the outermost value that equals
 * the argument, and the caller must filter what lies within it.
 */
bool
ki_restate_bound(KiTerm *term, const KiConditions *conditions, int column,
				 int side)
{
	KiTerm times[KI_MAX_LOCAL_TIMES];
	bool wants_earliest = (side == KI_LOW) != term->comparator->descending;
	int count;

	if (!ki_needs_local_times(term))
		return true;
	count =
		ki_find_local_times(term, &conditions->index->columns[column], times);
	if (count > 0)
		*term = times[wants_earliest ? 0 : count - 1];
	return count <= 1;
}
