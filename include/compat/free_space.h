/*
 * free_space.h
 *	  What we assume about the layout of a free space map.
 */
#ifndef KILLIDX_COMPAT_FREE_SPACE_H
#define KILLIDX_COMPAT_FREE_SPACE_H

#include "storage/block.h"
#include "utils/relcache.h"

extern bool ki_free_space_map_covers(Relation rel, BlockNumber block);

#endif /* KILLIDX_COMPAT_FREE_SPACE_H */
