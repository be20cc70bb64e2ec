/*
 * tables.h
 *	  Which tables have killidx indexes.
 */
#ifndef KILLIDX_CLEANER_TABLES_H
#define KILLIDX_CLEANER_TABLES_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

extern List *ki_indexes_of(Relation heap);
extern bool ki_table_has_index(Oid table, Oid *toast);
extern void ki_forget_table(Oid table);
extern List *ki_indexed_tables(void);
extern Relation ki_open_heap(Oid table);
extern char *ki_qualified_name(Relation heap);

#endif /* KILLIDX_CLEANER_TABLES_H */
