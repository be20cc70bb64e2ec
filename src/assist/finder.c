/*
 * finder.c
 *	  Finds the versions of one key by way of the killidx.
 *
 * The killidx only names candidates.  It may be stale, as after a change of
 * collation, and must not pass its fault on to the btree.  So whether a version
 * has the key is decided from the heap, by the btree's own definition.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "assist/finder.h"
#include "compat/index_scan.h"

/* Starts a scan of either index of the pair, or starts it again. */
void
ki_scan_for_key(IndexScanDesc scan, const KiPair *pair, const Datum *values)
{
	ScanKeyData keys[INDEX_MAX_KEYS];

	for (int i = 0; i < scan->numberOfKeys; i++)
		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, InvalidOid,
							   pair->btree->rd_indcollation[i],
							   pair->equals[i], values[i]);
	index_rescan(scan, keys, scan->numberOfKeys, NULL, 0);
}

/* Returns NULL if the btree must work alone. */
KiFinder *
ki_finder_begin(const KiPair *pair, Relation heap, const Datum *values)
{
	Relation killidx = ki_open_paired_killidx(pair, heap);
	MemoryContext caller;
	KiFinder *finder;
	EState *estate;

	if (killidx == NULL)
		return NULL;

	estate = CreateExecutorState();
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	finder = palloc0(sizeof(KiFinder));
	finder->pair = pair;
	finder->values = values;
	finder->estate = estate;
	finder->slot = table_slot_create(heap, NULL);
	InitDirtySnapshot(finder->dirty);
	finder->scan =
		ki_index_beginscan(heap, killidx, &finder->dirty,
						   IndexRelationGetNumberOfKeyAttributes(killidx));
	ki_scan_for_key(finder->scan, pair, values);
	MemoryContextSwitchTo(caller);
	return finder;
}

/*
 * Goes to the next candidate other than "except", which may be NULL.  Returns
 * false if there is none.  The newest version usually has the highest TID, so we
 * read backward.
 *
 * Until the next call, the scan pins the candidate's heap page, and its leaf,
 * which keeps VACUUM from giving the TID to another row.
 */
bool
ki_finder_next(KiFinder *finder, ItemPointer except)
{
	while (index_getnext_tid(finder->scan, BackwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		finder->root = finder->scan->xs_heaptid;
		if (except != NULL && ItemPointerEquals(&finder->root, except))
			continue;
		finder->is_live = index_fetch_heap(finder->scan, finder->slot);
		return true;
	}
	return false;
}

static bool
slot_has_key(KiFinder *finder)
{
	Relation btree = finder->pair->btree;
	IndexInfo *info = finder->info;
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];

	if (info->ii_Expressions != NIL || info->ii_Predicate != NIL)
	{
		ExprContext *context = GetPerTupleExprContext(finder->estate);

		/* The expressions may fail on a row that the predicate leaves out. */
		context->ecxt_scantuple = finder->slot;
		if (!ExecQual(info->ii_PredicateState, context))
			return false;
	}

	FormIndexDatum(info, finder->slot, finder->estate, values, isnull);
	for (int i = 0; i < info->ii_NumIndexKeyAttrs; i++)
	{
		FmgrInfo *compare = index_getprocinfo(btree, i + 1, BTORDER_PROC);

		if (isnull[i] ||
			DatumGetInt32(FunctionCall2Coll(compare, btree->rd_indcollation[i],
											values[i], finder->values[i])) !=
				0)
			return false;
	}
	return true;
}

/* Does the version in the slot belong in the btree, under the key? */
bool
ki_finder_slot_has_key(KiFinder *finder)
{
	MemoryContext caller = MemoryContextSwitchTo(finder->estate->es_query_cxt);
	bool has_key;

	if (finder->info == NULL)
	{
		finder->info = BuildIndexInfo(finder->pair->btree);
		finder->info->ii_PredicateState =
			ExecPrepareQual(finder->info->ii_Predicate, finder->estate);
	}
	has_key = slot_has_key(finder);
	MemoryContextSwitchTo(caller);
	return has_key;
}

void
ki_finder_end(KiFinder *finder)
{
	Relation killidx = finder->scan->indexRelation;

	ExecDropSingleTupleTableSlot(finder->slot);
	index_endscan(finder->scan);
	index_close(killidx, AccessShareLock);
	FreeExecutorState(finder->estate);
}
