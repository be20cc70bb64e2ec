/*
 * stats.c
 *	  killidx_stats.
 *
 * Blocks are locked and read one at a time, in file order, so an entry that
 * another session moves meanwhile may be counted twice or not at all.  The
 * partitions of a partitioned index are added up, except that "levels" is that
 * of the tallest.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"

#include "base/result.h"
#include "inspect/verify.h"

PG_FUNCTION_INFO_V1(killidx_stats);

/* The result's columns, as the extension's script declares them. */
static const Oid result_types[] = {INT4OID, INT8OID, INT8OID, INT8OID,
								   INT8OID, INT8OID, INT8OID, FLOAT8OID};

typedef struct Totals
{
	int levels;
	int64 internal_pages;
	int64 leaf_pages;
	int64 free_pages;
	int64 entries;
	int64 dead;
	int64 retired; /* and not yet dead */
	int64 leaf_bytes;
} Totals;

static void
count_page(Totals *totals, Page page)
{
	KiPageTail *tail = ki_tail(page);

	if (ki_page_is_free(page))
	{
		totals->free_pages++;
		return;
	}
	if (ki_page_is_root(page))
		totals->levels = Max(totals->levels, tail->kpt_level + 1);
	if (!ki_page_is_leaf(page))
	{
		totals->internal_pages++;
		return;
	}
	totals->leaf_pages++;
	totals->entries += ki_page_count(page);
	totals->dead += tail->kpt_dead;
	totals->retired += tail->kpt_marked - tail->kpt_dead;
	totals->leaf_bytes += ki_page_used_space(page);
}

static void
count_index(KiTarget *target, void *totals)
{
	PGAlignedBlock space;

	for (BlockNumber block = KI_ROOT_BLOCK; block < target->nblocks; block++)
	{
		Page page = ki_copy_block(target, block, &space);

		ki_verify_layout(target->index, page);
		count_page(totals, page);
	}
}

/*
 * Returns how full the leaves are, as a percentage with two decimals.  High
 * keys, line pointers and marked entries all count as used space.
 */
static double
leaf_fill(const Totals *totals)
{
	double capacity = (double) Max(totals->leaf_pages, 1) * KI_PAGE_CAPACITY;

	return rint(10000 * (double) totals->leaf_bytes / capacity) / 100;
}

static Datum
form_result(FunctionCallInfo fcinfo, const Totals *totals)
{
	Datum values[] = {
		Int32GetDatum(totals->levels),
		Int64GetDatum(totals->internal_pages),
		Int64GetDatum(totals->leaf_pages),
		Int64GetDatum(totals->free_pages),
		Int64GetDatum(totals->entries),
		Int64GetDatum(totals->dead),
		Int64GetDatum(totals->retired),
		Float8GetDatum(leaf_fill(totals)),
	};
	bool isnull[lengthof(values)] = {false};

	StaticAssertStmt(lengthof(values) == lengthof(result_types),
					 "every column needs a type");
	return ki_result_row(fcinfo, result_types, values, isnull,
						 lengthof(values));
}

Datum
killidx_stats(PG_FUNCTION_ARGS)
{
	Totals totals = {0};

	ki_visit_targets(PG_GETARG_OID(0), KI_SHOWS_SHAPE, count_index, &totals);
	return form_result(fcinfo, &totals);
}
