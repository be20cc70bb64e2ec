/*
 * pass.c
 *	  One pass of the cleaner over a table and its killidx indexes.
 *
 * We first prune the job's heap blocks.  For each dead row that is still stored,
 * we descend with its key to the leaf that holds its entry.  Then, index by
 * index:
 *
 * - Those leaves and the job's own are tidied, each once.
 * - If that leaves too much of the table's churn unaccounted for, every leaf
 *	 is swept.
 * - The leaves that turned out sparse are merged.
 *
 * A job may also ask for a recount.  That reads the heap blocks that are not
 * all-visible, and reports their dead rows as a backend would, for a later pass.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/owner.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "cleaner/counters.h"
#include "cleaner/leaf.h"
#include "cleaner/pass.h"
#include "cleaner/pending.h"
#include "cleaner/shmem.h"
#include "cleaner/tables.h"
#include "format/meta.h"

/*
 * A sweep may read this many pages for each entry that is missing, and a few
 * more.  That keeps its cost in proportion to the churn.
 */
#define PAGES_PER_MISSING_ENTRY 8
#define FREE_SWEEP_PAGES 128

/* With this many entries to find on each page, descents are not worth trying. */
#define DENSE_ENTRIES_PER_PAGE 4

typedef enum Stage
{
	STAGE_NEW,
	STAGE_LEAVES,
	STAGE_SWEEP,
	STAGE_MERGE,
	STAGE_DONE
} Stage;

/* The work on one index. */
typedef struct Task
{
	Oid oid;
	int64 debt;			/* entries still to be found */
	bool sweeps;		/* read every leaf, and not only those in "leaves" */
	int64 wasted_reads; /* of the heap, by the last sweep */
	int64 debt_before_sweep;
	int64 reads_before_sweep;
	Stage stage;
	uint32 next; /* in the stage's list, or the next block of a sweep */
	KiBlocks leaves;
	KiBlocks sparse;

	/* These are valid during a slice, unless "index" is NULL. */
	KiIndex *index;
	BlockNumber nblocks;
	KiTidier tidier;
} Task;

struct KiPass
{
	MemoryContext context;
	MemoryContext step_context;
	KiPassTotals *totals;
	KiPruner pruner;
	bool unlocated; /* as in KiJob */
	bool recounting;
	BlockNumber next_to_recount;
	KiBlocks heap_blocks;
	uint32 next_heap_block;
	int ntasks;
	Task tasks[FLEXIBLE_ARRAY_MEMBER];
};

static bool
is_only_recount(const KiJob *job)
{
	return job->recount && !job->sweep && job->nchunks == 0 && job->churn == 0;
}

/* The pass lives in the current memory context, and adds to "totals". */
KiPass *
ki_pass_begin(Relation heap, const KiJob *job, KiPassTotals *totals)
{
	List *indexes = is_only_recount(job) ? NIL : ki_indexes_of(heap);
	KiPass *pass =
		palloc0(offsetof(KiPass, tasks) + list_length(indexes) * sizeof(Task));

	pass->context = CurrentMemoryContext;
	pass->step_context =
		AllocSetContextCreate(CurrentMemoryContext, "killidx cleaner step",
							  ALLOCSET_DEFAULT_SIZES);
	pass->totals = totals;
	pass->unlocated = job->unlocated;
	pass->recounting = job->recount;
	pass->ntasks = list_length(indexes);
	ki_pruner_init(&pass->pruner);
	if (indexes != NIL)
		ki_job_blocks(job, RelationGetRelid(heap), &pass->heap_blocks);

	for (int i = 0; i < pass->ntasks; i++)
	{
		Task *task = &pass->tasks[i];

		task->oid = list_nth_oid(indexes, i);
		task->sweeps = job->sweep;
		ki_job_blocks(job, task->oid, &task->leaves);
		if (ki_cleaner_shared != NULL && !RelationUsesLocalBuffers(heap))
			task->debt = ki_counters_add_debt(task->oid, job->churn,
											  &task->wasted_reads);
	}
	return pass;
}

static bool
is_usable(Relation rel, Relation heap)
{
	return rel->rd_index != NULL &&
		   rel->rd_index->indrelid == RelationGetRelid(heap) &&
		   rel->rd_index->indisvalid && rel->rd_index->indisready &&
		   !ReindexIsProcessingIndex(RelationGetRelid(rel));
}

/* The caller has locked the index.  If it is gone or unusable, the task ends. */
static void
open_task(Task *task, Relation heap)
{
	Relation rel = try_relation_open(task->oid, NoLock);

	if (rel == NULL || !is_usable(rel, heap))
	{
		if (rel != NULL)
			relation_close(rel, NoLock);
		UnlockRelationOid(task->oid, AccessShareLock);
		task->stage = STAGE_DONE;
		return;
	}
	task->index = ki_index_open(rel);
	task->nblocks = RelationGetNumberOfBlocks(rel);
	task->sweeps |=
		task->debt >= DENSE_ENTRIES_PER_PAGE * (int64) task->nblocks;
	ki_tidier_init(&task->tidier, task->index, heap);
}

static bool
open_tasks(KiPass *pass, Relation heap, bool wait)
{
	for (int i = 0; i < pass->ntasks; i++)
	{
		Task *task = &pass->tasks[i];

		if (task->stage == STAGE_DONE)
			continue;
		if (wait)
			LockRelationOid(task->oid, AccessShareLock);
		else if (!ConditionalLockRelationOid(task->oid, AccessShareLock))
			return false;
		open_task(task, heap);
	}
	return true;
}

static void
close_tasks(KiPass *pass)
{
	for (int i = 0; i < pass->ntasks; i++)
	{
		Task *task = &pass->tasks[i];

		if (task->index == NULL)
			continue;
		pass->totals->killed += task->tidier.totals.killed;
		pass->totals->retired += task->tidier.totals.retired;
		pass->totals->removed += task->tidier.totals.removed;
		pass->totals->merged += task->tidier.totals.merged;
		ki_tidier_unpin(&task->tidier);
		relation_close(task->index->rel, AccessShareLock);
		pfree(task->index);
		task->index = NULL;
	}
}

static bool
wants_rows(const Task *task)
{
	return task->index != NULL && !task->sweeps &&
		   ki_has_plain_keys(task->index);
}

static void
find_leaves(KiPass *pass, Task *task, List *rows)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		BlockNumber leaf =
			ki_leaf_of_row(task->index, pass->pruner.heap, lfirst(cell));

		if (leaf != InvalidBlockNumber)
			ki_blocks_add(&task->leaves, leaf, pass->context);
	}
}

static void
recount_next_block(KiPass *pass)
{
	BlockNumber block = pass->next_to_recount++;
	int ngone = ki_pruner_count_gone(&pass->pruner, block);

	if (ngone > 0)
		ki_pending_add_old_rows(pass->pruner.heap, block, ngone);
	pass->recounting = pass->next_to_recount < pass->pruner.nblocks;
}

static void
visit_heap_block(KiPass *pass, BlockNumber block)
{
	bool wanted = false;
	List *rows;

	for (int i = 0; i < pass->ntasks; i++)
		wanted |= wants_rows(&pass->tasks[i]);
	rows = ki_pruner_visit(&pass->pruner, block, wanted);
	for (int i = 0; i < pass->ntasks; i++)
	{
		if (wants_rows(&pass->tasks[i]))
			find_leaves(pass, &pass->tasks[i], rows);
	}
}

static bool
is_tree_block(const Task *task, BlockNumber block)
{
	return block != KI_META_BLOCK && block < task->nblocks;
}

static void
visit_leaf(KiPass *pass, Task *task, BlockNumber block, bool read_heap)
{
	KiLeafResult result;

	if (!is_tree_block(task, block))
		return;
	result = ki_clean_leaf(&task->tidier, &pass->pruner, block, read_heap);
	task->debt -= result.nfound;
	if (result.sparse && ki_reclaim && block != KI_ROOT_BLOCK)
		ki_blocks_add(&task->sparse, block, pass->context);
}

static bool
sweep_would_pay(const Task *task)
{
	return task->debt > 0 &&
		   task->debt * PAGES_PER_MISSING_ENTRY + FREE_SWEEP_PAGES >=
			   task->nblocks + task->wasted_reads;
}

/*
 * The debt may count entries that do not exist, such as those of rows outside a
 * partial index.  If the sweep found less than half of it, we require the debt
 * to pay for the heap pages too before the next sweep.
 */
static void
review_sweep(const KiPass *pass, Task *task)
{
	bool fruitless = 2 * task->debt > Max(task->debt_before_sweep, 0);

	task->wasted_reads =
		fruitless ? pass->pruner.nread - task->reads_before_sweep : 0;
}

static void
next_stage(KiPass *pass, Task *task)
{
	task->stage++;
	task->next = 0;
	if (task->stage == STAGE_LEAVES)
	{
		ki_blocks_sort(&task->leaves);
		if (pass->unlocated)
			ki_pruner_begin_rounds(&pass->pruner);
	}
	else if (task->stage == STAGE_SWEEP)
	{
		task->sweeps |= sweep_would_pay(task);
		if (task->sweeps)
			ki_pruner_begin_rounds(&pass->pruner);
		task->debt_before_sweep = task->debt;
		task->reads_before_sweep = pass->pruner.nread;
	}
	else if (task->stage == STAGE_MERGE)
	{
		review_sweep(pass, task);
		ki_blocks_sort(&task->sparse);
	}
	else
	{
		ki_pending_add_pass(task->index->rel, task->sweeps,
							task->wasted_reads);
		pass->totals->indexes++;
	}
}

static void
step_task(KiPass *pass, Task *task)
{
	uint32 next = task->next++;

	if (task->stage == STAGE_LEAVES && !task->sweeps &&
		next < task->leaves.count)
		visit_leaf(pass, task, task->leaves.items[next], pass->unlocated);
	else if (task->stage == STAGE_SWEEP && task->sweeps &&
			 next < task->nblocks)
		visit_leaf(pass, task, next, true);
	else if (task->stage == STAGE_MERGE && next < task->sparse.count)
	{
		if (is_tree_block(task, task->sparse.items[next]))
			ki_merge_leaf(&task->tidier, task->sparse.items[next]);
	}
	else if (ki_pruner_next_round(&pass->pruner))
		task->next = 0;
	else
		next_stage(pass, task);
}

/* Deals with one block.  Returns false if there is none left. */
static bool
step(KiPass *pass)
{
	if (pass->recounting)
	{
		recount_next_block(pass);
		return true;
	}
	if (pass->next_heap_block < pass->heap_blocks.count)
	{
		visit_heap_block(pass,
						 pass->heap_blocks.items[pass->next_heap_block++]);
		return true;
	}
	for (int i = 0; i < pass->ntasks; i++)
	{
		if (pass->tasks[i].stage != STAGE_DONE)
		{
			step_task(pass, &pass->tasks[i]);
			return true;
		}
	}
	return false;
}

static KiProgress
run_steps(KiPass *pass, int limit_ms)
{
	TimestampTz start = GetCurrentTimestamp();
	MemoryContext caller = MemoryContextSwitchTo(pass->step_context);
	bool more;

	do
	{
		CHECK_FOR_INTERRUPTS();
		ki_stop_point("clean-before-step");
		more = step(pass);
		MemoryContextReset(pass->step_context);
	} while (more && (limit_ms == KI_NO_TIME_LIMIT ||
					  !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
												  limit_ms)));
	MemoryContextSwitchTo(caller);
	return more ? KI_PASS_GOES_ON : KI_PASS_DONE;
}

static KiProgress
run_slice(KiPass *pass, Relation heap, int limit_ms)
{
	KiProgress progress = KI_PASS_BLOCKED;

	if (open_tasks(pass, heap, limit_ms == KI_NO_TIME_LIMIT))
	{
		/* This refreshes the horizon that tidying and pruning go by. */
		(void) GetOldestNonRemovableTransactionId(heap);

		ki_pruner_open(&pass->pruner, heap);
		progress = run_steps(pass, limit_ms);
		ki_pruner_close(&pass->pruner);
	}
	close_tasks(pass);
	if (progress == KI_PASS_DONE)
		pass->totals->pruned += pass->pruner.npruned;
	return progress;
}

/*
 * Runs a slice.  The caller has locked the table and has a snapshot.  The only
 * user-defined code on the way compares keys, and runs as the table's owner.
 */
KiProgress
ki_pass_run(KiPass *pass, Relation heap, int limit_ms)
{
	KiSavedUser caller = ki_become_owner(heap);
	KiProgress progress;

	Assert(CheckRelationLockedByMe(heap, AccessShareLock, true));
	Assert(ActiveSnapshotSet() && !RecoveryInProgress());
	progress = run_slice(pass, heap, limit_ms);
	ki_restore_user(caller);
	return progress;
}
