/*
 * tables.c
 *	  Which tables have killidx indexes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/btree_family.h"
#include "cleaner/tables.h"

typedef struct Answer
{
	Oid table;
	bool watched;
} Answer;

/* Every writing statement asks, so we keep the answers. */
static HTAB *answers;

static bool
uses_method(Oid index, Oid method)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	result = ((Form_pg_class) GETSTRUCT(tuple))->relam == method;
	ReleaseSysCache(tuple);
	return result;
}

/* Lists the OIDs of a table's killidx indexes, valid or not. */
List *
ki_indexes_of(Relation heap)
{
	Oid method = get_index_am_oid(KI_METHOD_NAME, true);
	List *indexes = OidIsValid(method) ? RelationGetIndexList(heap) : NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		if (!uses_method(lfirst_oid(cell), method))
			indexes = foreach_delete_current(indexes, cell);
	}
	return indexes;
}

static void
forget_answer(Datum argument, Oid table)
{
	HASH_SEQ_STATUS scan;
	Answer *answer;

	if (OidIsValid(table))
	{
		hash_search(answers, &table, HASH_REMOVE, NULL);
		return;
	}
	hash_seq_init(&scan, answers);
	while ((answer = hash_seq_search(&scan)) != NULL)
		hash_search(answers, &answer->table, HASH_REMOVE, NULL);
}

static bool
work_out_answer(Oid table)
{
	Relation heap = RelationIdGetRelation(table);
	bool watched;

	if (heap == NULL)
		return false;
	watched = RELKIND_HAS_STORAGE(heap->rd_rel->relkind) &&
			  !RelationUsesLocalBuffers(heap) && ki_indexes_of(heap) != NIL;
	RelationClose(heap);
	return watched;
}

/* Could a worker have anything to do for this table, which we have locked? */
bool
ki_table_is_watched(Oid table)
{
	Answer *answer;
	bool watched;

	if (table < FirstNormalObjectId)
		return false;
	if (answers == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(Answer)};

		answers = hash_create("killidx tables", 64, &control,
							  HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(forget_answer, (Datum) 0);
	}

	answer = hash_search(answers, &table, HASH_FIND, NULL);
	if (answer != NULL)
		return answer->watched;
	watched = work_out_answer(table);
	answer = hash_search(answers, &table, HASH_ENTER, NULL);
	answer->watched = watched;
	return watched;
}

/* Lists the OIDs of all such tables in the database. */
List *
ki_watched_tables(void)
{
	Oid method = get_index_am_oid(KI_METHOD_NAME, true);
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *tables = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
		Oid table;

		if (class->relkind != RELKIND_INDEX || class->relam != method ||
			class->relpersistence == RELPERSISTENCE_TEMP)
			continue;
		table = IndexGetRelation(class->oid, true);
		if (OidIsValid(table))
			tables = lappend_oid(tables, table);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}
