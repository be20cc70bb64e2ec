/*
 * horizon.c
 *	  Which snapshots may skip the retired entries of a page.
 *
 * docs/design.md argues why the three proofs used here hold.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "format/horizon.h"

/* Asking whether a transaction is running takes a look at every backend. */
#define MAX_INQUIRIES 8

uint64
ki_next_xid(void)
{
	return U64FromFullTransactionId(ReadNextFullTransactionId());
}

/* Adds the epoch to an ID that is within 2^31 of "nearby". */
uint64
ki_widen_xid(TransactionId xid, uint64 nearby)
{
	return nearby + (int32) (xid - (TransactionId) nearby);
}

void
ki_horizon_add(KiHorizon *horizon, const KiHorizon *other)
{
	if (other->highest == 0)
		return;
	if (horizon->highest == 0 || other->lowest < horizon->lowest)
		horizon->lowest = other->lowest;
	horizon->highest = Max(horizon->highest, other->highest);
	horizon->stamp = Max(horizon->stamp, other->stamp);
}

/* Would adding "other" change nothing? */
bool
ki_horizon_covers(const KiHorizon *horizon, const KiHorizon *other)
{
	return other->highest == 0 || (horizon->lowest <= other->lowest &&
								   horizon->highest >= other->highest &&
								   horizon->stamp >= other->stamp);
}

/*
 * True if one of these transactions, which a snapshot saw running, could be among
 * the horizon's deleters.  One that is running still cannot, since all deleters
 * had ended before the caller read the horizon.  We look that up for no more
 * than *inquiries of them.
 */
static bool
may_include_deleter(const KiHorizon *horizon, const TransactionId *xids,
					int64 count, uint64 nearby, int *inquiries)
{
	for (int64 i = 0; i < count; i++)
	{
		uint64 xid = ki_widen_xid(xids[i], nearby);

		if (xid >= horizon->lowest && xid <= horizon->highest &&
			((*inquiries)-- <= 0 || !TransactionIdIsInProgress(xids[i])))
			return true;
	}
	return false;
}

static bool
is_past_for_mvcc(const KiHorizon *horizon, KiSnapshot *snap)
{
	Snapshot snapshot = snap->snapshot;
	int inquiries = snapshot->takenDuringRecovery ? 0 : MAX_INQUIRIES;

	if (snap->xmax == 0)
	{
		snap->xmax = ki_widen_xid(snapshot->xmax, ki_next_xid());
		snap->xmin = ki_widen_xid(snapshot->xmin, snap->xmax);
	}

	/* All the deleters are older than anything that was running. */
	if (horizon->highest < snap->xmin)
		return true;

	/* A transaction that got its ID after they ended has itself ended. */
	if (horizon->stamp < snap->xmax)
		return true;

	/* The snapshot lists all that was running, and none can be a deleter. */
	return !snapshot->suboverflowed && horizon->highest < snap->xmax &&
		   !may_include_deleter(horizon, snapshot->xip, snapshot->xcnt,
								snap->xmax, &inquiries) &&
		   !may_include_deleter(horizon, snapshot->subxip, snapshot->subxcnt,
								snap->xmax, &inquiries);
}

/* Does the snapshot provably see all of the horizon's deleters as ended? */
bool
ki_horizon_is_past(const KiHorizon *horizon, KiSnapshot *snap)
{
	switch (snap->snapshot->snapshot_type)
	{
		case SNAPSHOT_MVCC:
			return is_past_for_mvcc(horizon, snap);

		case SNAPSHOT_SELF:
		case SNAPSHOT_DIRTY:
			/* These see every commit so far. */
		case SNAPSHOT_NON_VACUUMABLE:
			/* The planner looks for a column's live extremes with this one. */
			return true;

		case SNAPSHOT_ANY:
		case SNAPSHOT_TOAST:
		case SNAPSHOT_HISTORIC_MVCC:
			break;
	}
	return false;
}

/* Are the rows of "heap" that this transaction deleted gone for everyone? */
bool
ki_xid_is_removable(Relation heap, uint64 xid)
{
	return xid == 0 ||
		   GlobalVisCheckRemovableFullXid(heap, FullTransactionIdFromU64(xid));
}
