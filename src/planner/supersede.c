/*
 * supersede.c
 *	  Gives a killidx the scans of a btree with the same definition.
 *
 * A primary key must be a btree, so the two often stand side by side.  Only
 * scans of the killidx skip dead entries, and only they find more to mark.  So
 * the killidx gets each scan for which it reads about as few pages.
 */
#include "postgres.h"

#include "utils/index_selfuncs.h"

#include "planner/clauses.h"
#include "planner/cost.h"
#include "planner/supersede.h"

/* How much dearer a btree is made than the killidx that stands in for it. */
#define KI_SUPERSEDED_COST_FACTOR 1.02

/* Is the first count of pages about as small as the second? */
static bool
is_no_larger(double ours, double btree)
{
	return ours <= btree * 1.1 + 1;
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

/* The smallest killidx that can do the btree's scans, or NULL. */
static IndexOptInfo *
find_stand_in(const IndexOptInfo *btree)
{
	IndexOptInfo *best = NULL;
	ListCell *cell;

	foreach(cell, btree->rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) && stands_in_for(index, btree) &&
			(best == NULL || index->pages < best->pages))
			best = index;
	}
	return best;
}

/*
 * The amcostestimate of a btree that has a killidx beside it: a little more
 * than the same scan of the killidx.  The btree keeps its own price for a
 * condition that the killidx cannot take, or if it would read fewer pages.
 */
static void
estimate_superseded_btree(PlannerInfo *root, IndexPath *path,
						  double loop_count, Cost *startup_cost,
						  Cost *total_cost, Selectivity *selectivity,
						  double *correlation, double *pages)
{
	IndexOptInfo *btree = path->indexinfo;
	IndexPath same_scan = *path;

	/* Another extension's hook may have hidden the killidx since. */
	same_scan.indexinfo = find_stand_in(btree);
	if (same_scan.indexinfo != NULL &&
		ki_usable_clauses(same_scan.indexinfo, path->indexclauses) ==
			path->indexclauses)
	{
		ki_price_path(root, &same_scan, loop_count, startup_cost, total_cost,
					  selectivity, correlation, pages);
		*startup_cost *= KI_SUPERSEDED_COST_FACTOR;
		*total_cost *= KI_SUPERSEDED_COST_FACTOR;

		/* The btree would read the same share of its own pages. */
		if (is_no_larger(*pages,
						 *pages * btree->pages / same_scan.indexinfo->pages))
			return;
	}
	btcostestimate(root, path, loop_count, startup_cost, total_cost,
				   selectivity, correlation, pages);
}

/*
 * Reprices each btree that has a stand-in.  It stays in the table's list, for
 * its uniqueness and its statistics, but moves to the end, because the planner
 * looks up a column's extremes in the first index that fits.
 */
void
ki_supersede_btrees(RelOptInfo *rel)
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
		if (is_no_larger(stand_in->pages, index->pages))
			index->pages = Max(index->pages, stand_in->pages);
		index->amcostestimate = estimate_superseded_btree;
		superseded = lappend(superseded, index);
		rel->indexlist = foreach_delete_current(rel->indexlist, cell);
	}
	rel->indexlist = list_concat(rel->indexlist, superseded);
}
