/*
 * observer.c
 *	  The variable through which the lower layers reach the cleaner.
 */
#include "postgres.h"

#include "base/observer.h"

const KiObserver *ki_observer = NULL;
