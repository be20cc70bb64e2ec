/*
 * meta.h
 *	  The metapage, which names the index's format.
 */
#ifndef KILLIDX_FORMAT_META_H
#define KILLIDX_FORMAT_META_H

#include "format/index.h"

#define KI_MAGIC 0x4B494458
#define KI_FORMAT_VERSION 1

/* The contents of block 0, which never change. */
typedef struct KiMeta
{
	uint32 km_magic;
	uint32 km_version;
} KiMeta;

extern KiIndex *ki_index_open(Relation rel);
extern void ki_meta_init(Page page);
extern void ki_meta_check(const KiIndex *index);

#endif /* KILLIDX_FORMAT_META_H */
