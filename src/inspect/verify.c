/*
 * verify.c
 *	  killidx_verify.
 *
 * The tree is checked first, by verify_tree.c and verify_page.c.  With
 * heapallindexed, verify_rows.c then looks up each row of the table in the
 * index, and verify_entries.c each entry in the table.  None of them needs more
 * than AccessShareLock, so all run beside writers and on standbys.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/owner.h"
#include "inspect/verify.h"

PG_FUNCTION_INFO_V1(killidx_verify);

/*
 * Refuses a snapshot that is older than the index.  A build leaves out rows
 * that such a snapshot may still see, and we would report them as missing.  On
 * the primary, the build either waits for those snapshots or sets indcheckxmin.
 * It knows nothing of a standby's snapshots, so there we ask whether ours sees
 * the transaction that made the index.
 */
static void
check_snapshot_age(Relation rel, Snapshot snapshot)
{
	TransactionId made = HeapTupleHeaderGetXmin(rel->rd_indextuple->t_data);

	if (IsolationUsesXactSnapshot() &&
		(rel->rd_index->indcheckxmin ?
			 !TransactionIdPrecedes(made, snapshot->xmin) :
			 snapshot->takenDuringRecovery &&
				 XidInMVCCSnapshot(made, snapshot)))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("index \"%s\" is newer than the transaction's snapshot",
						RelationGetRelationName(rel)),
				 errhint("Verify it in a new transaction.")));
}

static void
verify_against_table(KiTarget *target)
{
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());

	check_snapshot_age(target->index->rel, snapshot);
	ki_verify_rows(target, snapshot);
	ki_verify_entries(target, snapshot);
	UnregisterSnapshot(snapshot);
}

static void
verify_as_owner(KiTarget *target, void *argument)
{
	const bool *heapallindexed = argument;
	KiSavedUser caller = ki_become_owner(target->heap);

	ki_verify_tree(target);
	if (*heapallindexed)
		verify_against_table(target);
	ki_restore_user(caller);
}

Datum
killidx_verify(PG_FUNCTION_ARGS)
{
	bool heapallindexed = PG_GETARG_BOOL(1);

	ki_visit_targets(PG_GETARG_OID(0),
					 heapallindexed ? KI_READS_ROWS : KI_SHOWS_SHAPE,
					 verify_as_owner, &heapallindexed);
	PG_RETURN_VOID();
}
