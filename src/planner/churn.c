/*
 * churn.c
 *	  Keeps the plans for a table that churns off sequential scans.
 *
 * A killidx helps only the scans that go through it.  A table of counters or
 * an empty queue fits in one page, so the planner rightly reads it
 * sequentially, and the plan is cached.  Beside an old transaction the table
 * then grows by a page for every few hundred updates, and the plan reads them
 * all.  We do two things about that, unless killidx.prefer_index is off:
 *
 * - A small table is priced as if it had already grown by some pages of dead
 *	 rows.  Row estimates do not change.
 * - Where the table really is mostly dead pages, we offer a scan of the whole
 *	 index, priced by the entries that it cannot skip.
 *
 * Both change only the planner's inputs.  The server makes the paths, so it
 * still obeys the enable_* settings and knows when an index cannot serve.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "optimizer/paths.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/spccache.h"

#include "base/settings.h"
#include "planner/churn.h"
#include "planner/cost.h"
#include "planner/sample.h"

/* A statement that changes or locks rows expects this much more growth. */
#define WRITER_GROWTH_FACTOR 10

/* Extreme page costs must not make a small table seem large. */
#define MAX_LEAST_PAGES 50.0

/* A whole index is scanned only if that needs this many times fewer buffers. */
#define MIN_BUFFER_GAIN 2

/* The metapage and the root. */
#define NEW_INDEX_PAGES 2

static bool prefer_index = true;

/* Is the table the target of the statement, or of a locking clause? */
static bool
is_written(const RangeTblEntry *rte)
{
	return rte->rellockmode > AccessShareLock;
}

/*
 * The fewest pages that we assume a table to have.  For a reader that is just
 * enough for one row to be cheaper through an index, which costs two random
 * pages.  With the default costs it comes to 10, which the server itself
 * assumes for a table that was never vacuumed.
 */
static BlockNumber
least_pages(const RangeTblEntry *rte, const RelOptInfo *rel)
{
	double random_cost;
	double sequential_cost;
	double pages = MAX_LEAST_PAGES;

	get_tablespace_page_costs(rel->reltablespace, &random_cost,
							  &sequential_cost);
	if (sequential_cost > 0)
		pages = Min(pages, ceil(2 * random_cost / sequential_cost) + 2);
	return (BlockNumber) pages * (is_written(rte) ? WRITER_GROWTH_FACTOR : 1);
}

/*
 * Partitions are often made long before they are used, and a query may read
 * hundreds of them.  Opening an index for each would be a real loss.
 */
static bool
is_unused_partition(const RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->reloptkind != RELOPT_OTHER_MEMBER_REL || rel->pages > 0)
		return false;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) && index->pages > NEW_INDEX_PAGES)
			return false;
	}
	return true;
}

/* With no condition, join or order, an index has nothing to narrow down. */
static bool
reads_every_row(const Query *query)
{
	List *tables = query->jointree->fromlist;

	return query->jointree->quals == NULL && query->sortClause == NIL &&
		   list_length(tables) == 1 && IsA(linitial(tables), RangeTblRef);
}

/*
 * The server spreads an index's rows over its whole file, which in a drained
 * queue is mostly free pages.  A scan needs at most one leaf for each live row.
 */
static void
ignore_free_index_pages(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) && index->pages > index->tuples)
			index->pages = (BlockNumber) Max(index->tuples, NEW_INDEX_PAGES);
	}
}

/* Adjusts the size of a table that has a killidx, before any path is made. */
void
ki_allow_for_growth(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *rte = root->simple_rte_array[rel->relid];
	BlockNumber least;

	/*
	 * CLUSTER asks the planner for costs with a Query that has no join tree.
	 * TABLESAMPLE uses no index, and derives its row count from the size.
	 */
	if (!prefer_index || root->parse->jointree == NULL ||
		rte->tablesample != NULL ||
		rel->pages >= MAX_LEAST_PAGES * WRITER_GROWTH_FACTOR ||
		reads_every_row(root->parse))
		return;
	least = least_pages(rte, rel);
	if (rel->pages >= least || (!is_written(rte) && is_unused_partition(rel)))
		return;

	/* The pages that are yet to come will not be all-visible. */
	rel->allvisfrac *= (double) rel->pages / least;
	rel->pages = least;
	if (is_written(rte))
		ignore_free_index_pages(rel);
}

/*
 * Is the planner about to read the whole table?  There is no sequential path
 * for TABLESAMPLE or a foreign table, and WHERE CURRENT OF has a TID path that
 * comes first.  With a LIMIT, an ordered path is likely to be chosen instead.
 */
static bool
would_scan_sequentially(const PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;
	const Path *cheapest = NULL;

	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);

		if (!bms_is_subset(PATH_REQ_OUTER(path), rel->lateral_relids))
			continue;
		if (path->pathkeys != NIL && root->tuple_fraction > 0)
			return false;
		if (cheapest == NULL)
			cheapest = path; /* the list is sorted by total cost */
	}
	return cheapest != NULL && cheapest->pathtype == T_SeqScan;
}

/* If a scan of the whole index beats one of the table, prices it as such. */
static bool
allow_whole_index_scan(IndexOptInfo *index)
{
	Relation rel = index_open(index->indexoid, NoLock);
	KiScanSize size;
	bool sampled = ki_sample_index(rel, GetActiveSnapshot(), &size);

	index_close(rel, NoLock);
	if (!sampled ||
		(size.pages + size.entries) * MIN_BUFFER_GAIN > index->rel->pages)
		return false;

	/* The server makes a path without conditions if the predicate is proven. */
	index->predOK = true;
	index->pages = (BlockNumber) ceil(size.pages);
	return true;
}

/*
 * Adds paths for a table that has many more pages than live rows.  The indexes
 * are sampled only then, and only if no index serves the query already.
 */
void
ki_offer_whole_index_scans(PlannerInfo *root, const RangeTblEntry *rte,
						   RelOptInfo *rel)
{
	bool allowed = false;
	ListCell *cell;

	if (rel->tuples * MIN_BUFFER_GAIN >= rel->pages || !prefer_index ||
		rel->indexlist == NIL || rel->pages <= least_pages(rte, rel) ||
		!ActiveSnapshotSet() || !would_scan_sequentially(root, rel))
		return;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) && (index->indpred == NIL || index->predOK))
			allowed |= allow_whole_index_scan(index);
	}
	if (allowed)
		create_index_paths(root, rel);
}

void
ki_churn_init(void)
{
	DefineCustomBoolVariable("killidx.prefer_index",
							 "Steers plans towards a killidx on small or mostly dead tables.",
							 NULL, &prefer_index, true, PGC_USERSET,
							 KI_SETTING_FLAGS | GUC_EXPLAIN, NULL, NULL, NULL);
}
