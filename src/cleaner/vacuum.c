/*
 * vacuum.c
 *	  Runs the server's VACUUM on a table when that pays.
 *
 * Only VACUUM may free a line pointer, because only it knows that every index
 * has dropped the TID.  We merely choose when it runs: once it would free a row
 * for each page that it must read, or for every 64 pages if the table has gone
 * quiet.  That can be far more often than the server expects, so:
 *
 * - We put back the row estimates, which each run would otherwise lower.
 * - We truncate only when autovacuum would have come.
 * - While a standby streams, we wait for as many dead rows as autovacuum would,
 *	 since replay cancels a query that keeps a pruned page pinned.
 * - The table stays unlocked for far longer than we had it locked.
 */
#include "postgres.h"

#include "access/gin_private.h"
#include "access/multixact.h"
#include "access/relation.h"
#include "access/visibilitymap.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "postmaster/autovacuum.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/counters.h"
#include "base/open.h"
#include "cleaner/cleaner.h"
#include "cleaner/process.h"
#include "cleaner/tables.h"
#include "cleaner/vacuum.h"
#include "compat/autovacuum.h"
#include "compat/table_stats.h"
#include "compat/version.h"

/* No table is vacuumed for fewer rows than these, while busy and when quiet. */
#define BUSY_ROWS 1000
#define QUIET_ROWS 50
#define QUIET_PAGES_PER_ROW 64
#define QUIET_MS 5000

/* A busy table this small would only grow again after a truncation. */
#define SMALL_TABLE_PAGES 128

/* A VACUUM that reads more pages than this makes its job a long one. */
#define LONG_VACUUM_PAGES 2000

/* We hold a table's lock for a fortieth of the time, taken over a minute. */
#define REST_FACTOR 40
#define REST_CREDIT USECS_PER_MINUTE

/* A run that has waited for a cursor all day must not end them for good. */
#define LONGEST_CHARGE (10 * USECS_PER_MINUTE)

/* What we know of a table when we decide. */
typedef struct Review
{
	KiJob *job;
	Relation heap;
	TimestampTz now;
	const AutoVacOpts *options; /* or NULL */
	bool is_quiet;				/* no row has died for some seconds */
	bool truncates;
	bool
		met_obstacle; /* a lock, or no room for a long job; so look again soon */
	KiEstimates estimates;
} Review;

bool
ki_vacuum_is_enabled(void)
{
	return ki_cleaner && ki_cleaner_vacuum && autovacuum_start_daemon;
}

/*
 * Copies the table's options for autovacuum, or those of its parent if it is a
 * TOAST table with none.  Returns false if we may not vacuum it.  Without index
 * cleanup, VACUUM would free no line pointer.
 */
static bool
read_options(Review *review, Relation heap)
{
	const StdRdOptions *options = (const StdRdOptions *) heap->rd_options;
	Relation parent;
	bool allowed;

	if (options != NULL)
	{
		review->options = memcpy(palloc(sizeof(AutoVacOpts)),
								 &options->autovacuum, sizeof(AutoVacOpts));
		return options->autovacuum.enabled &&
			   options->vacuum_index_cleanup !=
				   STDRD_OPTION_VACUUM_INDEX_CLEANUP_OFF;
	}
	if (heap->rd_rel->relkind != RELKIND_TOASTVALUE)
		return true;
	parent = ki_open_without_waiting(review->job->parent, AccessShareLock);
	review->met_obstacle = parent == NULL;
	if (parent == NULL)
		return false;
	allowed = read_options(review, parent);
	relation_close(parent, AccessShareLock);
	return allowed;
}

/*
 * If anybody else has vacuumed the table, believe what they say is left.  Rows
 * that have died since may not be in the statistics yet.
 */
static void
allow_for_other_vacuums(KiJob *job)
{
	const PgStat_StatTabEntry *stats = pgstat_fetch_stat_tabentry(job->table);
	KiDeadRows *dead = &job->dead;
	int64 left;

	if (stats == NULL || KI_STATS_LAST_VACUUM(stats) <= dead->as_of)
		return;
	job->untruncated = 0;
	left = KI_STATS_DEAD_ROWS(stats);
	if (KI_STATS_LAST_VACUUM(stats) > dead->last_death)
	{
		dead->recent = Min(dead->recent, left);
		left -= dead->recent;
	}
	dead->aging = Min(dead->aging, left);
	dead->removable = Min(dead->removable, left - dead->aging);
}

/* Moves the counts on, as far as the snapshots that have ended allow. */
static void
age_dead_rows(KiDeadRows *dead, uint64 horizon)
{
	while (dead->aging + dead->recent > 0 &&
		   (dead->aging == 0 || dead->aging_xid < horizon))
	{
		dead->removable += dead->aging;
		dead->aging = dead->recent;
		dead->aging_xid = dead->recent_xid;
		dead->recent = 0;
	}
}

/* True if VACUUM would read every page that is not all-frozen. */
static bool
is_aggressive(Relation heap)
{
	return (int32) (ReadNextTransactionId() - heap->rd_rel->relfrozenxid) >=
			   vacuum_freeze_table_age ||
		   (int32) (ReadNextMultiXactId() - heap->rd_rel->relminmxid) >=
			   vacuum_multixact_freeze_table_age;
}

/*
 * The pages that VACUUM would read, or more than "limit" as soon as that is
 * known.  Returns -1 if an index is locked, or if the table must be left to
 * autovacuum: any other VACUUM works on GIN's pending list until it is empty,
 * which inserts can prevent.
 */
static int64
pages_to_read(Review *review, int64 limit)
{
	Relation heap = review->heap;
	BlockNumber all_visible = 0;
	BlockNumber all_frozen = 0;
	BlockNumber skipped;
	int64 pages = 0;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(heap))
	{
		Relation index =
			ki_open_without_waiting(lfirst_oid(cell), AccessShareLock);
		bool unfit;

		review->met_obstacle |= index == NULL;
		if (index == NULL)
			return -1;
		pages += RelationGetNumberOfBlocks(index);
		unfit =
			index->rd_rel->relam == GIN_AM_OID && GinGetUseFastUpdate(index);
		relation_close(index, NoLock);
		if (unfit)
			return -1;
	}
	if (pages <= limit)
		visibilitymap_count(heap, &all_visible, &all_frozen);
	skipped = is_aggressive(heap) ? all_frozen : all_visible;
	return pages + Max((int64) RelationGetNumberOfBlocks(heap) - skipped, 0);
}

static double
threshold(const Review *review)
{
	return ki_autovacuum_threshold(review->options,
								   review->heap->rd_rel->reltuples);
}

/* How many pages of reading the removable rows pay for. */
static int64
pages_paid_for(const Review *review)
{
	int64 rows = review->job->dead.removable;

	if (rows < (review->is_quiet ? QUIET_ROWS : BUSY_ROWS) ||
		review->now < review->job->rested)
		return 0;
	if (rows <= threshold(review) && ki_streaming_standbys() != KI_NO_STANDBY)
		return 0;
	return rows * (review->is_quiet ? QUIET_PAGES_PER_ROW : 1);
}

static TimestampTz
next_truncation(const KiJob *job)
{
	return job->truncated + autovacuum_naptime * USECS_PER_SEC;
}

/* True if autovacuum would have come by now, had we not taken away its reason. */
static bool
truncation_is_due(const Review *review)
{
	const KiJob *job = review->job;

	return review->now >= next_truncation(job) &&
		   job->untruncated + job->dead.removable > threshold(review) &&
		   (review->is_quiet ||
			RelationGetNumberOfBlocks(review->heap) >= SMALL_TABLE_PAGES);
}

/* Sets a parameter to an option of the table, or else to autovacuum's value. */
static void
adopt(const char *parameter, double option, double setting)
{
	double value = option >= 0 ? option : setting;

	SetConfigOption(parameter, value >= 0 ? psprintf("%.10g", value) : NULL,
					PGC_USERSET, PGC_S_SESSION);
}

static void
adopt_autovacuum_settings(const AutoVacOpts *options)
{
#define option(name) (options != NULL ? options->name : -1)

	adopt("maintenance_work_mem", -1, autovacuum_work_mem);
	adopt("vacuum_cost_delay", option(vacuum_cost_delay),
		  autovacuum_vac_cost_delay);
	adopt("vacuum_cost_limit", option(vacuum_cost_limit),
		  autovacuum_vac_cost_limit > 0 ? autovacuum_vac_cost_limit : -1);
	adopt("vacuum_freeze_min_age", option(freeze_min_age), -1);
	adopt("vacuum_freeze_table_age", option(freeze_table_age), -1);
	adopt("vacuum_multixact_freeze_min_age", option(multixact_freeze_min_age),
		  -1);
	adopt("vacuum_multixact_freeze_table_age",
		  option(multixact_freeze_table_age), -1);
}

static List *
add_option(List *options, char *name, int value)
{
	return lappend(options,
				   makeDefElem(name, (Node *) makeInteger(value), -1));
}

/*
 * A TOAST table has a job of its own, and parallel workers would escape our
 * share.  Unless we forbid truncation, vacuum_truncate decides.
 */
static VacuumStmt *
make_statement(Oid table, bool truncate)
{
	VacuumStmt *statement = makeNode(VacuumStmt);
	List *options = add_option(NIL, "index_cleanup", true);

	options = add_option(options, "process_toast", false);
	options = add_option(options, "parallel", 0);
	KI_SINCE_16(options = add_option(options, "skip_database_stats", true));
	if (!truncate)
		options = add_option(options, "truncate", false);
	statement->is_vacuumcmd = true;
	statement->options = options;
	statement->rels = list_make1(makeVacuumRelation(NULL, table, NIL));
	return statement;
}

static void
set_vacuuming(bool is_vacuuming)
{
	LWLockAcquire(ki_queue->lock, LW_EXCLUSIVE);
	ki_my_worker->is_vacuuming = is_vacuuming;
	ki_wake_launcher();
	LWLockRelease(ki_queue->lock);
}

/*
 * ANALYZE keeps the row estimates, as it does between autovacuum's visits.  It never
 * comes to a TOAST table, which keeps those of the runs that replace such a visit.
 */
static void
account_for_vacuum(const Review *review)
{
	KiJob *job = review->job;
	bool truncated = review->truncates;
	Relation heap = relation_open(job->table, NoLock);
	ListCell *cell;

	if (!truncated || heap->rd_rel->relkind != RELKIND_TOASTVALUE)
		ki_restore_estimates(heap, review->estimates);
	foreach(cell, ki_indexes_of(heap))
	{
		Oid index = lfirst_oid(cell);

		ki_set_counter(index, KI_COUNT_VACUUMS,
					   ki_read_counter(index, KI_COUNT_VACUUMS) + 1);
		ki_set_counter(index, KI_COUNT_MISSING, 0);
	}
	relation_close(heap, NoLock);

	job->dead.as_of = GetCurrentTimestamp();
	job->untruncated = truncated ? 0 : job->untruncated + job->dead.removable;
	job->dead.removable = 0;
	if (truncated)
		job->truncated = job->dead.as_of;
}

/*
 * VACUUM commits our transaction and leaves us in another, so we hold its lock
 * for the session.  Even a run that is cancelled earns the table its rest, but not
 * one in autovacuum's place, which may wait for seconds to truncate.
 */
static void
run_vacuum(const Review *review)
{
	KiJob *job = review->job;
	LockRelId lock = {.relId = job->table, .dbId = MyDatabaseId};

	LockRelationIdForSession(&lock, ShareUpdateExclusiveLock);
	set_vacuuming(true);
	PG_TRY();
	{
		ExecVacuum(make_parsestate(NULL),
				   make_statement(job->table, review->truncates), true);
		MemoryContextSwitchTo(PortalContext);
		HOLD_CANCEL_INTERRUPTS();
		account_for_vacuum(review);
		RESUME_CANCEL_INTERRUPTS();
	}
	PG_FINALLY();
	{
		if (!review->truncates)
			job->rested =
				Max(job->rested, review->now - REST_CREDIT) +
				REST_FACTOR *
					Min(GetCurrentTimestamp() - review->now, LONGEST_CHARGE);
	}
	PG_END_TRY();
	UnlockRelationIdForSession(&lock, ShareUpdateExclusiveLock);
	set_vacuuming(false);
}

/* When the table needs another look if no more rows die, or zero. */
static TimestampTz
next_review(const Review *review)
{
	const KiJob *job = review->job;
	const KiDeadRows *dead = &job->dead;
	bool has_rows = dead->recent + dead->aging + dead->removable >= QUIET_ROWS;

	if (review->met_obstacle ||
		(!review->is_quiet && (has_rows || job->untruncated > 0)) ||
		(has_rows &&
		 (dead->recent + dead->aging > 0 || review->now < job->rested)))
		return GetCurrentTimestamp() + KI_JOB_INTERVAL;
	if (job->untruncated > 0 && review->now < next_truncation(job))
		return next_truncation(job);
	return 0;
}

/* Likewise while we may not vacuum.  Autovacuum will not truncate for us. */
static TimestampTz
next_review_if_barred(const Review *review)
{
	if (review->met_obstacle)
		return review->now + KI_JOB_INTERVAL;
	if (review->job->untruncated > threshold(review))
		return review->now + autovacuum_naptime * USECS_PER_SEC;
	return 0;
}

/* Decides, and takes VACUUM's lock if the answer is yes. */
static bool
should_vacuum(Review *review)
{
	KiJob *job = review->job;
	int64 paid;
	int64 pages;

	/* Truncation can wait for its lock for seconds. */
	if (truncation_is_due(review))
	{
		review->truncates = ki_queue_allow_long_job(ki_my_worker);
		review->met_obstacle = !review->truncates;
	}

	/* Our earlier runs have kept autovacuum away, so this one need not pay. */
	paid = review->truncates && job->untruncated > 0 ? PG_INT64_MAX :
													   pages_paid_for(review);
	if (paid == 0)
		return false;
	adopt_autovacuum_settings(review->options);
	pages = pages_to_read(review, paid);
	if (pages < 0 || pages > paid)
		return false;
	if ((pages <= LONG_VACUUM_PAGES ||
		 ki_queue_allow_long_job(ki_my_worker)) &&
		ConditionalLockRelationOid(job->table, ShareUpdateExclusiveLock))
		return true;
	review->met_obstacle = true;
	return false;
}

/*
 * Vacuums the job's table if it is due for that, and returns when to ask again.
 * The caller is in a transaction, which VACUUM replaces with another.
 */
TimestampTz
ki_vacuum_if_due(KiJob *job, const char *name)
{
	Review review = {job, ki_open_without_waiting(job->table, AccessShareLock),
					 GetCurrentTimestamp()};
	bool is_due;

	if (review.heap == NULL)
		return review.now + KI_JOB_INTERVAL;
	allow_for_other_vacuums(job);
	job->dead.as_of = review.now;
	if (!read_options(&review, review.heap) || !ki_vacuum_is_enabled() ||
		!AutoVacuumingActive())
	{
		TimestampTz next = next_review_if_barred(&review);

		relation_close(review.heap, NoLock);
		return next;
	}
	review.is_quiet =
		TimestampDifferenceExceeds(job->dead.last_death, review.now, QUIET_MS);
	age_dead_rows(&job->dead, ki_oldest_xid(review.heap));

	is_due = should_vacuum(&review);
	review.estimates = ki_save_estimates(review.heap);
	relation_close(review.heap, NoLock);
	if (is_due)
	{
		pgstat_report_activity(STATE_RUNNING,
							   psprintf("killidx: VACUUM %s", name));
		run_vacuum(&review);
	}
	return next_review(&review);
}

static bool
is_empty(Relation heap, BlockNumber block)
{
	return GetRecordedFreeSpace(heap, block) > BLCKSZ - BLCKSZ / 16;
}

static bool
has_empty_tail(Relation heap)
{
	BlockNumber pages = RelationGetNumberOfBlocks(heap);

	return pages >= SMALL_TABLE_PAGES && is_empty(heap, pages - 1) &&
		   is_empty(heap, pages - pages / 4);
}

/*
 * A truncation that we owed is lost with its job, at a restart or for lack of room,
 * and autovacuum has no reason to come.  So a new job takes one to be owed if the
 * last quarter of the table seems empty.  A TOAST table in that state gets a job.
 */
void
ki_recall_truncation(KiJob *job, Relation heap)
{
	Oid toast = heap->rd_rel->reltoastrelid;
	Relation rel;

	if (job->dead.as_of != 0)
		return;
	if (has_empty_tail(heap))
	{
		job->untruncated = PG_INT32_MAX;
		job->dead.as_of = GetCurrentTimestamp();
	}
	if (!OidIsValid(toast) ||
		(rel = ki_open_without_waiting(toast, AccessShareLock)) == NULL)
		return;
	if (has_empty_tail(rel))
		ki_queue_add(&(KiReport){toast, toast, job->table, KI_FRESH}, NIL);
	relation_close(rel, AccessShareLock);
}
