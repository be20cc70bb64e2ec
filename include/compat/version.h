/*
 * version.h
 *	  How the planner and the access method interface differ by server version.
 */
#ifndef KILLIDX_COMPAT_VERSION_H
#define KILLIDX_COMPAT_VERSION_H

#include "utils/guc.h"

/* Minor releases before November 2024 lack this flag. */
#ifndef GUC_ALLOW_IN_PARALLEL
#define GUC_ALLOW_IN_PARALLEL 0
#endif

/* Code that exists only from a given version on. */
#if PG_VERSION_NUM >= 160000
#define KI_SINCE_16(code) code
#else
#define KI_SINCE_16(code)
#endif

#if PG_VERSION_NUM >= 170000
#define KI_SINCE_17(code) code
#else
#define KI_SINCE_17(code)
#endif

#if PG_VERSION_NUM >= 180000
#define KI_SINCE_18(code) code
#else
#define KI_SINCE_18(code)
#endif

/* The last argument of the functions that begin a scan, from version 19 on. */
#if PG_VERSION_NUM >= 190000
#define KI_NO_SCAN_FLAGS , SO_NONE
#else
#define KI_NO_SCAN_FLAGS
#endif

/* The arguments that tell ShmemInitHash a fixed number of entries. */
#if PG_VERSION_NUM >= 190000
#define KI_SHMEM_HASH_SIZE(entries) (entries)
#else
#define KI_SHMEM_HASH_SIZE(entries) (entries), (entries)
#endif

/* Does the executor hand row comparisons to methods other than btree? */
#define KI_EXECUTOR_PASSES_ROW_KEYS (PG_VERSION_NUM >= 180000)

/* Does btcostestimate() expect the index to skip over leading columns? */
#define KI_BTREE_PRICES_SKIP_SCANS (PG_VERSION_NUM >= 180000)

/* The parameters of amestimateparallelscan. */
#if PG_VERSION_NUM >= 180000
#define KI_PARALLEL_ESTIMATE_PARAMS Relation index, int nkeys, int norderbys
#elif PG_VERSION_NUM >= 170000
#define KI_PARALLEL_ESTIMATE_PARAMS int nkeys, int norderbys
#else
#define KI_PARALLEL_ESTIMATE_PARAMS void
#endif

/* An amtranslatecmptype: our strategies are numbered like comparison types. */
#if PG_VERSION_NUM >= 180000
#include "access/cmptype.h"
#include "access/stratnum.h"

static inline StrategyNumber
ki_strategy_for_comparison(CompareType comparison, Oid family)
{
	if (comparison < COMPARE_LT || comparison > COMPARE_GT)
		return InvalidStrategy;
	return (StrategyNumber) comparison;
}
#endif

#if PG_VERSION_NUM >= 170000
#define ki_estimate_array_length(root, array) \
	estimate_array_length(root, array)
#else
#define ki_estimate_array_length(root, array) estimate_array_length(array)
#endif

#endif /* KILLIDX_COMPAT_VERSION_H */
