/*
 * build.h
 *	  The callbacks that build an index.
 */
#ifndef KILLIDX_BUILD_BUILD_H
#define KILLIDX_BUILD_BUILD_H

#include "access/genam.h"
#include "nodes/execnodes.h"

extern IndexBuildResult *ki_build(Relation heap, Relation rel,
								  IndexInfo *info);
extern void ki_date_concurrent_build(Relation rel);
extern void ki_build_empty(Relation rel);
extern char *ki_build_phase_name(int64 phase);

#endif /* KILLIDX_BUILD_BUILD_H */
