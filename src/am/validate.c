/*
 * validate.c
 *	  Checks and dependencies for the members of operator classes.
 *
 * A family is sound if any two of its types can be compared, by all five
 * operators and by a comparison function.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/amvalidate.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "am/validate.h"
#include "base/btree_family.h"

typedef struct KiFamilyCheck
{
	Oid family;
	List *types; /* every type that the class or a member names */
	bool valid;
} KiFamilyCheck;

/* amvalidate reports all faults, at level INFO. */
static void
report_fault(KiFamilyCheck *check, const char *fault)
{
	ObjectAddress family;

	ObjectAddressSet(family, OperatorFamilyRelationId, check->family);
	ereport(INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("%s %s", getObjectDescription(&family, false), fault));
	check->valid = false;
}

static void
add_types(KiFamilyCheck *check, Oid left, Oid right)
{
	check->types = list_append_unique_oid(check->types, left);
	check->types = list_append_unique_oid(check->types, right);
}

/* The server has already rejected numbers out of range and ORDER BY uses. */
static void
check_operators(KiFamilyCheck *check)
{
	CatCList *members =
		SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(check->family));

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amop op =
			(Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		add_types(check, op->amoplefttype, op->amoprighttype);
		if (!check_amop_signature(op->amopopr, BOOLOID, op->amoplefttype,
								  op->amoprighttype))
			report_fault(check,
						 psprintf("has operator %s with the wrong signature",
								  format_operator(op->amopopr)));
	}
	ReleaseSysCacheList(members);
}

static void
check_functions(KiFamilyCheck *check)
{
	CatCList *members =
		SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(check->family));

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amproc proc =
			(Form_pg_amproc) GETSTRUCT(&members->members[i]->tuple);

		add_types(check, proc->amproclefttype, proc->amprocrighttype);
		if (!check_amproc_signature(proc->amproc, INT4OID, true, 2, 2,
									proc->amproclefttype,
									proc->amprocrighttype))
			report_fault(check,
						 psprintf("has function %s with the wrong signature",
								  format_procedure(proc->amproc)));
	}
	ReleaseSysCacheList(members);
}

static bool
has_all_operators(Oid family, Oid left, Oid right)
{
	for (int16 strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
	{
		if (!OidIsValid(get_opfamily_member(family, left, right, strategy)))
			return false;
	}
	return true;
}

static void
check_comparable(KiFamilyCheck *check, Oid left, Oid right)
{
	const char *missing;

	if (!has_all_operators(check->family, left, right))
		missing = "operators";
	else if (!OidIsValid(
				 get_opfamily_proc(check->family, left, right, BTORDER_PROC)))
		missing = "a comparison function";
	else
		return;

	report_fault(check, psprintf("lacks %s for (%s, %s)", missing,
								 format_type_be(left), format_type_be(right)));
}

/* The amvalidate callback. */
bool
ki_validate_opclass(Oid opclass)
{
	KiFamilyCheck check = {
		.family = get_opclass_family(opclass),
		.types = list_make1_oid(get_opclass_input_type(opclass)),
		.valid = true,
	};
	ListCell *left;
	ListCell *right;

	check_operators(&check);
	check_functions(&check);
	foreach(left, check.types)
	{
		foreach(right, check.types)
			check_comparable(&check, lfirst_oid(left), lfirst_oid(right));
	}
	return check.valid;
}

/*
 * The amadjustmembers callback.  An index cannot work without the members for
 * its class's own type, so those are tied to the class.  Others may be dropped.
 */
void
ki_adjust_members(Oid family, Oid opclass, List *operators, List *functions)
{
	Oid method = get_index_am_oid(KI_METHOD_NAME, false);
	ListCell *cell;

	/* Make a class that this command is creating visible. */
	if (OidIsValid(opclass))
		CommandCounterIncrement();

	foreach(cell, list_concat_copy(operators, functions))
	{
		OpFamilyMember *member = lfirst(cell);
		Oid type = member->lefttype;
		Oid owner;

		if (type != member->righttype)
			owner = InvalidOid;
		else if (OidIsValid(opclass) &&
				 get_opclass_input_type(opclass) == type)
			owner = opclass;
		else
			owner = opclass_for_family_datatype(method, family, type);

		member->ref_is_hard = OidIsValid(owner);
		member->ref_is_family = !OidIsValid(owner);
		member->refobjid = OidIsValid(owner) ? owner : family;
	}
}
