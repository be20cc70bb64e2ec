/*
 * budget.h
 *	  What a statement may spend on upkeep, in buffer accesses.
 *
 * Upkeep is what a scan does to the index for the sake of later scans.  A scan
 * earns credit by the work that it has to do in any case, and upkeep stops when
 * the credit is used up.  What is left undone stays for a later scan.
 */
#ifndef KILLIDX_BASE_BUDGET_H
#define KILLIDX_BASE_BUDGET_H

#include "executor/instrument.h"

typedef struct KiBudget
{
	int64 credit; /* negative if the last step cost more than was left */
} KiBudget;

/* For callers whose job upkeep is: VACUUM, the cleaner, and a full leaf. */
#define KI_UNLIMITED_BUDGET ((KiBudget){PG_INT64_MAX / 2})

static inline void
ki_budget_earn(KiBudget *budget, int64 accesses)
{
	budget->credit += accesses;
}

static inline void
ki_budget_spend(KiBudget *budget, int64 accesses)
{
	budget->credit -= accesses;
}

static inline bool
ki_budget_is_spent(const KiBudget *budget)
{
	return budget->credit <= 0;
}

/* This backend's buffer accesses so far, as EXPLAIN (BUFFERS) counts them. */
static inline int64
ki_buffer_accesses(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
		   pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

#endif /* KILLIDX_BASE_BUDGET_H */
