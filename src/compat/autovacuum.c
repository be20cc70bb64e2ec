/*
 * autovacuum.c
 *	  What the cleaner needs of the server's internals to do no more harm than
 *	  autovacuum.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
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

KiEstimates
ki_save_estimates(Relation heap)
{
	const PgStat_StatTabEntry *stats =
		pgstat_fetch_stat_tabentry(RelationGetRelid(heap));
	KiEstimates saved = {heap->rd_rel->relpages, heap->rd_rel->reltuples};

	if (stats != NULL)
		saved.live_offset = KI_STATS_LIVE_ROWS(stats) -
							stats->tuples_inserted + stats->tuples_deleted;
	return saved;
}

/*
 * Puts the estimates back, allowing for the rows that have come and gone since.
 * The caller has held VACUUM's lock throughout, so there was no ANALYZE.  The
 * planner goes by rows per page, so a truncation must show in the pages.
 */
void
ki_restore_estimates(Relation heap, KiEstimates saved)
{
	PgStat_EntryRef *entry;
	PgStat_StatTabEntry *stats;

	vac_update_relstats(heap,
						Min(saved.pages, RelationGetNumberOfBlocks(heap)),
						saved.rows, visible_pages(heap->rd_rel),
						heap->rd_rel->relhasindex, InvalidTransactionId,
						InvalidMultiXactId, NULL, NULL, true);

	entry = pgstat_get_entry_ref_locked(PGSTAT_KIND_RELATION, MyDatabaseId,
										RelationGetRelid(heap), false);
	stats = &((PgStatShared_Relation *) entry->shared_stats)->stats;
	KI_STATS_LIVE_ROWS(stats) =
		Max(saved.live_offset + stats->tuples_inserted - stats->tuples_deleted,
			0);
	pgstat_unlock_entry(entry);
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

/*
 * Backups report no replay, and subscribers are connected to a database.
 * Feedback shows as the xmin of the sender, or of a slot that we take to be its.
 * Such a slot also stands for a standby that is about to reconnect.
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
		if (!TransactionIdIsValid(process->xmin) &&
			!TransactionIdIsValid(slot_xmin))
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
