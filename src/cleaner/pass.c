/*
 * pass.c
 *	  One pass over a table and its killidx indexes.
 *
 * We first visit the job's heap blocks.  For each dead row that is still stored,
 * we descend with its key to the leaf that holds its entry.  Then, index by
 * index:
 *
 * - Those leaves and the job's own are tidied, each once.
 * - If too many entries are still missing, every leaf is swept.
 * - The leaves that turned out sparse are merged.
 *
 * A worker does this in short transactions, and holds nothing between them.  So
 * after any call of proceed() the table may have been rewritten, and an index
 * dropped.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/counters.h"
#include "base/owner.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "cleaner/pass.h"
#include "cleaner/process.h"
#include "cleaner/tables.h"
#include "compat/autovacuum.h"
#include "format/meta.h"
#include "tidy/whole_leaf.h"

#define TRANSACTION_MS 10

/* A lock that goes away within a second does not cost us the pass. */
#define LOCK_TRIES 10
#define LOCK_RETRY_MS 100

/* With this many entries to find on each page, descents are not worth trying. */
#define DENSE_ENTRIES_PER_PAGE 4

/* What a pass knows of one index. */
typedef struct Target
{
	Oid oid;
	bool sweeps; /* read every leaf, and not only those in "leaves" */
	List *leaves;
	List *sparse;

	KiIndex *index; /* NULL unless it is open */
	BlockNumber nblocks;
	KiTidier tidier;
} Target;

typedef struct Pass
{
	Oid table;
	KiJob *job; /* NULL for killidx_clean, which waits for locks */
	KiPassTotals *totals;
	TimestampTz began;
	MemoryContext context;
	MemoryContext step_context; /* is current, and reset by proceed() */
	Target *targets;
	int ntargets;
	KiPruner pruner;

	Relation heap; /* NULL unless it is open, as when we have given up */
	KiSavedUser caller;
} Pass;

#define foreach_target(target, pass) \
	for (Target * (target) = (pass)->targets; \
		 (target) < (pass)->targets + (pass)->ntargets; (target)++)

static bool
lock_relation(const Pass *pass, Oid relation)
{
	if (pass->job != NULL)
		return ConditionalLockRelationOid(relation, AccessShareLock);
	LockRelationOid(relation, AccessShareLock);
	return true;
}

/* The index is locked.  If it is gone or unusable, it stays closed. */
static void
open_index(Pass *pass, Target *target)
{
	Relation rel = try_relation_open(target->oid, NoLock);

	if (rel != NULL && rel->rd_index != NULL &&
		rel->rd_index->indrelid == pass->table && rel->rd_index->indisvalid &&
		rel->rd_index->indisready && !ReindexIsProcessingIndex(target->oid))
	{
		target->index = ki_index_open(rel);
		target->nblocks = RelationGetNumberOfBlocks(rel);
		ki_tidier_init(&target->tidier, target->index, pass->heap);
		return;
	}
	if (rel != NULL)
		relation_close(rel, NoLock);
	UnlockRelationOid(target->oid, AccessShareLock);
}

/*
 * Replay cancels a query that keeps a pruned page pinned, whatever its snapshot.
 * So while there is a standby, we leave pruning to readers and to VACUUM.  If it
 * sends no feedback, removing entries would cancel queries too, so we only mark.
 */
static void
spare_standbys(Pass *pass)
{
	KiStandbys standbys = ki_streaming_standbys();

	pass->pruner.prunes = standbys == KI_NO_STANDBY;
	if (standbys == KI_STANDBY_WITHOUT_FEEDBACK)
		(void) set_config_option("killidx.reclaim", "off", PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
								 false);
}

/*
 * Returns false if the table is gone or something is locked.  The only
 * user-defined code on our way compares keys, and runs as the table's owner.
 */
static bool
open_relations(Pass *pass)
{
	MemoryContext caller;

	if (!lock_relation(pass, pass->table))
		return false;
	foreach_target(target, pass)
	{
		if (!lock_relation(pass, target->oid))
			return false;
	}
	pass->heap = ki_open_heap(pass->table);
	if (pass->heap == NULL)
		return false;

	caller = MemoryContextSwitchTo(pass->context);
	pass->caller = ki_become_owner(pass->heap);
	if (pass->job != NULL)
		spare_standbys(pass);
	(void) ki_oldest_xid(pass->heap);
	ki_pruner_open(&pass->pruner, pass->heap);
	foreach_target(target, pass)
		open_index(pass, target);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
close_relations(Pass *pass)
{
	KiTidyTotals *sum = &pass->totals->entries;

	foreach_target(target, pass)
	{
		if (target->index == NULL)
			continue;
		sum->killed += target->tidier.totals.killed;
		sum->retired += target->tidier.totals.retired;
		sum->removed += target->tidier.totals.removed;
		sum->merged += target->tidier.totals.merged;
		ki_tidier_unpin(&target->tidier);
		relation_close(target->index->rel, AccessShareLock);
		pfree(target->index);
		target->index = NULL;
	}
	ki_pruner_close(&pass->pruner);
	ki_restore_user(pass->caller);
	relation_close(pass->heap, AccessShareLock);
	pass->heap = NULL;
}

/* Commits, rests and opens everything again, unless we have to give up. */
static void
take_a_break(Pass *pass)
{
	close_relations(pass);
	if (TimestampDifferenceExceeds(pass->began, GetCurrentTimestamp(),
								   KI_LONG_JOB_MS) &&
		!ki_queue_allow_long_job(ki_my_worker))
		return;
	for (int tries = 0; tries < LOCK_TRIES && pass->heap == NULL; tries++)
	{
		ki_end_work();
		ki_rest();
		if (tries > 0)
			ki_nap(LOCK_RETRY_MS);
		ki_begin_work();
		(void) open_relations(pass);
	}
}

/*
 * Call this before each block.  Returns false if the pass has been given up, or
 * if "target" is not NULL and cannot be cleaned.
 */
static bool
proceed(Pass *pass, const Target *target)
{
	CHECK_FOR_INTERRUPTS();
	ki_stop_point("clean-before-step");
	MemoryContextReset(pass->step_context);
	if (pass->job != NULL && pass->heap != NULL &&
		TimestampDifferenceExceeds(GetCurrentStatementStartTimestamp(),
								   GetCurrentTimestamp(), TRANSACTION_MS))
		take_a_break(pass);
	return target != NULL ? target->index != NULL : pass->heap != NULL;
}

static void
remember_block(const Pass *pass, List **blocks, BlockNumber block)
{
	MemoryContextSwitchTo(pass->context);
	*blocks = ki_append_block(*blocks, block);
	MemoryContextSwitchTo(pass->step_context);
}

static bool
is_dense(const Target *target, int64 entries)
{
	return entries >= DENSE_ENTRIES_PER_PAGE * (int64) target->nblocks;
}

/* Finds the leaves of a heap block's dead rows, and returns their number. */
static int
visit_heap_block(Pass *pass, BlockNumber block)
{
	List *rows = NIL;
	int ngone = ki_pruner_visit(&pass->pruner, block, &rows);

	foreach_target(target, pass)
	{
		ListCell *cell;

		if (target->index == NULL || target->sweeps)
			continue;
		foreach(cell, rows)
		{
			BlockNumber leaf =
				ki_leaf_of_row(target->index, pass->heap, lfirst(cell));

			if (leaf != InvalidBlockNumber)
				remember_block(pass, &target->leaves, leaf);
		}
		target->sweeps = is_dense(target, list_length(target->leaves));
	}
	return ngone;
}

/* Tells each index how many more entries there are to find. */
static void
expect_entries(Pass *pass, int64 count)
{
	foreach_target(target, pass)
	{
		int64 missing;

		if (target->index == NULL)
			continue;
		missing = ki_read_counter(target->oid, KI_COUNT_MISSING);
		ki_count(target->index->rel, KI_COUNT_MISSING, Max(count, -missing));
		target->sweeps |= is_dense(target, missing + count);
	}
}

/*
 * Visits every block that is not all-visible.  We do not know who deleted the
 * rows that nobody has reported, so any transaction so far may have.
 */
static void
recount(Pass *pass)
{
	KiDeadRows *dead = &pass->job->dead;
	int64 unreported = -(dead->recent + dead->aging + dead->removable);

	for (BlockNumber block = 0;
		 proceed(pass, NULL) && block < pass->pruner.nblocks; block++)
		unreported += visit_heap_block(pass, block);
	if (unreported <= 0)
		return;
	expect_entries(pass, unreported);
	dead->recent += unreported;
	dead->recent_xid = ki_next_xid() - 1;
}

static void
visit_leaf(Pass *pass, Target *target, BlockNumber block, bool read_heap)
{
	if (block != KI_META_BLOCK && block < target->nblocks &&
		ki_clean_block(&target->tidier, &pass->pruner, block, read_heap) &&
		ki_reclaim && block != KI_ROOT_BLOCK)
		remember_block(pass, &target->sparse, block);
}

/*
 * The missing entries may not exist, such as those of rows outside a partial
 * index.  If a sweep finds less than half of them, the next must pay for the
 * heap pages too.
 */
static void
sweep(Pass *pass, Target *target)
{
	int64 missing = ki_read_counter(target->oid, KI_COUNT_MISSING);
	int64 reads = pass->pruner.nread;
	bool fruitless;

	for (BlockNumber block = KI_ROOT_BLOCK;
		 proceed(pass, target) && block < target->nblocks; block++)
		visit_leaf(pass, target, block, true);
	if (target->index == NULL || RelationUsesLocalBuffers(pass->heap))
		return;

	fruitless =
		2 * ki_read_counter(target->oid, KI_COUNT_MISSING) > Max(missing, 0);
	ki_set_counter(target->oid, KI_COUNT_WASTED_READS,
				   fruitless ? pass->pruner.nread - reads : 0);
	ki_set_counter(target->oid, KI_COUNT_MISSING, 0);
	ki_count(target->index->rel, KI_COUNT_SWEEPS, 1);
}

static void
clean_index(Pass *pass, Target *target, bool read_heap)
{
	ListCell *cell;

	ki_sort_blocks(target->leaves);
	foreach(cell, target->leaves)
	{
		if (target->sweeps || !proceed(pass, target))
			break;
		visit_leaf(pass, target, lfirst_oid(cell), read_heap);
	}
	if (target->sweeps ||
		ki_sweep_pays(ki_read_counter(target->oid, KI_COUNT_MISSING),
					  target->nblocks +
						  ki_read_counter(target->oid, KI_COUNT_WASTED_READS)))
		sweep(pass, target);

	ki_sort_blocks(target->sparse);
	foreach(cell, target->sparse)
	{
		if (proceed(pass, target) && lfirst_oid(cell) < target->nblocks)
			ki_merge_block(&target->tidier, lfirst_oid(cell));
	}
	if (target->index == NULL)
		return;
	pass->totals->indexes++;
	if (RelationUsesLocalBuffers(pass->heap))
		return;
	ki_set_counter(target->oid, KI_COUNT_LAST_PASS, GetCurrentTimestamp());
	ki_count(target->index->rel, KI_COUNT_PASSES, 1);
}

/* The table is locked.  Returns false if we cannot go on. */
static bool
begin_pass(Pass *pass, bool sweeps)
{
	Relation heap = relation_open(pass->table, NoLock);
	List *indexes = ki_indexes_of(heap);

	relation_close(heap, NoLock);
	pass->began = GetCurrentTimestamp();
	pass->context = CurrentMemoryContext;
	pass->step_context =
		AllocSetContextCreate(CurrentMemoryContext, "killidx pass step",
							  ALLOCSET_DEFAULT_SIZES);
	pass->ntargets = list_length(indexes);
	pass->targets = palloc0(pass->ntargets * sizeof(Target));
	foreach_target(target, pass)
	{
		target->oid = list_nth_oid(indexes, (int) (target - pass->targets));
		target->sweeps = sweeps;
		if (pass->job != NULL)
			target->leaves = ki_queue_taken_blocks(pass->job, target->oid);
	}
	ki_pruner_init(&pass->pruner, true, GetAccessStrategy(BAS_BULKREAD));
	return open_relations(pass);
}

/* Cleans the indexes and ends the pass.  Returns false if it was given up. */
static bool
finish_pass(Pass *pass, bool read_heap)
{
	foreach_target(target, pass)
		clean_index(pass, target, read_heap);
	MemoryContextSwitchTo(pass->context);
	if (pass->heap == NULL)
		return false;
	close_relations(pass);
	pass->totals->pruned += pass->pruner.npruned;
	return true;
}

/*
 * Does the work that a worker has taken, and returns whether it finished.  The
 * caller has locked the table, in a transaction that we may replace.
 */
bool
ki_pass_for_job(KiJob *job, uint8 needs)
{
	KiPassTotals totals = {0};
	Pass pass = {job->table, job, &totals};
	List *blocks = ki_queue_taken_blocks(job, job->table);
	ListCell *cell;

	if (!begin_pass(&pass, needs & KI_NEEDS_SWEEP))
		return false;
	MemoryContextSwitchTo(pass.step_context);
	expect_entries(&pass, job->unsought);
	job->unsought = 0;
	if (needs & KI_NEEDS_RECOUNT)
		recount(&pass);
	foreach(cell, blocks)
	{
		if ((needs & KI_NEEDS_RECOUNT) || !proceed(&pass, NULL))
			break;
		(void) visit_heap_block(&pass, lfirst_oid(cell));
	}
	return finish_pass(&pass, needs & KI_NEEDS_HEAP);
}

/* Sweeps every index of a table that the caller has locked. */
void
ki_sweep_table(Oid table, KiPassTotals *totals)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "killidx_clean",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Pass pass = {table, NULL, totals};

	if (begin_pass(&pass, true))
	{
		MemoryContextSwitchTo(pass.step_context);
		(void) finish_pass(&pass, true);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
