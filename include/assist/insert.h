/*
 * insert.h
 *	  Spares a btree the duplicate check for an update that kept its key.
 */
#ifndef KILLIDX_ASSIST_INSERT_H
#define KILLIDX_ASSIST_INSERT_H

#include "access/genam.h"
#include "nodes/execnodes.h"

extern bool ki_assisted_insert(Relation btree, Datum *values, bool *isnull,
							   ItemPointer tid, Relation heap,
							   IndexUniqueCheck check, bool unchanged,
							   IndexInfo *info);

#endif /* KILLIDX_ASSIST_INSERT_H */
