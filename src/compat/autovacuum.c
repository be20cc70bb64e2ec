/*
 * autovacuum.c
 *	  What the cleaner needs of the server's internals to do no more harm than
 *	  autovacuum.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/bufmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/pgstat_internal.h"

#include "compat/autovacuum.h"
#include "compat/table_stats.h"

#if PG_VERSION_NUM >= 180000
#define visible_pages(class) (class)->relallvisible, (class)->relallfrozen
#else
#define visible_pages(class) (class)->relallvisible
#endif

#if PG_VERSION_NUM >= 190000
#define is_used_by(slot, process) \
	((slot)->active_proc == GetNumberFromPGProc(process))
#else
#define is_used_by(slot, process) ((slot)->active_pid == (process)->pid)
#endif

KiEstimates
ki_save_estimates(Relation heap)
{
	const PgStat_StatTabEntry *stats =
		pgstat_fetch_stat_tabentry(RelationGetRelid(heap));
	KiEstimates saved = {heap->rd_rel->relpages, heap->rd_rel->reltuples};

	if (stats == NULL)
		return saved;
	saved.live = KI_STATS_LIVE_ROWS(stats);
	saved.growth = stats->tuples_inserted - stats->tuples_deleted;
	saved.changes = KI_STATS_CHANGES(stats);
	return saved;
}

/*
 * Puts the count of live rows back, and returns it.  We allow for the rows that have
 * come and gone since, but for no more than were committed.
 */
static int64
restore_live_rows(Relation heap, KiEstimates saved)
{
	PgStat_EntryRef *entry =
		pgstat_get_entry_ref_locked(PGSTAT_KIND_RELATION, MyDatabaseId,
									RelationGetRelid(heap), false);
	PgStat_StatTabEntry *stats =
		&((PgStatShared_Relation *) entry->shared_stats)->stats;
	int64 growth =
		stats->tuples_inserted - stats->tuples_deleted - saved.growth;
	int64 committed = Max(KI_STATS_CHANGES(stats) - saved.changes, 0);
	int64 live;

	growth = Max(Min(growth, committed), -committed);
	live = Max(saved.live + growth, 0);
	KI_STATS_LIVE_ROWS(stats) = live;
	pgstat_unlock_entry(entry);
	return live;
}

/*
 * Puts the estimates back.  The caller has held VACUUM's lock throughout, so there
 * was no ANALYZE.
 *
 * The planner goes by rows per page, so after a truncation we must not crowd the
 * rows that have gone into the pages that are left.  The statistics may not know
 * of them yet, or may have been reset, and VACUUM's own figure errs low.
 */
void
ki_restore_estimates(Relation heap, KiEstimates saved)
{
	BlockNumber pages = RelationGetNumberOfBlocks(heap);
	double live = (double) restore_live_rows(heap, saved);

	if (pages < saved.pages)
	{
		live = Min(live, (double) pages * MaxHeapTuplesPerPage);
		saved.rows = Min(saved.rows, Max(live, heap->rd_rel->reltuples));
		saved.pages = pages;
	}
	vac_update_relstats(heap, saved.pages, saved.rows,
						visible_pages(heap->rd_rel), heap->rd_rel->relhasindex,
						InvalidTransactionId, InvalidMultiXactId, NULL, NULL,
						true);
}

/* Autovacuum comes for more dead rows than this.  "options" may be NULL. */
double
ki_autovacuum_threshold(const AutoVacOpts *options, double rows)
{
#define option_or(name, least, setting) \
	(options != NULL && options->name >= (least) ? options->name : (setting))

	double threshold =
		option_or(vacuum_threshold, 0, autovacuum_vac_thresh) +
		option_or(vacuum_scale_factor, 0, autovacuum_vac_scale) * Max(rows, 0);

#if PG_VERSION_NUM >= 180000
	int most = option_or(vacuum_max_threshold, -1, autovacuum_vac_max_thresh);

	if (most >= 0)
		threshold = Min(threshold, most);
#endif
	return threshold;
}

/* Feedback shows as the xmin of the sender, or else of its slot. */
static bool
gets_feedback(const PGPROC *sender)
{
	bool found = TransactionIdIsValid(sender->xmin);

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots && !found; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (!slot->in_use)
			continue;
		SpinLockAcquire(&slot->mutex);
		found = is_used_by(slot, sender) &&
				TransactionIdIsValid(slot->effective_xmin);
		SpinLockRelease(&slot->mutex);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return found;
}

/*
 * Backups report no replay, and subscribers are connected to a database.  A slot
 * with an xmin stands for a standby even while that is not connected.
 */
KiStandbys
ki_streaming_standbys(void)
{
	bool any = false;
	TransactionId slot_xmin;

	ProcArrayGetReplicationSlotXmin(&slot_xmin, NULL);
	for (int i = 0; i < max_wal_senders; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];
		const PGPROC *process;
		int pid;

		SpinLockAcquire(&sender->mutex);
		pid = sender->apply != InvalidXLogRecPtr ? sender->pid : 0;
		SpinLockRelease(&sender->mutex);
		process = BackendPidGetProc(pid);
		if (process == NULL || OidIsValid(process->databaseId))
			continue;
		if (!gets_feedback(process))
			return KI_STANDBY_WITHOUT_FEEDBACK;
		any = true;
	}
	return any || TransactionIdIsValid(slot_xmin) ? KI_STANDBY_WITH_FEEDBACK :
													KI_NO_STANDBY;
}

static bool
is_blocked_by(int waiter, int holder)
{
	ArrayType *blockers = DatumGetArrayTypeP(
		DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(waiter)));
	int count = ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers));

	for (int i = 0; i < count; i++)
	{
		if (((const int32 *) ARR_DATA_PTR(blockers))[i] == holder)
			return true;
	}
	return false;
}

/*
 * True if a command waits for a table or an index that this worker has locked.
 * Weaker locks wait only for a truncation, which gives way by itself.  Asking the
 * lock manager stops it for all, so we first look, with no lock, for a waiter that
 * no lock stronger than VACUUM's explains.
 */
bool
ki_blocks_a_command(int pid, Oid database)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		const volatile LOCK *lock = process->waitLock;

		if (lock != NULL && process->databaseId == database &&
			lock->tag.locktag_type == LOCKTAG_RELATION &&
			process->waitLockMode >= ShareUpdateExclusiveLock &&
			lock->grantMask < LOCKBIT_ON(ShareLock) &&
			is_blocked_by(process->pid, pid))
			return true;
	}
	return false;
}
