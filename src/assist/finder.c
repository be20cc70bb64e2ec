/*
 * finder.c
 *	  Finds the versions of one key by way of the killidx.
 *
 * The killidx only names candidates.  It may be stale, as after a change of
 * collation, and must not pass its fault on to the btree.  So whether a version
 * has the key is decided from the heap, by the btree's own definition.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "assist/finder.h"
#include "compat/index_scan.h"

/* A user may have added operators to the btree's family that ours lacks. */
static bool
can_search_for(Relation killidx, const ScanKeyData *keys)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(killidx); i++)
	{
		Oid type = killidx->rd_opcintype[i];

		if (OidIsValid(keys[i].sk_subtype) && keys[i].sk_subtype != type &&
			!OidIsValid(get_opfamily_member(killidx->rd_opfamily[i], type,
											keys[i].sk_subtype,
											BTEqualStrategyNumber)))
			return false;
	}
	return true;
}

/* What the keys' functions cache is then freed with the current context. */
static ScanKey
copy_keys(ScanKey keys, int nkeys)
{
	ScanKey copies = palloc(nkeys * sizeof(ScanKeyData));

	for (int i = 0; i < nkeys; i++)
	{
		copies[i] = keys[i];
		fmgr_info_copy(&copies[i].sk_func, &keys[i].sk_func,
					   CurrentMemoryContext);
	}
	return copies;
}

/*
 * Takes the keys of a scan of the btree, and returns NULL if that must work alone.
 * With InvalidSnapshot the finder uses a dirty one of its own.
 */
KiFinder *
ki_finder_begin(const KiPair *pair, Relation heap, ScanKey keys,
				Snapshot snapshot)
{
	int nkeys = IndexRelationGetNumberOfKeyAttributes(pair->btree);
	Relation killidx = ki_open_paired_killidx(pair, heap);
	MemoryContext caller;
	KiFinder *finder;
	MemoryContext context;

	if (killidx == NULL)
		return NULL;
	if (!can_search_for(killidx, keys))
	{
		index_close(killidx, RowExclusiveLock);
		return NULL;
	}

	context = AllocSetContextCreate(CurrentMemoryContext, "killidx finder",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	finder = palloc0(sizeof(KiFinder));
	finder->pair = pair;
	finder->keys = copy_keys(keys, nkeys);
	finder->context = context;
	finder->slot = table_slot_create(heap, NULL);
	InitDirtySnapshot(finder->dirty);
	finder->scan =
		ki_index_beginscan(heap, killidx, snapshot ? snapshot : &finder->dirty,
						   nkeys);
	ki_finder_restart(finder);
	MemoryContextSwitchTo(caller);
	return finder;
}

void
ki_finder_restart(KiFinder *finder)
{
	index_rescan(finder->scan, finder->keys, finder->scan->numberOfKeys, NULL,
				 0);
}

/*
 * Goes to the next candidate other than "except", which may be NULL.  Returns
 * false if there is none.  The newest version usually has the highest TID, so we
 * read backward.
 *
 * The scan pins the candidate's heap page until the next call.  A dirty scan pins
 * its leaf too, and returns versions that this transaction has just deleted.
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
column_matches(const KiFinder *finder, int column, Datum value, bool isnull)
{
	ScanKey key = &finder->keys[column];

	return !isnull &&
		   DatumGetBool(FunctionCall2Coll(&key->sk_func, key->sk_collation,
										  value, key->sk_argument));
}

/* The predicate comes first, since expressions may fail on other rows. */
static bool
computed_key_matches(const KiFinder *finder)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	IndexInfo *info = BuildIndexInfo(finder->pair->btree);
	ExprContext *context = GetPerTupleExprContext(estate);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
	bool matches;

	context->ecxt_scantuple = finder->slot;
	matches = ExecQual(ExecPrepareQual(info->ii_Predicate, estate), context);
	if (matches)
		FormIndexDatum(info, finder->slot, estate, values, isnull);
	for (int i = 0; matches && i < info->ii_NumIndexKeyAttrs; i++)
		matches = column_matches(finder, i, values[i], isnull[i]);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	return matches;
}

static bool
plain_key_matches(const KiFinder *finder)
{
	const FormData_pg_index *index = finder->pair->btree->rd_index;

	for (int i = 0; i < index->indnkeyatts; i++)
	{
		bool isnull;
		Datum value =
			slot_getattr(finder->slot, index->indkey.values[i], &isnull);

		if (!column_matches(finder, i, value, isnull))
			return false;
	}
	return true;
}

/* Does the version in the slot belong in the btree, under the key? */
bool
ki_finder_slot_has_key(const KiFinder *finder)
{
	HeapTuple definition = finder->pair->btree->rd_indextuple;
	MemoryContext caller = MemoryContextSwitchTo(finder->context);
	bool is_plain = heap_attisnull(definition, Anum_pg_index_indexprs, NULL) &&
					heap_attisnull(definition, Anum_pg_index_indpred, NULL);
	bool has_key =
		is_plain ? plain_key_matches(finder) : computed_key_matches(finder);

	MemoryContextSwitchTo(caller);
	return has_key;
}

void
ki_finder_end(KiFinder *finder)
{
	Relation killidx = finder->scan->indexRelation;

	ExecDropSingleTupleTableSlot(finder->slot);
	index_endscan(finder->scan);
	index_close(killidx, RowExclusiveLock);
	MemoryContextDelete(finder->context);
}
