/*
 * modify_hook.c
 *	  Sees which rows UPDATE, DELETE and MERGE do away with.
 *
 * The server tells an index nothing of the rows that are deleted.  But however
 * they were found, each passes from a plan to the ModifyTable node above it,
 * with its TID.  So we step in between the two, and only look.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "cleaner/pending.h"
#include "cleaner/tables.h"
#include "compat/table_stats.h"
#include "exec/modify_hook.h"

/* Lives as long as the executor's state. */
typedef struct Watch
{
	dlist_node link;
	MemoryContextCallback on_end;
	ModifyTableState *modify;
	ExecProcNodeMtd next_row;

	/* The row that we passed on last, if "heap" is not NULL. */
	Relation heap;
	BlockNumber block;
	int64 hot_updates; /* of its table, before it */
	KiLeafId leaf;	   /* from which it probably came */
} Watch;

static dlist_head watches = DLIST_STATIC_INIT(watches);
static ExecutorStart_hook_type next_start_hook;

static int64
hot_updates_of(Relation heap)
{
	return heap->pgstat_info != NULL ?
			   KI_STATS_COUNT(heap->pgstat_info, tuples_hot_updated) :
			   0;
}

/* The last row has been dealt with.  A HOT update leaves no entry behind. */
static void
note_last_row(Watch *watch)
{
	Relation heap = watch->heap;

	watch->heap = NULL;
	if (hot_updates_of(heap) > watch->hot_updates)
		ki_note_hot_update(heap);
	else
	{
		ki_note_old_row(heap, watch->block);
		if (watch->leaf.table == RelationGetRelid(heap))
			ki_note_leaf(watch->leaf.table, watch->leaf.index,
						 watch->leaf.block);
	}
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
is_watched(const ResultRelInfo *target)
{
	return ki_table_is_watched(RelationGetRelid(target->ri_RelationDesc));
}

static void
remember_row(Watch *watch, TupleTableSlot *slot)
{
	const ResultRelInfo *target = target_of(watch->modify, slot);
	bool isnull;
	Datum tid;

	if (target == NULL || (watch->modify->mt_nrels > 1 && !is_watched(target)))
		return;
	tid = ExecGetJunkAttribute(slot, target->ri_RowIdAttNo, &isnull);
	if (isnull)
		return;

	watch->heap = target->ri_RelationDesc;
	watch->block =
		ItemPointerGetBlockNumberNoCheck((ItemPointer) DatumGetPointer(tid));
	watch->hot_updates = hot_updates_of(watch->heap);
	if (ki_last_leaf_read.table == RelationGetRelid(watch->heap))
		watch->leaf = ki_last_leaf_read;
}

static Watch *
watch_on(const PlanState *plan)
{
	dlist_iter iter;

	dlist_foreach(iter, &watches)
	{
		Watch *watch = dlist_container(Watch, link, iter.cur);

		if (outerPlanState(watch->modify) == plan)
			return watch;
	}
	elog(ERROR, "killidx is not watching this plan");
}

/* ModifyTable runs its plan to the end, so we get to note every row. */
static TupleTableSlot *
pass_row_on(PlanState *plan)
{
	Watch *watch = watch_on(plan);
	TupleTableSlot *slot;

	if (watch->heap != NULL)
		note_last_row(watch);
	ki_last_leaf_read.table = InvalidOid;
	slot = watch->next_row(plan);
	if (!TupIsNull(slot))
		remember_row(watch, slot);
	return slot;
}

static void
end_watch(void *argument)
{
	dlist_delete(&((Watch *) argument)->link);
}

static bool
needs_watch(const ModifyTableState *modify)
{
	if (modify->operation == CMD_INSERT)
		return false;
	for (int i = 0; i < modify->mt_nrels; i++)
	{
		if (is_watched(&modify->resultRelInfo[i]))
			return true;
	}
	return false;
}

static void
begin_watch(PlanState *node)
{
	MemoryContext context = node->state->es_query_cxt;
	Watch *watch;

	if (!IsA(node, ModifyTableState) ||
		!needs_watch((ModifyTableState *) node))
		return;

	watch = MemoryContextAllocZero(context, sizeof(Watch));
	watch->modify = (ModifyTableState *) node;
	watch->next_row = outerPlanState(node)->ExecProcNodeReal;
	watch->on_end.func = end_watch;
	watch->on_end.arg = watch;
	MemoryContextRegisterResetCallback(context, &watch->on_end);
	dlist_push_head(&watches, &watch->link);
	ExecSetExecProcNode(outerPlanState(node), pass_row_on);
}

static void
start_executor(QueryDesc *query, int flags)
{
	ListCell *cell;

	if (next_start_hook != NULL)
		next_start_hook(query, flags);
	else
		standard_ExecutorStart(query, flags);

	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;
	begin_watch(query->planstate);
	foreach(cell, query->estate->es_auxmodifytables)
	{
		if (lfirst(cell) != query->planstate)
			begin_watch(lfirst(cell));
	}
}

void
ki_modify_hook_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}
