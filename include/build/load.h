/*
 * load.h
 *	  Writes a new tree from entries that arrive in index order.
 */
#ifndef KILLIDX_BUILD_LOAD_H
#define KILLIDX_BUILD_LOAD_H

#include "format/entry.h"

typedef struct KiLoader KiLoader;

extern KiLoader *ki_load_begin(const KiIndex *index, ForkNumber fork);
extern void ki_load_entry(KiLoader *loader, IndexTuple entry);
extern void ki_load_end(KiLoader *loader);

#endif /* KILLIDX_BUILD_LOAD_H */
