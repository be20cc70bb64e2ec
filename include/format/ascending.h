/*
 * ascending.h
 *	  Tells how steadily the inserts into a page have been ascending.
 */
#ifndef KILLIDX_FORMAT_ASCENDING_H
#define KILLIDX_FORMAT_ASCENDING_H

#include "format/page.h"

extern void ki_track_insert(Page page, OffsetNumber offset);
extern int ki_ascending_score(Page page);

#endif /* KILLIDX_FORMAT_ASCENDING_H */
