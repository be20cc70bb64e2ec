/*
 * observer.c
 *	  The variables through which the lower layers reach the cleaner.
 */
#include "postgres.h"

#include "base/observer.h"

const KiObserver *ki_observer = NULL;
KiLeafId ki_last_leaf_read;
