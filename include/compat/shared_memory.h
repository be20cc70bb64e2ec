/*
 * shared_memory.h
 *	  Shared memory for a library that is not preloaded.
 */
#ifndef KILLIDX_COMPAT_SHARED_MEMORY_H
#define KILLIDX_COMPAT_SHARED_MEMORY_H

extern void *ki_try_named_memory(const char *name, Size size,
								 void (*initialize)(void *));

#endif /* KILLIDX_COMPAT_SHARED_MEMORY_H */
