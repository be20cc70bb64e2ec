/*
 * index.h
 *	  What every operation needs to know about an index: its columns and how
 *	  they compare.  Also reports of damage.
 */
#ifndef KILLIDX_FORMAT_INDEX_H
#define KILLIDX_FORMAT_INDEX_H

#include "fmgr.h"
#include "storage/bufpage.h"
#include "utils/rel.h"

#include "base/assertions.h"
#include "format/horizon.h"

#define KI_META_BLOCK 0
#define KI_ROOT_BLOCK 1

/* The formats of an index's file.  format/page.h says how they differ. */
#define KI_FORMAT_1 1
#define KI_FORMAT_2 2
#define KI_NEWEST_FORMAT KI_FORMAT_2

/* The one support function of an operator class. */
#define KI_COMPARE_PROC 1

/* How a stored value is compared.  All but the last avoid a function call. */
typedef enum KiCompareKind
{
	KI_COMPARE_INT32,
	KI_COMPARE_INT64,
	KI_COMPARE_INT16,
	KI_COMPARE_UINT32,
	KI_COMPARE_UINT8,
	KI_COMPARE_UUID,
	KI_COMPARE_BYTES, /* bytea, and text in the "C" collation */
	KI_COMPARE_TEXT,  /* other text: equal bytes need no call */
	KI_COMPARE_ENUM,  /* equal OIDs need no call */
	KI_COMPARE_CALL
} KiCompareKind;

#define KI_IS_INTEGER_KIND(kind) ((kind) <= KI_COMPARE_UINT8)

/* Compares a column's stored values with arguments of one type. */
typedef struct KiComparator
{
	uint8 kind;			 /* KiCompareKind of the stored value */
	uint8 argument_kind; /* and of an integer argument */
	bool descending;
	bool nulls_first;
	Oid argument_type;
	Oid collation;
	FmgrInfo *function; /* called as function(stored, argument) */
} KiComparator;

typedef struct KiColumn
{
	int16 length;	 /* as in pg_attribute */
	uint8 alignment; /* in bytes */
	bool by_value;
	KiComparator comparator; /* with its own type; key columns only */
} KiColumn;

/* Whether equal keys are identical, so that they may share a stored copy. */
typedef enum KiImages
{
	KI_IMAGES_UNKNOWN, /* only writers look it up */
	KI_IMAGES_EQUAL,
	KI_IMAGES_MAY_DIFFER
} KiImages;

typedef struct KiIndex
{
	Relation rel;
	int format;	  /* as in the metapage; for a build, the one to write */
	int ncolumns; /* with the INCLUDE columns */
	int nkeys;
	KiImages images;
	int plain_info; /* t_info of entries with no null, if all are alike; or -1 */
	int root_level;			 /* when last seen; for estimates only */
	BlockNumber table_size;	 /* when last seen: see insert/growth.c */
	KiHorizon build_horizon; /* as in the metapage */
	KiColumn columns[FLEXIBLE_ARRAY_MEMBER];
} KiIndex;

static inline Size
ki_index_size(int ncolumns)
{
	return offsetof(KiIndex, columns) + ncolumns * sizeof(KiColumn);
}

extern void ki_format_init(void);
extern KiIndex *ki_index_describe(Relation rel);
extern KiImages ki_look_up_images(const KiIndex *index);
extern void ki_comparator_init(KiComparator *comparator, const KiIndex *index,
							   int column, Oid argument_type);

extern void ki_report_damage(const KiIndex *index, BlockNumber block,
							 const char *format, ...) pg_attribute_printf(3, 4)
	__attribute__((noreturn, cold));

#endif /* KILLIDX_FORMAT_INDEX_H */
