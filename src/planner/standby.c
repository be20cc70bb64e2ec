/*
 * standby.c
 *	  Hides an index from a standby's snapshot that is older than its build.
 *
 * A build on the primary may leave out rows that such a snapshot still sees
 * (format/meta.h).  The query gets its old answer by another plan.  A cached
 * plan can outlive its snapshot, so both kinds of plan are kept only briefly.
 * If one that uses the index meets an old snapshot anyway, the scan refuses.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"

#include "format/meta.h"
#include "planner/standby.h"

/* Has this transaction made a plan without an index that later ones may use? */
static bool has_hidden_index = false;

static void
forget_plans_without_index(XactEvent event, void *argument)
{
	if (has_hidden_index)
		ResetPlanCache();
	has_hidden_index = false;
}

/* May the plan that is being made scan this killidx? */
bool
ki_plan_may_use(PlannerInfo *root, const IndexOptInfo *info)
{
	Relation rel;
	KiIndex *index;
	bool usable;

	if (!ActiveSnapshotSet() || !GetActiveSnapshot()->takenDuringRecovery)
		return true;

	rel = index_open(info->indexoid, NoLock);
	index = ki_index_open(rel);
	usable = ki_index_serves(index, GetActiveSnapshot());
	has_hidden_index |= !usable;

	/*
	 * While an older snapshot exists on this server, the session could import
	 * it.  The server makes a transient plan again whenever xmin changes.
	 */
	if (!usable || !ki_xid_is_removable(NULL, index->build_horizon.highest))
		root->glob->transientPlan = true;

	pfree(index);
	index_close(rel, NoLock);
	return usable;
}

void
ki_standby_plans_init(void)
{
	RegisterXactCallback(forget_plans_without_index, NULL);
}
