/*
 * read.h
 *	  Reads one leaf into a batch.
 */
#ifndef KILLIDX_SCAN_READ_H
#define KILLIDX_SCAN_READ_H

#include "scan/state.h"

extern void ki_read_leaf(KiScan *scan, Page page, KiSpot start, KiKey *key);

#endif /* KILLIDX_SCAN_READ_H */
