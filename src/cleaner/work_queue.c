/*
 * work_queue.c
 *	  The shared queue of tables that need a pass, with the blocks to visit.
 *
 * A table has two backlogs.  The fresh one holds what backends have reported.
 * The waiting one holds what cannot be done until older snapshots have ended.
 *
 * The memory is fixed, and work that does not fit gets coarser instead of being
 * lost: without room for a block we ask for a sweep of its table, and without
 * room for a table, of its database.
 *
 * The lock of "tables" covers "chunks" too.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "cleaner/shmem.h"
#include "cleaner/work_queue.h"
#include "format/horizon.h"

/* Fresh work is due once its table has been quiet, or it has grown old. */
#define QUIET_MS 1000
#define LONGEST_GATHERING_MS 5000

#define CHUNK_BLOCKS 512

/* Slots that are kept free for requests to sweep a whole database. */
#define RESERVED_SLOTS 16

typedef struct ChunkKey
{
	Oid database;
	Oid relation;
	BlockNumber first;
	uint32 waiting;
} ChunkKey;

/* A set of neighbouring blocks of a table or an index. */
typedef struct KiChunk
{
	ChunkKey key;
	slist_node link; /* in the table's backlog */
	uint8 bits[CHUNK_BLOCKS / BITS_PER_BYTE];
} KiChunk;

/* The last four fields are those of KiJob. */
typedef struct Backlog
{
	TimestampTz since; /* zero if it is empty */
	slist_head chunks;
	int64 churn;
	bool unlocated;
	bool sweep;
	bool recount;
} Backlog;

/* A table has a slot for as long as it has work. */
typedef struct Slot
{
	KiRelationKey key; /* with InvalidOid for the database as a whole */
	dlist_node link;   /* in tables.list, oldest first */
	Backlog fresh;
	Backlog waiting;
	uint64 wait_xid; /* the newest ID when "waiting" was opened */
	TimestampTz last_report;
	TimestampTz not_before;
	int nchunks; /* in both backlogs */
	int16 failures;
	int16 interruptions;
} Slot;

static KiSharedHash tables = {"killidx queued tables", 30,
							  sizeof(KiRelationKey), sizeof(Slot)};
static KiSharedHash chunks = {"killidx queued blocks", 30, sizeof(ChunkKey),
							  sizeof(KiChunk)};

#define AssertQueueExclusive() \
	Assert(LWLockHeldByMeInMode(tables.lock, LW_EXCLUSIVE))

void
ki_queue_init(void)
{
	ki_shmem_add_hash(&tables);
	ki_shmem_add_hash(&chunks);
}

static Slot *
find_slot(Oid database, Oid table)
{
	KiRelationKey key = {database, table};

	Assert(LWLockHeldByMe(tables.lock));
	return hash_search(tables.entries, &key, HASH_FIND, NULL);
}

/* Finds or creates a slot.  Returns NULL rather than leave fewer than "spare". */
static Slot *
enter_slot(Oid database, Oid table, int spare)
{
	KiRelationKey key = {database, table};
	Slot *slot = find_slot(database, table);

	AssertQueueExclusive();
	if (slot != NULL ||
		hash_get_num_entries(tables.entries) + spare >= tables.capacity)
		return slot;
	slot = hash_search(tables.entries, &key, HASH_ENTER, NULL);
	*slot = (Slot){.key = key};
	dlist_push_tail(tables.list, &slot->link);
	ki_wake_launcher();
	return slot;
}

/* Empties a backlog, into the job if there is one. */
static void
empty_backlog(Slot *slot, Backlog *backlog, KiJob *job)
{
	AssertQueueExclusive();
	while (!slist_is_empty(&backlog->chunks))
	{
		KiChunk *chunk =
			slist_container(KiChunk, link,
							slist_pop_head_node(&backlog->chunks));

		if (job != NULL)
			job->chunks[job->nchunks++] = *chunk;
		hash_search(chunks.entries, &chunk->key, HASH_REMOVE, NULL);
		slot->nchunks--;
	}
	if (job != NULL)
	{
		job->churn += backlog->churn;
		job->unlocated |= backlog->unlocated;
		job->sweep |= backlog->sweep;
		job->recount |= backlog->recount;
	}
	memset(backlog, 0, sizeof(Backlog));
}

static void
remove_slot(Slot *slot, KiJob *job)
{
	empty_backlog(slot, &slot->fresh, job);
	empty_backlog(slot, &slot->waiting, job);
	Assert(slot->nchunks == 0);
	dlist_delete(&slot->link);
	hash_search(tables.entries, &slot->key, HASH_REMOVE, NULL);
}

/* Returns one of a slot's backlogs, which no longer counts as empty. */
static Backlog *
open_backlog(Slot *slot, bool waiting, TimestampTz now)
{
	Backlog *backlog = waiting ? &slot->waiting : &slot->fresh;

	AssertQueueExclusive();
	if (!waiting)
		slot->last_report = now;
	if (backlog->since == 0)
	{
		backlog->since = now;
		if (waiting)
			slot->wait_xid = ki_next_xid() - 1;
	}
	return backlog;
}

/* If there is no room, asks for a sweep of the database and returns NULL. */
static Slot *
enter_table(Oid table, bool waiting, TimestampTz now)
{
	Slot *slot = enter_slot(MyDatabaseId, table,
							OidIsValid(table) ? RESERVED_SLOTS : 0);
	Slot *database;

	if (slot != NULL)
		return slot;
	database = enter_slot(MyDatabaseId, InvalidOid, 0);
	if (database != NULL)
		open_backlog(database, waiting, now)->sweep = true;
	return NULL;
}

/* If there is no room, asks for a sweep of the table and returns NULL. */
static KiChunk *
enter_chunk(Slot *slot, bool waiting, Oid relation, BlockNumber first)
{
	Backlog *backlog = waiting ? &slot->waiting : &slot->fresh;
	ChunkKey key = {MyDatabaseId, relation, first, waiting};
	bool found;
	KiChunk *chunk =
		hash_search(chunks.entries, &key, HASH_ENTER_NULL, &found);

	AssertQueueExclusive();
	Assert(backlog->since != 0);

	/* The sweep waits, or it would repeat for as long as a snapshot lasts. */
	if (chunk == NULL)
		open_backlog(slot, true, backlog->since)->sweep = true;
	else if (!found)
	{
		memset(chunk->bits, 0, sizeof(chunk->bits));
		slist_push_head(&backlog->chunks, &chunk->link);
		slot->nchunks++;
	}
	return chunk;
}

static void
add_blocks(Slot *slot, const KiReport *report, const KiBlocks *blocks)
{
	KiChunk *chunk = NULL;

	for (uint32 i = 0; i < blocks->count; i++)
	{
		BlockNumber bit = blocks->items[i] % CHUNK_BLOCKS;
		BlockNumber first = blocks->items[i] - bit;

		if (chunk == NULL || chunk->key.first != first)
			chunk =
				enter_chunk(slot, report->waiting, report->relation, first);
		if (chunk == NULL)
			return;
		chunk->bits[bit / BITS_PER_BYTE] |= 1 << bit % BITS_PER_BYTE;
	}
}

/* This runs after a commit or an abort, and so must not fail. */
void
ki_queue_add(const KiReport *report)
{
	TimestampTz now;
	Slot *slot;

	if (report->blocks.count == 0 && !report->rolled_back &&
		report->churn == 0)
		return;
	now = GetCurrentTimestamp();
	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	slot = enter_table(report->table, report->waiting, now);
	if (slot != NULL)
	{
		Backlog *backlog = open_backlog(slot, report->waiting, now);

		backlog->churn += report->churn;
		backlog->unlocated |= report->unlocated;
		backlog->sweep |= report->incomplete;
		add_blocks(slot, report, &report->blocks);
		if (report->rolled_back)
			add_blocks(slot, report, &report->inserted);
	}
	LWLockRelease(tables.lock);
}

static bool
is_due(const Slot *slot, TimestampTz now)
{
	return slot->fresh.since != 0 &&
		   (slot->fresh.recount ||
			TimestampDifferenceExceeds(slot->last_report, now, QUIET_MS) ||
			TimestampDifferenceExceeds(slot->fresh.since, now,
									   LONGEST_GATHERING_MS));
}

/* Lists a KiQueuedTable for each table of our database that has work. */
List *
ki_queue_tables(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *result = NIL;
	dlist_iter iter;

	LWLockAcquire(tables.lock, LW_SHARED);
	dlist_foreach(iter, tables.list)
	{
		const Slot *slot = dlist_container(Slot, link, iter.cur);
		KiQueuedTable *queued;

		if (slot->key.database != MyDatabaseId)
			continue;
		queued = palloc0(sizeof(KiQueuedTable));
		queued->table = slot->key.relation;
		if (now >= slot->not_before)
		{
			queued->due = is_due(slot, now);
			queued->wait_xid = slot->waiting.since != 0 ? slot->wait_xid : 0;
		}
		result = lappend(result, queued);
	}
	LWLockRelease(tables.lock);
	return result;
}

/* Moves a table's fresh work, and on request its waiting work, into a job. */
void
ki_queue_take(KiJob *job, Oid table, bool with_waiting)
{
	Slot *slot;

	*job = (KiJob){.table = table};
	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	slot = find_slot(MyDatabaseId, table);
	if (slot != NULL)
	{
		job->chunks = palloc(sizeof(KiChunk) * slot->nchunks);
		job->failures = slot->failures;
		job->interruptions = slot->interruptions;
		slot->failures = slot->interruptions = 0;
		if (with_waiting || slot->waiting.since == 0)
			remove_slot(slot, job);
		else
			empty_backlog(slot, &slot->fresh, job);
	}
	LWLockRelease(tables.lock);
}

static void
restore_chunk(Slot *slot, const KiChunk *from)
{
	KiChunk *to =
		enter_chunk(slot, false, from->key.relation, from->key.first);

	for (size_t i = 0; to != NULL && i < sizeof(to->bits); i++)
		to->bits[i] |= from->bits[i];
}

/* Puts back a job that was not finished, to be taken again after the delay. */
void
ki_queue_give_back(const KiJob *job, int delay_ms)
{
	TimestampTz now = GetCurrentTimestamp();
	Slot *slot;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	slot = enter_table(job->table, false, now);
	if (slot != NULL)
	{
		Backlog *backlog = open_backlog(slot, false, now);

		slot->not_before = TimestampTzPlusMilliseconds(now, delay_ms);
		slot->failures = (int16) job->failures;
		slot->interruptions = (int16) job->interruptions;
		backlog->churn += job->churn;
		backlog->unlocated |= job->unlocated;
		backlog->sweep |= job->sweep;
		backlog->recount |= job->recount;
		for (int i = 0; i < job->nchunks; i++)
			restore_chunk(slot, &job->chunks[i]);
	}
	LWLockRelease(tables.lock);
}

/* After a VACUUM, which has left no more than "limit" dead rows. */
void
ki_queue_limit_churn(Oid table, int64 limit)
{
	Slot *slot;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	slot = find_slot(MyDatabaseId, table);
	if (slot != NULL)
	{
		slot->fresh.churn = Min(slot->fresh.churn, limit);
		slot->waiting.churn = Min(slot->waiting.churn, limit);
	}
	LWLockRelease(tables.lock);
}

/* Adds the job's blocks of one relation to a list, and sorts the list. */
void
ki_job_blocks(const KiJob *job, Oid relation, KiBlocks *blocks)
{
	for (int i = 0; i < job->nchunks; i++)
	{
		const KiChunk *chunk = &job->chunks[i];

		if (chunk->key.relation != relation)
			continue;
		for (int bit = 0; bit < CHUNK_BLOCKS; bit++)
		{
			if (chunk->bits[bit / BITS_PER_BYTE] & 1 << bit % BITS_PER_BYTE)
				ki_blocks_add(blocks, chunk->key.first + bit,
							  CurrentMemoryContext);
		}
	}
	ki_blocks_sort(blocks);
}

/* Lists the OIDs of the databases that have work. */
List *
ki_queue_databases(void)
{
	List *result = NIL;
	dlist_iter iter;

	LWLockAcquire(tables.lock, LW_SHARED);
	dlist_foreach(iter, tables.list)
	{
		const Slot *slot = dlist_container(Slot, link, iter.cur);

		result = list_append_unique_oid(result, slot->key.database);
	}
	LWLockRelease(tables.lock);
	return result;
}

/*
 * Asks for a recount of every table in a database.  Returns false if that has
 * to wait, because half the slots are kept for the work that backends report.
 */
bool
ki_queue_request_recount(Oid database)
{
	TimestampTz now = GetCurrentTimestamp();
	Slot *slot;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	slot = enter_slot(database, InvalidOid, (int) (tables.capacity / 2));
	if (slot != NULL)
		open_backlog(slot, false, now)->recount = true;
	LWLockRelease(tables.lock);
	return slot != NULL;
}

void
ki_queue_forget_database(Oid database)
{
	dlist_mutable_iter iter;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	dlist_foreach_modify(iter, tables.list)
	{
		Slot *slot = dlist_container(Slot, link, iter.cur);

		if (slot->key.database == database)
			remove_slot(slot, NULL);
	}
	LWLockRelease(tables.lock);
}
