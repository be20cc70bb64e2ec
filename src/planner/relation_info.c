/*
 * relation_info.c
 *	  Lets the planner do with a killidx index all that it does with a btree.
 *
 * LIKE prefixes, boolean and inet conditions, row comparisons, proofs of
 * uniqueness and the probe for a column's extremes all test for btree or for
 * one of its families by OID.  So the planner's description of our index names
 * btree and the matching btree families.  The executor goes by the catalogs,
 * so clauses.c leaves it only operators that are in our own families too.
 *
 * Opening a killidx index loads this library, and the hooks are called after a
 * table's indexes were opened, so none of this needs preloading.  Tables that
 * have no killidx index are left as they are.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "optimizer/paths.h"
#include "utils/rel.h"

#include "base/btree_family.h"
#include "base/settings.h"
#include "compat/planner.h"
#include "planner/cost.h"
#include "planner/live_size.h"
#include "planner/relation_info.h"
#include "planner/standby.h"
#include "planner/supersede.h"
#include "tree/search.h"

static KiRelationHook previous_relation_info_hook;
static set_rel_pathlist_hook_type previous_pathlist_hook;

/*
 * Fills in what the server may have left out.  It gives up on the order of an
 * index whose "<" it cannot place, but btcostestimate() reads it regardless.
 */
static void
describe_tree(IndexOptInfo *info)
{
	Relation index;

	if (info->tree_height >= 0 && info->reverse_sort != NULL)
		return;

	index = index_open(info->indexoid, NoLock);
	info->tree_height = ki_tree_height(index);
	if (info->reverse_sort == NULL)
	{
		info->reverse_sort = palloc(sizeof(bool) * info->nkeycolumns);
		info->nulls_first = palloc(sizeof(bool) * info->nkeycolumns);
		for (int i = 0; i < info->nkeycolumns; i++)
		{
			int16 option = index->rd_indoption[i];

			info->reverse_sort[i] = (option & INDOPTION_DESC) != 0;
			info->nulls_first[i] = (option & INDOPTION_NULLS_FIRST) != 0;
		}
	}
	index_close(index, NoLock);
}

/*
 * Replaces the index's families and method by btree's.  A column that has no
 * matching btree family keeps its own, and the index then keeps its method.
 */
static void
present_as_btree(IndexOptInfo *info)
{
	bool all_match = true;

	for (int i = 0; i < info->nkeycolumns; i++)
	{
		Oid family = ki_btree_family(info->opfamily[i], info->opcintype[i]);

		if (OidIsValid(family))
			info->opfamily[i] = family;
		else
			all_match = false;
	}
	if (!all_match)
		return;

	info->relam = BTREE_AM_OID;
	if (info->reverse_sort != NULL)
		info->sortopfamily = info->opfamily;
}

/* A partitioned index has no callbacks, but can prove uniqueness. */
static bool
is_partitioned_killidx(const IndexOptInfo *index)
{
	return index->amcostestimate == NULL && index->relam != BTREE_AM_OID &&
		   index->relam == get_index_am_oid(KI_METHOD_NAME, true);
}

static bool
has_killidx(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		if (ki_is_killidx(lfirst_node(IndexOptInfo, cell)))
			return true;
	}
	return false;
}

/* Called for each relation of a query, before any path is made. */
static void
adjust_relation_info(KI_RELATION_PARAMS)
{
	ListCell *cell;

	if (previous_relation_info_hook != NULL)
		previous_relation_info_hook(KI_RELATION_ARGS);

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) && !ki_plan_may_use(root, index))
			rel->indexlist = foreach_delete_current(rel->indexlist, cell);
		else if (ki_is_killidx(index))
		{
			describe_tree(index);
			present_as_btree(index);
			if (ki_prefer_index)
				ki_ignore_dead_index_pages(index);
		}
		else if (is_partitioned_killidx(index))
			present_as_btree(index);
	}
	if (ki_prefer_index && has_killidx(rel))
	{
		ki_supersede_btrees(rel);
		ki_reprice_key_lookups(rel);
	}
}

static bool
has_row_comparison(List *conditions)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, RowCompareExpr))
			return true;
	}
	return false;
}

/*
 * pg_hint_plan applies a hint that names a partitioned index by searching each
 * partition for indexes with the method that the catalogs give the parent.  It
 * then makes the paths again.  So once the server has made its own, we give a
 * partition's killidx indexes their real method back.  Only a row comparison
 * needs btree's to be matched again, and then that matters more than the hint.
 */
static void
restore_method(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) &&
			!has_row_comparison(rel->baserestrictinfo) &&
			!has_row_comparison(rel->joininfo))
			index->relam = get_index_am_oid(KI_METHOD_NAME, false);
	}
}

/*
 * The set_rel_pathlist_hook.  We do our work before calling the previous hook,
 * and pg_hint_plan does its own afterwards, so it has the last word whichever
 * library was loaded first.
 */
static void
adjust_paths(PlannerInfo *root, RelOptInfo *rel, Index relid,
			 RangeTblEntry *rte)
{
	bool shares_hook = previous_pathlist_hook != NULL ||
					   set_rel_pathlist_hook != adjust_paths;

	if (ki_prefer_index && has_killidx(rel))
		ki_add_live_paths(root, rte, rel);
	if (shares_hook && rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
		restore_method(rel);

	if (previous_pathlist_hook != NULL)
		previous_pathlist_hook(root, rel, relid, rte);
}

void
ki_planner_init(void)
{
	ki_standby_plans_init();

	previous_relation_info_hook = KI_RELATION_HOOK;
	KI_RELATION_HOOK = adjust_relation_info;
	previous_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = adjust_paths;
}
