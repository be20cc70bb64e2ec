/*
 * stats.c
 *	  killidx_stats.
 *
 * Blocks are read one at a time, in file order.  Beside writers, an entry that
 * moves may be counted twice or not at all.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "funcapi.h"

#include "inspect/verify.h"

PG_FUNCTION_INFO_V1(killidx_stats);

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
		totals->levels = tail->kpt_level + 1;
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

/*
 * The percentage, to two places, of the leaves' room for items that is taken.
 * High keys, line pointers and marked entries all count as taken.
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
	TupleDesc row_type;

	if (get_call_result_type(fcinfo, NULL, &row_type) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "killidx_stats must return a row");
	return HeapTupleGetDatum(heap_form_tuple(row_type, values, isnull));
}

Datum
killidx_stats(PG_FUNCTION_ARGS)
{
	Totals totals = {0};
	PGAlignedBlock space;
	KiTarget target;

	ki_target_open(&target, PG_GETARG_OID(0), KI_SHOWS_SHAPE);
	for (BlockNumber block = KI_ROOT_BLOCK; block < target.nblocks; block++)
	{
		Page page = ki_copy_block(&target, block, &space);

		ki_verify_layout(target.index, page);
		count_page(&totals, page);
	}
	ki_target_close(&target);
	return form_result(fcinfo, &totals);
}
