/*
 * modify_hook.h
 *	  Sees which rows UPDATE, DELETE and MERGE do away with.
 */
#ifndef KILLIDX_EXEC_MODIFY_HOOK_H
#define KILLIDX_EXEC_MODIFY_HOOK_H

#include "executor/execdesc.h"

extern void ki_watch_modifications(QueryDesc *query);

#endif /* KILLIDX_EXEC_MODIFY_HOOK_H */
