/*
 * modify_hook.h
 *	  Sees which rows UPDATE, DELETE and MERGE do away with.
 */
#ifndef KILLIDX_EXEC_MODIFY_HOOK_H
#define KILLIDX_EXEC_MODIFY_HOOK_H

extern void ki_modify_hook_init(void);

#endif /* KILLIDX_EXEC_MODIFY_HOOK_H */
