/*
 * meta.c
 *	  Writes and checks the metapage, and opens an index that has been built.
 */
#include "postgres.h"

#include "utils/plancache.h"

#include "base/counters.h"
#include "format/meta.h"
#include "format/page.h"

static int
read_root_level(const KiIndex *index)
{
	Buffer buffer = ReadBuffer(index->rel, KI_ROOT_BLOCK);
	int level;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	ki_check_root(index, BufferGetPage(buffer));
	level = ki_tail(BufferGetPage(buffer))->kpt_level;
	UnlockReleaseBuffer(buffer);
	return level;
}

/*
 * Like ki_index_describe, for an index that has been built.  The description
 * is cached in the relation, but any invalidation may free that copy, so the
 * caller gets its own.
 */
KiIndex *
ki_index_open(Relation rel)
{
	Size size = ki_index_size(IndexRelationGetNumberOfAttributes(rel));
	KiIndex *index;

	if (rel->rd_amcache != NULL)
		return memcpy(palloc(size), rel->rd_amcache, size);

	(void) ki_counters_attach();
	index = ki_index_describe(rel);
	ki_meta_check(index);
	index->root_level = read_root_level(index);
	rel->rd_amcache =
		memcpy(MemoryContextAlloc(rel->rd_indexcxt, size), index, size);
	return index;
}

/* Like ki_index_open, but also fills in "images", which readers do not need. */
KiIndex *
ki_index_open_for_inserts(Relation rel)
{
	KiIndex *index = ki_index_open(rel);

	if (index->images == KI_IMAGES_UNKNOWN)
	{
		index->images = ki_look_up_images(index);

		/* The look-up may have processed an invalidation. */
		if (rel->rd_amcache != NULL)
			((KiIndex *) rel->rd_amcache)->images = index->images;
	}
	return index;
}

/* With an empty horizon, this is the page that releases before 1.2 wrote. */
void
ki_meta_init(Page page, const KiIndex *index)
{
	KiMeta *meta = (KiMeta *) PageGetContents(page);
	char *end = (char *) &meta->km_build_horizon;

	PageInit(page, BLCKSZ, 0);
	meta->km_magic = KI_MAGIC;
	meta->km_version = index->format;
	if (index->build_horizon.highest != 0)
	{
		meta->km_build_horizon = index->build_horizon;
		end += sizeof(KiHorizon);
	}
	((PageHeader) page)->pd_lower = end - (char *) page;
}

/*
 * Reads the metapage into "index".  Refuses a file that is not ours, or is in a
 * format that we do not know.
 */
void
ki_meta_check(KiIndex *index)
{
	Buffer buffer = ReadBuffer(index->rel, KI_META_BLOCK);
	KiMeta meta;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	meta = *(KiMeta *) PageGetContents(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);

	if (meta.km_magic != KI_MAGIC)
		ki_report_damage(index, KI_META_BLOCK, "not a killidx metapage");
	if (meta.km_version < KI_FORMAT_1 || meta.km_version > KI_NEWEST_FORMAT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("index \"%s\" has unknown killidx format version %u",
						RelationGetRelationName(index->rel), meta.km_version),
				 errdetail("Block %d should name a version from %d to %d.",
						   KI_META_BLOCK, KI_FORMAT_1, KI_NEWEST_FORMAT),
				 errhint(
					 "Install the killidx release that wrote the index, or REINDEX it.")));
	index->format = (int) meta.km_version;
	index->build_horizon = meta.km_build_horizon;
}

/* Does the index have an entry for every row that the snapshot can see? */
bool
ki_index_serves(const KiIndex *index, Snapshot snapshot)
{
	KiSnapshot wrapped = ki_wrap_snapshot(snapshot);

	return snapshot->snapshot_type != SNAPSHOT_MVCC ||
		   !snapshot->takenDuringRecovery ||
		   ki_horizon_is_past(&index->build_horizon, &wrapped);
}

/* Refuses a scan whose plan was made for a newer snapshot than it is run with. */
void
ki_check_snapshot(const KiIndex *index, Snapshot snapshot)
{
	if (ki_index_serves(index, snapshot))
		return;

	ResetPlanCache();
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("canceling statement due to conflict with recovery"),
			errdetail("Index \"%s\" was built after the snapshot was taken.",
					  RelationGetRelationName(index->rel)),
			errhint("Try again, and the query will get another plan."));
}
