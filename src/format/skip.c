/*
 * skip.c
 *	  Decides which marked entries a snapshot may skip.
 *
 * Scans and the verifier all ask here, so they cannot come to disagree.
 */
#include "postgres.h"

#include "format/skip.h"

/*
 * A dead mark says that no snapshot on the primary could see the row.  It takes
 * no account of snapshots on standbys, and those can outlive a promotion, and
 * then reach a parallel worker or be imported by another session.  So we go by
 * the snapshot's xmin, and not by where the transaction began.
 */
static bool
may_skip_dead(uint64 dead_xid, Snapshot snapshot)
{
	switch (snapshot->snapshot_type)
	{
		case SNAPSHOT_MVCC:
			/* An ID so old that it seems new leaves the matter to the horizon. */
			return dead_xid == 0 ||
				   TransactionIdPrecedes((TransactionId) dead_xid,
										 snapshot->xmin);

		case SNAPSHOT_SELF:
		case SNAPSHOT_DIRTY:
		case SNAPSHOT_NON_VACUUMABLE:
			return true;

		case SNAPSHOT_ANY:
			/* CLUSTER must copy the rows that any snapshot still sees. */
		case SNAPSHOT_TOAST:
		case SNAPSHOT_HISTORIC_MVCC:
			break;
	}
	return false;
}

/*
 * Returns the mark bits of which any one lets the snapshot skip a TID of this
 * locked leaf.  A dead TID is retired too, so a snapshot that may not trust the
 * dead marks can still skip them by the horizon.
 */
uint16
ki_skippable_marks(Page leaf, KiSnapshot *snap)
{
	const KiPageTail *tail = ki_tail(leaf);
	uint16 marks;

	AssertPageLocked(leaf);
	marks =
		may_skip_dead(tail->kpt_dead_xid, snap->snapshot) ? KI_MARK_DEAD : 0;
	if (tail->kpt_marked > (marks != 0 ? tail->kpt_dead : 0) &&
		ki_horizon_is_past(&tail->kpt_horizon, snap))
		return KI_MARK_BITS;
	return marks;
}

/*
 * The same for marks that the snapshot's own scan has just found to be deserved,
 * and whose deleters the horizon covers.  Those dead marks did take account of
 * this snapshot.
 */
uint16
ki_skippable_new_marks(const KiHorizon *horizon, KiSnapshot *snap)
{
	return ki_horizon_is_past(horizon, snap) ? KI_MARK_BITS : KI_MARK_DEAD;
}
