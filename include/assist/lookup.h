/*
 * lookup.h
 *	  Answers a btree's lookups of a live row from the killidx.
 */
#ifndef KILLIDX_ASSIST_LOOKUP_H
#define KILLIDX_ASSIST_LOOKUP_H

#include "access/genam.h"

/* The row for which this backend last made an entry in any killidx. */
extern ItemPointerData ki_last_inserted_row;

extern void ki_assisted_rescan(IndexScanDesc scan, ScanKey keys, int nkeys,
							   ScanKey orderbys, int norderbys);
extern bool ki_assisted_get_tuple(IndexScanDesc scan, ScanDirection direction);
extern void ki_assisted_end_scan(IndexScanDesc scan);

#endif /* KILLIDX_ASSIST_LOOKUP_H */
