/*
 * verify.h
 *	  The verifier's checks.  Each raises an error at the first broken rule.
 */
#ifndef KILLIDX_INSPECT_VERIFY_H
#define KILLIDX_INSPECT_VERIFY_H

#include "inspect/target.h"

/* These take a private copy of a page that has passed ki_check_page. */
extern void ki_verify_layout(const KiIndex *index, Page page);
extern void ki_verify_order(const KiIndex *index, Page page);

extern void ki_verify_tree(KiTarget *target);

/* These compare a sound tree with its table, as a registered snapshot sees it. */
extern void ki_verify_rows(KiTarget *target, Snapshot snapshot);
extern void ki_verify_entries(KiTarget *target, Snapshot snapshot);

#endif /* KILLIDX_INSPECT_VERIFY_H */
