/*
 * meta.h
 *	  The metapage, which names the index's format and dates its build.
 *
 * A build leaves out rows that were deleted before it.  The server makes sure
 * that no snapshot on the primary misses them, but does not wait for standbys.
 * So the metapage has a horizon that covers the deleters of those rows, and a
 * standby's snapshot may use the index only if it is past that.
 */
#ifndef KILLIDX_FORMAT_META_H
#define KILLIDX_FORMAT_META_H

#include "format/index.h"

#define KI_MAGIC 0x4B494458

/* The contents of block 0, which never change once the index is valid. */
typedef struct KiMeta
{
	uint32 km_magic;
	uint32 km_version;
	KiHorizon km_build_horizon; /* if empty, it lies beyond pd_lower */
} KiMeta;

extern KiIndex *ki_index_open(Relation rel);
extern KiIndex *ki_index_open_for_inserts(Relation rel);
extern void ki_meta_init(Page page, const KiIndex *index);
extern void ki_meta_check(KiIndex *index);
extern bool ki_index_serves(const KiIndex *index, Snapshot snapshot);
extern void ki_check_snapshot(const KiIndex *index, Snapshot snapshot);

#endif /* KILLIDX_FORMAT_META_H */
