/*
 * handler.c
 *	  What killidx can do, and the callbacks that do it.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/nbtree.h"
#include "commands/vacuum.h"
#include "fmgr.h"

#include "am/validate.h"
#include "assist/assist.h"
#include "base/settings.h"
#include "build/build.h"
#include "compat/version.h"
#include "insert/insert.h"
#include "planner/cost.h"
#include "scan/parallel.h"
#include "scan/scan.h"
#include "tree/search.h"
#include "vacuum/vacuum.h"

PG_FUNCTION_INFO_V1(killidx_handler);

static bool
insert_row(Relation index, Datum *values, bool *isnull, ItemPointer tid,
		   Relation heap, IndexUniqueCheck check, bool key_unchanged,
		   IndexInfo *info)
{
	ki_assist_new_row(heap, tid);
	return ki_insert(index, values, isnull, tid, heap, check, key_unchanged,
					 info);
}

/* Every column is stored as it was given. */
static bool
can_return(Relation index, int column)
{
	return true;
}

/* The server also calls this to list the entries of an index that it validates. */
static IndexBulkDeleteResult *
bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
			IndexBulkDeleteCallback callback, void *callback_state)
{
	if (!info->index->rd_index->indisvalid)
		ki_date_concurrent_build(info->index);
	return ki_bulk_delete(info, stats, callback, callback_state);
}

static Size
estimate_parallel_scan(KI_PARALLEL_ESTIMATE_PARAMS)
{
	return ki_parallel_scan_size();
}

/* The server works out the other properties from the handler's flags. */
static bool
get_property(Oid index, int column, IndexAMProperty property, const char *name,
			 bool *result, bool *isnull)
{
	if (property != AMPROP_RETURNABLE || column == 0)
		return false;
	*result = true;
	return true;
}

/*
 * From 18 on the planner calls this whenever it looks up an operator that we
 * mirror, in any query, so it must stay cheap and must not fail.
 */
Datum
killidx_handler(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *am = makeNode(IndexAmRoutine);

	am->amstrategies = BTMaxStrategyNumber;
	am->amsupport = BTORDER_PROC;
	am->amoptsprocnum = 0;
	am->amkeytype = InvalidOid;
	am->amstorage = false;

	am->amcanorder = true;
	am->amcanorderbyop = false;
	am->amcanbackward = true;
	am->amcanunique = true;
	am->amcanmulticol = true;
	am->amcaninclude = true;
	am->amoptionalkey = true;
	am->amsearcharray = true;
	am->amsearchnulls = true;
	am->amclusterable = true;
	am->ampredlocks = true;
	am->amcanparallel = true;
	am->amusemaintenanceworkmem = false;
	am->amparallelvacuumoptions =
		VACUUM_OPTION_PARALLEL_BULKDEL | VACUUM_OPTION_PARALLEL_COND_CLEANUP;
	KI_SINCE_16(am->amsummarizing = false);
	KI_SINCE_17(am->amcanbuildparallel = true);
	KI_SINCE_18(am->amcanhash = false);
	KI_SINCE_18(am->amconsistentequality = true);
	KI_SINCE_18(am->amconsistentordering = true);

	am->ambuild = ki_build;
	am->ambuildempty = ki_build_empty;
	am->ambuildphasename = ki_build_phase_name;
	am->aminsert = insert_row;
	KI_SINCE_17(am->aminsertcleanup = NULL);
	am->ambulkdelete = bulk_delete;
	am->amvacuumcleanup = ki_vacuum_cleanup;

	am->ambeginscan = ki_begin_scan;
	am->amrescan = ki_rescan;
	am->amgettuple = ki_get_tuple;
	am->amgetbitmap = ki_get_bitmap;
	am->amendscan = ki_end_scan;
	am->ammarkpos = ki_mark_position;
	am->amrestrpos = ki_restore_position;
	am->amestimateparallelscan = estimate_parallel_scan;
	am->aminitparallelscan = ki_init_parallel_scan;
	am->amparallelrescan = ki_parallel_rescan;

	am->amcanreturn = can_return;
	am->amcostestimate = ki_estimate_cost;
	KI_SINCE_18(am->amgettreeheight = ki_tree_height);
	am->amoptions = ki_parse_options;
	am->amproperty = get_property;
	am->amvalidate = ki_validate_opclass;
	am->amadjustmembers = ki_adjust_members;

	/*
	 * Translate one way only.  If the server could translate our strategies,
	 * it would list our families beside btree's for every sort and merge join,
	 * and could change the plans of queries that have no killidx index.
	 */
	KI_SINCE_18(am->amtranslatecmptype = ki_strategy_for_comparison);
	KI_SINCE_18(am->amtranslatestrategy = NULL);

	PG_RETURN_POINTER(am);
}
