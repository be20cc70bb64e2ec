/*
 * vacuum.h
 *	  Runs the server's VACUUM on a table when that pays.
 */
#ifndef KILLIDX_CLEANER_VACUUM_H
#define KILLIDX_CLEANER_VACUUM_H

#include "utils/relcache.h"

#include "cleaner/queue.h"

extern bool ki_vacuum_is_enabled(void);
extern TimestampTz ki_vacuum_if_due(KiJob *job, const char *name);
extern void ki_recall_truncation(KiJob *job, Relation heap);

#endif /* KILLIDX_CLEANER_VACUUM_H */
