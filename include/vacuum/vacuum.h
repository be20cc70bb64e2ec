/*
 * vacuum.h
 *	  The ambulkdelete and amvacuumcleanup callbacks.
 */
#ifndef KILLIDX_VACUUM_VACUUM_H
#define KILLIDX_VACUUM_VACUUM_H

#include "access/genam.h"

extern IndexBulkDeleteResult *ki_bulk_delete(IndexVacuumInfo *info,
											 IndexBulkDeleteResult *stats,
											 IndexBulkDeleteCallback callback,
											 void *callback_state);
extern IndexBulkDeleteResult *ki_vacuum_cleanup(IndexVacuumInfo *info,
												IndexBulkDeleteResult *stats);

#endif /* KILLIDX_VACUUM_VACUUM_H */
