/*
 * bitmap.c
 *	  The amgetbitmap callback.
 */
#include "postgres.h"

#include "access/table.h"

#include "scan/batch.h"
#include "scan/deferred.h"
#include "scan/scan.h"

static int
add_batch(const KiBatch *batch, TIDBitmap *bitmap)
{
	ItemPointerData tids[KI_MAX_LEAF_TIDS];

	for (int i = 0; i < batch->count; i++)
		tids[i] = batch->items[i].tid;
	tbm_add_tuples(bitmap, tids, batch->count, false);
	return batch->count;
}

/* The executor has locked the table, but does not pass it to a bitmap scan. */
int64
ki_get_bitmap(IndexScanDesc desc, TIDBitmap *bitmap)
{
	KiScan *scan = desc->opaque;
	KiBatch *batch = scan->batch;
	KiDeferred deferred = {0};
	int64 total = 0;

	scan->is_bitmap = true;
	scan->upkeep.paid_up_to = 0;
	scan->tidier.heap =
		table_open(desc->indexRelation->rd_index->indrelid, NoLock);

	while (ki_fill_batch(scan, false))
	{
		if (!scan->upkeep.defers || batch->has_retired)
			total += add_batch(batch, bitmap);
		else if (!ki_defer_batch(&deferred, batch))
			total += ki_finish_deferred(&deferred, scan, bitmap);
		ki_batch_empty(batch);
	}
	if (scan->upkeep.defers)
		total += ki_finish_deferred(&deferred, scan, bitmap);

	ki_tidier_unpin(&scan->tidier);
	table_close(scan->tidier.heap, NoLock);
	return total;
}
