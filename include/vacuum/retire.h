/*
 * retire.h
 *	  Has VACUUM retire the entries that it cannot remove.
 */
#ifndef KILLIDX_VACUUM_RETIRE_H
#define KILLIDX_VACUUM_RETIRE_H

#include "access/genam.h"

extern void ki_retire_deleted_rows(const IndexVacuumInfo *info);

#endif /* KILLIDX_VACUUM_RETIRE_H */
