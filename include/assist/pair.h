/*
 * pair.h
 *	  Pairs a unique btree with the killidx that has the same definition.
 */
#ifndef KILLIDX_ASSIST_PAIR_H
#define KILLIDX_ASSIST_PAIR_H

#include "access/amapi.h"
#include "access/transam.h"
#include "utils/rel.h"

/* What we know of a wrapped btree.  It lives as long as its relcache entry. */
typedef struct KiPair
{
	Relation btree; /* the hash key */
	Oid table;
	Oid killidx; /* InvalidOid if no valid one matches now */
	RegProcedure equals[INDEX_MAX_KEYS]; /* each column's equality function */

	/* These belong to policy.c. */
	FullTransactionId hot_until;
	int64 patience;
	int64 useless_attempts;
	int64 entries_read;
} KiPair;

/* btree's own callbacks.  They are set before any index is wrapped. */
extern const IndexAmRoutine *ki_btree;

extern bool ki_pair_indexes(Relation heap);
extern void ki_restore_lost_pairs(void);
extern void ki_invalidate_pairs(Oid table);
extern KiPair *ki_pair_of(Relation btree);
extern Relation ki_open_paired_killidx(const KiPair *pair, Relation heap);

#endif /* KILLIDX_ASSIST_PAIR_H */
