/*
 * policy.h
 *	  Decides when a btree is worth assisting.
 */
#ifndef KILLIDX_ASSIST_POLICY_H
#define KILLIDX_ASSIST_POLICY_H

#include "assist/pair.h"

/* A key with this many entries in the btree is hot. */
#define KI_HOT_ENTRIES 8

/* An insert that takes more buffer accesses may have met a hot key. */
#define KI_COSTLY_INSERT 12

extern bool ki_assist_keys;

extern void ki_policy_init(KiPair *pair);
extern bool ki_should_assist(KiPair *pair, Relation heap);
extern void ki_note_hot_key(KiPair *pair, int64 cost);
extern void ki_note_entry_read(KiPair *pair);
extern void ki_note_attempt(KiPair *pair, bool was_useful);

#endif /* KILLIDX_ASSIST_POLICY_H */
