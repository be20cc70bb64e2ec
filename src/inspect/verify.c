/*
 * verify.c
 *	  killidx_verify.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "compat/version.h"
#include "inspect/verify.h"

PG_FUNCTION_INFO_V1(killidx_verify);

/*
 * An index lacks some of the rows that were gone when it was built.  The
 * primary flags such an index, or waits for the snapshots that see them, but
 * it cannot wait for a standby's.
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

/*
 * Index expressions are the owner's code, and must gain nothing from who calls
 * us.  If an error is raised, the abort restores the user and the settings.
 */
static void
verify_as_owner(KiTarget *target, bool heapallindexed)
{
	Oid user;
	int security;
	int settings;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(target->heap->rd_rel->relowner,
						   security | SECURITY_RESTRICTED_OPERATION);
	settings = NewGUCNestLevel();
	KI_SINCE_17(RestrictSearchPath());

	ki_verify_tree(target);
	if (heapallindexed)
		verify_against_table(target);

	AtEOXact_GUC(false, settings);
	SetUserIdAndSecContext(user, security);
}

Datum
killidx_verify(PG_FUNCTION_ARGS)
{
	bool heapallindexed = PG_GETARG_BOOL(1);
	KiTarget target;

	ki_target_open(&target, PG_GETARG_OID(0),
				   heapallindexed ? KI_READS_ROWS : KI_SHOWS_SHAPE);
	verify_as_owner(&target, heapallindexed);
	ki_target_close(&target);
	PG_RETURN_VOID();
}
