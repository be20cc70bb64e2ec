/*
 * abbrev.c
 *	  Abbreviated keys: 64-bit values that sort like the first key column.
 */
#include "postgres.h"

#include "port/pg_bswap.h"
#include "utils/uuid.h"

#include "format/abbrev.h"

static inline KiAbbrev
abbreviate_bytes(const char *bytes, Size length)
{
	KiAbbrev abbrev = 0;

	if (length >= sizeof(abbrev))
		memcpy(&abbrev, bytes, sizeof(abbrev));
	else
		memcpy(&abbrev, bytes, length);
	return pg_ntoh64(abbrev);
}

static KiAbbrev
abbreviate_varlena(Datum value)
{
	struct varlena *plain = PG_DETOAST_DATUM_PACKED(value);
	KiAbbrev abbrev =
		abbreviate_bytes(VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));

	if ((Pointer) plain != DatumGetPointer(value))
		pfree(plain);
	return abbrev;
}

/* Returns false if the key, or its kind of value, cannot be abbreviated. */
bool
ki_abbreviate_key(const KiIndex *index, const KiKey *key, KiAbbrev *abbrev)
{
	const KiTerm *term = &key->terms[0];
	KiCompareKind kind = index->columns[0].comparator.kind;

	if (key->nterms == 0 || term->isnull || term->comparator->kind != kind)
		return false;

	if (KI_IS_INTEGER_KIND(kind))
		*abbrev = (KiAbbrev) term->number ^ (KiAbbrev) PG_INT64_MIN;
	else if (kind == KI_COMPARE_UUID)
		*abbrev = abbreviate_bytes(DatumGetPointer(term->value), UUID_LEN);
	else if (kind == KI_COMPARE_BYTES)
		*abbrev = abbreviate_varlena(term->value);
	else
		return false;

	if (term->comparator->descending)
		*abbrev = ~*abbrev;
	return true;
}

/* Zero if the separator has no columns, or their kind cannot be abbreviated. */
KiAbbrev
ki_abbreviate_separator(const KiIndex *index, Page page, OffsetNumber offset)
{
	IndexTuple separator = ki_item(index, page, offset).tuple;
	KiAbbrev abbrev;
	KiKey key;

	ki_key_from_tuple(&key, index, ki_page_block(page), separator,
					  Min(1, ki_separator_ncolumns(index, separator)),
					  KI_TID_BEFORE_ALL);
	if (key.nterms > 0 && key.terms[0].isnull)
		return key.terms[0].comparator->nulls_first ? 0 : KI_ABBREV_MAX;
	return ki_abbreviate_key(index, &key, &abbrev) ? abbrev : 0;
}
