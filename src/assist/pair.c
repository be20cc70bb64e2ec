/*
 * pair.c
 *	  Pairs a unique btree with the killidx that has the same definition.
 *
 * The btree's relcache entry is then wrapped: it gets a table of callbacks in
 * which those for inserts and tuple scans are ours.  That is private to this
 * backend, and is lost whenever the server discards the entry.  So we remember
 * which tables have been examined, and forget a table when it is invalidated or
 * one of its wrapped entries goes.
 *
 * Pairing waits for no lock on a user's relation, so that it can add no deadlock.
 * It runs none of a user's functions, since it may have no snapshot and be acting
 * for another role than the table's owner.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "replication/logicalworker.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "assist/insert.h"
#include "assist/lookup.h"
#include "assist/pair.h"
#include "assist/policy.h"
#include "base/open.h"
#include "scan/scan.h"

typedef struct ExaminedTable
{
	Oid table; /* the hash key */
	bool has_pairs;
} ExaminedTable;

const IndexAmRoutine *ki_btree = NULL;

static IndexAmRoutine wrapper;
static HTAB *pairs;
static HTAB *examined_tables;
static Oid last_examined; /* spares most inserts the hash lookup */
static uint64 invalidations;

/* In a subscriber's worker, the forgotten tables that had pairs. */
static List *lost_tables;

static void
initialize(void)
{
	HASHCTL by_btree = {.keysize = sizeof(Relation),
						.entrysize = sizeof(KiPair)};
	HASHCTL by_table = {.keysize = sizeof(Oid),
						.entrysize = sizeof(ExaminedTable)};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	ki_btree = GetIndexAmRoutineByAmId(BTREE_AM_OID, false);
	MemoryContextSwitchTo(caller);

	wrapper = *ki_btree;
	wrapper.aminsert = ki_assisted_insert;
	wrapper.amrescan = ki_assisted_rescan;
	wrapper.amgettuple = ki_assisted_get_tuple;
	wrapper.amendscan = ki_assisted_end_scan;

	pairs = hash_create("killidx pairs", 8, &by_btree, HASH_ELEM | HASH_BLOBS);
	examined_tables = hash_create("killidx examined tables", 32, &by_table,
								  HASH_ELEM | HASH_BLOBS);
}

static void
forget_table(Oid table)
{
	const ExaminedTable *entry =
		hash_search(examined_tables, &table, HASH_FIND, NULL);
	bool had_pairs = entry != NULL && entry->has_pairs;

	hash_search(examined_tables, &table, HASH_REMOVE, NULL);
	if (had_pairs && IsLogicalWorker())
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		lost_tables = list_append_unique_oid(lost_tables, table);
		MemoryContextSwitchTo(caller);
	}
}

/* Has a table examined again, or with InvalidOid all.  Reads no catalog. */
void
ki_invalidate_pairs(Oid table)
{
	HASH_SEQ_STATUS all;
	const ExaminedTable *entry;

	invalidations++;
	last_examined = InvalidOid;
	if (examined_tables == NULL)
		return;
	if (OidIsValid(table))
	{
		forget_table(table);
		return;
	}
	hash_seq_init(&all, examined_tables);
	while ((entry = hash_seq_search(&all)) != NULL)
		forget_table(entry->table);
}

/* Called when the server frees a wrapped relcache entry. */
static void
drop_pair(void *argument)
{
	KiPair *pair = argument;
	Oid table = pair->table;

	hash_search(pairs, &pair->btree, HASH_REMOVE, NULL);
	ki_invalidate_pairs(table);
}

/* The pair of a wrapped btree, which is valid while that is open. */
KiPair *
ki_pair_of(Relation btree)
{
	return hash_search(pairs, &btree, HASH_FIND, NULL);
}

/* Returns NULL if an operator class has no equality. */
static KiPair *
wrap(Relation btree)
{
	KiPair pair = {.btree = btree, .table = btree->rd_index->indrelid};
	MemoryContextCallback *on_free;
	KiPair *entry;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(btree); i++)
	{
		Oid type = btree->rd_opcintype[i];

		pair.equals[i] =
			get_opcode(get_opfamily_member(btree->rd_opfamily[i], type, type,
										   BTEqualStrategyNumber));
		if (!RegProcedureIsValid(pair.equals[i]))
			return NULL;
	}
	ki_policy_init(&pair);

	on_free = MemoryContextAlloc(btree->rd_indexcxt, sizeof(*on_free));
	entry = hash_search(pairs, &btree, HASH_ENTER, NULL);
	*entry = pair;
	*on_free = (MemoryContextCallback){.func = drop_pair, .arg = entry};
	MemoryContextRegisterResetCallback(btree->rd_indexcxt, on_free);
	btree->rd_indam = &wrapper;
	return entry;
}

/* False too for a btree that another extension has wrapped. */
static bool
is_plain_unique_btree(Relation index)
{
	return index->rd_index->indisunique &&
		   index->rd_indam->aminsert == ki_btree->aminsert &&
		   index->rd_indam->amrescan == ki_btree->amrescan &&
		   index->rd_indam->amgettuple == ki_btree->amgettuple &&
		   index->rd_indam->amendscan == ki_btree->amendscan;
}

/* The relcache's versions are simplified, which can call a user's function. */
static Node *
stored_tree(Relation index, AttrNumber column)
{
	bool isnull;
	Datum tree =
		SysCacheGetAttr(INDEXRELID, index->rd_indextuple, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(tree));
}

/* Directions and INCLUDE columns do not matter to a search for one key. */
static bool
has_same_keys(Relation btree, Relation killidx)
{
	int nkeys = IndexRelationGetNumberOfKeyAttributes(btree);

	if (IndexRelationGetNumberOfKeyAttributes(killidx) != nkeys)
		return false;
	for (int i = 0; i < nkeys; i++)
	{
		if (btree->rd_index->indkey.values[i] !=
				killidx->rd_index->indkey.values[i] ||
			btree->rd_opcintype[i] != killidx->rd_opcintype[i] ||
			btree->rd_indcollation[i] != killidx->rd_indcollation[i] ||
			index_getprocid(btree, i + 1, BTORDER_PROC) !=
				index_getprocid(killidx, i + 1, BTORDER_PROC))
			return false;
	}
	return equal(stored_tree(btree, Anum_pg_index_indexprs),
				 stored_tree(killidx, Anum_pg_index_indexprs)) &&
		   equal(stored_tree(btree, Anum_pg_index_indpred),
				 stored_tree(killidx, Anum_pg_index_indpred));
}

/*
 * Wraps an index if it is a unique btree and one of "indexes" matches it.  That
 * one need not be valid yet, since other backends may already see it as valid
 * and we must then recheck (see lookup.c).  Returns whether it is wrapped.
 */
static bool
pair_index(Relation btree, List *indexes)
{
	KiPair *pair = ki_pair_of(btree);
	ListCell *cell;

	if (pair != NULL)
		pair->killidx = InvalidOid;
	else if (!is_plain_unique_btree(btree))
		return false;

	foreach(cell, indexes)
	{
		Relation other = lfirst(cell);

		if (other->rd_indam->amgettuple != ki_get_tuple ||
			!has_same_keys(btree, other))
			continue;
		if (pair == NULL)
			pair = wrap(btree);
		if (pair != NULL && other->rd_index->indisvalid)
			pair->killidx = RelationGetRelid(other);
	}
	return pair != NULL;
}

/*
 * Returns false if some index could not be opened.  We ask for the lock that the
 * executor takes, so in the middle of a write that cannot happen.
 */
static bool
examine(Relation heap, bool *has_pairs)
{
	List *oids = RelationGetIndexList(heap);
	List *indexes = NIL;
	ListCell *cell;
	bool complete;

	foreach(cell, oids)
	{
		Relation index =
			ki_open_without_waiting(lfirst_oid(cell), RowExclusiveLock);

		if (index != NULL)
			indexes = lappend(indexes, index);
	}
	complete = list_length(indexes) == list_length(oids);

	foreach(cell, indexes)
		*has_pairs |= pair_index(lfirst(cell), indexes);
	foreach(cell, indexes)
		relation_close(lfirst(cell), RowExclusiveLock);
	list_free(indexes);
	list_free(oids);
	return complete;
}

/*
 * Brings the pairs of a locked table up to date, which is cheap if they are.
 * Returns false if that was not possible, and the next call will try again.
 */
bool
ki_pair_indexes(Relation heap)
{
	Oid table = RelationGetRelid(heap);
	uint64 invalidations_before = invalidations;
	bool has_pairs = false;
	ExaminedTable *entry;

	if (table == last_examined)
		return true;
	if (heap->rd_rel->relkind != RELKIND_RELATION ||
		!heap->rd_rel->relhasindex)
		return false;
	if (examined_tables == NULL)
		initialize();

	if (hash_search(examined_tables, &table, HASH_FIND, NULL) == NULL)
	{
		if (!examine(heap, &has_pairs) ||
			invalidations != invalidations_before)
			return false;
		entry = hash_search(examined_tables, &table, HASH_ENTER, NULL);
		entry->has_pairs = has_pairs;
	}
	last_examined = table;
	return true;
}

/* Pairs again, where it can be done at once, what a worker has lost. */
void
ki_restore_lost_pairs(void)
{
	while (lost_tables != NIL)
	{
		Oid table = llast_oid(lost_tables);
		Relation heap;

		lost_tables = list_delete_last(lost_tables);
		heap = ki_open_without_waiting(table, RowExclusiveLock);
		if (heap == NULL)
			continue;
		ki_pair_indexes(heap);
		relation_close(heap, RowExclusiveLock);
	}
}

/*
 * Opens the killidx with RowExclusiveLock, or returns NULL if the btree must
 * work alone.  Only a valid btree that is checked at once is sure to hold no
 * duplicate already.  Our lock on the table keeps a concurrent drop from
 * passing the stage at which the killidx is still maintained.
 */
Relation
ki_open_paired_killidx(const KiPair *pair, Relation heap)
{
	if (!ki_pair_indexes(heap) || !OidIsValid(pair->killidx) ||
		!pair->btree->rd_index->indisvalid ||
		!pair->btree->rd_index->indimmediate ||
		ReindexIsProcessingIndex(pair->killidx))
		return NULL;
	return ki_open_without_waiting(pair->killidx, RowExclusiveLock);
}
