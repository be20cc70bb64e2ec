/*
 * run_hook.h
 *	  Finds the plan node of a scan that has proved long, and makes it a page scan.
 */
#ifndef KILLIDX_EXEC_RUN_HOOK_H
#define KILLIDX_EXEC_RUN_HOOK_H

extern void ki_run_hook_init(void);

#endif /* KILLIDX_EXEC_RUN_HOOK_H */
