/*
 * cost.c
 *	  What a scan of a killidx index costs.
 *
 * The price is btree's, so that changing an index's method keeps its plans.
 * Where the server's btree cannot skip over leading columns, we also price a
 * skip scan and quote the cheaper of the two.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/index_selfuncs.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"

#include "compat/version.h"
#include "planner/clauses.h"
#include "planner/cost.h"

/* What btree charges for each page of a descent, in operator calls. */
#define KI_PAGE_VISIT_OPERATORS 50.0

/* Probes that land close together share a leaf and need no new descent. */
#define KI_MIN_PAGES_PER_DESCENT 3.0

/* The conditions on one index column. */
typedef struct KiColumnQuals
{
	List *quals;	 /* RestrictInfos */
	bool is_null;	 /* IS NULL */
	bool has_values; /* = or = ANY */
	double values;	 /* how many values the equalities name */
} KiColumnQuals;

/* A scan seen as separate probes, each of which reads adjacent entries. */
typedef struct KiSkipScan
{
	List *quals; /* the conditions that decide which entries are read */
	double probes;
	bool skips; /* some probes come from a column without an equality */
} KiSkipScan;

static void
add_column_qual(PlannerInfo *root, KiColumnQuals *column, Oid family,
				RestrictInfo *qual)
{
	Expr *clause = qual->clause;

	column->quals = lappend(column->quals, qual);
	if (IsA(clause, NullTest))
		column->is_null |= ((NullTest *) clause)->nulltesttype == IS_NULL;
	else if (IsA(clause, OpExpr))
		column->has_values |=
			get_op_opfamily_strategy(((OpExpr *) clause)->opno, family) ==
			BTEqualStrategyNumber;
	else if (IsA(clause, ScalarArrayOpExpr))
	{
		ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
		double length = ki_estimate_array_length(root, lsecond(any->args));

		if (get_op_opfamily_strategy(any->opno, family) ==
			BTEqualStrategyNumber)
		{
			column->has_values = true;
			column->values = Max(column->values, length);
		}
	}
}

static KiColumnQuals
collect_column_quals(PlannerInfo *root, const IndexPath *path, int number)
{
	KiColumnQuals column = {.values = 1};
	ListCell *clause_cell;
	ListCell *qual_cell;

	foreach(clause_cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, clause_cell);

		if (clause->indexcol != number)
			continue;
		foreach(qual_cell, clause->indexquals)
			add_column_qual(root, &column, path->indexinfo->opfamily[number],
							lfirst_node(RestrictInfo, qual_cell));
	}
	return column;
}

/* Does the path give values, and not nulls, for every key column? */
bool
ki_path_names_whole_keys(PlannerInfo *root, const IndexPath *path)
{
	for (int number = 0; number < path->indexinfo->nkeycolumns; number++)
	{
		if (!collect_column_quals(root, path, number).has_values)
			return false;
	}
	return true;
}

/* The share of the table's rows that are in the index and pass "quals". */
static Selectivity
index_selectivity(PlannerInfo *root, IndexOptInfo *index, List *quals)
{
	return clauselist_selectivity(root,
								  add_predicate_to_index_quals(index, quals),
								  (int) index->rel->relid, JOIN_INNER, NULL);
}

/*
 * How many probes it takes to visit each value of a column that passes
 * "quals".  Without statistics we assume too many for skipping to pay.
 */
static double
probes_to_skip(PlannerInfo *root, IndexOptInfo *index, int number, List *quals)
{
	TargetEntry *key = list_nth_node(TargetEntry, index->indextlist, number);
	VariableStatData statistics;
	bool is_guess;
	double distinct;

	examine_variable(root, (Node *) key->expr, 0, &statistics);
	distinct = get_variable_numdistinct(&statistics, &is_guess);
	ReleaseVariableStats(statistics);

	if (is_guess)
		return INFINITY;
	if (quals == NIL)
		return distinct + 1; /* one more finds the first value */
	return clamp_row_est(distinct * index_selectivity(root, index, quals));
}

/*
 * Works out the probes of a skip scan.  Columns are taken from the left, until
 * skipping over one would need more probes than the index has pages.
 */
static KiSkipScan
describe_skip_scan(PlannerInfo *root, const IndexPath *path)
{
	IndexOptInfo *index = path->indexinfo;
	int last = llast_node(IndexClause, path->indexclauses)->indexcol;
	KiSkipScan scan = {.probes = 1};

	for (int number = 0; number <= last; number++)
	{
		KiColumnQuals column = collect_column_quals(root, path, number);

		scan.quals = list_concat(scan.quals, column.quals);
		if (column.has_values || column.is_null)
			scan.probes *= column.values;
		else if (number < last)
		{
			double probes = probes_to_skip(root, index, number, column.quals);

			if (scan.probes * probes > index->pages)
				break;
			scan.probes *= probes;
			scan.skips = true;
		}
	}
	return scan;
}

static Cost
descent_cost(const IndexOptInfo *index)
{
	double comparisons = index->tuples > 1 ? ceil(log2(index->tuples)) : 0;

	return (comparisons + (index->tree_height + 1) * KI_PAGE_VISIT_OPERATORS) *
		   cpu_operator_cost;
}

/*
 * The cost of a skip scan beyond its startup, which covers the first descent.
 * Sets "pages" to the number of leaves that one descent leads to.
 */
static Cost
skip_scan_run_cost(PlannerInfo *root, const IndexPath *path,
				   const KiSkipScan *scan, double loop_count, double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	double descents =
		Min(scan->probes, ceil(index->pages / KI_MIN_PAGES_PER_DESCENT));
	double entries =
		index_selectivity(root, index, scan->quals) * index->rel->tuples;
	int nquals = list_length(get_quals_from_indexclauses(path->indexclauses));
	double page_cost;
	double fetches;

	entries = Max(entries, descents);
	*pages = ceil(entries / descents * index->pages / index->tuples);
	fetches = index_pages_fetched(*pages * descents * loop_count, index->pages,
								  index->pages, root);
	get_tablespace_page_costs(index->reltablespace, &page_cost, NULL);

	return fetches * page_cost / loop_count +
		   (descents - 1) * descent_cost(index) +
		   entries * (cpu_index_tuple_cost + nquals * cpu_operator_cost);
}

static void
consider_skip_scan(PlannerInfo *root, const IndexPath *path, double loop_count,
				   Cost startup_cost, Cost *total_cost, double *pages)
{
	KiSkipScan scan;
	double skip_pages;
	Cost skip_cost;

	if (path->indexclauses == NIL || path->indexinfo->nkeycolumns == 1 ||
		path->indexinfo->tuples <= 1)
		return;

	scan = describe_skip_scan(root, path);
	if (!scan.skips)
		return;

	skip_cost = startup_cost +
				skip_scan_run_cost(root, path, &scan, loop_count, &skip_pages);
	if (skip_cost < *total_cost)
	{
		*total_cost = skip_cost;
		*pages = skip_pages;
	}
}

/* Prices a path all of whose conditions the index can take. */
void
ki_price_path(PlannerInfo *root, IndexPath *path, double loop_count,
			  Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
			  double *correlation, double *pages)
{
	btcostestimate(root, path, loop_count, startup_cost, total_cost,
				   selectivity, correlation, pages);
	if (!KI_BTREE_PRICES_SKIP_SCANS)
		consider_skip_scan(root, path, loop_count, *startup_cost, total_cost,
						   pages);
}

/*
 * The amcostestimate callback.  It also edits the conditions, being the one call
 * that we get for every path, parameterized ones and the arms of a BitmapOr
 * included, before it is compared with any other.
 */
void
ki_estimate_cost(PlannerInfo *root, IndexPath *path, double loop_count,
				 Cost *startup_cost, Cost *total_cost,
				 Selectivity *selectivity, double *correlation, double *pages)
{
	path->indexclauses =
		ki_usable_clauses(path->indexinfo, path->indexclauses);
	ki_price_path(root, path, loop_count, startup_cost, total_cost,
				  selectivity, correlation, pages);
	if (!KI_EXECUTOR_PASSES_ROW_KEYS)
		ki_restate_row_comparisons(root, path);
}
