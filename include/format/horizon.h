/*
 * horizon.h
 *	  Which snapshots may skip the retired entries of a page.
 */
#ifndef KILLIDX_FORMAT_HORIZON_H
#define KILLIDX_FORMAT_HORIZON_H

#include "access/transam.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/*
 * Sums up a set of committed deleters, in 64-bit transaction IDs.  It is all
 * zero for the empty set, as when the marked rows never committed.
 */
typedef struct KiHorizon
{
	uint64 lowest;
	uint64 highest;
	uint64 stamp; /* the next ID, read after all had ended */
} KiHorizon;

/* A snapshot, with its bounds as 64-bit transaction IDs. */
typedef struct KiSnapshot
{
	Snapshot snapshot;
	uint64 xmin; /* zero until first needed */
	uint64 xmax;
} KiSnapshot;

static inline KiSnapshot
ki_wrap_snapshot(Snapshot snapshot)
{
	return (KiSnapshot){snapshot, 0, 0};
}

/* The server overwrites some snapshots in place, so we compare the bounds too. */
static inline bool
ki_wraps_snapshot(const KiSnapshot *snap, Snapshot snapshot)
{
	return snap->snapshot == snapshot &&
		   (snap->xmax == 0 || ((TransactionId) snap->xmin == snapshot->xmin &&
								(TransactionId) snap->xmax == snapshot->xmax));
}

extern uint64 ki_next_xid(void);
extern uint64 ki_widen_xid(TransactionId xid, uint64 nearby);
extern void ki_horizon_add(KiHorizon *horizon, const KiHorizon *other);
extern bool ki_horizon_covers(const KiHorizon *horizon,
							  const KiHorizon *other);
extern bool ki_horizon_is_past(const KiHorizon *horizon, KiSnapshot *snap);
extern bool ki_xid_is_removable(Relation heap, uint64 xid);

#endif /* KILLIDX_FORMAT_HORIZON_H */
