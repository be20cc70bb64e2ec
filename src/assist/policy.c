/*
 * policy.c
 *	  Decides when a btree is worth assisting.
 *
 * Assistance costs a few buffer accesses, and saves one for each old version of
 * the key.  So a btree works alone until this backend sees it go through many
 * versions.  It is then assisted until those can be removed, or until so many
 * attempts in a row have saved nothing that stopping is the better bet.
 *
 * Nothing here bears on correctness.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "assist/policy.h"

/* A snapshot that this many transactions have followed counts as old. */
#define OLD_SNAPSHOT_AGE 64

/* The fewest useless attempts, in a row, that end assistance. */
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
	if (pair->useless_attempts < pair->patience &&
		!GlobalVisCheckRemovableFullXid(heap, pair->hot_until))
		return true;
	pair->hot_until = InvalidFullTransactionId;
	return false;
}

/*
 * The btree has gone through many versions of a key, at about this cost in
 * buffer accesses.  We will put up with as many useless attempts before we risk
 * that again, so a hot key that is seldom met adds only a constant to each.
 */
void
ki_note_hot_key(KiPair *pair, int64 cost)
{
	pair->hot_until = transactions_ago(1);
	pair->patience = Max(cost, LEAST_PATIENCE);
	pair->useless_attempts = 0;
}

/* The same for a lookup, which learns its cost an entry at a time. */
void
ki_note_entry_read(KiPair *pair)
{
	if (++pair->entries_read == KI_HOT_ENTRIES)
		ki_note_hot_key(pair, pair->entries_read);
	pair->patience = Max(pair->patience, pair->entries_read);
}

void
ki_note_attempt(KiPair *pair, bool was_useful)
{
	pair->useless_attempts = was_useful ? 0 : pair->useless_attempts + 1;
}
