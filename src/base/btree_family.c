/*
 * btree_family.c
 *	  Finds the btree operator family that matches a killidx family.
 *
 * Two families order a type alike if they have the same "<" operator and the
 * same comparison function for it.  Names and stored OIDs play no part, so the
 * match survives renaming, a restore and pg_upgrade.
 *
 * The other members may differ: any extension can add operators to btree's
 * family.  The planner checks each operator as it is used (planner/clauses.c),
 * which also spares a new connection from reading whole families.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/btree_family.h"

typedef struct KiFamilyMatch
{
	Oid family;
	Oid type;
	Oid btree_family; /* InvalidOid if there is none */
} KiFamilyMatch;

/* The planner asks about every index column of every query, so we cache. */
static List *known_matches;
static uint64 family_changes;

/* How many of our family's operators does the btree family have too? */
static int
count_shared_operators(Oid family, Oid btree_family)
{
	CatCList *members =
		SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(family));
	int count = 0;

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amop op =
			(Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (op_in_opfamily(op->amopopr, btree_family))
			count++;
	}
	ReleaseSysCacheList(members);
	return count;
}

/*
 * Searches the btree families that contain our "<".  If several order the type
 * as we do, the one that lets the planner use most of our operators wins.
 */
static Oid
find_btree_family(Oid family, Oid type)
{
	Oid less = get_opfamily_member(family, type, type, BTLessStrategyNumber);
	Oid compare = get_opfamily_proc(family, type, type, BTORDER_PROC);
	CatCList *uses = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(less));
	Oid best = InvalidOid;

	for (int i = 0; i < uses->n_members; i++)
	{
		Form_pg_amop op = (Form_pg_amop) GETSTRUCT(&uses->members[i]->tuple);

		if (op->amopmethod != BTREE_AM_OID ||
			op->amopstrategy != BTLessStrategyNumber ||
			get_opfamily_proc(op->amopfamily, type, type, BTORDER_PROC) !=
				compare)
			continue;
		if (!OidIsValid(best) ||
			count_shared_operators(family, op->amopfamily) >
				count_shared_operators(family, best))
			best = op->amopfamily;
	}
	ReleaseSysCacheList(uses);
	return best;
}

/* Syscache callback: a member of some operator family has changed. */
static void
forget_matches(Datum arg, int cache, uint32 hash)
{
	list_free_deep(known_matches);
	known_matches = NIL;
	family_changes++;
}

static void
watch_families(void)
{
	static bool registered;

	if (registered)
		return;
	CacheRegisterSyscacheCallback(AMOPSTRATEGY, forget_matches, (Datum) 0);
	CacheRegisterSyscacheCallback(AMPROCNUM, forget_matches, (Datum) 0);
	registered = true;
}

static void
remember_match(KiFamilyMatch match)
{
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);
	KiFamilyMatch *copy = palloc(sizeof(KiFamilyMatch));

	*copy = match;
	known_matches = lappend(known_matches, copy);
	MemoryContextSwitchTo(caller);
}

/* The btree family that orders "type" as our "family" does, or InvalidOid. */
Oid
ki_btree_family(Oid family, Oid type)
{
	uint64 changes_before = family_changes;
	ListCell *cell;
	Oid found;

	foreach(cell, known_matches)
	{
		const KiFamilyMatch *match = lfirst(cell);

		if (match->family == family && match->type == type)
			return match->btree_family;
	}

	watch_families();
	found = find_btree_family(family, type);

	/* An invalidation during the search may have outdated its result. */
	if (family_changes == changes_before)
		remember_match((KiFamilyMatch){family, type, found});
	return found;
}

/*
 * True if keys that compare equal are always interchangeable, so that they may
 * share a posting list.  This says nothing about INCLUDE columns.  It reads
 * the catalogs, so the caller must hold no page lock.
 */
bool
ki_index_has_equal_images(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid family = ki_btree_family(index->rd_opfamily[i], type);
		Oid proc = get_opfamily_proc(family, type, type, BTEQUALIMAGE_PROC);

		if (!OidIsValid(proc) ||
			!DatumGetBool(OidFunctionCall1Coll(proc, index->rd_indcollation[i],
											   ObjectIdGetDatum(type))))
			return false;
	}
	return true;
}
