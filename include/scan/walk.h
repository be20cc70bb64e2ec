/*
 * walk.h
 *	  Takes a scan from leaf to leaf.
 */
#ifndef KILLIDX_SCAN_WALK_H
#define KILLIDX_SCAN_WALK_H

#include "scan/state.h"

extern void ki_cursor_reset(KiCursor *cursor);
extern void ki_cursor_copy(KiCursor *to, const KiCursor *from);
extern Buffer ki_visit_next_leaf(KiScan *scan);

#endif /* KILLIDX_SCAN_WALK_H */
