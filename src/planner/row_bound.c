/*
 * row_bound.c
 *	  Row comparisons on servers whose executor keeps them for btree.
 *
 * The planner takes our index for a btree and matches (a, b) > (x, y) to it.
 * Where the executor would refuse that, we scan with the bound a >= x which it
 * implies, and the comparison itself becomes a filter.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "compat/version.h"
#include "planner/row_bound.h"

/* The clause's row comparison, with the index columns on its left, or NULL. */
static RowCompareExpr *
row_comparison(const IndexClause *clause)
{
	Expr *qual = linitial_node(RestrictInfo, clause->indexquals)->clause;

	return IsA(qual, RowCompareExpr) ? (RowCompareExpr *) qual : NULL;
}

/* "<=" for "<" and "<=", ">=" for ">" and ">="; InvalidOid if there is none. */
static Oid
inclusive_operator(Oid inequality, Oid family)
{
	int strategy;
	Oid left;
	Oid right;

	get_op_opfamily_properties(inequality, family, false, &strategy, &left,
							   &right);
	return get_opfamily_member(family, left, right,
							   strategy < BTEqualStrategyNumber ?
								   BTLessEqualStrategyNumber :
								   BTGreaterEqualStrategyNumber);
}

static IndexClause *
leading_bound(PlannerInfo *root, const IndexOptInfo *index,
			  const IndexClause *clause)
{
	RowCompareExpr *row = row_comparison(clause);
	Oid inclusive = inclusive_operator(linitial_oid(row->opnos),
									   index->opfamily[clause->indexcol]);
	IndexClause *bound = makeNode(IndexClause);
	Expr *qual;

	if (!OidIsValid(inclusive))
		elog(ERROR,
			 "operator family %u lacks an inclusive form of operator %u",
			 index->opfamily[clause->indexcol], linitial_oid(row->opnos));

	qual = make_opclause(inclusive, BOOLOID, false, linitial(row->largs),
						 linitial(row->rargs), InvalidOid,
						 linitial_oid(row->inputcollids));
	bound->rinfo = clause->rinfo;
	bound->indexquals = list_make1(make_simple_restrictinfo(root, qual));
	bound->lossy = true;
	bound->indexcol = clause->indexcol;
	return bound;
}

/* Has the path a row comparison that the executor would not pass to us? */
bool
ki_path_needs_row_bounds(const IndexPath *path)
{
	ListCell *cell;

	if (KI_EXECUTOR_PASSES_ROW_KEYS)
		return false;

	foreach(cell, path->indexclauses)
	{
		if (row_comparison(lfirst_node(IndexClause, cell)) != NULL)
			return true;
	}
	return false;
}

/* Other paths share the list of clauses, so this one gets a new list. */
void
ki_use_row_bounds(PlannerInfo *root, IndexPath *path)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, path->indexclauses)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);

		if (row_comparison(clause) != NULL)
			clause = leading_bound(root, path->indexinfo, clause);
		clauses = lappend(clauses, clause);
	}
	path->indexclauses = clauses;
}
