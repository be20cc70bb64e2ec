/*
 * queue.c
 *	  Keeps the cleaner's jobs, and decides which is done next.
 *
 * Jobs are done in the order in which they came due, and long ones never take
 * the last worker.  A job that could not be finished, for whatever reason, comes
 * due again after a delay that doubles each time.
 *
 * The memory is fixed, and work that does not fit gets coarser instead of being
 * lost: without room for a block we ask for a recount of its table, and without
 * room for a table, of its database.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "base/bitmap.h"
#include "cleaner/queue.h"
#include "compat/version.h"
#include "format/horizon.h"

#define QUEUE_NAME "killidx cleaner"
#define CHUNK_BLOCKS 512

/* The delay after a setback doubles up to about a minute. */
#define MAX_SETBACKS 6

/* Tables leave this many jobs for whole databases. */
#define RESERVED_JOBS 16

/* A range of neighbouring blocks of a table or an index. */
typedef struct Chunk
{
	Oid database;
	Oid table;
	Oid relation;
	BlockNumber first;
	slist_node link;
	uint8 bits[KI_NUM_SETS][KI_BITMAP_BYTES(CHUNK_BLOCKS)];
} Chunk;

KiQueue *ki_queue;

static HTAB *jobs;
static HTAB *chunks;
static long max_jobs;

#define AssertQueueExclusive() \
	Assert(LWLockHeldByMeInMode(ki_queue->lock, LW_EXCLUSIVE))

static int
max_workers(void)
{
	return Max(max_worker_processes / 4, 1) + 1;
}

static Size
header_size(void)
{
	return offsetof(KiQueue, workers) + max_workers() * sizeof(KiWorker);
}

/* Jobs and chunks get half of the memory each. */
static long
capacity(Size size, Size entry_size)
{
	return (long) (size / 2 / (entry_size + 3 * sizeof(void *)));
}

/* Call this from shmem_request_hook. */
void
ki_queue_reserve(Size size)
{
	RequestAddinShmemSpace(header_size());
	RequestAddinShmemSpace(
		hash_estimate_size(capacity(size, sizeof(KiJob)), sizeof(KiJob)));
	RequestAddinShmemSpace(
		hash_estimate_size(capacity(size, sizeof(Chunk)), sizeof(Chunk)));
	RequestNamedLWLockTranche(QUEUE_NAME, 1);
}

static HTAB *
place_hash(const char *name, Size size, Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size};
	long count = capacity(size, entry_size);

	return ShmemInitHash(name, KI_SHMEM_HASH_SIZE(count), &control,
						 HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
}

/* Call this from shmem_startup_hook with AddinShmemInitLock. */
void
ki_queue_place(Size size)
{
	bool found;

	ki_queue = ShmemInitStruct(QUEUE_NAME, header_size(), &found);
	if (!found)
	{
		memset(ki_queue, 0, header_size());
		ki_queue->lock = &GetNamedLWLockTranche(QUEUE_NAME)->lock;
		ki_queue->nworkers = max_workers();
		dlist_init(&ki_queue->jobs);
	}
	max_jobs = capacity(size, sizeof(KiJob));
	jobs = place_hash("killidx jobs", size, 2 * sizeof(Oid), sizeof(KiJob));
	chunks = place_hash("killidx blocks", size, offsetof(Chunk, link),
						sizeof(Chunk));
}

/* The caller holds the lock. */
void
ki_wake_launcher(void)
{
	if (ki_queue->launcher != NULL)
		SetLatch(ki_queue->launcher);
}

/* Takes some of the job's blocks away, or all, and frees the empty chunks. */
static void
drop_blocks(KiJob *job, bool all)
{
	static const Chunk empty;
	slist_mutable_iter iter;

	AssertQueueExclusive();
	slist_foreach_modify(iter, &job->chunks)
	{
		Chunk *chunk = slist_container(Chunk, link, iter.cur);

		memset(chunk->bits[KI_TAKEN], 0, sizeof(chunk->bits[KI_TAKEN]));
		if (all || memcmp(chunk->bits, empty.bits, sizeof(empty.bits)) == 0)
		{
			slist_delete_current(&iter);
			hash_search(chunks, chunk, HASH_REMOVE, NULL);
		}
	}
}

/* Removes the job of a table or a database that is gone. */
void
ki_queue_forget(KiJob *job)
{
	drop_blocks(job, true);
	dlist_delete(&job->link);
	hash_search(jobs, job, HASH_REMOVE, NULL);
}

/*
 * A job with nothing to do stays for the sake of its counts, at the front of the
 * list, until its room is needed.
 */
static bool
make_room(long spare)
{
	while (hash_get_num_entries(jobs) + spare >= max_jobs)
	{
		KiJob *first = dlist_head_element(KiJob, link, &ki_queue->jobs);

		if (first->due != 0)
			return false;
		ki_queue_forget(first);
	}
	return true;
}

/*
 * Finds or creates a job, and has it come due no later than given, unless it has
 * had a setback.  Returns NULL rather than leave room for fewer than "spare".
 */
static KiJob *
enter_job(Oid database, Oid table, TimestampTz due, long spare)
{
	Oid key[] = {database, table};
	KiJob *job = hash_search(jobs, key, HASH_FIND, NULL);

	AssertQueueExclusive();
	if (job == NULL)
	{
		if (!make_room(spare))
			return NULL;
		job = hash_search(jobs, key, HASH_ENTER, NULL);
		*job = (KiJob){.database = database, .table = table};
		dlist_push_tail(&ki_queue->jobs, &job->link);
	}
	if (job->due == 0 || (job->due > due && job->setbacks == 0))
	{
		job->due = due;
		dlist_move_tail(&ki_queue->jobs, &job->link);
		ki_wake_launcher();
	}
	return job;
}

static void
add_needs(KiJob *job, KiWorkSet set, uint8 needs)
{
	if (set == KI_WAITING && job->needs[set] == 0)
		job->wait_xid = ki_next_xid() - 1;
	job->needs[set] |= needs | KI_NEEDS_PASS;
}

/* Returns false if there was no room for them all. */
static bool
add_blocks(KiJob *job, const KiReport *report, const List *blocks)
{
	Chunk *chunk = NULL;
	ListCell *cell;

	foreach(cell, blocks)
	{
		BlockNumber bit = lfirst_oid(cell) % CHUNK_BLOCKS;
		Oid key[] = {job->database, job->table, report->relation,
					 lfirst_oid(cell) - bit};
		bool found = true;

		if (chunk == NULL || chunk->first != lfirst_oid(cell) - bit)
			chunk = hash_search(chunks, key, HASH_ENTER_NULL, &found);
		if (chunk == NULL)
			return false;
		if (!found)
		{
			memset(chunk->bits, 0, sizeof(chunk->bits));
			slist_push_head(&job->chunks, &chunk->link);
		}
		ki_set_bit(chunk->bits[report->set], bit);
	}
	return true;
}

/*
 * Adds a transaction's report.  This runs after a commit or an abort, and so must
 * not fail.  A recount for lack of memory waits until older snapshots have ended,
 * or it would be asked for again and again while they keep the memory full.
 */
void
ki_queue_add(const KiReport *report, const List *blocks)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = now + KI_JOB_INTERVAL;
	uint64 xid = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
	KiJob *job;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	job = enter_job(MyDatabaseId, report->table, due, RESERVED_JOBS);
	if (job != NULL)
	{
		add_needs(job, report->set, report->needs);
		if (!add_blocks(job, report, blocks))
			add_needs(job, KI_WAITING, KI_NEEDS_RECOUNT);
		if (OidIsValid(report->parent))
			job->parent = report->parent;
		if (report->died > 0)
		{
			job->died += report->died;
			job->died_xid = Max(job->died_xid, xid);
			job->died_at = now;
		}
	}
	else if ((job = enter_job(MyDatabaseId, InvalidOid, due, 0)) != NULL)
		add_needs(job, KI_WAITING, KI_NEEDS_RECOUNT);
	LWLockRelease(ki_queue->lock);
}

/*
 * InvalidOid stands for every table.  Returns false if the request has to wait,
 * because half of the room is kept for the work that backends report.
 */
bool
ki_queue_request_recount(Oid database, Oid table)
{
	KiJob *job;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	job = enter_job(database, table, GetCurrentTimestamp(), max_jobs / 2);
	if (job != NULL)
		add_needs(job, KI_FRESH, KI_NEEDS_RECOUNT);
	LWLockRelease(ki_queue->lock);
	return job != NULL;
}

static void
take_set(KiJob *job, KiWorkSet set)
{
	slist_iter iter;

	job->needs[KI_TAKEN] |= job->needs[set];
	job->needs[set] = 0;
	slist_foreach(iter, &job->chunks)
	{
		Chunk *chunk = slist_container(Chunk, link, iter.cur);

		for (size_t i = 0; i < sizeof(chunk->bits[set]); i++)
			chunk->bits[KI_TAKEN][i] |= chunk->bits[set][i];
		memset(chunk->bits[set], 0, sizeof(chunk->bits[set]));
	}
}

/*
 * Hands the job's worker what has been reported and can be done now.  Every
 * snapshot sees the transactions before "horizon" as ended.  Returns the needs of
 * all that is taken, which includes what an earlier worker left unfinished.
 */
uint8
ki_queue_take_work(KiJob *job, uint64 horizon)
{
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	if (job->needs[KI_FRESH] != 0)
		take_set(job, KI_FRESH);
	if (job->needs[KI_WAITING] != 0 && job->wait_xid < horizon)
		take_set(job, KI_WAITING);
	job->unsought += job->died;
	job->dead.recent += job->died;
	job->dead.recent_xid = Max(job->dead.recent_xid, job->died_xid);
	job->dead.last_death = job->died_at;
	job->died = 0;
	LWLockRelease(ki_queue->lock);
	return job->needs[KI_TAKEN];
}

/* Lists the taken blocks of the table or of one of its indexes, in order. */
List *
ki_queue_taken_blocks(KiJob *job, Oid relation)
{
	List *blocks = NIL;
	slist_iter iter;

	LWLockAcquire(ki_queue->lock, LW_SHARED);
	slist_foreach(iter, &job->chunks)
	{
		const Chunk *chunk = slist_container(Chunk, link, iter.cur);

		for (int i = 0; chunk->relation == relation && i < CHUNK_BLOCKS; i++)
		{
			if (ki_test_bit(chunk->bits[KI_TAKEN], i))
				blocks = lappend_oid(blocks, chunk->first + i);
		}
	}
	LWLockRelease(ki_queue->lock);
	ki_sort_blocks(blocks);
	return blocks;
}

void
ki_queue_finish_work(KiJob *job)
{
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	job->needs[KI_TAKEN] = 0;
	drop_blocks(job, false);
	LWLockRelease(ki_queue->lock);
}

/*
 * Ends a worker's hold on a job.  If it was finished, "due" says when the worker
 * wants to see the table again even if nothing is reported, or is zero.
 */
void
ki_queue_put_back(KiJob *job, bool finished, TimestampTz due)
{
	TimestampTz now = GetCurrentTimestamp();

	AssertQueueExclusive();
	job->has_worker = false;
	job->setbacks = finished ? 0 : Min(job->setbacks + 1, MAX_SETBACKS);
	if (!finished || job->needs[KI_FRESH] != 0 || job->needs[KI_WAITING] != 0)
		due = now + (KI_JOB_INTERVAL << job->setbacks);
	job->due = due;
	if (due == 0)
		dlist_move_head(&ki_queue->jobs, &job->link);
	else
		dlist_move_tail(&ki_queue->jobs, &job->link);
	ki_wake_launcher();
}

bool
ki_has_idle_worker(Oid database, const KiWorker *except)
{
	foreach_worker(worker)
	{
		if (worker->database == database && worker->is_idle &&
			worker != except)
			return true;
	}
	return false;
}

/*
 * Returns the job without a worker that is due first, now or later.  It is of the
 * given database or, for InvalidOid, of any in which no worker waits for a job.
 */
KiJob *
ki_queue_first_job(Oid database)
{
	KiJob *first = NULL;
	dlist_iter iter;

	Assert(LWLockHeldByMe(ki_queue->lock));
	dlist_reverse_foreach(iter, &ki_queue->jobs)
	{
		KiJob *job = dlist_container(KiJob, link, iter.cur);

		if (job->due == 0)
			break;
		if (!job->has_worker && (first == NULL || job->due <= first->due) &&
			(OidIsValid(database) ? job->database == database :
									!ki_has_idle_worker(job->database, NULL)))
			first = job;
	}
	return first;
}

/* True if the worker may take long over its job, as all but one may. */
bool
ki_queue_allow_long_job(KiWorker *worker)
{
	int others = 0;

	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	foreach_worker(other)
		others += other->is_long && other != worker;
	worker->is_long = others + 1 < ki_queue->nworkers;
	LWLockRelease(ki_queue->lock);
	return worker->is_long;
}
