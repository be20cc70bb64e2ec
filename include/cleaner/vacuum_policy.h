/*
 * vacuum_policy.h
 *	  Decides whether a VACUUM of a table would pay.
 */
#ifndef KILLIDX_CLEANER_VACUUM_POLICY_H
#define KILLIDX_CLEANER_VACUUM_POLICY_H

#include "utils/relcache.h"

#include "cleaner/vacuum_queue.h"

extern bool ki_vacuum_is_enabled(void);
extern bool ki_table_allows_vacuum(Relation heap);
extern void ki_age_dead_rows(KiDeadRows *rows, Relation heap);
extern void ki_review_for_vacuum(Oid table);

#endif /* KILLIDX_CLEANER_VACUUM_POLICY_H */
