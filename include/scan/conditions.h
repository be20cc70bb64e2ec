/*
 * conditions.h
 *	  A scan's conditions, in the form that the search needs.
 *
 * Each column up to the last that has a condition gets a rule: either a sorted
 * set of values or a range, which may be open.  What a rule cannot express is
 * a filter, tried on every entry that the rules let through.  Everything is in
 * index order, so "low" comes first even in a DESC column.
 */
#ifndef KILLIDX_SCAN_CONDITIONS_H
#define KILLIDX_SCAN_CONDITIONS_H

#include "access/skey.h"

#include "format/key.h"

/* A scan's "backward" flag is also the side that it starts from. */
#define KI_LOW 0
#define KI_HIGH 1

typedef struct KiEdge
{
	bool present;
	bool inclusive;
	KiTerm term;

	/* A row comparison goes on into the following columns. */
	int nmore;
	const KiTerm *more;
	bool more_inclusive;
} KiEdge;

typedef struct KiRule
{
	int nvalues;	 /* zero for a range */
	KiTerm *values;	 /* distinct and sorted; IS NULL is a set of one */
	KiTerm only;	 /* room for a set of one */
	KiEdge edges[2]; /* a set has only those of row comparisons */
} KiRule;

/* Holds if the strategy does for any of the terms, or for them as a row. */
typedef struct KiFilter
{
	StrategyNumber strategy; /* stored value on the left, in SQL's order */
	int column;
	const int *row_columns; /* one for each term, or NULL if not a row */
	const KiTerm *terms;
	int nterms;
} KiFilter;

typedef struct KiConditions
{
	const KiIndex *index;
	bool impossible;
	bool contiguous; /* all that is between the two ends passes the rules */
	bool skips; /* some column before the last has a range, or no condition */
	int nrules;
	KiRule *rules;
	int nfilters;
	KiFilter *filters;
	KiKey ends[2]; /* no match lies outside these */

	MemoryContext scan_context; /* for the whole scan */
	MemoryContext
		rescan_context; /* until the next rescan; NULL until needed */
	List *comparators;	/* for arguments of other types */
} KiConditions;

extern void ki_conditions_init(KiConditions *conditions, const KiIndex *index,
							   int nkeys);
extern void ki_conditions_set(KiConditions *conditions, ScanKey keys,
							  int nkeys);
extern void ki_conditions_free(KiConditions *conditions);

#endif /* KILLIDX_SCAN_CONDITIONS_H */
