/*
 * arguments.h
 *	  Turns the arguments of scan keys into terms, and orders them.
 */
#ifndef KILLIDX_SCAN_ARGUMENTS_H
#define KILLIDX_SCAN_ARGUMENTS_H

#include "scan/conditions.h"

/* How to compare two arguments for one column, in index order. */
typedef struct KiArgumentOrder
{
	bool as_integers;
	FmgrInfo function;
} KiArgumentOrder;

extern MemoryContext ki_rescan_context(KiConditions *conditions);
extern void ki_forget_comparators(KiConditions *conditions);
extern void ki_term_from_key(KiTerm *term, KiConditions *conditions,
							 ScanKey key);
extern int ki_terms_from_array(KiTerm **terms, KiConditions *conditions,
							   ScanKey key);
extern int ki_restate_set(KiTerm **terms, int count, KiConditions *conditions,
						  int column);
extern bool ki_restate_bound(KiTerm *term, const KiConditions *conditions,
							 int column, int side);
extern bool ki_find_argument_order(KiArgumentOrder *order,
								   KiConditions *conditions, int column,
								   const KiTerm *left, const KiTerm *right);
extern int ki_compare_arguments(const void *left, const void *right,
								void *order);

#endif /* KILLIDX_SCAN_ARGUMENTS_H */
