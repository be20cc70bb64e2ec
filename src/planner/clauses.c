/*
 * clauses.c
 *	  Reduces the conditions of an index path to those that a killidx can take.
 *
 * The planner takes our index for a btree (relation_info.c), and so may match
 * two kinds of condition that the executor would refuse to pass to us:
 *
 * - Before PostgreSQL 18, a row comparison such as (a, b) > (x, y).  We scan
 *	 with the bound a >= x, which it implies, in a form that carries the whole
 *	 row to the scan (scan/row_bound.c).
 * - An operator that btree's family has and ours lacks, because an extension
 *	 added it after the classes were last synced.  We scan without it.
 *
 * Either way the planner applies the original condition as a filter, since it
 * does not find it among the exact conditions of the path.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/restrictinfo.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "planner/clauses.h"
#include "scan/row_bound.h"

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

/* The executor checks the right to a function, even one that we put in the plan. */
static bool
anyone_may_execute(Oid function)
{
	NameData role = {"public"};

	return DatumGetBool(DirectFunctionCall3(has_function_privilege_name_id,
											NameGetDatum(&role),
											ObjectIdGetDatum(function),
											CStringGetTextDatum("execute")));
}

/*
 * Our function for carrying rows, or InvalidOid if it is missing or was revoked.
 * Only a superuser can make a function in C, so no other role's can pass for it.
 */
static Oid
row_bound_function(Relation index)
{
	Oid argument = INTERNALOID;
	HeapTuple tuple =
		SearchSysCache3(PROCNAMEARGSNSP,
						CStringGetDatum(KI_ROW_BOUND_FUNCTION),
						PointerGetDatum(buildoidvector(&argument, 1)),
						ObjectIdGetDatum(
							get_func_namespace(index->rd_amhandler)));
	Oid function = InvalidOid;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	if (((Form_pg_proc) GETSTRUCT(tuple))->prolang == ClanguageId)
		function = ((Form_pg_proc) GETSTRUCT(tuple))->oid;
	ReleaseSysCache(tuple);
	return OidIsValid(function) && anyone_may_execute(function) ? function :
																  InvalidOid;
}

/* The arguments of killidx_row_bound() for a clause. */
static List *
row_bound_arguments(Relation index, const IndexClause *clause)
{
	RowCompareExpr *row = row_comparison(clause);
	int count = list_length(row->rargs);
	Datum *shape = palloc((count + 1) * sizeof(Datum));
	List *members = NIL;
	ArrayType *array;

	for (int i = 0; i < count; i++)
	{
		int column = list_nth_int(clause->indexcols, i);
		Node *member = list_nth(row->rargs, i);
		int strategy;
		Oid left;
		Oid right;

		get_op_opfamily_properties(list_nth_oid(row->opnos, i),
								   index->rd_opfamily[column], false,
								   &strategy, &left, &right);
		if (exprType(member) != right)
			member = (Node *) makeRelabelType((Expr *) member, right, -1,
											  exprCollation(member),
											  COERCE_IMPLICIT_CAST);
		members = lappend(members, member);
		shape[0] = Int16GetDatum((int16) strategy);
		shape[i + 1] = Int16GetDatum((int16) (column + 1));
	}
	array = construct_array(shape, count + 1, INT2OID, sizeof(int16), true,
							TYPALIGN_SHORT);
	return lcons(makeConst(INT2ARRAYOID, -1, InvalidOid, -1,
						   PointerGetDatum(array), false, false),
				 members);
}

/* The bound that a row comparison sets on its first column. */
static Expr *
leading_bound(Relation index, const IndexClause *clause)
{
	RowCompareExpr *row = row_comparison(clause);
	Oid inclusive = inclusive_operator(linitial_oid(row->opnos),
									   index->rd_opfamily[clause->indexcol]);
	Oid collation = linitial_oid(row->inputcollids);
	Oid function = row_bound_function(index);
	Oid array_type = get_array_type(exprType(linitial(row->rargs)));
	ScalarArrayOpExpr *any;

	if (!OidIsValid(function))
		return make_opclause(inclusive, BOOLOID, false, linitial(row->largs),
							 linitial(row->rargs), InvalidOid, collation);

	/* An array of arrays has no type.  Only EXPLAIN looks at this one. */
	if (!OidIsValid(array_type))
		array_type = RECORDARRAYOID;

	any = makeNode(ScalarArrayOpExpr);
	any->opno = inclusive;
	any->opfuncid = get_opcode(inclusive);
	any->useOr = true;
	any->inputcollid = collation;
	any->args =
		list_make2(linitial(row->largs),
				   makeFuncExpr(function, array_type,
								row_bound_arguments(index, clause), collation,
								InvalidOid, COERCE_EXPLICIT_CALL));
	any->location = -1;
	return (Expr *) any;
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
	return OidIsValid(
		inclusive_operator(linitial_oid(row_comparison(clause)->opnos),
						   families[clause->indexcol]));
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

/*
 * Returns the IndexClauses whose operators the index has.  That is the very list
 * that was given if it has all, and otherwise a new one, since paths share it.
 */
List *
ki_usable_clauses(const IndexOptInfo *index, List *clauses)
{
	List *usable = clauses;
	Relation rel;
	ListCell *cell;

	if (clauses == NIL || index->hypothetical)
		return clauses;

	rel = index_open(index->indexoid, NoLock);
	foreach(cell, clauses)
	{
		if (!has_operators(rel->rd_opfamily, lfirst(cell)))
			usable = list_delete_ptr(list_copy(usable), lfirst(cell));
	}
	index_close(rel, NoLock);
	return usable;
}

/* Replaces a path's row comparisons by bounds that any executor passes on. */
void
ki_restate_row_comparisons(PlannerInfo *root, IndexPath *path)
{
	List *given = path->indexclauses;
	ListCell *cell;

	foreach(cell, given)
	{
		IndexClause *clause = lfirst_node(IndexClause, cell);
		IndexClause *bound;
		Relation rel;
		Expr *qual;

		if (row_comparison(clause) == NULL || path->indexinfo->hypothetical)
			continue;
		rel = index_open(path->indexinfo->indexoid, NoLock);
		qual = leading_bound(rel, clause);
		index_close(rel, NoLock);

		bound = makeNode(IndexClause);
		bound->rinfo = clause->rinfo;
		bound->lossy = true;
		bound->indexcol = clause->indexcol;
		bound->indexquals = list_make1(make_simple_restrictinfo(root, qual));
		path->indexclauses = list_copy(path->indexclauses);
		lfirst(list_nth_cell(path->indexclauses,
							 foreach_current_index(cell))) = bound;
	}
}
