/*
 * create_index.c
 *	  An event trigger that explains a missing operator class.
 *
 * The server looks up classes before it calls the access method, and its error
 * cannot know that killidx_sync_opclasses() is the cure.  Unlike a utility
 * hook, a trigger runs even if the session has not loaded our library.  It
 * also sees partitioned indexes, which are never built.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "fmgr.h"
#include "utils/lsyscache.h"

#include "base/btree_family.h"

PG_FUNCTION_INFO_V1(killidx_check_create_index);

static void
check_named_opclass(List *name)
{
	Oid method = get_index_am_oid(KI_METHOD_NAME, false);

	if (!OidIsValid(get_opclass_oid(method, name, true)) &&
		OidIsValid(get_opclass_oid(BTREE_AM_OID, name, true)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("operator class \"%s\" does not exist for access method "
					   "\"%s\"",
					   NameListToString(name), KI_METHOD_NAME),
				ki_errhint_sync_opclasses());
}

/* Expressions and unknown columns are left to the server and to ambuild. */
static void
check_key(Oid table, const IndexElem *key)
{
	if (key->opclass != NIL)
		check_named_opclass(key->opclass);
	else if (key->name != NULL)
	{
		AttrNumber column = get_attnum(table, key->name);

		if (column > 0)
			ki_check_default_opclass(table, get_atttype(table, column));
	}
}

static void
check_statement(const IndexStmt *statement)
{
	/* The lock and the ownership check that the command is about to make. */
	Oid table =
		RangeVarGetRelidExtended(statement->relation,
								 statement->concurrent ?
									 ShareUpdateExclusiveLock :
									 ShareLock,
								 0, RangeVarCallbackOwnsRelation, NULL);
	ListCell *cell;

	foreach(cell, statement->indexParams)
		check_key(table, lfirst_node(IndexElem, cell));
}

Datum
killidx_check_create_index(PG_FUNCTION_ARGS)
{
	Node *command;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("killidx_check_create_index() must be called as an "
					   "event trigger"));

	command = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (IsA(command, IndexStmt) &&
		strcmp(((IndexStmt *) command)->accessMethod, KI_METHOD_NAME) == 0)
		check_statement((IndexStmt *) command);
	PG_RETURN_VOID();
}
