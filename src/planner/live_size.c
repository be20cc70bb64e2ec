/*
 * live_size.c
 *	  Prices the scans of a killidx by the live rows that they will meet.
 *
 * The server charges a scan its share of the index's file and of the table's.
 * That is right for a btree, which visits dead entries again and again.  A
 * killidx skips them, so where a file is mostly dead we give the planner the size
 * that the live rows alone would have.  A calm table never looks like that, and
 * so keeps btree's prices.
 *
 * The sizes come from the statistics, so no page is read.  The server makes the
 * paths, and only those that it would make for a btree.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/index_selfuncs.h"
#include "utils/syscache.h"

#include "base/settings.h"
#include "format/page.h"
#include "planner/cost.h"
#include "planner/live_size.h"

/* A calm index's pages are at least half full; this leaves a margin. */
#define CALM_INDEX_SLACK 3

/* A calm table may have this many times the pages it needs, and a few more. */
#define CALM_TABLE_SLACK 2
#define CALM_SPARE_PAGES 8

/* The metapage and the root. */
#define NEW_INDEX_PAGES 2

/* The factor that docs/costs.md allows over btree's buffers. */
#define MAX_BUFFER_FACTOR 3

/* The average size of a column's values.  With no statistics it may be large. */
static double
column_width(Oid relation, AttrNumber column)
{
	HeapTuple tuple =
		SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relation),
						Int16GetDatum(column), BoolGetDatum(false));
	Form_pg_statistic statistics;
	double width;

	if (!HeapTupleIsValid(tuple))
		return TOAST_TUPLE_THRESHOLD;
	statistics = (Form_pg_statistic) GETSTRUCT(tuple);
	width = statistics->stawidth * (1.0 - statistics->stanullfrac);
	ReleaseSysCache(tuple);
	return width;
}

/* The space that a row of a table, or an entry of an index, takes on a page. */
static double
item_space(Relation rel, Size header)
{
	Size size = MAXALIGN(header);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), i);

		if (column->attisdropped)
			continue;
		if (column->attlen > 0)
			size = att_align_nominal(size, column->attalign) + column->attlen;
		else if (rel->rd_index != NULL && rel->rd_index->indkey.values[i] != 0)
			size += (Size) ceil(column_width(rel->rd_index->indrelid,
											 rel->rd_index->indkey.values[i]));
		else
			size += (Size) ceil(
				column_width(RelationGetRelid(rel), column->attnum));
	}
	return (double) (MAXALIGN(size) + sizeof(ItemIdData));
}

static double
pages_for(double items, double space, int fillfactor)
{
	double capacity = (double) KI_PAGE_CAPACITY * fillfactor / 100;

	return ceil(items / Max(floor(capacity / space), 1));
}

/* Gives an index at most "slack" times the pages that its live entries fill. */
static void
limit_index_pages(IndexOptInfo *index, int slack)
{
	Relation rel = index_open(index->indexoid, NoLock);
	int fillfactor =
		ki_is_killidx(index) ? ki_fillfactor(rel) : BTGetFillFactor(rel);
	double live =
		pages_for(index->tuples, item_space(rel, sizeof(IndexTupleData)),
				  fillfactor);

	index->pages =
		(BlockNumber) Min(index->pages, live * slack + NEW_INDEX_PAGES);
	index_close(rel, NoLock);
}

/* Most indexes are found to be calm without a look at their columns. */
static bool
may_be_mostly_dead(const IndexOptInfo *index)
{
	const double least_space = KI_ITEM_SPACE(sizeof(IndexTupleData) + 1);

	return index->pages >
		   pages_for(index->tuples, least_space, 100) * CALM_INDEX_SLACK +
			   NEW_INDEX_PAGES;
}

/* Shrinks a killidx whose file is too large to be calm, before any path is made. */
void
ki_ignore_dead_index_pages(IndexOptInfo *index)
{
	if (may_be_mostly_dead(index))
		limit_index_pages(index, CALM_INDEX_SLACK);
}

static bool
begins_with_key(const IndexOptInfo *index, const IndexOptInfo *btree)
{
	if (index->nkeycolumns < btree->nkeycolumns)
		return false;
	for (int i = 0; i < btree->nkeycolumns; i++)
	{
		if (!equal(list_nth_node(TargetEntry, index->indextlist, i)->expr,
				   list_nth_node(TargetEntry, btree->indextlist, i)->expr))
			return false;
	}
	return true;
}

/* Can a killidx go straight to a key of this btree, and pass its old versions? */
static bool
killidx_can_look_up(const IndexOptInfo *btree)
{
	ListCell *cell;

	foreach(cell, btree->rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (ki_is_killidx(index) && (index->indpred == NIL || index->predOK) &&
			begins_with_key(index, btree))
			return true;
	}
	return false;
}

/* The amcostestimate of a unique btree that is too large to be calm. */
static void
estimate_unique_btree(PlannerInfo *root, IndexPath *path, double loop_count,
					  Cost *startup_cost, Cost *total_cost,
					  Selectivity *selectivity, double *correlation,
					  double *pages)
{
	IndexOptInfo btree = *path->indexinfo;
	IndexPath same_scan = *path;

	same_scan.indexinfo = &btree;
	if (ki_path_names_whole_keys(root, path) && !killidx_can_look_up(&btree))
		limit_index_pages(&btree, CALM_INDEX_SLACK);
	btcostestimate(root, &same_scan, loop_count, startup_cost, total_cost,
				   selectivity, correlation, pages);
}

/*
 * The server charges the lookup of one key its share of a btree's dead pages.  Once
 * a killidx is spared its own, reading all of that would look cheaper, and would
 * be far dearer after a burst of rows or under an old snapshot.  So such lookups
 * get the same discount, unless a killidx can make them too.
 */
void
ki_reprice_key_lookups(RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->amcostestimate == btcostestimate && index->unique &&
			index->relam == BTREE_AM_OID && !index->hypothetical &&
			may_be_mostly_dead(index))
			index->amcostestimate = estimate_unique_btree;
	}
}

static double
live_table_pages(Oid table, double rows)
{
	Relation rel = table_open(table, NoLock);
	double pages =
		pages_for(rows, item_space(rel, SizeofHeapTupleHeader),
				  RelationGetFillFactor(rel, HEAP_DEFAULT_FILLFACTOR));

	table_close(rel, NoLock);
	return Max(pages, 1);
}

/*
 * Could the plan still read the whole table?  It cannot once a selective index
 * has displaced that path, nor with TABLESAMPLE or WHERE CURRENT OF.
 */
static bool
may_scan_sequentially(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (((Path *) lfirst(cell))->pathtype == T_SeqScan)
			return true;
	}
	return false;
}

/*
 * Does the query ask for this index, by its predicate or its first column?  If
 * not, a scan would return rows in the order of a column that the role may have
 * no right to read.  Rows with no columns, as for count(*), show no order.
 */
static bool
is_asked_for(const IndexOptInfo *index)
{
	RelOptInfo *rel = index->rel;
	List *conditions = extract_actual_clauses(rel->baserestrictinfo, false);
	Bitmapset *first = NULL;
	Bitmapset *used = NULL;

	pull_varattnos(linitial(index->indextlist), rel->relid, &first);
	pull_varattnos((Node *) list_concat(conditions, rel->reltarget->exprs),
				   rel->relid, &used);
	return index->predOK || rel->reltarget->exprs == NIL ||
		   bms_is_subset(first, used);
}

/* Copies of the query's killidx indexes, each as small as its live entries. */
static List *
shrunken_indexes(const RelOptInfo *rel, bool bitmaps_only)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);
		IndexOptInfo *copy;

		if (!ki_is_killidx(index) || !is_asked_for(index))
			continue;
		copy = palloc(sizeof(IndexOptInfo));
		*copy = *index;
		copy->amhasgettuple = index->amhasgettuple && !bitmaps_only;
		limit_index_pages(copy, 1);
		indexes = lappend(indexes, copy);
	}
	return indexes;
}

/*
 * If the table is mostly dead, has the server make the paths of its killidx
 * indexes again, as if it held only its live rows.  All other paths, which do
 * read the dead rows, keep their prices.
 *
 * The live rows may yet be scattered.  A bitmap scan then reads no more of the
 * table than a sequential scan would, but an index scan takes a buffer for each
 * row.  So where those are many, the latter keeps its first price, unless the
 * statement locks or changes the rows and needs those buffers anyway.
 */
void
ki_add_live_paths(PlannerInfo *root, const RangeTblEntry *rte, RelOptInfo *rel)
{
	BlockNumber file_pages = rel->pages;
	List *all_indexes = rel->indexlist;
	double live_pages;
	bool bitmaps_only;

	if (file_pages <= CALM_SPARE_PAGES || !may_scan_sequentially(rel))
		return;
	live_pages = live_table_pages(rte->relid, rel->tuples);
	if (file_pages < live_pages * CALM_TABLE_SLACK + CALM_SPARE_PAGES)
		return;

	bitmaps_only = rte->rellockmode == AccessShareLock &&
				   rel->rows > (double) file_pages * MAX_BUFFER_FACTOR;
	rel->indexlist = shrunken_indexes(rel, bitmaps_only);
	rel->pages = (BlockNumber) live_pages;
	create_index_paths(root, rel);
	rel->pages = file_pages;
	rel->indexlist = all_indexes;
}
