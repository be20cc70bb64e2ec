/*
 * modify_hook.c
 *	  Sees which rows UPDATE, DELETE and MERGE do away with.
 *
 * The server tells an index nothing of the rows that are deleted.  But however
 * they were found, each passes from a plan to the ModifyTable node above it,
 * with its TID.  So we put a tap between the two, which changes nothing and
 * reports each row's block to the cleaner.  killidx.track_deletes turns it off.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/rel.h"

#include "base/observer.h"
#include "cleaner/cleaner.h"
#include "cleaner/report.h"
#include "cleaner/tables.h"
#include "compat/table_stats.h"
#include "exec/modify_hook.h"

/* The tap under one ModifyTable node.  It lives in the query's memory. */
typedef struct Tap
{
	dlist_node link;
	MemoryContextCallback on_end;
	ModifyTableState *modify;
	ExecProcNodeMtd next_row;

	/* The row that we passed on last, if "heap" is not NULL. */
	Relation heap;
	BlockNumber block;
	int64 changes; /* its table's counts before the row was modified */
	int64 hot_updates;
} Tap;

static dlist_head taps = DLIST_STATIC_INIT(taps);

/* The rows that this transaction has updated or deleted, at any depth. */
static int64
changes_of(const PgStat_TableStatus *status)
{
	int64 changes = 0;

	for (const PgStat_TableXactStatus *counts = status->trans; counts != NULL;
		 counts = counts->upper)
		changes += counts->tuples_updated + counts->tuples_deleted;
	return changes;
}

/*
 * Reports the row that ModifyTable has just dealt with.  The table's statistics,
 * if it has any, tell whether it was changed at all, and whether by a HOT update,
 * which leaves no entry behind.
 */
static void
report_last_row(Tap *tap)
{
	const PgStat_TableStatus *status = tap->heap->pgstat_info;

	if (status != NULL &&
		KI_STATS_COUNT(status, tuples_hot_updated) > tap->hot_updates)
		ki_report_hot_update(tap->heap);
	else if (status == NULL || changes_of(status) != tap->changes)
		ki_report_old_row(tap->heap, tap->block);
	tap->heap = NULL;
}

/* Returns NULL for a row that MERGE did not match. */
static ResultRelInfo *
target_of(ModifyTableState *modify, TupleTableSlot *slot)
{
	bool isnull;
	Datum table;

	if (!AttributeNumberIsValid(modify->mt_resultOidAttno))
		return modify->resultRelInfo;
	table = ExecGetJunkAttribute(slot, (AttrNumber) modify->mt_resultOidAttno,
								 &isnull);
	return isnull ? NULL :
					ExecLookupResultRelByOid(modify, DatumGetObjectId(table),
											 true, false);
}

static bool
has_index(const ResultRelInfo *target)
{
	return ki_table_has_index(RelationGetRelid(target->ri_RelationDesc), NULL);
}

static void
remember_row(Tap *tap, TupleTableSlot *slot)
{
	const ResultRelInfo *target = target_of(tap->modify, slot);
	const PgStat_TableStatus *status;
	bool isnull;
	Datum tid;

	if (target == NULL || (tap->modify->mt_nrels > 1 && !has_index(target)))
		return;
	tid = ExecGetJunkAttribute(slot, target->ri_RowIdAttNo, &isnull);
	if (isnull)
		return;

	tap->heap = target->ri_RelationDesc;
	tap->block =
		ItemPointerGetBlockNumberNoCheck((ItemPointer) DatumGetPointer(tid));
	status = tap->heap->pgstat_info;
	tap->changes = status != NULL ? changes_of(status) : 0;
	tap->hot_updates =
		status != NULL ? KI_STATS_COUNT(status, tuples_hot_updated) : 0;
}

/* A PlanState has no room for a pointer to its tap, so we search. */
static Tap *
tap_on(const PlanState *plan)
{
	dlist_iter iter;

	dlist_foreach(iter, &taps)
	{
		Tap *tap = dlist_container(Tap, link, iter.cur);

		if (outerPlanState(tap->modify) == plan)
			return tap;
	}
	elog(ERROR, "killidx has no tap on this plan");
}

/*
 * Stands in for the plan's ExecProcNode.  ModifyTable runs its plan to the end,
 * so there is always a further call in which to report a row.
 */
static TupleTableSlot *
pass_row_on(PlanState *plan)
{
	Tap *tap = tap_on(plan);
	TupleTableSlot *slot;

	if (tap->heap != NULL)
		report_last_row(tap);
	slot = tap->next_row(plan);
	if (!TupIsNull(slot))
		remember_row(tap, slot);
	return slot;
}

static void
end_tap(void *argument)
{
	dlist_delete(&((Tap *) argument)->link);
}

static bool
needs_tap(const ModifyTableState *modify)
{
	if (modify->operation == CMD_INSERT)
		return false;
	for (int i = 0; i < modify->mt_nrels; i++)
	{
		if (has_index(&modify->resultRelInfo[i]))
			return true;
	}
	return false;
}

static void
begin_tap(PlanState *node)
{
	MemoryContext context = node->state->es_query_cxt;
	Tap *tap;

	if (!IsA(node, ModifyTableState) || !needs_tap((ModifyTableState *) node))
		return;

	tap = MemoryContextAllocZero(context, sizeof(Tap));
	tap->modify = (ModifyTableState *) node;
	tap->next_row = outerPlanState(node)->ExecProcNodeReal;
	tap->on_end.func = end_tap;
	tap->on_end.arg = tap;
	MemoryContextRegisterResetCallback(context, &tap->on_end);
	dlist_push_head(&taps, &tap->link);
	ExecSetExecProcNode(outerPlanState(node), pass_row_on);
}

/* Called for every query that the executor has just started. */
void
ki_watch_modifications(QueryDesc *query)
{
	ListCell *cell;

	if (ki_observer == NULL || !ki_track_deletes)
		return;
	begin_tap(query->planstate);
	foreach(cell, query->estate->es_auxmodifytables)
	{
		if (lfirst(cell) != query->planstate)
			begin_tap(lfirst(cell));
	}
}
