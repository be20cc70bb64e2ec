/*
 * meta.h
 *	  The metapage, which names the index's format.
 */
#ifndef KILLIDX_FORMAT_META_H
#define KILLIDX_FORMAT_META_H

#include "format/index.h"

#define KI_MAGIC 0x4B494458

/* The contents of block 0, which never change. */
typedef struct KiMeta
{
	uint32 km_magic;
	uint32 km_version;
} KiMeta;

extern KiIndex *ki_index_open(Relation rel);
extern KiIndex *ki_index_open_for_inserts(Relation rel);
extern void ki_meta_init(Page page, int format);
extern void ki_meta_check(KiIndex *index);

#endif /* KILLIDX_FORMAT_META_H */
