/*
 * call_btree.c
 *	  Stands for extensions that scan a unique btree under a dirty snapshot, or
 *	  wrap its callbacks.  The key is the table's first column, an integer.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/table.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/index_scan.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(dirty_keys);
PG_FUNCTION_INFO_V1(wrap_inserts);

static aminsert_function btree_insert;

/* dirty_keys(index regclass, key integer, or_less boolean), in the scan's order */
Datum
dirty_keys(PG_FUNCTION_ARGS)
{
	Relation index = index_open(PG_GETARG_OID(0), AccessShareLock);
	Relation heap = table_open(index->rd_index->indrelid, AccessShareLock);
	TupleTableSlot *slot = table_slot_create(heap, NULL);
	StringInfo keys = makeStringInfo();
	bool or_less = PG_GETARG_BOOL(2);
	SnapshotData dirty;
	IndexScanDesc scan;
	ScanKeyData key;
	bool isnull;

	InitDirtySnapshot(dirty);
	ScanKeyEntryInitialize(&key, 0, 1,
						   or_less ? BTLessEqualStrategyNumber :
									 BTEqualStrategyNumber,
						   InvalidOid, InvalidOid,
						   or_less ? F_INT4LE : F_INT4EQ, PG_GETARG_DATUM(1));
	scan = ki_index_beginscan(heap, index, &dirty, 1);
	index_rescan(scan, &key, 1, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, slot))
		appendStringInfo(keys, "%s%d", keys->len > 0 ? "," : "",
						 DatumGetInt32(slot_getattr(slot, 1, &isnull)));

	ExecDropSingleTupleTableSlot(slot);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(heap, AccessShareLock);
	PG_RETURN_TEXT_P(cstring_to_text(keys->data));
}

static bool
announce_insert(Relation index, Datum *values, bool *isnull, ItemPointer tid,
				Relation heap, IndexUniqueCheck check, bool unchanged,
				struct IndexInfo *info)
{
	elog(WARNING, "wrapped insert");
	return btree_insert(index, values, isnull, tid, heap, check, unchanged,
						info);
}

/* wrap_inserts(index regclass) lasts as long as the index's relcache entry. */
Datum
wrap_inserts(PG_FUNCTION_ARGS)
{
	static IndexAmRoutine wrapper;
	Relation index = index_open(PG_GETARG_OID(0), AccessShareLock);

	wrapper = *index->rd_indam;
	btree_insert = wrapper.aminsert;
	wrapper.aminsert = announce_insert;
	index->rd_indam = &wrapper;
	index_close(index, AccessShareLock);
	PG_RETURN_VOID();
}
