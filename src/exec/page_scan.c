/*
 * page_scan.c
 *	  Runs an Index Scan or Index Only Scan node a heap page at a time.
 *
 * For each row, the server's own code calls the index, locks the heap page,
 * tests visibility and unlocks the page again.  The functions here replace the
 * node's ExecProcNode, and hand out the rows of a page group (scan/page_group.h)
 * under the pin alone.  The filter, the projection, the scan slot and all the
 * counters are the node's own, so nothing above it can tell the difference.
 *
 * The scan's position is where the server's code would have left it.  So that
 * code still rescans and saves and restores positions, and any call can be
 * passed to it.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "pgstat.h"

#include "exec/columns.h"
#include "exec/page_scan.h"
#include "scan/page_group.h"

typedef struct KiPageScan
{
	ExecProcNodeMtd server_exec; /* the function that we have replaced */
	KiFixedColumns fixed; /* the index's columns, or else the node's targets */
	HeapTupleData tuple;  /* in the scan slot */
	KiPageGroup group;
} KiPageScan;

/* A cursor that is moving backward, or has just done so, is the server's. */
static inline bool
is_for_server(const PlanState *node, const KiScan *scan)
{
	const KiBatch *batch = scan->batch;

	return !ScanDirectionIsForward(node->state->es_direction) ||
		   (batch->backward != scan->page_scan->group.backward &&
			batch->count > 0);
}

/* Moves on by one item, and returns its number in the batch, or -1 at the end. */
static pg_attribute_always_inline int
next_item(KiScan *scan, KiPageGroup *group)
{
	CHECK_FOR_INTERRUPTS();
	if (unlikely(scan->batch->current + 1 >= scan->batch->group_end) &&
		!ki_next_page_group(scan, group))
		return -1;
	pgstat_count_index_tuples(scan->desc->indexRelation, 1);
	return ++scan->batch->current;
}

static pg_noinline TupleTableSlot *
end_of_scan(ScanState *node, KiScan *scan)
{
	ProjectionInfo *projection = node->ps.ps_ProjInfo;

	table_index_fetch_reset(scan->desc->xs_heapfetch);
	ExecClearTuple(node->ss_ScanTupleSlot);
	return projection != NULL ?
			   ExecClearTuple(projection->pi_state.resultslot) :
			   node->ss_ScanTupleSlot;
}

/* Makes the scan slot's row the current one, and tries the node's filter on it. */
static pg_attribute_always_inline bool
passes_filter(ScanState *node)
{
	ExprContext *context = node->ps.ps_ExprContext;
	MemoryContext memory = context->ecxt_per_tuple_memory;

	/* An expanded value has a context of its own, which isReset ignores. */
	if (!memory->isReset || memory->firstchild != NULL)
		ResetExprContext(context);
	context->ecxt_scantuple = node->ss_ScanTupleSlot;
	if (likely(node->ps.qual == NULL) || ExecQual(node->ps.qual, context))
		return true;
	InstrCountFiltered1(node, 1);
	return false;
}

static pg_attribute_always_inline void
store_heap_row(KiPageScan *state, const KiBatchItem *item,
			   OffsetNumber version, TupleTableSlot *slot)
{
	Page page = BufferGetPage(state->group.buffer);
	ItemId id = PageGetItemId(page, version);

	state->tuple.t_data = (HeapTupleHeader) PageGetItem(page, id);
	state->tuple.t_len = ItemIdGetLength(id);
	state->tuple.t_self.ip_blkid = item->tid.ip_blkid;
	state->tuple.t_self.ip_posid = version;
	ExecStoreBufferHeapTuple(&state->tuple, slot, state->group.buffer);
}

static pg_attribute_always_inline TupleTableSlot *
project_heap_row(ScanState *node, const KiPageScan *state)
{
	ProjectionInfo *projection = node->ps.ps_ProjInfo;
	HeapTupleHeader row = state->tuple.t_data;

	if (projection == NULL)
		return node->ss_ScanTupleSlot;
	if (!state->fixed.usable || (row->t_infomask & HEAP_HASNULL) ||
		HeapTupleHeaderGetNatts(row) < state->fixed.natts)
		return ExecProject(projection);
	return ki_store_columns(&state->fixed, (const char *) row + row->t_hoff,
							projection->pi_state.resultslot);
}

static TupleTableSlot *
exec_index_scan(PlanState *plan)
{
	IndexScanState *node = castNode(IndexScanState, plan);
	KiScan *scan = node->iss_ScanDesc->opaque;
	KiPageScan *state = scan->page_scan;
	int item;

	if (unlikely(is_for_server(plan, scan)))
		return state->server_exec(plan);

	while ((item = next_item(scan, &state->group)) >= 0)
	{
		OffsetNumber version =
			state->group.versions[item - state->group.first];

		if (unlikely(!ki_is_visible_version(version)))
			continue;
		pgstat_count_heap_fetch(scan->desc->indexRelation);
		store_heap_row(state, &scan->batch->items[item], version,
					   node->ss.ss_ScanTupleSlot);
		if (passes_filter(&node->ss))
			return project_heap_row(&node->ss, state);
	}
	return end_of_scan(&node->ss, scan);
}

/* WHERE CURRENT OF takes the row's TID from the descriptor. */
static pg_attribute_always_inline bool
entry_is_visible(IndexOnlyScanState *node, KiScan *scan, int item)
{
	const KiPageGroup *group = &scan->page_scan->group;
	OffsetNumber version;

	scan->desc->xs_heaptid = scan->batch->items[item].tid;
	if (likely(!BufferIsValid(group->buffer)))
		return true;

	InstrCountTuples2(node, 1);
	version = group->versions[item - group->first];
	if (!ki_is_visible_version(version))
		return false;
	pgstat_count_heap_fetch(scan->desc->indexRelation);
	scan->desc->xs_heaptid.ip_posid = version;
	return true;
}

static pg_attribute_always_inline void
store_entry(const KiScan *scan, int item, TupleTableSlot *slot)
{
	const KiFixedColumns *fixed = &scan->page_scan->fixed;
	IndexTuple entry =
		(IndexTuple) (scan->batch->tuples + scan->batch->tuple_offsets[item]);

	if (likely(fixed->usable && !IndexTupleHasNulls(entry)))
	{
		ki_store_columns(fixed, (const char *) (entry + 1), slot);
		return;
	}
	ExecClearTuple(slot);
	index_deform_tuple(entry, scan->desc->xs_itupdesc, slot->tts_values,
					   slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
exec_index_only_scan(PlanState *plan)
{
	IndexOnlyScanState *node = castNode(IndexOnlyScanState, plan);
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	KiScan *scan = node->ioss_ScanDesc->opaque;
	int item;

	if (unlikely(is_for_server(plan, scan)))
		return scan->page_scan->server_exec(plan);

	while ((item = next_item(scan, &scan->page_scan->group)) >= 0)
	{
		if (!entry_is_visible(node, scan, item))
			continue;
		store_entry(scan, item, slot);
		if (passes_filter(&node->ss))
			return plan->ps_ProjInfo != NULL ? ExecProject(plan->ps_ProjInfo) :
											   slot;
	}
	return end_of_scan(&node->ss, scan);
}

/*
 * Unlike ExecSetExecProcNode, this keeps a wrapper that EXPLAIN or an extension
 * has put on ExecProcNode.  The wrapper then calls either us or the server's code.
 */
static void
replace_function(PlanState *node, ExecProcNodeMtd function)
{
	if (node->ExecProcNode == node->ExecProcNodeReal)
		node->ExecProcNode = function;
	node->ExecProcNodeReal = function;
}

/*
 * Takes over the node whose scan this is, from its next call on.  The caller has
 * made sure that the node and the snapshot are ones that we can serve.
 */
void
ki_begin_page_scan(ScanState *node, IndexScanDesc desc)
{
	KiScan *scan = desc->opaque;
	KiPageScan *state =
		MemoryContextAllocZero(scan->context, sizeof(KiPageScan));
	Plan *plan = node->ps.plan;

	Assert(scan->page_scan == NULL && scan->batch->group_end == 0);
	scan->page_scan = state;
	state->server_exec = node->ps.ExecProcNodeReal;
	state->tuple.t_tableOid = RelationGetRelid(desc->heapRelation);

	if (IsA(node, IndexOnlyScanState))
	{
		state->group.backward = ScanDirectionIsBackward(
			castNode(IndexOnlyScan, plan)->indexorderdir);
		state->group.map_buffer =
			&((IndexOnlyScanState *) node)->ioss_VMBuffer;
		ki_locate_all_columns(&state->fixed, desc->xs_itupdesc);
		replace_function(&node->ps, exec_index_only_scan);
	}
	else
	{
		state->group.backward =
			ScanDirectionIsBackward(castNode(IndexScan, plan)->indexorderdir);
		if (node->ps.ps_ProjInfo != NULL)
			ki_locate_targets(&state->fixed,
							  RelationGetDescr(desc->heapRelation),
							  plan->targetlist);
		replace_function(&node->ps, exec_index_scan);
	}
}
