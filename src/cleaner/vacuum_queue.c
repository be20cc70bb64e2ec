/*
 * vacuum_queue.c
 *	  Shared counts of each table's dead rows, and requests to vacuum it.
 *
 * The server's statistics count dead rows too, but they arrive up to ten
 * seconds late, and do not say whether a snapshot still needs the rows.
 *
 * Backends add to a table's count.  The database's worker reviews it (see
 * vacuum_policy.c) and may request a VACUUM, for which the launcher starts a
 * process (see vacuum_worker.c).  When the memory is full, the table that has
 * been quiet for longest loses its count, and so is left to autovacuum.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "utils/timestamp.h"

#include "cleaner/vacuum_queue.h"
#include "format/horizon.h"

#define QUIET_MS 5000

/* A quiet table is reviewed again only if it waits for a snapshot or a lock. */
#define REVIEW_INTERVAL_MS 500
#define QUIET_REVIEW_INTERVAL_MS 2000

/*
 * The least time between two runs on one table.  It doubles with each failure
 * in a row, up to about a minute.
 */
#define VACUUM_INTERVAL_MS 1000
#define MAX_DOUBLINGS 6

typedef enum State
{
	TABLE_SETTLED,	 /* nothing to decide until more rows die */
	TABLE_UNDECIDED, /* the worker keeps reviewing it */
	TABLE_REQUESTED,
	TABLE_RUNNING
} State;

typedef struct Table
{
	KiRelationKey key;
	dlist_node link; /* in tables.list, the longest quiet first */
	KiDeadRows rows;
	TimestampTz next_review; /* once requested, when that was */
	State state;
	int failures;
} Table;

static KiSharedHash tables = {"killidx dead rows", 12, sizeof(KiRelationKey),
							  sizeof(Table)};

void
ki_vacuum_queue_init(void)
{
	ki_shmem_add_hash(&tables);
}

static Table *
find_table(KiRelationKey key)
{
	Assert(LWLockHeldByMe(tables.lock));
	return hash_search(tables.entries, &key, HASH_FIND, NULL);
}

static void
remove_table(Table *table)
{
	Assert(LWLockHeldByMeInMode(tables.lock, LW_EXCLUSIVE));
	dlist_delete(&table->link);
	hash_search(tables.entries, &table->key, HASH_REMOVE, NULL);
}

static Table *
add_table(KiRelationKey key)
{
	Table *table;

	Assert(LWLockHeldByMeInMode(tables.lock, LW_EXCLUSIVE));
	if (hash_get_num_entries(tables.entries) >= tables.capacity)
		remove_table(dlist_head_element(Table, link, tables.list));
	table = hash_search(tables.entries, &key, HASH_ENTER, NULL);
	*table = (Table){.key = key};
	dlist_push_tail(tables.list, &table->link);
	return table;
}

static int64
total_rows(const Table *table)
{
	return table->rows.recent + table->rows.aging + table->rows.removable;
}

static bool
is_quiet(const Table *table, TimestampTz now)
{
	return TimestampDifferenceExceeds(table->rows.last_report, now, QUIET_MS);
}

static void
schedule_review(Table *table, int delay_ms)
{
	table->state = total_rows(table) >= KI_VACUUM_QUIET_ROWS ?
					   TABLE_UNDECIDED :
					   TABLE_SETTLED;
	table->next_review =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay_ms);
}

/* A worker that has recounted rows does not know who deleted them. */
static uint64
newest_deleter(void)
{
	FullTransactionId xid = GetTopFullTransactionIdIfAny();

	return FullTransactionIdIsValid(xid) ? U64FromFullTransactionId(xid) :
										   ki_next_xid() - 1;
}

/* This runs after a commit or an abort, and so must not fail. */
void
ki_vacuum_queue_add(const KiReport *report)
{
	KiRelationKey key = {MyDatabaseId, report->table};
	TimestampTz now;
	uint64 xid;
	Table *table;

	if (report->churn == 0)
		return;
	xid = newest_deleter();
	now = GetCurrentTimestamp();
	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	table = find_table(key);
	if (table == NULL)
		table = add_table(key);
	dlist_move_tail(tables.list, &table->link);
	if (total_rows(table) == 0)
		table->rows.as_of = now;
	table->rows.recent += report->churn;
	table->rows.recent_xid = Max(table->rows.recent_xid, xid);
	table->rows.last_report = now;

	/* The same report is in the work queue, which has woken the launcher. */
	if (table->state == TABLE_SETTLED &&
		total_rows(table) >= KI_VACUUM_QUIET_ROWS)
		table->state = TABLE_UNDECIDED;
	LWLockRelease(tables.lock);
}

/*
 * Lists the OIDs of our database's tables that are due for a review, and tells
 * whether any will be, now or later.
 */
List *
ki_vacuum_queue_to_review(bool *any_undecided)
{
	TimestampTz now = GetCurrentTimestamp();
	List *result = NIL;
	dlist_iter iter;

	*any_undecided = false;
	LWLockAcquire(tables.lock, LW_SHARED);
	dlist_foreach(iter, tables.list)
	{
		const Table *table = dlist_container(Table, link, iter.cur);

		if (table->key.database != MyDatabaseId ||
			table->state == TABLE_SETTLED)
			continue;
		*any_undecided = true;
		if (table->state == TABLE_UNDECIDED && now >= table->next_review &&
			(total_rows(table) >= KI_VACUUM_BUSY_ROWS || is_quiet(table, now)))
			result = lappend_oid(result, table->key.relation);
	}
	LWLockRelease(tables.lock);
	return result;
}

/* A table that has lost its counts seems to have no dead rows. */
KiVacuumReview
ki_vacuum_queue_begin_review(Oid oid)
{
	TimestampTz now = GetCurrentTimestamp();
	KiVacuumReview review = {.table = oid, .began = now};
	const Table *table;

	LWLockAcquire(tables.lock, LW_SHARED);
	table = find_table((KiRelationKey){MyDatabaseId, oid});
	if (table != NULL)
	{
		review.rows = table->rows;
		review.nreported = table->rows.recent;
		review.quiet = is_quiet(table, now);
	}
	LWLockRelease(tables.lock);
	return review;
}

/*
 * Autovacuum skips a locked table, so back-to-back runs would keep it from ever
 * analysing one.  We pause for as long as the run took, or until it has looked.
 */
static int
pause_after_vacuum(TimestampTz began)
{
	long took = TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());

	return (int) Max(Min(took, autovacuum_naptime * 1000L),
					 VACUUM_INTERVAL_MS);
}

static void
apply_verdict(Table *table, KiVacuumVerdict verdict, TimestampTz began)
{
	switch (verdict)
	{
		case KI_VACUUM_NOT_YET:
			schedule_review(table, is_quiet(table, GetCurrentTimestamp()) ?
									   QUIET_REVIEW_INTERVAL_MS :
									   REVIEW_INTERVAL_MS);
			break;
		case KI_VACUUM_NO:
			schedule_review(table, REVIEW_INTERVAL_MS);
			table->state = TABLE_SETTLED;
			break;
		case KI_VACUUM_NOW:
			table->state = TABLE_REQUESTED;
			table->next_review = GetCurrentTimestamp();
			ki_wake_launcher();
			break;
		case KI_VACUUM_DONE:
			table->failures = 0;
			schedule_review(table, pause_after_vacuum(began));
			break;
	}
}

/* Stores the review's counts, and keeps the rows that have died meanwhile. */
void
ki_vacuum_queue_end_review(const KiVacuumReview *review,
						   KiVacuumVerdict verdict)
{
	Table *table;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	table = find_table((KiRelationKey){MyDatabaseId, review->table});
	if (table != NULL)
	{
		KiDeadRows latest = table->rows;
		int64 since = Max(latest.recent - review->nreported, 0);

		table->rows = review->rows;
		table->rows.recent += since;
		table->rows.recent_xid = latest.recent_xid;
		table->rows.last_report = latest.last_report;
		if (verdict == KI_VACUUM_NO && since > 0)
			verdict = KI_VACUUM_NOT_YET;
		apply_verdict(table, verdict, review->began);
	}
	LWLockRelease(tables.lock);
}

/* Lists the OIDs of the databases that need a worker for reviews. */
List *
ki_vacuum_queue_databases(void)
{
	List *result = NIL;
	dlist_iter iter;

	LWLockAcquire(tables.lock, LW_SHARED);
	dlist_foreach(iter, tables.list)
	{
		const Table *table = dlist_container(Table, link, iter.cur);

		if (table->state == TABLE_UNDECIDED)
			result = list_append_unique_oid(result, table->key.database);
	}
	LWLockRelease(tables.lock);
	return result;
}

/* Finds the request that has waited longest.  Returns false if there is none. */
bool
ki_vacuum_queue_next_request(KiRelationKey *key)
{
	const Table *oldest = NULL;
	dlist_iter iter;

	LWLockAcquire(tables.lock, LW_SHARED);
	dlist_foreach(iter, tables.list)
	{
		const Table *table = dlist_container(Table, link, iter.cur);

		if (table->state == TABLE_REQUESTED &&
			(oldest == NULL || table->next_review < oldest->next_review))
			oldest = table;
	}
	if (oldest != NULL)
		*key = oldest->key;
	LWLockRelease(tables.lock);
	return oldest != NULL;
}

/* This does nothing if the process has given its verdict already. */
void
ki_vacuum_queue_started(KiRelationKey key)
{
	Table *table;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	table = find_table(key);
	if (table != NULL && table->state == TABLE_REQUESTED)
		table->state = TABLE_RUNNING;
	LWLockRelease(tables.lock);
}

/* A process that has ended without a verdict has failed or been cancelled. */
void
ki_vacuum_queue_ended(KiRelationKey key)
{
	Table *table;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	table = find_table(key);
	if (table != NULL && table->state == TABLE_RUNNING)
	{
		table->failures = Min(table->failures + 1, MAX_DOUBLINGS);
		schedule_review(table, VACUUM_INTERVAL_MS << table->failures);
	}
	LWLockRelease(tables.lock);
}

/* A new launcher will not hear of the end of its predecessor's processes. */
void
ki_vacuum_queue_cancel_requests(void)
{
	dlist_iter iter;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	dlist_foreach(iter, tables.list)
	{
		Table *table = dlist_container(Table, link, iter.cur);

		if (table->state == TABLE_REQUESTED || table->state == TABLE_RUNNING)
			schedule_review(table, VACUUM_INTERVAL_MS);
	}
	LWLockRelease(tables.lock);
}

void
ki_vacuum_queue_forget_database(Oid database)
{
	dlist_mutable_iter iter;

	LWLockAcquire(tables.lock, LW_EXCLUSIVE);
	dlist_foreach_modify(iter, tables.list)
	{
		Table *table = dlist_container(Table, link, iter.cur);

		if (table->key.database == database)
			remove_table(table);
	}
	LWLockRelease(tables.lock);
}
