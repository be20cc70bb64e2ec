/*
 * row_bound.c
 *	  Carries a row comparison to the scan where the executor will not.
 *
 * Before PostgreSQL 18 only a btree is given (a, b) > (x, y).  The planner
 * (planner/clauses.c) keeps it as a filter, and scans with what it implies:
 *
 *		a >= ANY (killidx_row_bound('{5,1,2}', x, y))
 *
 * The function returns the array {x}, so the condition means a >= x to whoever
 * evaluates it or reasons from it.  But an array says where its elements begin,
 * and in the gap before them we put the scan keys that 18 would have made.  The
 * scan uses those, and so omits only rows that the filter would reject.
 *
 * Other arrays can have a gap too, so ours also holds a random number that only
 * this backend knows.  SQL cannot call the function, so its result is never
 * stored, and lasts exactly as long as the arguments that it points to.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "scan/row_bound.h"

/* Where the one element would begin, after the header and the null bitmap. */
#define GAP_START ARR_OVERHEAD_WITHNULLS(1, 1)

typedef struct Gap
{
	uint64 secret;
	ScanKey row;
} Gap;

#define GAP_END (GAP_START + MAXALIGN(sizeof(Gap)))

/* Zero until this backend makes its first array, which from 18 on is never. */
static uint64 secret = 0;

PG_FUNCTION_INFO_V1(killidx_row_bound);

/* The array of the one value in "key", with a gap before it. */
static ArrayType *
make_array_with_gap(ScanKey key)
{
	bool isnull = (key->sk_flags & SK_ISNULL) != 0;
	int one = 1;
	int16 length;
	bool by_value;
	char alignment;
	ArrayType *plain;
	ArrayType *array;
	Size element_size;

	get_typlenbyvalalign(key->sk_subtype, &length, &by_value, &alignment);
	plain = construct_md_array(&key->sk_argument, &isnull, 1, &one, &one,
							   key->sk_subtype, length, by_value, alignment);
	element_size = ARR_SIZE(plain) - ARR_DATA_OFFSET(plain);

	array = palloc0(GAP_END + element_size);
	memcpy(array, plain, ARR_OVERHEAD_NONULLS(1));
	SET_VARSIZE(array, GAP_END + element_size);
	array->dataoffset = GAP_END;
	*ARR_NULLBITMAP(array) = !isnull;
	memcpy(ARR_DATA_PTR(array), ARR_DATA_PTR(plain), element_size);
	return array;
}

/*
 * The first argument is an int2[] of the strategy and each member's column.  The
 * others are the members, each labelled with the type that its operator takes.
 */
Datum
killidx_row_bound(PG_FUNCTION_ARGS)
{
	int nkeys = PG_NARGS(); /* the row's header, and then its members */
	ScanKey keys = palloc0(nkeys * sizeof(ScanKeyData));
	const int16 *shape;
	ArrayType *array;

	/* SQL can pass a null for the one argument that is declared. */
	if (nkeys < 2)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("only the planner can call %s", KI_ROW_BOUND_FUNCTION));
	shape = (int16 *) ARR_DATA_PTR(PG_GETARG_ARRAYTYPE_P(0));

	for (int i = 1; i < nkeys; i++)
	{
		keys[i].sk_flags = SK_ROW_MEMBER | (PG_ARGISNULL(i) ? SK_ISNULL : 0);
		keys[i].sk_attno = shape[i];
		keys[i].sk_subtype = get_fn_expr_argtype(fcinfo->flinfo, i);
		keys[i].sk_argument = PG_GETARG_DATUM(i);
		if (!PG_ARGISNULL(i) && get_typlen(keys[i].sk_subtype) == -1)
			keys[i].sk_argument = PointerGetDatum(PG_GETARG_VARLENA_P(i));
	}
	keys[nkeys - 1].sk_flags |= SK_ROW_END;
	keys[0].sk_flags = SK_ROW_HEADER;
	keys[0].sk_strategy = shape[0];
	keys[0].sk_attno = keys[1].sk_attno;
	keys[0].sk_argument = PointerGetDatum(&keys[1]);

	if (secret == 0 && !pg_strong_random(&secret, sizeof(secret)))
		elog(ERROR, "could not generate a random number");
	array = make_array_with_gap(&keys[1]);
	*(Gap *) ((char *) array + GAP_START) = (Gap){secret, keys};
	PG_RETURN_ARRAYTYPE_P(array);
}

/* The row comparison that a non-null key carries, or else the key itself. */
ScanKey
ki_carried_row(ScanKey key)
{
	ArrayType *array = (ArrayType *) DatumGetPointer(key->sk_argument);
	Gap gap;

	if (secret == 0 || !(key->sk_flags & SK_SEARCHARRAY) ||
		VARATT_IS_EXTENDED(array) || array->dataoffset != GAP_END)
		return key;

	/* An array from a table may be less strictly aligned than ours. */
	memcpy(&gap, (char *) array + GAP_START, sizeof(Gap));
	return gap.secret == secret ? gap.row : key;
}
