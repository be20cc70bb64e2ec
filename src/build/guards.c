/*
 * guards.c
 *	  Refuses a new index that would not compare its keys as btree does.
 *
 * The checks cannot live in ambuild.  A partitioned index is never built, nor
 * is one whose storage ALTER TYPE reuses, and the build after a table rewrite
 * looks just like REINDEX.  But every statement that defines an index enters
 * it in the catalogs, and the object access hook sees that.  The server has
 * called our handler by then, so the library is loaded in time.
 *
 * TRUNCATE, VACUUM FULL, CLUSTER and REINDEX define nothing.  An index that
 * was legal when it was made thus survives them, whatever classes came since.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/btree_family.h"
#include "base/settings.h"
#include "build/guards.h"

bool ki_check_opclasses = true;

static int
errhint_sync_opclasses(void)
{
	return errhint("Run killidx_sync_opclasses() as a superuser to give "
				   "killidx the operator classes that btree has.");
}

/* Raises an error if btree has a class of this name and we have none. */
void
ki_check_named_opclass(List *name)
{
	Oid method = get_index_am_oid(KI_METHOD_NAME, false);

	if (!OidIsValid(get_opclass_oid(method, name, true)) &&
		OidIsValid(get_opclass_oid(BTREE_AM_OID, name, true)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("operator class \"%s\" does not exist for access method "
					   "\"%s\"",
					   NameListToString(name), KI_METHOD_NAME),
				errhint_sync_opclasses());
}

/*
 * Raises an error if btree has a default class for "type" and we have none, or
 * would fall back on that of another type to which it can be cast.  citext
 * would get text's, and with it case-sensitive uniqueness.
 */
void
ki_check_default_opclass(Oid table, Oid type)
{
	Oid theirs = GetDefaultOpClass(type, BTREE_AM_OID);
	Oid ours =
		GetDefaultOpClass(type, get_index_am_oid(KI_METHOD_NAME, false));

	if (!OidIsValid(theirs))
		return;
	if (OidIsValid(ours) &&
		(get_opclass_input_type(ours) == get_opclass_input_type(theirs) ||
		 get_opclass_input_type(ours) == getBaseType(type)))
		return;

	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("data type %s has no default operator class for access "
				   "method \"%s\"",
				   format_type_be_qualified(type), KI_METHOD_NAME),
			OidIsValid(ours) ?
				errdetail("The index on \"%s\" would compare its values as "
						  "type %s.",
						  get_rel_name(table),
						  format_type_be(get_opclass_input_type(ours))) :
				0,
			errhint_sync_opclasses());
}

/*
 * The pattern classes compare bytes, yet hold the ordinary "=" of their type,
 * which a nondeterministic collation makes true for different bytes.  The
 * server refuses that combination only for btree's own classes.
 */
static void
check_pattern_collation(Relation index, int column)
{
	Oid collation = index->rd_indcollation[column];
	Oid function =
		index_getprocid(index, (AttrNumber) (column + 1), BTORDER_PROC);

	if ((function == F_BTTEXT_PATTERN_CMP ||
		 function == F_BTBPCHAR_PATTERN_CMP) &&
		OidIsValid(collation) && !get_collation_isdeterministic(collation))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("column %d of index \"%s\" cannot have both a pattern operator class and a nondeterministic collation",
						column + 1, RelationGetRelationName(index)),
				 errhint(
					 "Use the default operator class, or add COLLATE \"C\".")));
}

/*
 * Refuses a column that got another type's class by default.  Any class but
 * the default was asked for, and is accepted.  Naming the default one does not
 * help: pg_dump would leave the name out again.
 */
static void
check_borrowed_opclass(Relation index, int column)
{
	/* Our classes have no storage type, so this is the column's own. */
	Oid type = TupleDescAttr(RelationGetDescr(index), column)->atttypid;

	if (type != index->rd_opcintype[column] &&
		get_index_column_opclass(RelationGetRelid(index), column + 1) ==
			GetDefaultOpClass(type, index->rd_rel->relam))
		ki_check_default_opclass(index->rd_index->indrelid, type);
}

/* Checks an index that the current command has just created and locked. */
static void
check_new_index(Oid index_oid)
{
	Relation index;

	/* Make its catalog rows visible.  The server is about to do the same. */
	CommandCounterIncrement();

	index = index_open(index_oid, NoLock);
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		check_pattern_collation(index, i);
		check_borrowed_opclass(index, i);
	}
	index_close(index, NoLock);
}

/* A new relation is not in the syscache yet, but has a relcache entry. */
static bool
is_killidx(Oid new_relation)
{
	Relation rel = RelationIdGetRelation(new_relation);
	char kind;
	Oid method;

	if (!RelationIsValid(rel))
		return false;
	kind = rel->rd_rel->relkind;
	method = rel->rd_rel->relam;
	RelationClose(rel);

	return (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX) &&
		   method != BTREE_AM_OID &&
		   method == get_index_am_oid(KI_METHOD_NAME, true);
}

/* REINDEX CONCURRENTLY and pg_upgrade only copy an existing definition. */
static bool
is_copy(void)
{
	return IsBinaryUpgrade || (ActivePortal != NULL &&
							   ActivePortal->commandTag == CMDTAG_REINDEX);
}

/* Called for every relation that is created, before it becomes visible. */
void
ki_check_new_relation(Oid relation)
{
	if (ki_check_opclasses && !is_copy() && is_killidx(relation))
		check_new_index(relation);
}

void
ki_guards_init(void)
{
	ki_define_switch("killidx.check_opclasses",
					 "Refuses a new index that would not compare its keys as btree does.",
					 NULL, &ki_check_opclasses, PGC_SUSET);
}
