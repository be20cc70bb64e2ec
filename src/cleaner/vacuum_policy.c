/*
 * vacuum_policy.c
 *	  Decides whether a VACUUM of a table would pay.
 *
 * Only VACUUM may free a line pointer, because only it knows that every index
 * has dropped the TID.  We merely choose when it runs: once it would free a row
 * for each page that it must read, or for every 64 pages if the table has gone
 * quiet.  Rows that a snapshot still needs do not count.
 */
#include "postgres.h"

#include "access/gin_private.h"
#include "access/relation.h"
#include "access/visibilitymap.h"
#include "postmaster/autovacuum.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "cleaner/cleaner.h"
#include "cleaner/tables.h"
#include "cleaner/vacuum_policy.h"
#include "compat/table_stats.h"
#include "format/horizon.h"

#define QUIET_PAGES_PER_ROW 64

bool
ki_vacuum_is_enabled(void)
{
	return ki_cleaner && ki_cleaner_vacuum && autovacuum_start_daemon;
}

/*
 * Autovacuum also needs track_counts, which a database may set for itself.
 * Without index cleanup, VACUUM would free no line pointer.
 */
bool
ki_table_allows_vacuum(Relation heap)
{
	const StdRdOptions *options = (const StdRdOptions *) heap->rd_options;

	if (!AutoVacuumingActive() || !ki_table_has_index(RelationGetRelid(heap)))
		return false;
	return options == NULL || (options->autovacuum.enabled &&
							   options->vacuum_index_cleanup !=
								   STDRD_OPTION_VACUUM_INDEX_CLEANUP_OFF);
}

/* If anybody else has vacuumed the table, believe what they say is left. */
static void
allow_for_other_vacuums(KiDeadRows *rows, Relation heap)
{
	TimestampTz now = GetCurrentTimestamp();
	const PgStat_StatTabEntry *stats =
		pgstat_fetch_stat_tabentry(RelationGetRelid(heap));

	if (stats != NULL && KI_STATS_LAST_VACUUM(stats) > rows->as_of)
	{
		int64 left = KI_STATS_DEAD_ROWS(stats);

		/* Rows that have died since may not be in the statistics yet. */
		if (KI_STATS_LAST_VACUUM(stats) > rows->last_report)
		{
			rows->recent = Min(rows->recent, left);
			left -= rows->recent;
		}
		rows->aging = Min(rows->aging, left);
		rows->removable = Min(rows->removable, left - rows->aging);
	}
	rows->as_of = now;
}

static void
release_aging_rows(KiDeadRows *rows, Relation heap)
{
	if (rows->aging > 0 && ki_xid_is_removable(heap, rows->aging_xid))
	{
		rows->removable += rows->aging;
		rows->aging = 0;
	}
}

/* Brings the counts up to date with the snapshots that have ended. */
void
ki_age_dead_rows(KiDeadRows *rows, Relation heap)
{
	/* This refreshes the horizon that ki_xid_is_removable goes by. */
	(void) GetOldestNonRemovableTransactionId(heap);

	allow_for_other_vacuums(rows, heap);
	release_aging_rows(rows, heap);
	if (rows->aging == 0)
	{
		rows->aging = rows->recent;
		rows->aging_xid = rows->recent_xid;
		rows->recent = 0;
		release_aging_rows(rows, heap);
	}
}

/*
 * Any VACUUM but autovacuum's own works on GIN's pending list until it is empty.
 * Ours is throttled, so inserts could keep it there for ever.
 */
static bool
has_pending_list(Relation index)
{
	return index->rd_rel->relam == GIN_AM_OID && GinGetUseFastUpdate(index);
}

/*
 * Adds up the pages of the table's indexes of every kind.  Returns KI_VACUUM_NOW
 * unless one of them is locked, or must be left to autovacuum.
 */
static KiVacuumVerdict
examine_indexes(Relation heap, int64 *pages)
{
	List *indexes = RelationGetIndexList(heap);
	ListCell *cell;

	*pages = 0;
	foreach(cell, indexes)
	{
		Relation index;
		bool unfit;

		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			return KI_VACUUM_NOT_YET;
		index = try_relation_open(lfirst_oid(cell), NoLock);
		if (index == NULL)
			continue;
		*pages += RelationGetNumberOfBlocks(index);
		unfit = has_pending_list(index);
		relation_close(index, NoLock);
		if (unfit)
			return KI_VACUUM_NO;
	}
	return KI_VACUUM_NOW;
}

static int64
heap_pages_to_read(Relation heap)
{
	BlockNumber all_visible;

	visibilitymap_count(heap, &all_visible, NULL);
	return Max((int64) RelationGetNumberOfBlocks(heap) - all_visible, 0);
}

static KiVacuumVerdict
judge(KiVacuumReview *review, Relation heap)
{
	KiDeadRows *rows = &review->rows;
	int64 pages_paid_for;
	int64 index_pages;

	if (!ki_table_allows_vacuum(heap))
		return KI_VACUUM_NO;
	ki_age_dead_rows(rows, heap);
	pages_paid_for =
		rows->removable * (review->quiet ? QUIET_PAGES_PER_ROW : 1);
	if (rows->removable >=
		(review->quiet ? KI_VACUUM_QUIET_ROWS : KI_VACUUM_BUSY_ROWS))
	{
		KiVacuumVerdict verdict = examine_indexes(heap, &index_pages);

		if (verdict != KI_VACUUM_NOW)
			return verdict;

		/* The first test spares us reading a large visibility map. */
		if (pages_paid_for >= index_pages &&
			pages_paid_for >= index_pages + heap_pages_to_read(heap))
			return KI_VACUUM_NOW;
	}
	return review->quiet && rows->recent + rows->aging == 0 ?
			   KI_VACUUM_NO :
			   KI_VACUUM_NOT_YET;
}

/* Requests a VACUUM if one would pay.  The caller is in a transaction. */
void
ki_review_for_vacuum(Oid table)
{
	KiVacuumReview review = ki_vacuum_queue_begin_review(table);
	KiVacuumVerdict verdict = KI_VACUUM_NOT_YET;

	if (ConditionalLockRelationOid(table, AccessShareLock))
	{
		Relation heap = try_relation_open(table, NoLock);

		verdict = KI_VACUUM_NO;
		if (heap != NULL)
		{
			verdict = judge(&review, heap);
			relation_close(heap, NoLock);
		}
	}
	ki_vacuum_queue_end_review(&review, verdict);
}
