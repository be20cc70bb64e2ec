/*
 * pending.c
 *	  The work that the current transaction will leave for the cleaner.
 *
 * It is kept in local memory, and goes to the shared queues when the transaction
 * ends.  Before that, nobody could act on it.  Only the step before a commit
 * reads the catalogs, and nothing here needs a snapshot.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"
#include "utils/rel.h"

#include "cleaner/cleaner.h"
#include "cleaner/counters.h"
#include "cleaner/pending.h"
#include "cleaner/tables.h"
#include "cleaner/vacuum_queue.h"
#include "cleaner/work_queue.h"
#include "compat/table_stats.h"

/*
 * A list of this many blocks is rid of duplicates.  If more than half remain, we
 * stop adding to it, and ask for a sweep.
 */
#define MAX_BLOCKS 65536

/* The pending work for one table or index. */
typedef struct Pending
{
	KiReport report;
	bool inserted_incomplete;
	SubTransactionId last_inserter; /* the newest that inserted, if any */

	/* For a table */
	int64 new_rows; /* that got entries, and are not yet counted as churn */
	ItemPointerData last_new_row;
	int64 old_rows; /* seen to be deleted, or updated and not HOT */
	int64 hot_updates;
} Pending;

typedef struct HashEntry
{
	Oid relation;
	char status;
	Pending *pending;
} HashEntry;

#define SH_PREFIX relations
#define SH_ELEMENT_TYPE HashEntry
#define SH_KEY_TYPE Oid
#define SH_KEY relation
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* These live in TopTransactionContext. */
static relations_hash *relations;
static slist_head reports;

static bool is_worker;

static Pending *
pending_for(Oid table, Oid relation)
{
	HashEntry *entry;
	Pending *pending;
	bool found;

	Assert(IsTransactionState());
	if (relations == NULL)
		relations = relations_create(TopTransactionContext, 8, NULL);
	entry = relations_lookup(relations, relation);
	if (entry != NULL)
		return entry->pending;

	pending = MemoryContextAllocZero(TopTransactionContext, sizeof(Pending));
	pending->report.table = table;
	pending->report.relation = relation;
	relations_insert(relations, relation, &found)->pending = pending;
	slist_push_head(&reports, &pending->report.link);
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

	if (ki_cleaner_shared == NULL || RelationUsesLocalBuffers(rel) ||
		!IsTransactionState())
		return NULL;
	return pending_for(rel->rd_index != NULL ? rel->rd_index->indrelid : oid,
					   oid);
}

static void
add_block(KiBlocks *blocks, BlockNumber block, bool *incomplete)
{
	if (blocks->count == MAX_BLOCKS && !*incomplete)
	{
		ki_blocks_sort(blocks);
		*incomplete = blocks->count > MAX_BLOCKS / 2;
	}
	if (!*incomplete)
		ki_blocks_add(blocks, block, TopTransactionContext);
}

static void
add_to_report(Pending *pending, BlockNumber block)
{
	if (pending != NULL)
		add_block(&pending->report.blocks, block, &pending->report.incomplete);
}

/* Asks for a visit to a heap block or a leaf. */
void
ki_pending_add_block(Relation rel, BlockNumber block)
{
	add_to_report(pending_on(rel), block);
}

/* Asks for a visit to a leaf of an index that need not be open. */
void
ki_pending_add_leaf(Oid table, Oid index, BlockNumber leaf)
{
	add_to_report(pending_for(table, index), leaf);
}

/* Rows in this block were deleted, or replaced by ones with new entries. */
void
ki_pending_add_old_rows(Relation heap, BlockNumber block, int count)
{
	Pending *pending = pending_on(heap);

	add_to_report(pending, block);
	if (pending != NULL)
		pending->old_rows += count;
}

void
ki_pending_add_hot_update(Relation heap)
{
	Pending *pending = pending_on(heap);

	if (pending != NULL)
		pending->hot_updates++;
}

void
ki_pending_add_pass(Relation index, bool swept, int64 wasted_reads)
{
	Pending *pending = pending_on(index);

	if (pending == NULL)
		return;
	pending->report.passes++;
	pending->report.sweeps += swept;
	pending->report.wasted_reads = wasted_reads;
}

void
ki_pending_add_event(Relation index, KiEvent event, int amount)
{
	Pending *pending = pending_on(index);

	if (pending != NULL)
		pending->report.events[event] += amount;
}

static void
remember_insertion(Pending *pending, BlockNumber block)
{
	add_block(&pending->report.inserted, block, &pending->inserted_incomplete);
	pending->last_inserter = GetCurrentSubTransactionId();
}

/* Remembers the entry's leaf and heap block, in case of a rollback. */
void
ki_pending_add_insertion(Relation index, BlockNumber leaf,
						 const ItemPointerData *row, bool new_version)
{
	Pending *pending = pending_on(index);

	if (pending == NULL)
		return;
	remember_insertion(pending, leaf);
	if (new_version)
		add_to_report(pending, leaf);

	pending = pending_for(pending->report.table, pending->report.table);
	if (memcmp(&pending->last_new_row, row, sizeof(*row)) != 0)
	{
		remember_insertion(pending, ItemPointerGetBlockNumber(row));
		pending->last_new_row = *row;
		pending->new_rows++;
	}
}

static Pending *
pending_at(slist_iter iter)
{
	return slist_container(Pending, report.link, iter.cur);
}

/*
 * Accounts for the rollback of a subtransaction and its children.  We do not
 * know which of a table's new rows were theirs, so all so far count as dead.
 */
static void
undo_insertions(SubTransactionId since)
{
	slist_iter iter;

	slist_foreach(iter, &reports)
	{
		Pending *pending = pending_at(iter);

		if (pending->last_inserter < since)
			continue;
		pending->last_inserter = InvalidSubTransactionId;
		pending->report.rolled_back = true;
		pending->report.incomplete |= pending->inserted_incomplete;
		pending->report.churn += pending->new_rows;
		pending->new_rows = 0;
	}
}

/*
 * The server's statistics also know of the rows that we did not see go: those
 * of ON CONFLICT and of logical replication.  They count HOT updates since they
 * were last flushed, and not by transaction, so they give only an upper bound on
 * this transaction's updates that were not HOT.
 */
static void
count_unseen_rows(const PgStat_TableXactStatus *counts)
{
	const PgStat_TableStatus *status = counts->parent;
	Oid table = KI_STATS_TABLE(status);
	int64 bound = counts->tuples_updated +
				  KI_STATS_COUNT(status, tuples_updated) -
				  KI_STATS_COUNT(status, tuples_hot_updated);
	int64 unseen;
	Pending *pending;

	if (Min(counts->tuples_updated, bound) + counts->tuples_deleted <= 0 ||
		!ki_table_has_index(table))
		return;

	pending = pending_for(table, table);
	unseen = Min(counts->tuples_updated - pending->hot_updates, bound) +
			 counts->tuples_deleted - pending->old_rows;
	if (unseen > 0)
	{
		pending->old_rows += unseen;
		pending->report.unlocated = true;
	}
}

static void
consult_statistics(void)
{
	if (!ki_track_deletes || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	for (const PgStat_TableXactStatus *counts =
			 pgstat_get_xact_stack_level(1)->first;
		 counts != NULL; counts = counts->next)
		count_unseen_rows(counts);
}

/*
 * Moves the pending work to shared memory.  A transaction that only inserted, or
 * updated HOT, has none, and takes no lock here.
 *
 * The blocks that a worker reports are those that it could not finish, and they
 * wait for older snapshots.  The dead rows that it has recounted need not.
 */
static void
hand_over(bool rows_are_gone, bool prepared)
{
	slist_iter iter;

	slist_foreach(iter, &reports)
	{
		Pending *pending = pending_at(iter);
		KiReport *report = &pending->report;

		if (rows_are_gone)
			report->churn += pending->old_rows;
		report->waiting = prepared || (is_worker && report->churn == 0);
		ki_vacuum_queue_add(report);
		ki_queue_add(report);
		ki_counters_add(report);
	}
	slist_init(&reports);
	relations = NULL;
}

static void
end_transaction(XactEvent event, void *argument)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			consult_statistics();
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
			hand_over(true, false);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			undo_insertions(TopSubTransactionId);
			hand_over(false, false);
			break;
		case XACT_EVENT_PREPARE:
			/* It may end either way, and we will not be told. */
			undo_insertions(TopSubTransactionId);
			hand_over(true, true);
			break;
	}
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
				   SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		undo_insertions(subtransaction);
}

/* Call this in a worker, before its first transaction. */
void
ki_pending_act_as_worker(void)
{
	is_worker = true;
}

void
ki_pending_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
