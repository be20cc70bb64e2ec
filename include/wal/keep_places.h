/*
 * keep_places.h
 *	  Puts the items of a leaf that was laid out afresh back where they were.
 */
#ifndef KILLIDX_WAL_KEEP_PLACES_H
#define KILLIDX_WAL_KEEP_PLACES_H

#include "format/entry.h"

extern void ki_keep_places(Page page, Page old);

#endif /* KILLIDX_WAL_KEEP_PLACES_H */
