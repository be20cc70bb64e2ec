/*
 * relation_info.c
 *	  Lets the planner do with a killidx index all that it does with a btree.
 *
 * LIKE prefixes, boolean and inet conditions, row comparisons, proofs of
 * uniqueness and the probe for a column's extremes all test for btree or for
 * one of its families by OID.  So the planner's description of our index names
 * btree and the twin families.  The executor goes by the catalogs, and finds
 * the same operators in our own families.
 *
 * Opening a killidx index loads this library, and the hook is called after a
 * table's indexes were opened, so none of this needs preloading.  Tables that
 * have no killidx index are left as they are.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/index_selfuncs.h"
#include "utils/rel.h"

#include "base/btree_family.h"
#include "planner/cost.h"
#include "planner/relation_info.h"
#include "planner/row_bound.h"
#include "tree/search.h"

/* How much dearer a btree is made than the killidx that stands in for it. */
#define KI_SUPERSEDED_COST_FACTOR 1.02

static get_relation_info_hook_type previous_relation_info_hook;

/*
 * Fill in what the server may have left out.  It gives up on the order of an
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

/* A column without a twin keeps its family, and the index then its method. */
static void
present_as_btree(IndexOptInfo *info)
{
	bool all_twins = true;

	for (int i = 0; i < info->nkeycolumns; i++)
	{
		Oid twin = ki_interchangeable_btree_family(info->opfamily[i],
												   info->opcintype[i]);

		if (OidIsValid(twin))
			info->opfamily[i] = twin;
		else
			all_twins = false;
	}
	if (!all_twins)
		return;

	info->relam = BTREE_AM_OID;
	if (info->reverse_sort != NULL)
		info->sortopfamily = info->opfamily;
}

static bool
same_key_column(const IndexOptInfo *a, const IndexOptInfo *b, int i)
{
	return a->indexkeys[i] == b->indexkeys[i] &&
		   a->opfamily[i] == b->opfamily[i] &&
		   a->indexcollations[i] == b->indexcollations[i] &&
		   a->reverse_sort[i] == b->reverse_sort[i] &&
		   a->nulls_first[i] == b->nulls_first[i];
}

static bool
stores_column(const IndexOptInfo *index, int table_column)
{
	for (int i = 0; i < index->ncolumns; i++)
	{
		if (index->indexkeys[i] == table_column)
			return true;
	}
	return false;
}

/* Can "ours" do every scan that "btree" can?  Uniqueness plays no part. */
static bool
stands_in_for(const IndexOptInfo *ours, const IndexOptInfo *btree)
{
	if (ours->nkeycolumns != btree->nkeycolumns ||
		!equal(ours->indexprs, btree->indexprs) ||
		!equal(ours->indpred, btree->indpred))
		return false;

	for (int i = 0; i < btree->ncolumns; i++)
	{
		if (i < btree->nkeycolumns ? !same_key_column(ours, btree, i) :
									 !stores_column(ours, btree->indexkeys[i]))
			return false;
	}
	return true;
}

static IndexOptInfo *
find_stand_in(const IndexOptInfo *btree)
{
	ListCell *cell;

	foreach(cell, btree->rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->amcostestimate == ki_estimate_cost &&
			stands_in_for(index, btree))
			return index;
	}
	return NULL;
}

/*
 * The amcostestimate of a btree that has a killidx beside it: a little more
 * than the same scan of the killidx, whatever their sizes.  The btree keeps
 * its own price for a row comparison that only it would be given in full.
 */
static void
estimate_superseded_btree(PlannerInfo *root, IndexPath *path,
						  double loop_count, Cost *startup_cost,
						  Cost *total_cost, Selectivity *selectivity,
						  double *correlation, double *pages)
{
	IndexPath same_scan = *path;

	/* Another extension's hook may have hidden the killidx since. */
	same_scan.indexinfo = find_stand_in(path->indexinfo);
	if (same_scan.indexinfo == NULL || ki_path_needs_row_bounds(path))
	{
		btcostestimate(root, path, loop_count, startup_cost, total_cost,
					   selectivity, correlation, pages);
		return;
	}

	ki_estimate_cost(root, &same_scan, loop_count, startup_cost, total_cost,
					 selectivity, correlation, pages);
	*startup_cost *= KI_SUPERSEDED_COST_FACTOR;
	*total_cost *= KI_SUPERSEDED_COST_FACTOR;
}

/*
 * A btree that is kept for a constraint should not take the scans, since they
 * are what finds dead entries.  It stays in the list, for its uniqueness and
 * its statistics, but at the end: the probe for extremes uses the first match.
 */
static void
supersede_btrees(RelOptInfo *rel)
{
	List *superseded = NIL;
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);
		IndexOptInfo *stand_in;

		if (index->amcostestimate != btcostestimate)
			continue;
		stand_in = find_stand_in(index);
		if (stand_in == NULL)
			continue;

		/* An index's size also enters into the cost of its heap fetches. */
		index->pages = Max(index->pages, stand_in->pages);
		index->amcostestimate = estimate_superseded_btree;
		superseded = lappend(superseded, index);
		rel->indexlist = foreach_delete_current(rel->indexlist, cell);
	}
	rel->indexlist = list_concat(rel->indexlist, superseded);
}

/* A partitioned index has no callbacks, but can prove uniqueness. */
static bool
is_partitioned_killidx(const IndexOptInfo *index)
{
	return index->amcostestimate == NULL && index->relam != BTREE_AM_OID &&
		   index->relam == get_index_am_oid(KI_METHOD_NAME, true);
}

static void
adjust_relation_info(PlannerInfo *root, Oid table, bool inhparent,
					 RelOptInfo *rel)
{
	bool has_killidx = false;
	ListCell *cell;

	if (previous_relation_info_hook != NULL)
		previous_relation_info_hook(root, table, inhparent, rel);

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->amcostestimate == ki_estimate_cost && !index->hypothetical)
		{
			describe_tree(index);
			present_as_btree(index);
			has_killidx = true;
		}
		else if (is_partitioned_killidx(index))
			present_as_btree(index);
	}
	if (has_killidx)
		supersede_btrees(rel);
}

void
ki_planner_init(void)
{
	previous_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = adjust_relation_info;
}
