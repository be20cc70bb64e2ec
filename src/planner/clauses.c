/*
 * clauses.c
 *	  Reduces the conditions of an index path to those that a killidx can take.
 *
 * The planner takes our index for a btree (relation_info.c), and so may match
 * two kinds of condition that the executor would refuse to pass to us:
 *
 * - Before PostgreSQL 18, a row comparison such as (a, b) > (x, y).  We scan
 *	 with the bound a >= x, which it implies.
 * - An operator that btree's family has and ours lacks, because an extension
 *	 added it after the classes were last synced.  We scan without it.
 *
 * Either way the planner applies the original condition as a filter, since it
 * does not find it among the exact conditions of the path.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat/version.h"
#include "planner/clauses.h"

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

/* The bound that a row comparison sets on its first column, or NULL. */
static IndexClause *
leading_bound(PlannerInfo *root, const IndexOptInfo *index,
			  const IndexClause *clause)
{
	RowCompareExpr *row = row_comparison(clause);
	Oid inclusive = inclusive_operator(linitial_oid(row->opnos),
									   index->opfamily[clause->indexcol]);
	IndexClause *bound;
	Expr *qual;

	if (!OidIsValid(inclusive))
		return NULL;

	qual = make_opclause(inclusive, BOOLOID, false, linitial(row->largs),
						 linitial(row->rargs), InvalidOid,
						 linitial_oid(row->inputcollids));
	bound = makeNode(IndexClause);
	bound->rinfo = clause->rinfo;
	bound->indexquals = list_make1(make_simple_restrictinfo(root, qual));
	bound->lossy = true;
	bound->indexcol = clause->indexcol;
	return bound;
}

static bool
has_row_operators(const Oid *families, const IndexClause *clause)
{
	ListCell *opno;
	ListCell *column;

	forboth(opno, row_comparison(clause)->opnos, column, clause->indexcols)
	{
		if (!op_in_opfamily(lfirst_oid(opno), families[lfirst_int(column)]))
			return false;
	}
	return true;
}

/* Do the index's own families contain all the operators of a clause? */
static bool
has_operators(const Oid *families, const IndexClause *clause)
{
	Oid family = families[clause->indexcol];
	ListCell *cell;

	if (row_comparison(clause) != NULL)
		return has_row_operators(families, clause);

	foreach(cell, clause->indexquals)
	{
		Expr *qual = lfirst_node(RestrictInfo, cell)->clause;

		if (IsA(qual, OpExpr) &&
			!op_in_opfamily(((OpExpr *) qual)->opno, family))
			return false;
		if (IsA(qual, ScalarArrayOpExpr) &&
			!op_in_opfamily(((ScalarArrayOpExpr *) qual)->opno, family))
			return false;
	}
	return true;
}

/* The clause itself, a weaker one that it implies, or NULL. */
static IndexClause *
usable_clause(PlannerInfo *root, const IndexOptInfo *index,
			  const Oid *families, IndexClause *clause)
{
	if (!KI_EXECUTOR_PASSES_ROW_KEYS && row_comparison(clause) != NULL)
		clause = leading_bound(root, index, clause);
	return clause != NULL && has_operators(families, clause) ? clause : NULL;
}

/*
 * Returns the IndexClauses to scan "index" with.  That is the very list that
 * was given if all are usable, and otherwise a new one, since paths share it.
 */
List *
ki_usable_clauses(PlannerInfo *root, const IndexOptInfo *index, List *clauses)
{
	List *usable = NIL;
	bool changed = false;
	Relation rel;
	ListCell *cell;

	if (clauses == NIL || index->hypothetical)
		return clauses;

	rel = index_open(index->indexoid, NoLock);
	foreach(cell, clauses)
	{
		IndexClause *given = lfirst_node(IndexClause, cell);
		IndexClause *clause =
			usable_clause(root, index, rel->rd_opfamily, given);

		if (clause != given && !changed)
		{
			usable =
				list_truncate(list_copy(clauses), foreach_current_index(cell));
			changed = true;
		}
		if (clause != NULL && changed)
			usable = lappend(usable, clause);
	}
	index_close(rel, NoLock);
	return changed ? usable : clauses;
}
