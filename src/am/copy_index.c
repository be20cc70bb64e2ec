/*
 * copy_index.c
 *	  Copies an index to another method, and compares two definitions, for the
 *	  switch in extension/switch_*.sql.
 *
 * A definition is the work of the table's owner, and a superuser may be the
 * one who switches it.  So it is never printed and parsed again.  Settings
 * would change the meaning of the text, overloads could capture its calls, and
 * the input of a constant can run a domain's CHECK with the parser's rights.
 * The stored expression trees go straight into a CREATE INDEX statement, as
 * they do for CREATE TABLE LIKE, and the server evaluates them as the owner.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/stratnum.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opclass.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

PG_FUNCTION_INFO_V1(killidx_internal_same);
PG_FUNCTION_INFO_V1(killidx_internal_copy);

/* A column of a pg_index row that is stored by reference, or NULL. */
static void *
index_field(HeapTuple row, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, row, column, &isnull);

	return isnull ? NULL : DatumGetPointer(value);
}

/*
 * The expressions or the predicate.  The relcache's versions would not do: it
 * folds their constants, which runs the owner's functions.
 */
static Node *
stored_tree(HeapTuple row, AttrNumber column)
{
	text *stored = index_field(row, column);

	return stored ? stringToNode(text_to_cstring(stored)) : NULL;
}

/* An entry of indclass or indcollation. */
static Oid
key_oid(HeapTuple row, AttrNumber column, int key)
{
	return ((oidvector *) index_field(row, column))->values[key];
}

static int16
key_options(HeapTuple row, int key)
{
	return ((int2vector *) index_field(row, Anum_pg_index_indoption))
		->values[key];
}

/* Classes of btree and killidx that share this operator sort alike. */
static Oid
less_than(Oid opclass)
{
	Oid family;
	Oid type;

	if (!get_opclass_opfamily_and_input_type(opclass, &family, &type))
		return InvalidOid;
	return get_opfamily_member(family, type, type, BTLessStrategyNumber);
}

static bool
same_key(HeapTuple a, HeapTuple b, int key)
{
	return key_options(a, key) == key_options(b, key) &&
		   key_oid(a, Anum_pg_index_indcollation, key) ==
			   key_oid(b, Anum_pg_index_indcollation, key) &&
		   less_than(key_oid(a, Anum_pg_index_indclass, key)) ==
			   less_than(key_oid(b, Anum_pg_index_indclass, key));
}

static bool
same_definition(HeapTuple a, HeapTuple b)
{
	Form_pg_index first = (Form_pg_index) GETSTRUCT(a);
	Form_pg_index second = (Form_pg_index) GETSTRUCT(b);

	if (first->indrelid != second->indrelid ||
		first->indnatts != second->indnatts ||
		first->indnkeyatts != second->indnkeyatts)
		return false;
	for (int i = 0; i < first->indnatts; i++)
		if (first->indkey.values[i] != second->indkey.values[i] ||
			(i < first->indnkeyatts && !same_key(a, b, i)))
			return false;
	return equal(stored_tree(a, Anum_pg_index_indexprs),
				 stored_tree(b, Anum_pg_index_indexprs)) &&
		   equal(stored_tree(a, Anum_pg_index_indpred),
				 stored_tree(b, Anum_pg_index_indpred));
}

/*
 * Do two indexes hold the same rows, with the same columns, in the same order?
 * Their methods and uniqueness may differ.  Takes no lock on their table.
 */
Datum
killidx_internal_same(PG_FUNCTION_ARGS)
{
	HeapTuple a = SearchSysCacheCopy1(INDEXRELID, PG_GETARG_DATUM(0));
	HeapTuple b = SearchSysCacheCopy1(INDEXRELID, PG_GETARG_DATUM(1));

	PG_RETURN_BOOL(a != NULL && b != NULL && same_definition(a, b));
}

static List *
qualified_name(Oid schema, const NameData *name)
{
	return list_make2(makeString(get_namespace_name(schema)),
					  makeString(pstrdup(NameStr(*name))));
}

static List *
collation_name(Oid collation)
{
	HeapTuple row = SearchSysCacheCopy1(COLLOID, ObjectIdGetDatum(collation));
	Form_pg_collation form;

	if (row == NULL)
		return NIL;
	form = (Form_pg_collation) GETSTRUCT(row);
	return qualified_name(form->collnamespace, &form->collname);
}

/*
 * The name of a class of "method" that sorts a column of "type" as "opclass"
 * does, or NIL if the default does.  A namesake is preferred, although it may
 * be in another schema.
 */
static List *
counterpart_name(Oid opclass, Oid type, Oid method)
{
	HeapTuple row = SearchSysCacheCopy1(CLAOID, ObjectIdGetDatum(opclass));
	Form_pg_opclass original = (Form_pg_opclass) GETSTRUCT(row);
	CatCList *namesakes =
		SearchSysCacheList2(CLAAMNAMENSP, ObjectIdGetDatum(method),
							NameGetDatum(&original->opcname));
	List *name = NIL;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_opclass form =
			(Form_pg_opclass) GETSTRUCT(&namesakes->members[i]->tuple);

		if (less_than(form->oid) == less_than(opclass))
			name = qualified_name(form->opcnamespace, &form->opcname);
	}
	ReleaseSysCacheList(namesakes);

	if (name == NIL &&
		less_than(GetDefaultOpClass(type, method)) != less_than(opclass))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("operator class \"%s\" does not exist for access method "
					   "\"%s\"",
					   NameStr(original->opcname), get_am_name(method)),
				errhint("Run killidx_sync_opclasses() as a superuser."));
	return name;
}

static void
describe_order(IndexElem *key, int16 options)
{
	bool descending = (options & INDOPTION_DESC) != 0;
	bool nulls_first = (options & INDOPTION_NULLS_FIRST) != 0;

	key->ordering = descending ? SORTBY_DESC : SORTBY_ASC;
	key->nulls_ordering = nulls_first ? SORTBY_NULLS_FIRST : SORTBY_NULLS_LAST;
}

/* Gives the statement the key and INCLUDE columns of "index". */
static void
describe_columns(IndexStmt *statement, Relation index, Oid method)
{
	HeapTuple row = index->rd_indextuple;
	List *expressions = (List *) stored_tree(row, Anum_pg_index_indexprs);
	int next_expression = 0;

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(index->rd_att, i);
		AttrNumber source = index->rd_index->indkey.values[i];
		IndexElem *column = makeNode(IndexElem);

		column->indexcolname = pstrdup(NameStr(attribute->attname));
		if (source != InvalidAttrNumber)
			column->name =
				get_attname(index->rd_index->indrelid, source, false);
		else
			column->expr = list_nth(expressions, next_expression++);

		if (i >= IndexRelationGetNumberOfKeyAttributes(index))
		{
			statement->indexIncludingParams =
				lappend(statement->indexIncludingParams, column);
			continue;
		}
		column->collation =
			collation_name(key_oid(row, Anum_pg_index_indcollation, i));
		column->opclass =
			counterpart_name(key_oid(row, Anum_pg_index_indclass, i),
							 attribute->atttypid, method);
		describe_order(column, key_options(row, i));
		statement->indexParams = lappend(statement->indexParams, column);
	}
}

/* Those of an index's options that both methods have. */
static List *
common_options(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index));
	bool isnull;
	Datum stored =
		SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &isnull);
	List *options = isnull ? NIL : untransformRelOptions(stored);
	ListCell *cell;

	foreach(cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;

		if (strcmp(name, "fillfactor") != 0 &&
			strcmp(name, "deduplicate_items") != 0)
			options = foreach_delete_current(options, cell);
	}
	return options;
}

/*
 * Opens an index, after locking its table as CREATE INDEX is about to, and so
 * only for its owner.  Sets *table to that table's name.
 */
static Relation
open_original(text *name, LOCKMODE mode, RangeVar **table)
{
	RangeVar *index = makeRangeVarFromNameList(textToQualifiedNameList(name));
	Oid index_oid = RangeVarGetRelid(index, NoLock, false);
	Oid table_oid = IndexGetRelation(index_oid, true);
	char *table_name = get_rel_name(table_oid);
	char *schema = get_namespace_name(get_rel_namespace(table_oid));

	*table = makeRangeVar(schema, table_name, -1);
	if (table_name == NULL ||
		RangeVarGetRelidExtended(*table, mode, 0, RangeVarCallbackOwnsRelation,
								 NULL) != IndexGetRelation(index_oid, true))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not an index, or has just been changed",
					   index->relname));
	return index_open(index_oid, AccessShareLock);
}

/*
 * Runs the statement as if the client had sent it, so that event triggers and
 * other extensions see it.  A concurrent build commits, which only a CALL that
 * the client sent itself can survive; the server refuses it in any other.
 */
static void
run_statement(IndexStmt *statement, const CallContext *call)
{
	bool top_level = !call->atomic && !SPI_inside_nonatomic_context();
	MemoryContext caller = CurrentMemoryContext;
	PlannedStmt *wrapper = makeNode(PlannedStmt);

	wrapper->commandType = CMD_UTILITY;
	wrapper->utilityStmt = (Node *) statement;
	ProcessUtility(wrapper, "CREATE INDEX", false,
				   top_level ? PROCESS_UTILITY_TOPLEVEL :
							   PROCESS_UTILITY_QUERY,
				   NULL, NULL, None_Receiver, NULL);
	MemoryContextSwitchTo(caller);
}

/* The procedure (index, copy, method, keep_unique, concurrent, recurse). */
Datum
killidx_internal_copy(PG_FUNCTION_ARGS)
{
	IndexStmt *statement = makeNode(IndexStmt);
	Relation index;

	/* A procedure cannot be declared strict. */
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d must not be null", i + 1));

	statement->idxname = text_to_cstring(PG_GETARG_TEXT_PP(1));
	truncate_identifier(statement->idxname, (int) strlen(statement->idxname),
						true);
	statement->accessMethod = text_to_cstring(PG_GETARG_TEXT_PP(2));
	statement->concurrent = PG_GETARG_BOOL(4);
	index = open_original(PG_GETARG_TEXT_PP(0),
						  statement->concurrent ? ShareUpdateExclusiveLock :
												  ShareLock,
						  &statement->relation);
	statement->relation->inh = PG_GETARG_BOOL(5);

	statement->unique = PG_GETARG_BOOL(3) && index->rd_index->indisunique;
	statement->nulls_not_distinct =
		statement->unique && index->rd_index->indnullsnotdistinct;
	describe_columns(statement, index,
					 get_index_am_oid(statement->accessMethod, false));
	statement->whereClause =
		stored_tree(index->rd_indextuple, Anum_pg_index_indpred);
	statement->options = common_options(RelationGetRelid(index));
	statement->tableSpace = get_tablespace_name(index->rd_rel->reltablespace);
	statement->reset_default_tblspc = true;
	statement->transformed = true;
	index_close(index, AccessShareLock);

	run_statement(statement, castNode(CallContext, fcinfo->context));
	PG_RETURN_VOID();
}
