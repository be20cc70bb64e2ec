/*
 * call_index.c
 *	  Stands for extensions that scan an index in ways that only btree's code,
 *	  and not the manual, allows.  The index has one integer column.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/index_scan.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(count_entries);
PG_FUNCTION_INFO_V1(keep_snapshot);

static Snapshot kept_snapshot;

static IndexScanDesc
begin_scan(Relation heap, Relation index)
{
	if (heap != NULL)
		return ki_index_beginscan(heap, index, GetActiveSnapshot(), 1);
	return ki_bitmap_beginscan(index, GetActiveSnapshot(), 1);
}

static int
count_rest(IndexScanDesc scan)
{
	int count = 0;

	while (index_getnext_tid(scan, ForwardScanDirection) != NULL)
		count++;
	return count;
}

/* Prepares a scan for keys up to "limit" in the given way. */
static void
prepare(IndexScanDesc scan, const char *way, Datum limit)
{
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTLessEqualStrategyNumber, F_INT4LE,
				strcmp(way, "late key") == 0 ? (Datum) 0 : limit);
	if (strcmp(way, "no rescan") == 0)
		scan->keyData[0] = key;
	else
		index_rescan(scan, &key, 1, NULL, 0);

	if (strcmp(way, "late key") == 0)
		scan->keyData[0].sk_argument = limit;
	else if (strcmp(way, "killed too") == 0)
		scan->ignore_killed_tuples = false;
	else if (strcmp(way, "restore unsaved") == 0)
	{
		index_getnext_tid(scan, ForwardScanDirection);
		index_restrpos(scan);
	}
	else if (strcmp(way, "other snapshot") == 0)
	{
		count_rest(scan);
		scan->xs_snapshot = kept_snapshot;
		index_rescan(scan, NULL, 1, NULL, 0);
	}
}

/* count_entries(index regclass, way text, limit integer) */
Datum
count_entries(PG_FUNCTION_ARGS)
{
	Relation index = index_open(PG_GETARG_OID(0), AccessShareLock);
	Relation heap = table_open(index->rd_index->indrelid, AccessShareLock);
	const char *way = text_to_cstring(PG_GETARG_TEXT_PP(1));
	IndexScanDesc scan =
		begin_scan(strcmp(way, "no table") == 0 ? NULL : heap, index);
	int count;

	prepare(scan, way, PG_GETARG_DATUM(2));
	count = count_rest(scan);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(heap, AccessShareLock);
	PG_RETURN_INT32(count);
}

/* Keeps the statement's snapshot, or with false lets go of it. */
Datum
keep_snapshot(PG_FUNCTION_ARGS)
{
	if (PG_GETARG_BOOL(0))
		kept_snapshot = RegisterSnapshotOnOwner(GetActiveSnapshot(),
												TopTransactionResourceOwner);
	else
		UnregisterSnapshotFromOwner(kept_snapshot,
									TopTransactionResourceOwner);
	PG_RETURN_VOID();
}
