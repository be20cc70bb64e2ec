/*
 * policy.c
 *	  Decides when a btree is worth assisting.
 *
 * Assistance costs a few buffer accesses, and saves one for each old version of
 * the key.  So a btree works alone until this backend sees it go through many
 * versions.  It is then assisted until those can be removed, or until so many
 * updates of cold keys have followed that stopping is the better bet.
 *
 * Nothing here bears on correctness.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "assist/policy.h"

/* A snapshot that this many transactions have followed counts as old. */
#define OLD_SNAPSHOT_AGE 64

/* The fewest updates of cold keys, in a row, that end assistance. */
#define LEAST_PATIENCE 32

bool ki_assist_keys = true;

static FullTransactionId
transactions_ago(int count)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());

	return FullTransactionIdFromU64(next - count);
}

/*
 * A new connection has seen nothing yet.  Beside an old snapshot it assumes that
 * keys are hot, since finding out would cost it a visit to every version.
 */
void
ki_policy_init(KiPair *pair)
{
	pair->hot_until = transactions_ago(OLD_SNAPSHOT_AGE);
	pair->patience = LEAST_PATIENCE;
}

bool
ki_should_assist(KiPair *pair, Relation heap)
{
	if (!ki_assist_keys || !FullTransactionIdIsValid(pair->hot_until))
		return false;
	if (pair->cold_updates < pair->patience &&
		!GlobalVisCheckRemovableFullXid(heap, pair->hot_until))
		return true;
	pair->hot_until = InvalidFullTransactionId;
	return false;
}

/*
 * The btree has gone through many versions of a key, at about this cost in
 * buffer accesses.  We will put up with as many cold updates before we risk that
 * again, so a hot key that is seldom met still adds only a constant to each.
 */
void
ki_note_hot_key(KiPair *pair, int64 cost)
{
	pair->hot_until = transactions_ago(1);
	pair->patience = Max(cost, LEAST_PATIENCE);
	pair->cold_updates = 0;
}

void
ki_note_assisted_update(KiPair *pair, bool was_hot)
{
	pair->cold_updates = was_hot ? 0 : pair->cold_updates + 1;
}
