/*
 * pending.c
 *	  What a backend notes for the cleaner during a transaction.
 *
 * The notes go to the board in one batch when the transaction ends.  Before
 * that, nobody could act on them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/pgstat_internal.h"
#include "utils/rel.h"

#include "cleaner/pending.h"
#include "cleaner/tables.h"
#include "cleaner/work_queue.h"
#include "compat/table_stats.h"

/* A list that still has half as many when it is sorted gives way to a sweep. */
#define MAX_BLOCKS 65536

typedef struct Note
{
	KiReport report;
	bool inserted_incomplete;
	SubTransactionId last_inserter;

	/* For a table */
	int64 new_rows; /* that got entries, and are not yet counted as churn */
	ItemPointerData last_new_row;
	int64 old_rows; /* seen to be deleted, or updated and not HOT */
	int64 hot_updates;
} Note;

typedef struct NoteEntry
{
	Oid relation;
	char status;
	Note *note;
} NoteEntry;

#define SH_PREFIX notebook
#define SH_ELEMENT_TYPE NoteEntry
#define SH_KEY_TYPE Oid
#define SH_KEY relation
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* These live in TopTransactionContext. */
static notebook_hash *notebook;
static slist_head reports;

static bool notes_wait;

static Note *
note_for(Oid table, Oid relation)
{
	NoteEntry *entry;
	Note *note;
	bool found;

	if (notebook == NULL)
		notebook = notebook_create(TopTransactionContext, 8, NULL);
	entry = notebook_lookup(notebook, relation);
	if (entry != NULL)
		return entry->note;

	note = MemoryContextAllocZero(TopTransactionContext, sizeof(Note));
	note->report.table = table;
	note->report.relation = relation;
	notebook_insert(notebook, relation, &found)->note = note;
	slist_push_head(&reports, &note->report.link);
	return note;
}

/* Returns NULL if no worker could help the relation. */
static Note *
note_on(Relation rel)
{
	Oid oid = RelationGetRelid(rel);

	if (!ki_board_exists() || RelationUsesLocalBuffers(rel))
		return NULL;
	return note_for(rel->rd_index != NULL ? rel->rd_index->indrelid : oid,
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
add_to_report(Note *note, BlockNumber block)
{
	if (note != NULL)
		add_block(&note->report.blocks, block, &note->report.incomplete);
}

/* Asks for a visit to a heap block or a leaf. */
void
ki_note_block(Relation rel, BlockNumber block)
{
	add_to_report(note_on(rel), block);
}

/* The same, for an index that may have been closed. */
void
ki_note_leaf(Oid table, Oid index, BlockNumber leaf)
{
	add_to_report(note_for(table, index), leaf);
}

/* A row in this block was deleted, or replaced by one with its own entries. */
void
ki_note_old_row(Relation heap, BlockNumber block)
{
	Note *note = note_on(heap);

	add_to_report(note, block);
	if (note != NULL)
		note->old_rows++;
}

void
ki_note_hot_update(Relation heap)
{
	Note *note = note_on(heap);

	if (note != NULL)
		note->hot_updates++;
}

void
ki_note_pass(Relation index, bool swept, int64 wasted_reads)
{
	Note *note = note_on(index);

	if (note == NULL)
		return;
	note->report.passes++;
	note->report.sweeps += swept;
	note->report.wasted_reads = wasted_reads;
}

void
ki_note_event(Relation index, KiEvent event, int amount)
{
	Note *note = note_on(index);

	if (note != NULL)
		note->report.events[event] += amount;
}

static void
remember_insertion(Note *note, BlockNumber block)
{
	add_block(&note->report.inserted, block, &note->inserted_incomplete);
	note->last_inserter = GetCurrentSubTransactionId();
}

/* Keeps what it would take to find the entry after a rollback. */
void
ki_note_insertion(Relation index, BlockNumber leaf, const ItemPointerData *row,
				  bool new_version)
{
	Note *note = note_on(index);

	if (note == NULL)
		return;
	remember_insertion(note, leaf);
	if (new_version)
		add_to_report(note, leaf);

	note = note_for(note->report.table, note->report.table);
	if (memcmp(&note->last_new_row, row, sizeof(*row)) != 0)
	{
		remember_insertion(note, ItemPointerGetBlockNumber(row));
		note->last_new_row = *row;
		note->new_rows++;
	}
}

static Note *
note_at(slist_iter iter)
{
	return slist_container(Note, report.link, iter.cur);
}

/* We do not know which rows are whose, so all so far count as undone. */
static void
undo_insertions(SubTransactionId since)
{
	slist_iter iter;

	slist_foreach(iter, &reports)
	{
		Note *note = note_at(iter);

		if (note->last_inserter < since)
			continue;
		note->last_inserter = InvalidSubTransactionId;
		note->report.undone = true;
		note->report.incomplete |= note->inserted_incomplete;
		note->report.churn += note->new_rows;
		note->new_rows = 0;
	}
}

/*
 * The server's statistics also know of the rows that we did not see go: those
 * of ON CONFLICT and of logical replication.  They count HOT updates only since
 * they were last flushed, which gives no more than a bound.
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
	Note *note;

	if (Min(counts->tuples_updated, bound) + counts->tuples_deleted <= 0 ||
		!ki_table_is_watched(table))
		return;

	note = note_for(table, table);
	unseen = Min(counts->tuples_updated - note->hot_updates, bound) +
			 counts->tuples_deleted - note->old_rows;
	if (unseen > 0)
	{
		note->old_rows += unseen;
		note->report.unlocated = true;
	}
}

static void
consult_statistics(void)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	for (const PgStat_TableXactStatus *counts =
			 pgstat_get_xact_stack_level(1)->first;
		 counts != NULL; counts = counts->next)
		count_unseen_rows(counts);
}

static bool
has_news(const KiReport *report)
{
	bool news = report->blocks.count > 0 || report->undone ||
				report->churn > 0 || report->passes > 0;

	for (int i = 0; i < KI_NUM_EVENTS; i++)
		news |= report->events[i] > 0;
	return news;
}

/* A transaction that only inserted, or updated HOT, leaves the board alone. */
static void
hand_over(bool rows_are_gone, bool waiting)
{
	bool news = false;
	slist_iter iter;

	slist_foreach(iter, &reports)
	{
		Note *note = note_at(iter);

		if (rows_are_gone)
			note->report.churn += note->old_rows;
		news |= has_news(&note->report);
	}
	if (news)
		ki_board_post(&reports, waiting);
	slist_init(&reports);
	notebook = NULL;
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
			hand_over(true, notes_wait);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			undo_insertions(TopSubTransactionId);
			hand_over(false, notes_wait);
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

/* What a worker itself notes is what it could not do yet. */
void
ki_make_notes_wait(void)
{
	notes_wait = true;
}

void
ki_notes_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
