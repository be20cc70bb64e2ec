/*
 * recent.c
 *	  Remembers in which buffer this backend last found a heap block.
 */
#include "postgres.h"

#include "heap/recent.h"

Buffer ki_recent_buffers[KI_RECENT_SLOTS];
