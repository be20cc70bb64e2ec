/*
 * guards.h
 *	  Refuses a new index that would not compare its keys as btree does.
 */
#ifndef KILLIDX_BUILD_GUARDS_H
#define KILLIDX_BUILD_GUARDS_H

#include "nodes/pg_list.h"

extern bool ki_check_opclasses;

extern void ki_guards_init(void);
extern void ki_check_new_relation(Oid relation);
extern void ki_check_default_opclass(Oid table, Oid type);
extern void ki_check_named_opclass(List *name);

#endif /* KILLIDX_BUILD_GUARDS_H */
