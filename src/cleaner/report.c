/*
 * report.c
 *	  The work that the current transaction will leave for the cleaner.
 *
 * It is kept in local memory, and goes to the queue when the transaction ends.
 * Before that, nobody could act on it.  We collect the blocks ourselves, but the
 * number of dead rows comes from the server's statistics, which count only what
 * was really changed.  Only the step before a commit reads the catalogs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"
#include "utils/rel.h"

#include "base/observer.h"
#include "cleaner/cleaner.h"
#include "cleaner/process.h"
#include "cleaner/report.h"
#include "cleaner/tables.h"
#include "compat/table_stats.h"

/* We stop adding to a list of this many blocks, and ask for a recount. */
#define MAX_BLOCKS 65536

/* What we have on one table or index. */
typedef struct Pending
{
	Oid relation;
	char status; /* for simplehash */
	KiReport report;
	List *blocks;	/* the cleaner should visit these */
	List *inserted; /* and these too, if the inserts were rolled back */
	SubTransactionId last_inserter; /* the newest that inserted, if any */
	bool rolled_back;

	/* For a table */
	int64 old_rows; /* seen to be deleted, or updated and not HOT */
	int64 hot_updates;
	int64 dead_on_commit;
} Pending;

#define SH_PREFIX pending
#define SH_ELEMENT_TYPE Pending
#define SH_KEY_TYPE Oid
#define SH_KEY relation
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* This lives in TopTransactionContext. */
static pending_hash *relations;

/* The statistics of each table that a transaction at this depth has changed. */
#define foreach_changed_table(counts, depth) \
	for (const PgStat_TableXactStatus *(counts) = \
			 pgstat_get_xact_stack_level(depth)->first; \
		 (counts) != NULL; (counts) = (counts)->next)

/* The result is valid until the next call. */
static Pending *
pending_for(Oid table, Oid relation)
{
	Pending *pending;
	bool found;

	if (relations == NULL)
		relations = pending_create(TopTransactionContext, 4, NULL);
	pending = pending_insert(relations, relation, &found);
	if (!found)
		*pending = (Pending){relation, pending->status, {table, relation}};
	return pending;
}

/*
 * Returns NULL if no worker could help the relation, or if the transaction is
 * already ending, as when a scan is closed during an abort.
 */
static Pending *
pending_on(Relation rel)
{
	Oid oid = RelationGetRelid(rel);

	if (RelationUsesLocalBuffers(rel) || !IsTransactionState())
		return NULL;
	return pending_for(rel->rd_index != NULL ? rel->rd_index->indrelid : oid,
					   oid);
}

static void
add_block(List **blocks, BlockNumber block)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (list_length(*blocks) < MAX_BLOCKS)
		*blocks = ki_append_block(*blocks, block);
	MemoryContextSwitchTo(caller);
}

static void
request_visit(Relation rel, BlockNumber block)
{
	Pending *pending = pending_on(rel);

	if (pending != NULL)
		add_block(&pending->blocks, block);
}

/* A row in this block was deleted, or replaced by one with new entries. */
void
ki_report_old_row(Relation heap, BlockNumber block)
{
	Pending *pending = pending_on(heap);

	if (pending == NULL)
		return;
	add_block(&pending->blocks, block);
	pending->old_rows++;
}

void
ki_report_hot_update(Relation heap)
{
	Pending *pending = pending_on(heap);

	if (pending != NULL)
		pending->hot_updates++;
}

/* Remembers the entry's leaf and heap block, in case of a rollback. */
static void
remember_insertion(Relation index, BlockNumber leaf,
				   const ItemPointerData *row, bool new_version)
{
	Pending *pending = pending_on(index);

	if (pending == NULL)
		return;
	add_block(&pending->inserted, leaf);
	pending->last_inserter = GetCurrentSubTransactionId();
	if (new_version)
		add_block(&pending->blocks, leaf);

	pending = pending_for(pending->report.table, pending->report.table);
	add_block(&pending->inserted, ItemPointerGetBlockNumber(row));
	pending->last_inserter = GetCurrentSubTransactionId();
}

/*
 * The statistics count HOT updates since they were last flushed, and not by
 * transaction.  So for the updates that our hook did not see, those of ON
 * CONFLICT and of logical replication, they give only an upper bound.
 */
static int64
updates_not_hot(const PgStat_TableXactStatus *counts, int64 known_hot)
{
	int64 bound = counts->tuples_updated +
				  KI_STATS_COUNT(counts->parent, tuples_updated) -
				  KI_STATS_COUNT(counts->parent, tuples_hot_updated);

	return Max(Min(counts->tuples_updated - known_hot, bound), 0);
}

static void
count_toast_rows(Oid toast, Oid parent)
{
	foreach_changed_table(counts, 1)
	{
		if (KI_STATS_TABLE(counts->parent) == toast &&
			counts->tuples_deleted > 0)
		{
			Pending *pending = pending_for(toast, toast);

			pending->report.parent = parent;
			pending->dead_on_commit = counts->tuples_deleted;
		}
	}
}

/* Counts the rows that will be dead once the transaction has committed. */
static void
count_old_rows(void)
{
	if (!ki_track_deletes || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	foreach_changed_table(counts, 1)
	{
		Oid table = KI_STATS_TABLE(counts->parent);
		Pending *pending;
		int64 died;
		Oid toast;

		if (counts->tuples_updated + counts->tuples_deleted == 0 ||
			!ki_table_has_index(table, &toast))
			continue;
		pending = pending_for(table, table);
		died = counts->tuples_deleted +
			   updates_not_hot(counts, pending->hot_updates);
		pending->dead_on_commit = died;
		if (died > pending->old_rows)
			pending->report.needs |= KI_NEEDS_HEAP;
		if (OidIsValid(toast))
			count_toast_rows(toast, table);
	}
}

/* Notes that the inserts of a subtransaction and its children may be undone. */
static bool
undo_insertions(SubTransactionId since)
{
	bool any = false;
	pending_iterator iter;
	Pending *pending;

	if (relations == NULL)
		return false;
	pending_start_iterate(relations, &iter);
	while ((pending = pending_iterate(relations, &iter)) != NULL)
	{
		if (pending->last_inserter >= since)
			any = pending->rolled_back = true;
	}
	return any;
}

/* Counts the rows that the aborting transaction or subtransaction has made. */
static void
count_aborted_rows(SubTransactionId subtransaction)
{
	if (!undo_insertions(subtransaction))
		return;
	foreach_changed_table(counts, GetCurrentTransactionNestLevel())
	{
		Pending *pending =
			pending_lookup(relations, KI_STATS_TABLE(counts->parent));

		if (pending != NULL && pending->last_inserter >= subtransaction)
			pending->report.died +=
				counts->tuples_inserted + updates_not_hot(counts, 0);
	}
}

static void
submit(KiReport *report, const List *blocks)
{
	if (list_length(blocks) == MAX_BLOCKS)
		report->needs |= KI_NEEDS_RECOUNT;
	if (blocks != NIL || report->died > 0)
		ki_queue_add(report, blocks);
	report->died = 0;
}

/*
 * Moves the work to the queue.  A transaction that only inserted, or updated HOT,
 * has none, and takes no lock here.
 */
static void
hand_over(KiWorkSet set, bool commits)
{
	pending_iterator iter;
	Pending *pending;

	if (relations == NULL)
		return;
	pending_start_iterate(relations, &iter);
	while ((pending = pending_iterate(relations, &iter)) != NULL)
	{
		pending->report.set = set;
		if (commits)
			pending->report.died += pending->dead_on_commit;
		submit(&pending->report, pending->blocks);
		if (pending->rolled_back)
			submit(&pending->report, pending->inserted);
	}
	relations = NULL;
}

/* The blocks that a worker reports are those that it could not finish. */
static void
end_transaction(XactEvent event, void *argument)
{
	KiWorkSet set = ki_my_worker != NULL ? KI_WAITING : KI_FRESH;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			count_old_rows();
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
			hand_over(set, true);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			count_aborted_rows(TopSubTransactionId);
			hand_over(set, false);
			break;
		case XACT_EVENT_PREPARE:
			/* We will not be told how it ends, and count on a commit. */
			(void) undo_insertions(TopSubTransactionId);
			hand_over(KI_WAITING, true);
			break;
	}
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
				   SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		count_aborted_rows(subtransaction);
}

void
ki_reports_init(void)
{
	static const KiObserver observer = {request_visit, remember_insertion};

	ki_observer = &observer;
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
