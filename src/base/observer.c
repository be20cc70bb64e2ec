/*
 * observer.c
 *	  The slot in which the cleaner installs its callbacks.
 */
#include "postgres.h"

#include "base/observer.h"

const KiObserver *ki_observer = NULL;
KiLeafId ki_last_leaf_read;
