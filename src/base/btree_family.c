/*
 * btree_family.c
 *	  The btree operator families that killidx's families mirror.
 *
 * Twins are matched by their members and never by name or by a stored OID, so
 * the match survives renaming, a restore and pg_upgrade.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/btree_family.h"

typedef struct KiTwinKey
{
	Oid family;
	Oid type;
} KiTwinKey;

typedef struct KiTwin
{
	KiTwinKey key;
	Oid family;			  /* InvalidOid if there is no twin */
	bool interchangeable; /* the cross-type members agree too */
} KiTwin;

/* The planner asks about every index column of every query. */
static HTAB *twins;
static bool twins_are_current;

/* Do both families compare "left" with "right" by the same function? */
static bool
same_comparison(Oid family, Oid other, Oid left, Oid right)
{
	return get_opfamily_proc(family, left, right, BTORDER_PROC) ==
		   get_opfamily_proc(other, left, right, BTORDER_PROC);
}

static bool
same_ordering(Oid family, Oid other, Oid type)
{
	for (int16 strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
	{
		if (get_opfamily_member(family, type, type, strategy) !=
			get_opfamily_member(other, type, type, strategy))
			return false;
	}
	return same_comparison(family, other, type, type);
}

/* Is every operator of "other" in "family" too, with the same meaning? */
static bool
has_operators_of(Oid family, Oid other)
{
	CatCList *members =
		SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(other));
	bool found = true;

	for (int i = 0; found && i < members->n_members; i++)
	{
		Form_pg_amop op =
			(Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);
		Oid left = op->amoplefttype;
		Oid right = op->amoprighttype;

		found = get_opfamily_member(family, left, right, op->amopstrategy) ==
					op->amopopr &&
				same_comparison(family, other, left, right);
	}
	ReleaseSysCacheList(members);
	return found;
}

/* Search the btree families that have our "<" for the closest match. */
static KiTwin
find_twin(KiTwinKey key)
{
	KiTwin twin = {.key = key};
	Oid less = get_opfamily_member(key.family, key.type, key.type,
								   BTLessStrategyNumber);
	CatCList *uses = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(less));

	for (int i = 0; !twin.interchangeable && i < uses->n_members; i++)
	{
		Form_pg_amop op = (Form_pg_amop) GETSTRUCT(&uses->members[i]->tuple);

		if (op->amopmethod != BTREE_AM_OID ||
			!same_ordering(key.family, op->amopfamily, key.type))
			continue;
		twin.interchangeable = has_operators_of(key.family, op->amopfamily);
		if (twin.interchangeable || !OidIsValid(twin.family))
			twin.family = op->amopfamily;
	}
	ReleaseSysCacheList(uses);
	return twin;
}

static void
forget_twins(Datum arg, int cache, uint32 hash)
{
	twins_are_current = false;
}

static void
reset_twins(void)
{
	HASHCTL control = {.keysize = sizeof(KiTwinKey),
					   .entrysize = sizeof(KiTwin)};
	HTAB *empty =
		hash_create("killidx twins", 16, &control, HASH_ELEM | HASH_BLOBS);

	if (twins != NULL)
		hash_destroy(twins);
	else
	{
		CacheRegisterSyscacheCallback(AMOPSTRATEGY, forget_twins, (Datum) 0);
		CacheRegisterSyscacheCallback(AMPROCNUM, forget_twins, (Datum) 0);
	}
	twins = empty;
	twins_are_current = true;
}

/* The result is valid until the next call. */
static const KiTwin *
lookup_twin(Oid family, Oid type)
{
	KiTwinKey key = {family, type};
	KiTwin *entry;

	if (!twins_are_current)
		reset_twins();

	entry = hash_search(twins, &key, HASH_FIND, NULL);
	if (entry == NULL)
	{
		/* Search first, so that an error leaves no half-made entry. */
		KiTwin twin = find_twin(key);

		entry = hash_search(twins, &key, HASH_ENTER, NULL);
		*entry = twin;
	}
	return entry;
}

/*
 * The btree family that orders "type" with the same operators and comparison
 * function as our "family" does, or InvalidOid.
 */
Oid
ki_btree_family(Oid family, Oid type)
{
	return lookup_twin(family, type)->family;
}

/*
 * Likewise, but only if our family also has all the twin's other operators,
 * so that any condition matched against the twin can be executed by us.
 */
Oid
ki_interchangeable_btree_family(Oid family, Oid type)
{
	const KiTwin *twin = lookup_twin(family, type);

	return twin->interchangeable ? twin->family : InvalidOid;
}

/*
 * May one of two equal keys stand for the other?  This says nothing about
 * INCLUDE columns.
 */
bool
ki_index_has_equal_images(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid twin = ki_btree_family(index->rd_opfamily[i], type);
		Oid proc = get_opfamily_proc(twin, type, type, BTEQUALIMAGE_PROC);

		if (!OidIsValid(proc) ||
			!DatumGetBool(OidFunctionCall1Coll(proc, index->rd_indcollation[i],
											   ObjectIdGetDatum(type))))
			return false;
	}
	return true;
}

/* For use inside ereport(). */
int
ki_errhint_sync_opclasses(void)
{
	return errhint("Run killidx_sync_opclasses() as a superuser to give "
				   "killidx the operator classes that btree has.");
}

/*
 * Raise an error if btree has a default class for "type" and we have none, or
 * would fall back on that of another type to which it can be cast.  citext
 * would get text's, and with it case-sensitive uniqueness.
 */
void
ki_check_default_opclass(Oid table, Oid type)
{
	Oid theirs = GetDefaultOpClass(type, BTREE_AM_OID);
	Oid ours =
		GetDefaultOpClass(type, get_index_am_oid(KI_METHOD_NAME, false));

	if (!OidIsValid(theirs))
		return;
	if (OidIsValid(ours) &&
		(get_opclass_input_type(ours) == get_opclass_input_type(theirs) ||
		 get_opclass_input_type(ours) == getBaseType(type)))
		return;

	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("data type %s has no default operator class for access "
				   "method \"%s\"",
				   format_type_be_qualified(type), KI_METHOD_NAME),
			OidIsValid(ours) ?
				errdetail("The index on \"%s\" would compare its values as "
						  "type %s.",
						  get_rel_name(table),
						  format_type_be(get_opclass_input_type(ours))) :
				0,
			ki_errhint_sync_opclasses());
}

/*
 * The pattern classes compare bytes, yet hold the ordinary "=" of their type.
 * The server makes this check only for btree's.
 */
static void
check_pattern_collation(Relation index, int column)
{
	Oid collation = index->rd_indcollation[column];
	Oid function =
		index_getprocid(index, (AttrNumber) (column + 1), BTORDER_PROC);

	if ((function == F_BTTEXT_PATTERN_CMP ||
		 function == F_BTBPCHAR_PATTERN_CMP) &&
		OidIsValid(collation) && !get_collation_isdeterministic(collation))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("column %d of index \"%s\" cannot have both a pattern operator class and a nondeterministic collation",
						column + 1, RelationGetRelationName(index)),
				 errhint(
					 "Use the default operator class, or add COLLATE \"C\".")));
}

/*
 * Refuse to build a new index in which a column got another type's class by
 * default.  Any class but the default was asked for, and is accepted.  Naming
 * the default one does not help: pg_dump would leave the name out again.
 */
void
ki_check_opclasses(Relation heap, Relation index)
{
	Oid index_oid = RelationGetRelid(index);

	/* A class created since must not make TRUNCATE or VACUUM FULL fail. */
	if (ReindexIsProcessingIndex(index_oid))
		return;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		/* Our classes have no storage type, so this is the column's own. */
		Oid type = TupleDescAttr(RelationGetDescr(index), i)->atttypid;

		check_pattern_collation(index, i);
		if (type != index->rd_opcintype[i] &&
			get_index_column_opclass(index_oid, i + 1) ==
				GetDefaultOpClass(type, index->rd_rel->relam))
			ki_check_default_opclass(RelationGetRelid(heap), type);
	}
}
