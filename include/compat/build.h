/*
 * build.h
 *	  What an index build needs that differs between server versions.
 */
#ifndef KILLIDX_COMPAT_BUILD_H
#define KILLIDX_COMPAT_BUILD_H

#include "common/relpath.h"
#include "nodes/execnodes.h"
#include "storage/bufpage.h"
#include "utils/tuplesort.h"

/* Can INSERT ... ON CONFLICT run on a table that has a unique killidx? */
#define KI_UNIQUE_ALLOWS_ON_CONFLICT (PG_VERSION_NUM >= 180000)

/* Does tuplesort refuse an index whose access method is not btree? */
#define KI_SORT_REQUIRES_BTREE (PG_VERSION_NUM < 180000)

/*
 * Fills an empty fork, bypassing shared buffers.  Blocks may come in any
 * order, each once, and none may be missing at the end.  A page comes from
 * ki_writer_get_page, and must be put before the next is asked for.
 */
typedef struct KiWriter KiWriter;

extern KiWriter *ki_writer_begin(Relation index, ForkNumber fork);
extern Page ki_writer_get_page(KiWriter *writer);
extern void ki_writer_put_page(KiWriter *writer, BlockNumber block, Page page);
extern void ki_writer_end(KiWriter *writer);

extern bool ki_sort_keeps_tuples(Tuplesortstate *sort);
extern int ki_plan_build_workers(Relation heap, Relation index,
								 const IndexInfo *info);

#endif /* KILLIDX_COMPAT_BUILD_H */
