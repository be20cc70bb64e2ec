/*
 * create_index.c
 *	  An event trigger that explains a missing operator class.
 *
 * The server looks up classes before it calls the access method, and its error
 * cannot know that killidx_sync_opclasses() is the cure.  Unlike a utility
 * hook, a trigger runs even if the session has not loaded our library.
 *
 * It only improves a message.  What must be refused, whichever statement makes
 * the index, is refused by build/guards.c.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "fmgr.h"
#include "utils/lsyscache.h"

#include "base/btree_family.h"
#include "build/guards.h"

PG_FUNCTION_INFO_V1(killidx_check_create_index);

/* Expressions and unknown columns are left to the server and the guards. */
static void
check_key(Oid table, const IndexElem *key)
{
	if (key->opclass != NIL)
		ki_check_named_opclass(key->opclass);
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
	if (ki_check_opclasses && IsA(command, IndexStmt) &&
		strcmp(((IndexStmt *) command)->accessMethod, KI_METHOD_NAME) == 0)
		check_statement((IndexStmt *) command);
	PG_RETURN_VOID();
}
