/*
 * foreign_key.h
 *	  Recognises the checks of foreign keys that bypass the planner.
 */
#ifndef KILLIDX_COMPAT_FOREIGN_KEY_H
#define KILLIDX_COMPAT_FOREIGN_KEY_H

#include "access/genam.h"

/* Is given the referenced table, which is locked. */
typedef void (*KiKeyCheckCallback)(Oid table);

extern void ki_call_before_key_checks(KiKeyCheckCallback callback);
extern bool ki_scan_checks_foreign_key(IndexScanDesc scan);

#endif /* KILLIDX_COMPAT_FOREIGN_KEY_H */
