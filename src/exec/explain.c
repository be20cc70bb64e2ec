/*
 * explain.c
 *	  Adds each scan's counts to EXPLAIN (ANALYZE, VERBOSE).
 *
 * The server brings no count of ours back from parallel workers.  So while an
 * instrumented parallel query runs, they add theirs up in a segment of shared
 * memory.  Its handle reaches them in a hidden setting.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "storage/spin.h"
#include "utils/guc.h"

#include "base/settings.h"
#include "compat/explain.h"
#include "exec/explain.h"
#include "exec/scan_nodes.h"
#include "scan/scan.h"

#define HANDLE_SETTING "killidx.internal_explain_segment"

typedef struct Shared
{
	slock_t mutex;
	int nids;
	KiScanCounts counts[FLEXIBLE_ARRAY_MEMBER]; /* by plan_node_id */
} Shared;

static int handle = 0;
static KiExplainNodeHook next_node_hook;

/* Adds this process's counts, with the upkeep that the scan would do as it ends. */
static void
add_own_counts(KiScanCounts *sum, const PlanState *node, slock_t *mutex)
{
	IndexScanDesc desc = ki_descriptor_of(node);
	KiScanCounts counts;

	if (desc == NULL)
		return;
	ki_finish_upkeep(desc);
	counts = ki_scan_counts(desc);
	if (mutex != NULL)
		SpinLockAcquire(mutex);
	sum->skipped += counts.skipped;
	sum->summaries += counts.summaries;
	sum->too_old += counts.too_old;
	sum->marked += counts.marked;
	sum->removed += counts.removed;
	if (mutex != NULL)
		SpinLockRelease(mutex);
}

/* Called before an instrumented query runs.  An error undoes all that it does. */
KiWorkerCounts
ki_share_counts(QueryDesc *query)
{
	KiWorkerCounts result = {NULL, 0};
	const KiScanNodes *list;
	Shared *shared;
	Size size;
	int nids;

	if (!KI_HAS_EXPLAIN_NODE_HOOK || !query->plannedstmt->parallelModeNeeded)
		return result;
	list = ki_list_scan_nodes(query->planstate);
	if (list->nodes == NIL)
		return result;

	nids = bms_prev_member(list->ids, -1) + 1;
	size = offsetof(Shared, counts) + nids * sizeof(KiScanCounts);
	result.segment = dsm_create(size, 0);
	shared = memset(dsm_segment_address(result.segment), 0, size);
	shared->nids = nids;
	SpinLockInit(&shared->mutex);
	result.guc_level = NewGUCNestLevel();
	set_config_option(HANDLE_SETTING,
					  psprintf("%d", (int) dsm_segment_handle(result.segment)),
					  PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
					  false);
	return result;
}

static void
report_to_leader(const KiScanNodes *list)
{
	dsm_segment *segment = dsm_attach((dsm_handle) handle);
	Shared *shared;
	ListCell *cell;

	if (segment == NULL)
		return;
	shared = dsm_segment_address(segment);
	foreach(cell, list->nodes)
	{
		const PlanState *node = lfirst(cell);

		/* A worker prunes partitions for itself, and might keep more. */
		if (node->plan->plan_node_id < shared->nids)
			add_own_counts(&shared->counts[node->plan->plan_node_id], node,
						   &shared->mutex);
	}
	dsm_detach(segment);
}

/* Called after it has run, by when a leader's workers have finished. */
void
ki_gather_counts(QueryDesc *query, KiWorkerCounts counts)
{
	if (counts.segment != NULL)
	{
		KiScanNodes *list = ki_list_scan_nodes(query->planstate);
		const Shared *shared = dsm_segment_address(counts.segment);
		Size size = shared->nids * sizeof(KiScanCounts);

		/* Workers are started only in a query's first run. */
		if (list->worker_counts == NULL)
			list->worker_counts =
				memcpy(MemoryContextAlloc(query->estate->es_query_cxt, size),
					   shared->counts, size);
		AtEOXact_GUC(true, counts.guc_level);
		dsm_detach(counts.segment);
	}
	else if (handle != 0 && query->dest->mydest == DestTupleQueue)
		report_to_leader(ki_list_scan_nodes(query->planstate));
}

/* The text format leaves out what is zero, as it does with the server's counts. */
static void
show_count(const char *label, int64 count, ExplainState *es)
{
	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger(label, NULL, count, es);
}

static void
explain_node(PlanState *node, List *ancestors, const char *relationship,
			 const char *plan_name, ExplainState *es)
{
	const KiScanNodes *list;
	KiScanCounts sum = {0};

	if (next_node_hook != NULL)
		next_node_hook(node, ancestors, relationship, plan_name, es);
	if (!es->analyze || !es->verbose || !ki_is_scan_node(node))
		return;

	list = ki_listed_scan_nodes(node->state);
	if (list != NULL && list->worker_counts != NULL)
		sum = list->worker_counts[node->plan->plan_node_id];
	add_own_counts(&sum, node, NULL);
	ExplainPropertyInteger("Entries Skipped", NULL, sum.skipped, es);
	show_count("Subtrees Skipped", sum.summaries, es);
	show_count("Entries Read for Old Snapshot", sum.too_old, es);
	show_count("Entries Marked", sum.marked, es);
	show_count("Entries Removed", sum.removed, es);
}

void
ki_explain_init(void)
{
	DefineCustomIntVariable(HANDLE_SETTING,
							"Where parallel workers report for EXPLAIN.", NULL,
							&handle, 0, PG_INT32_MIN, PG_INT32_MAX, PGC_SUSET,
							KI_SETTING_FLAGS | GUC_NO_SHOW_ALL |
								GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE,
							NULL, NULL, NULL);
	next_node_hook = ki_set_explain_node_hook(explain_node);
}
