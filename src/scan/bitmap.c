/*
 * bitmap.c
 *	  The amgetbitmap callback.
 */
#include "postgres.h"

#include "access/table.h"

#include "scan/batch.h"
#include "scan/scan.h"
#include "scan/upkeep.h"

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
	int64 total = 0;

	scan->is_bitmap = true;
	scan->heap = table_open(desc->indexRelation->rd_index->indrelid, NoLock);

	while (ki_fill_batch(scan, false))
	{
		total += add_batch(batch, bitmap);
		ki_batch_empty(batch);
	}

	ki_upkeep_pause(scan);
	table_close(scan->heap, NoLock);
	return total;
}
