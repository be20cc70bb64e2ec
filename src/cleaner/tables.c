/*
 * tables.c
 *	  Which tables have killidx indexes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/btree_family.h"
#include "cleaner/tables.h"

typedef struct Answer
{
	Oid table;
	bool has_index;
	Oid toast; /* its TOAST table, if any */
} Answer;

/*
 * Every UPDATE and DELETE asks whether its table has a killidx, so we keep the
 * answer until the table's relcache entry is invalidated.
 */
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

void
ki_forget_table(Oid table)
{
	HASH_SEQ_STATUS scan;
	Answer *answer;

	if (answers == NULL)
		return;
	if (OidIsValid(table))
	{
		hash_search(answers, &table, HASH_REMOVE, NULL);
		return;
	}
	hash_seq_init(&scan, answers);
	while ((answer = hash_seq_search(&scan)) != NULL)
		hash_search(answers, &answer->table, HASH_REMOVE, NULL);
}

static Answer
work_out_answer(Oid table)
{
	Relation heap = RelationIdGetRelation(table);
	Answer answer = {table};

	if (heap == NULL)
		return answer;
	answer.has_index = RELKIND_HAS_STORAGE(heap->rd_rel->relkind) &&
					   !RelationUsesLocalBuffers(heap) &&
					   ki_indexes_of(heap) != NIL;
	answer.toast = heap->rd_rel->reltoastrelid;
	RelationClose(heap);
	return answer;
}

/*
 * True if the table has a killidx and is not temporary, so that a worker could
 * clean it.  The caller has locked the table.  "toast" may be NULL.
 */
bool
ki_table_has_index(Oid table, Oid *toast)
{
	Answer *answer;

	Assert(IsTransactionState());
	if (table < FirstNormalObjectId)
		return false;
	if (answers == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(Answer)};

		answers = hash_create("killidx tables", 64, &control,
							  HASH_ELEM | HASH_BLOBS);
	}

	answer = hash_search(answers, &table, HASH_FIND, NULL);
	if (answer == NULL)
	{
		Answer new = work_out_answer(table);

		answer = hash_search(answers, &table, HASH_ENTER, NULL);
		*answer = new;
	}
	if (toast != NULL)
		*toast = answer->toast;
	return answer->has_index;
}

/* Lists the OIDs of the database's tables that a worker could clean, in order. */
List *
ki_indexed_tables(void)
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

/*
 * Opens a table that the caller has locked.  Returns NULL if it is gone, or if its
 * pages are not ours to read: since its job was made, it may have changed its
 * access method, or its OID may have been used again.
 */
Relation
ki_open_heap(Oid table)
{
	Relation heap = try_relation_open(table, NoLock);

	if (heap == NULL || (heap->rd_tableam == GetHeapamTableAmRoutine() &&
						 RELKIND_HAS_TABLE_AM(heap->rd_rel->relkind) &&
						 !RELATION_IS_OTHER_TEMP(heap)))
		return heap;
	relation_close(heap, NoLock);
	return NULL;
}

/* The table's name with its schema, quoted as needed, for messages. */
char *
ki_qualified_name(Relation heap)
{
	return quote_qualified_identifier(get_namespace_name(
										  RelationGetNamespace(heap)),
									  RelationGetRelationName(heap));
}
