/*
 * assist.c
 *	  The moments at which a table's unique btrees get their assistance.
 *
 * A primary key must be a btree, which visits every version of a key when it
 * checks an update for duplicates (insert.c) and when ON CONFLICT looks for a row
 * (lookup.c).  So may the check of a foreign key.  A killidx with the same
 * definition can spare it all that.
 *
 * Whoever writes to a table opens its killidx, and so loads this library.  But
 * the server does not tell us when it opens the btree, and a HOT update or DO
 * NOTHING never calls the killidx.  So we pair the two at each chance we get.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"

#include "assist/assist.h"
#include "assist/lookup.h"
#include "assist/policy.h"
#include "base/settings.h"
#include "compat/foreign_key.h"
#include "compat/index_scan.h"

static ExecutorFinish_hook_type next_finish_hook;

static void
pair_targets(List *targets)
{
	ListCell *cell;

	foreach(cell, targets)
		ki_pair_indexes(lfirst_node(ResultRelInfo, cell)->ri_RelationDesc);
}

/* Pairs the indexes of all the tables that a statement is known to write to. */
void
ki_assist_statement(const QueryDesc *query)
{
	if (!ki_assist_keys)
		return;
	pair_targets(query->estate->es_opened_result_relations);
	pair_targets(query->estate->es_tuple_routing_result_relations);
}

/*
 * Only now do we know the partitions that rows were routed to, and the statement
 * may itself have loaded us.  Pairing their indexes serves the next statement.
 */
static void
finish_executor(QueryDesc *query)
{
	if (next_finish_hook != NULL)
		next_finish_hook(query);
	else
		standard_ExecutorFinish(query);
	ki_assist_statement(query);
}

/*
 * Called for each insert into a killidx, and so before any recheck of the row.
 * A process that rechecks by scan needs the wrapper even if it does not assist,
 * because others may.
 */
void
ki_assist_new_row(Relation heap, const ItemPointerData *tid)
{
	ki_last_inserted_row = *tid;
	if (ki_assist_keys || ki_process_rechecks_by_scan())
		ki_pair_indexes(heap);
}

/* A session may check keys against a table that it never writes to. */
static void
pair_referenced_table(Oid table)
{
	Relation heap;

	if (!ki_assist_keys)
		return;
	heap = table_open(table, NoLock);
	ki_pair_indexes(heap);
	table_close(heap, NoLock);
}

/* A subscriber's workers pass none of the executor's hooks. */
static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		ki_restore_lost_pairs();
}

void
ki_assist_init(void)
{
	ki_define_switch("killidx.assist_keys",
					 "Lets a killidx speed up the unique btree that has its definition.",
					 NULL, &ki_assist_keys, PGC_USERSET);
	next_finish_hook = ExecutorFinish_hook;
	ExecutorFinish_hook = finish_executor;
	ki_call_before_key_checks(pair_referenced_table);
	RegisterXactCallback(end_transaction, NULL);
}
