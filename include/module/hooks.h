/*
 * hooks.h
 *	  The server's hooks and callbacks that several folders share.
 */
#ifndef KILLIDX_MODULE_HOOKS_H
#define KILLIDX_MODULE_HOOKS_H

extern void ki_hooks_init(void);

#endif /* KILLIDX_MODULE_HOOKS_H */
