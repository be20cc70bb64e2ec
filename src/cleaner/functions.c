/*
 * functions.c
 *	  killidx_clean, and the functions behind killidx_activity.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/result.h"
#include "cleaner/counters.h"
#include "cleaner/pass.h"
#include "cleaner/shmem.h"

PG_FUNCTION_INFO_V1(killidx_clean);
PG_FUNCTION_INFO_V1(killidx_internal_activity);
PG_FUNCTION_INFO_V1(killidx_internal_vacuums);

static bool
holds_rows(Relation rel)
{
	return rel->rd_rel->relkind == RELKIND_RELATION ||
		   rel->rd_rel->relkind == RELKIND_MATVIEW;
}

static Relation
open_to_clean(Oid table)
{
	Relation rel = try_relation_open(table, AccessShareLock);
	const char *name;

	if (rel == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("table with OID %u does not exist", table)));
	name = RelationGetRelationName(rel);
	if (!holds_rows(rel) && rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("\"%s\" is not a table or a materialized view", name),
				 errhint("Name the table whose indexes are to be cleaned.")));
	if (!has_privs_of_role(GetUserId(), rel->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER,
					   get_relkind_objtype(rel->rd_rel->relkind), name);
	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot clean temporary table \"%s\" of another session",
						name)));
	return rel;
}

static void
sweep_table(Relation heap, KiPassTotals *totals)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "killidx_clean",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	KiJob job = {.table = RelationGetRelid(heap), .sweep = true};

	ki_pass_run(ki_pass_begin(heap, &job, totals), heap, KI_NO_TIME_LIMIT);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Locks one partition at a time, so that the lock table cannot overflow. */
static void
sweep_partitions(Oid table, KiPassTotals *totals)
{
	List *partitions = find_all_inheritors(table, NoLock, NULL);
	ListCell *cell;

	foreach(cell, partitions)
	{
		Relation rel = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (rel == NULL)
			continue;
		if (holds_rows(rel))
			sweep_table(rel, totals);
		relation_close(rel, AccessShareLock);
	}
}

static Datum
totals_as_row(FunctionCallInfo fcinfo, const KiPassTotals *totals)
{
	const Oid types[] = {INT8OID, INT8OID, INT8OID, INT8OID, INT8OID, INT8OID};
	Datum values[] = {Int64GetDatum(totals->indexes),
					  Int64GetDatum(totals->killed),
					  Int64GetDatum(totals->retired),
					  Int64GetDatum(totals->removed),
					  Int64GetDatum(totals->merged),
					  Int64GetDatum(totals->pruned)};
	bool isnull[lengthof(values)] = {false};

	return ki_result_row(fcinfo, types, values, isnull, lengthof(values));
}

Datum
killidx_clean(PG_FUNCTION_ARGS)
{
	KiPassTotals totals = {0};
	Relation rel;

	if (RecoveryInProgress())
		ereport(ERROR, (errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
						errmsg("cannot clean a table during recovery"),
						errhint("Clean it on the primary.")));

	rel = open_to_clean(PG_GETARG_OID(0));
	if (holds_rows(rel))
		sweep_table(rel, &totals);
	else
		sweep_partitions(RelationGetRelid(rel), &totals);
	relation_close(rel, AccessShareLock);
	return totals_as_row(fcinfo, &totals);
}

static Datum
activity_as_row(FunctionCallInfo fcinfo, KiActivity activity)
{
	const Oid types[] = {INT8OID, INT8OID, INT8OID, INT8OID,
						 INT8OID, INT8OID, INT8OID, TIMESTAMPTZOID};
	Datum values[] = {Int64GetDatum(activity.events[KI_EVENT_KILLED]),
					  Int64GetDatum(activity.events[KI_EVENT_RETIRED]),
					  Int64GetDatum(activity.events[KI_EVENT_REMOVED]),
					  Int64GetDatum(activity.events[KI_EVENT_MERGED]),
					  Int64GetDatum(activity.events[KI_EVENT_REUSED]),
					  Int64GetDatum(activity.passes),
					  Int64GetDatum(activity.sweeps),
					  TimestampTzGetDatum(activity.last_pass)};
	bool isnull[lengthof(values)] = {false};

	isnull[lengthof(values) - 1] = activity.last_pass == 0;
	return ki_result_row(fcinfo, types, values, isnull, lengthof(values));
}

Datum
killidx_internal_activity(PG_FUNCTION_ARGS)
{
	if (ki_cleaner_shared == NULL)
		PG_RETURN_NULL();
	return activity_as_row(fcinfo, ki_counters_read(PG_GETARG_OID(0)));
}

/* This stands apart so that the function above keeps its result columns. */
Datum
killidx_internal_vacuums(PG_FUNCTION_ARGS)
{
	if (ki_cleaner_shared == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(ki_counters_read(PG_GETARG_OID(0)).vacuums);
}
