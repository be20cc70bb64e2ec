/*
 * growth.c
 *	  Has cached plans made again when their table has doubled.
 *
 * A table of a page or two is rightly read sequentially.  But beside an old
 * snapshot it can grow a thousandfold before the next ANALYZE, and a prepared
 * statement would go on reading all of it.  Inserts see the table's block
 * numbers, so they tell every backend when it reaches 8 pages, 16, 32 and so on.
 *
 * Each backend speaks once for each size, at the first entry that it inserts
 * there.  So it does not matter which rows a partial index takes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "storage/sinval.h"
#include "storage/standby.h"
#include "utils/inval.h"

#include "base/settings.h"
#include "format/index.h"
#include "insert/growth.h"

/* Below this many pages, no index beats a sequential scan. */
#define FIRST_SIZE 8

/* The last of those sizes that a table of so many pages has reached, or zero. */
static inline BlockNumber
size_reached(BlockNumber pages)
{
	return pages < FIRST_SIZE ? 0 : pg_prevpower2_32(pages);
}

/*
 * The table stays large even if this transaction aborts, so the message goes at
 * once and not at commit, to standbys too.  A backend must be ready for a
 * relation's invalidation at any time, since a full queue sends it for all.
 */
static void
invalidate_plans(Relation heap)
{
	SharedInvalidationMessage message = {0};

	message.rc.id = SHAREDINVALRELCACHE_ID;
	message.rc.dbId = MyDatabaseId;
	message.rc.relId = RelationGetRelid(heap);
	SendSharedInvalidMessages(&message, 1);
	if (XLogStandbyInfoActive() && RelationNeedsWAL(heap))
		LogStandbyInvalidations(1, &message, false);
	AcceptInvalidationMessages();
}

/* Called for each new entry, with the heap block of its row. */
void
ki_notice_growth(Relation index, Relation heap, BlockNumber block)
{
	KiIndex *cached = index->rd_amcache;
	BlockNumber size = size_reached(block + 1);
	BlockNumber measured;
	bool has_grown;

	if (cached == NULL || size == cached->table_size || !ki_prefer_index)
		return;
	AssertNoPageLocked();

	/* Plans were made again when VACUUM or ANALYZE last measured the table. */
	measured = size_reached((BlockNumber) heap->rd_rel->relpages);

	/* A low block is either free space or a sign of truncation. */
	if (size < cached->table_size && cached->table_size > measured)
		size = size_reached(RelationGetNumberOfBlocks(heap));

	has_grown = size > Max(cached->table_size, measured);
	cached->table_size = size;
	if (has_grown)
		invalidate_plans(heap);
}
