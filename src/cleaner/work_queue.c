/*
 * work_queue.c
 *	  The cleaner's shared memory: pending work and counters.
 *
 * A table has two backlogs.  The fresh one is what backends have reported; the
 * waiting one is what cannot be done until older snapshots have ended.
 *
 * The memory is fixed, and work that does not fit gets coarser instead of being
 * lost: without room for a block we ask for a sweep of its table, and without
 * room for a table, of its database.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "cleaner/work_queue.h"
#include "format/horizon.h"

#define BOARD_NAME "killidx cleaner"

/* Fresh work is due once its table has been quiet, or it has grown old. */
#define QUIET_MS 1000
#define LONGEST_GATHERING_MS 5000

#define CHUNK_BLOCKS 512

/* Slots that only whole databases may take. */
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

typedef struct Backlog
{
	TimestampTz since; /* zero if it is empty */
	slist_head chunks;
	int nchunks;
	int64 churn;
	bool unlocated;
	bool sweep;
} Backlog;

typedef struct SlotKey
{
	Oid database;
	Oid relation; /* InvalidOid for the database as a whole */
} SlotKey;

typedef struct Slot
{
	SlotKey key;
	dlist_node link; /* in the board's "pending" or "indexes" */

	/* A table has a slot for as long as it has work. */
	Backlog fresh;
	Backlog waiting;
	uint64 ripe_at;
	TimestampTz last_report;
	TimestampTz not_before;
	int failures;

	/* An index keeps its slot until the room is needed. */
	KiActivity activity;
	int64 debt; /* the table's churn, less the entries that were found */
	int64 wasted_reads; /* by the last sweep */
} Slot;

typedef struct Board
{
	dlist_head pending; /* oldest first */
	dlist_head indexes; /* least recently used first */
	Latch *launcher;
	KiCrew crew;
} Board;

/* One lock covers all of it. */
static LWLock *lock;
static Board *board;
static HTAB *slots;
static HTAB *chunks;

static long max_slots;
static long max_chunks;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(Board) +
						   hash_estimate_size(max_slots, sizeof(Slot)) +
						   hash_estimate_size(max_chunks, sizeof(KiChunk)));
	RequestNamedLWLockTranche(BOARD_NAME, 1);
}

static HTAB *
attach_hash(const char *name, long count, Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size};

	return ShmemInitHash(name, count, count, &control,
						 HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
}

static void
attach_memory(void)
{
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche(BOARD_NAME)->lock;
	board = ShmemInitStruct(BOARD_NAME, sizeof(Board), &found);
	if (!found)
	{
		memset(board, 0, sizeof(Board));
		dlist_init(&board->pending);
		dlist_init(&board->indexes);
	}
	slots = attach_hash(BOARD_NAME " relations", max_slots, sizeof(SlotKey),
						sizeof(Slot));
	chunks = attach_hash(BOARD_NAME " blocks", max_chunks, sizeof(ChunkKey),
						 sizeof(KiChunk));
	LWLockRelease(AddinShmemInitLock);
}

static long
entries_in(Size bytes, Size entry_size)
{
	return (long) (bytes /
				   (entry_size + sizeof(HASHELEMENT) + sizeof(void *)));
}

void
ki_board_init(int kilobytes)
{
	Size half = (Size) kilobytes * 1024 / 2;

	max_slots = entries_in(half, sizeof(Slot));
	max_chunks = entries_in(half, sizeof(KiChunk));
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

bool
ki_board_exists(void)
{
	return board != NULL;
}

static Slot *
find_slot(Oid relation)
{
	SlotKey key = {MyDatabaseId, relation};

	return hash_search(slots, &key, HASH_FIND, NULL);
}

/* Empties a backlog, into the job if there is one. */
static void
empty_backlog(Backlog *backlog, KiJob *job)
{
	while (!slist_is_empty(&backlog->chunks))
	{
		KiChunk *chunk =
			slist_container(KiChunk, link,
							slist_pop_head_node(&backlog->chunks));

		if (job != NULL)
			job->chunks[job->nchunks++] = *chunk;
		hash_search(chunks, &chunk->key, HASH_REMOVE, NULL);
	}
	if (job != NULL)
	{
		job->churn += backlog->churn;
		job->unlocated |= backlog->unlocated;
		job->sweep |= backlog->sweep;
	}
	memset(backlog, 0, sizeof(Backlog));
}

static void
remove_slot(Slot *slot)
{
	empty_backlog(&slot->fresh, NULL);
	empty_backlog(&slot->waiting, NULL);
	dlist_delete(&slot->link);
	hash_search(slots, &slot->key, HASH_REMOVE, NULL);
}

/* Returns NULL if there is no room, even at the cost of an index's counters. */
static Slot *
add_slot(Oid relation, dlist_head *list)
{
	SlotKey key = {MyDatabaseId, relation};
	Slot *slot;

	if (OidIsValid(relation) &&
		hash_get_num_entries(slots) >= max_slots - RESERVED_SLOTS)
	{
		if (dlist_is_empty(&board->indexes))
			return NULL;
		remove_slot(dlist_head_element(Slot, link, &board->indexes));
	}
	slot = hash_search(slots, &key, HASH_ENTER_NULL, NULL);
	if (slot != NULL)
	{
		*slot = (Slot){.key = key};
		dlist_push_tail(list, &slot->link);
	}
	return slot;
}

static Slot *
index_slot(Oid index)
{
	Slot *slot = find_slot(index);

	if (slot == NULL)
		return add_slot(index, &board->indexes);
	dlist_move_tail(&board->indexes, &slot->link);
	return slot;
}

/* Makes one of a table's backlogs count as pending. */
static Backlog *
open_backlog(Slot *slot, bool waiting, TimestampTz now)
{
	Backlog *backlog = waiting ? &slot->waiting : &slot->fresh;

	if (!waiting)
		slot->last_report = now;
	if (backlog->since == 0)
	{
		backlog->since = now;
		if (waiting)
			slot->ripe_at = ki_next_xid() - 1;
	}
	return backlog;
}

/* Returns NULL if there is no room, and then asks for the whole database. */
static Slot *
table_slot(Oid table, bool waiting, TimestampTz now)
{
	Slot *slot = find_slot(table);

	if (slot != NULL)
		return slot;
	if (board->launcher != NULL)
		SetLatch(board->launcher);
	slot = add_slot(table, &board->pending);
	if (slot == NULL && OidIsValid(table))
	{
		Slot *database = table_slot(InvalidOid, waiting, now);

		if (database != NULL)
			open_backlog(database, waiting, now);
	}
	return slot;
}

/* Returns NULL if there is no room, and then asks for a sweep. */
static KiChunk *
enter_chunk(Slot *slot, bool waiting, Oid relation, BlockNumber first)
{
	Backlog *backlog = waiting ? &slot->waiting : &slot->fresh;
	ChunkKey key = {MyDatabaseId, relation, first, waiting};
	bool found;
	KiChunk *chunk = hash_search(chunks, &key, HASH_ENTER_NULL, &found);

	/* Sweeps for want of room do not repeat while an old snapshot lasts. */
	if (chunk == NULL)
		open_backlog(slot, true, backlog->since)->sweep = true;
	else if (!found)
	{
		memset(chunk->bits, 0, sizeof(chunk->bits));
		slist_push_head(&backlog->chunks, &chunk->link);
		backlog->nchunks++;
	}
	return chunk;
}

static void
post_blocks(Slot *slot, bool waiting, Oid relation, const KiBlocks *blocks)
{
	KiChunk *chunk = NULL;

	for (uint32 i = 0; i < blocks->count; i++)
	{
		BlockNumber bit = blocks->items[i] % CHUNK_BLOCKS;
		BlockNumber first = blocks->items[i] - bit;

		if (chunk == NULL || chunk->key.first != first)
			chunk = enter_chunk(slot, waiting, relation, first);
		if (chunk == NULL)
			return;
		chunk->bits[bit / BITS_PER_BYTE] |= 1 << bit % BITS_PER_BYTE;
	}
}

static void
post_work(const KiReport *report, bool waiting, TimestampTz now)
{
	Slot *slot;
	Backlog *backlog;

	if (report->blocks.count == 0 && !report->undone && report->churn == 0)
		return;
	slot = table_slot(report->table, waiting, now);
	if (slot == NULL)
		return;

	backlog = open_backlog(slot, waiting, now);
	backlog->churn += report->churn;
	backlog->unlocated |= report->unlocated;
	backlog->sweep |= report->incomplete;
	post_blocks(slot, waiting, report->relation, &report->blocks);
	if (report->undone)
		post_blocks(slot, waiting, report->relation, &report->inserted);
}

static void
post_counts(const KiReport *report, TimestampTz now)
{
	bool any = report->passes > 0;
	Slot *slot;

	for (int i = 0; i < KI_NUM_EVENTS; i++)
		any |= report->events[i] > 0;
	slot = any ? index_slot(report->relation) : NULL;
	if (slot == NULL)
		return;

	for (int i = 0; i < KI_NUM_EVENTS; i++)
		slot->activity.events[i] += report->events[i];
	slot->activity.passes += report->passes;
	slot->activity.sweeps += report->sweeps;
	if (report->passes > 0)
		slot->activity.last_pass = now;
	slot->debt -= report->events[KI_EVENT_FOUND];
	if (report->sweeps > 0)
	{
		slot->debt = 0;
		slot->wasted_reads = report->wasted_reads;
	}
}

/* Takes a transaction's reports.  This cannot fail. */
void
ki_board_post(slist_head *reports, bool waiting)
{
	TimestampTz now = GetCurrentTimestamp();
	slist_iter iter;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	slist_foreach(iter, reports)
	{
		const KiReport *report = slist_container(KiReport, link, iter.cur);

		post_work(report, waiting, now);
		post_counts(report, now);
	}
	LWLockRelease(lock);
}

KiActivity
ki_board_activity(Oid index)
{
	KiActivity activity = {{0}};
	const Slot *slot;

	LWLockAcquire(lock, LW_SHARED);
	slot = find_slot(index);
	if (slot != NULL)
		activity = slot->activity;
	LWLockRelease(lock);
	return activity;
}

/* Returns about how many useless entries of the index nobody has found yet. */
int64
ki_board_add_debt(Oid index, int64 churn, int64 *wasted_reads)
{
	int64 debt = churn;
	Slot *slot;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	slot = index_slot(index);
	if (slot != NULL)
		debt = slot->debt = Max(slot->debt + churn, 0);
	*wasted_reads = slot != NULL ? slot->wasted_reads : 0;
	LWLockRelease(lock);
	return debt;
}

static bool
is_due(const Slot *slot, TimestampTz now)
{
	return slot->fresh.since != 0 &&
		   (TimestampDifferenceExceeds(slot->last_report, now, QUIET_MS) ||
			TimestampDifferenceExceeds(slot->fresh.since, now,
									   LONGEST_GATHERING_MS));
}

/* Lists a KiPending for each table of our database that has work. */
List *
ki_board_pending(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *result = NIL;
	dlist_iter iter;

	LWLockAcquire(lock, LW_SHARED);
	dlist_foreach(iter, &board->pending)
	{
		const Slot *slot = dlist_container(Slot, link, iter.cur);
		KiPending *pending;

		if (slot->key.database != MyDatabaseId)
			continue;
		pending = palloc0(sizeof(KiPending));
		pending->table = slot->key.relation;
		if (now >= slot->not_before)
		{
			pending->due = is_due(slot, now);
			pending->ripe_at = slot->waiting.since != 0 ? slot->ripe_at : 0;
		}
		result = lappend(result, pending);
	}
	LWLockRelease(lock);
	return result;
}

void
ki_board_take(KiJob *job, Oid table, bool with_waiting)
{
	Slot *slot;

	*job = (KiJob){.table = table};
	LWLockAcquire(lock, LW_EXCLUSIVE);
	slot = find_slot(table);
	if (slot != NULL)
	{
		job->chunks = palloc(sizeof(KiChunk) *
							 (slot->fresh.nchunks + slot->waiting.nchunks));
		job->failures = slot->failures;
		slot->failures = 0;
		empty_backlog(&slot->fresh, job);
		if (with_waiting || slot->waiting.since == 0)
		{
			empty_backlog(&slot->waiting, job);
			remove_slot(slot);
		}
	}
	LWLockRelease(lock);
}

/* Puts back a job that was not finished, to be taken after the delay. */
void
ki_board_give_back(const KiJob *job, int delay_ms)
{
	TimestampTz now = GetCurrentTimestamp();
	Slot *slot;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	slot = table_slot(job->table, false, now);
	if (slot != NULL)
	{
		Backlog *backlog = open_backlog(slot, false, now);

		slot->not_before = TimestampTzPlusMilliseconds(now, delay_ms);
		slot->failures = job->failures;
		backlog->churn += job->churn;
		backlog->unlocated |= job->unlocated;
		backlog->sweep |= job->sweep;
		for (int i = 0; i < job->nchunks; i++)
		{
			const KiChunk *from = &job->chunks[i];
			KiChunk *to =
				enter_chunk(slot, false, from->key.relation, from->key.first);

			for (size_t j = 0; to != NULL && j < sizeof(to->bits); j++)
				to->bits[j] |= from->bits[j];
		}
	}
	LWLockRelease(lock);
}

/* Adds the job's blocks of one relation to a list, and sorts that. */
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
ki_board_databases(void)
{
	List *result = NIL;
	dlist_iter iter;

	LWLockAcquire(lock, LW_SHARED);
	dlist_foreach(iter, &board->pending)
		result = list_append_unique_oid(result,
										dlist_container(Slot, link, iter.cur)
											->key.database);
	LWLockRelease(lock);
	return result;
}

void
ki_board_forget_database(Oid database)
{
	HASH_SEQ_STATUS scan;
	Slot *slot;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, slots);
	while ((slot = hash_seq_search(&scan)) != NULL)
	{
		if (slot->key.database == database)
			remove_slot(slot);
	}
	LWLockRelease(lock);
}

/* The latch is set whenever a table begins to have work. */
void
ki_board_set_launcher(Latch *latch)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	board->launcher = latch;
	LWLockRelease(lock);
}

void
ki_board_set_crew(KiCrew crew)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	board->crew = crew;
	LWLockRelease(lock);
}

KiCrew
ki_board_crew(void)
{
	KiCrew crew;

	LWLockAcquire(lock, LW_SHARED);
	crew = board->crew;
	LWLockRelease(lock);
	return crew;
}
