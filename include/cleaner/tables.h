/*
 * tables.h
 *	  Which tables have killidx indexes.
 */
#ifndef KILLIDX_CLEANER_TABLES_H
#define KILLIDX_CLEANER_TABLES_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

extern List *ki_indexes_of(Relation heap);
extern bool ki_table_is_watched(Oid table);
extern List *ki_watched_tables(void);

#endif /* KILLIDX_CLEANER_TABLES_H */
