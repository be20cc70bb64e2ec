/*
 * insert.h
 *	  The aminsert callback.
 */
#ifndef KILLIDX_INSERT_INSERT_H
#define KILLIDX_INSERT_INSERT_H

#include "access/genam.h"
#include "nodes/execnodes.h"

extern bool ki_insert(Relation rel, Datum *values, bool *isnull,
					  ItemPointer tid, Relation heap, IndexUniqueCheck check,
					  bool key_unchanged, IndexInfo *info);

#endif /* KILLIDX_INSERT_INSERT_H */
