/*
 * growth.h
 *	  Has cached plans made again when their table has doubled.
 */
#ifndef KILLIDX_INSERT_GROWTH_H
#define KILLIDX_INSERT_GROWTH_H

#include "storage/block.h"
#include "utils/relcache.h"

extern void ki_notice_growth(Relation index, Relation heap, BlockNumber block);

#endif /* KILLIDX_INSERT_GROWTH_H */
