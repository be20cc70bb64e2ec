/*
 * open.h
 *	  Opens a relation for work that must not queue for a lock.
 */
#ifndef KILLIDX_BASE_OPEN_H
#define KILLIDX_BASE_OPEN_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

extern Relation ki_open_without_waiting(Oid relation, LOCKMODE mode);

#endif /* KILLIDX_BASE_OPEN_H */
