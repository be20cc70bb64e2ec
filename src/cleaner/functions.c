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
#include "utils/rel.h"

#include "base/counters.h"
#include "base/result.h"
#include "cleaner/pass.h"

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
			ki_sweep_table(RelationGetRelid(rel), totals);
		relation_close(rel, AccessShareLock);
	}
}

static Datum
totals_as_row(FunctionCallInfo fcinfo, const KiPassTotals *totals)
{
	const Oid types[] = {INT8OID, INT8OID, INT8OID, INT8OID, INT8OID, INT8OID};
	Datum values[] = {Int64GetDatum(totals->indexes),
					  Int64GetDatum(totals->entries.killed),
					  Int64GetDatum(totals->entries.retired),
					  Int64GetDatum(totals->entries.removed),
					  Int64GetDatum(totals->entries.merged),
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
		ki_sweep_table(RelationGetRelid(rel), &totals);
	else
		sweep_partitions(RelationGetRelid(rel), &totals);
	relation_close(rel, AccessShareLock);
	return totals_as_row(fcinfo, &totals);
}

/*
 * Returns an index's counters, or null if there are none.  Until the extension
 * is updated, it declares only the columns up to last_pass.
 */
Datum
killidx_internal_activity(PG_FUNCTION_ARGS)
{
	int count = KI_COUNT_TOO_OLD + 1;
	Oid types[KI_NUM_COUNTERS];
	Datum values[KI_NUM_COUNTERS];
	bool isnull[KI_NUM_COUNTERS];
	TupleDesc columns;

	if (!ki_counters_attach())
		PG_RETURN_NULL();
	if (get_call_result_type(fcinfo, NULL, &columns) == TYPEFUNC_COMPOSITE)
		count = Min(count, columns->natts);
	for (int i = 0; i < count; i++)
	{
		int64 value = ki_read_counter(PG_GETARG_OID(0), i);

		types[i] = i == KI_COUNT_LAST_PASS ? TIMESTAMPTZOID : INT8OID;
		values[i] = Int64GetDatum(value);
		isnull[i] = i == KI_COUNT_LAST_PASS && value == 0;
	}
	return ki_result_row(fcinfo, types, values, isnull, count);
}

/* The script of release 1.1 names this, and every update from 1.0 runs that. */
Datum
killidx_internal_vacuums(PG_FUNCTION_ARGS)
{
	if (!ki_counters_attach())
		PG_RETURN_NULL();
	PG_RETURN_INT64(ki_read_counter(PG_GETARG_OID(0), KI_COUNT_VACUUMS));
}
