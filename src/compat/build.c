/*
 * build.c
 *	  What an index build needs that differs between server versions.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "access/xlogrecord.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 170000
#include "storage/bulk_write.h"
#endif

#include "compat/build.h"

#if PG_VERSION_NUM >= 170000

KiWriter *
ki_writer_begin(Relation index, ForkNumber fork)
{
	return (KiWriter *) smgr_bulk_start_rel(index, fork);
}

Page
ki_writer_get_page(KiWriter *writer)
{
	return (Page) smgr_bulk_get_buf((BulkWriteState *) writer);
}

void
ki_writer_put_page(KiWriter *writer, BlockNumber block, Page page)
{
	smgr_bulk_write((BulkWriteState *) writer, block, (BulkWriteBuffer) page,
					true);
}

void
ki_writer_end(KiWriter *writer)
{
	smgr_bulk_finish((BulkWriteState *) writer);
}

#else

#if PG_VERSION_NUM >= 160000
#define allocate_pages(count) \
	palloc_aligned((Size) BLCKSZ *(count), PG_IO_ALIGN_SIZE, MCXT_ALLOC_ZERO)
#define file_of(rel) (&(rel)->rd_locator)
#else
#define allocate_pages(count) palloc0((Size) BLCKSZ *(count))
#define file_of(rel) (&(rel)->rd_node)
#endif

/* As many pages as one WAL record can hold. */
#define BATCH_PAGES XLR_MAX_BLOCK_ID

struct KiWriter
{
	Relation index;
	ForkNumber fork;
	bool logged;
	BlockNumber file_blocks;
	char *zeros; /* one page, followed by the batch's */
	int npages;
	Page pages[BATCH_PAGES];
	BlockNumber blocks[BATCH_PAGES];
};

KiWriter *
ki_writer_begin(Relation index, ForkNumber fork)
{
	KiWriter *writer = palloc0(sizeof(KiWriter));

	writer->index = index;
	writer->fork = fork;
	writer->logged = fork == INIT_FORKNUM || RelationNeedsWAL(index);
	writer->zeros = allocate_pages(1 + BATCH_PAGES);
	for (int i = 0; i < BATCH_PAGES; i++)
		writer->pages[i] = writer->zeros + (Size) BLCKSZ * (i + 1);
	return writer;
}

/*
 * Writes one page, filling any gap before it with zeros.  We sync a logged fork
 * ourselves at the end, and leave any other to the checkpointer.
 */
static void
write_block(KiWriter *writer, BlockNumber block, Page page)
{
	SMgrRelation file = RelationGetSmgr(writer->index);

	PageSetChecksumInplace(page, block);
	if (block < writer->file_blocks)
		smgrwrite(file, writer->fork, block, page, writer->logged);
	for (; writer->file_blocks <= block; writer->file_blocks++)
		smgrextend(file, writer->fork, writer->file_blocks,
				   writer->file_blocks == block ? page : writer->zeros,
				   writer->logged);
}

static void
write_batch(KiWriter *writer)
{
	if (writer->logged)
		log_newpages(file_of(writer->index), writer->fork, writer->npages,
					 writer->blocks, writer->pages, true);
	for (int i = 0; i < writer->npages; i++)
		write_block(writer, writer->blocks[i], writer->pages[i]);
	writer->npages = 0;
}

Page
ki_writer_get_page(KiWriter *writer)
{
	if (writer->npages == BATCH_PAGES)
		write_batch(writer);
	return writer->pages[writer->npages];
}

void
ki_writer_put_page(KiWriter *writer, BlockNumber block, Page page)
{
	Assert(writer->npages < BATCH_PAGES);
	Assert(page == writer->pages[writer->npages]);
	writer->blocks[writer->npages++] = block;
}

void
ki_writer_end(KiWriter *writer)
{
	write_batch(writer);

	/*
	 * A checkpoint since our WAL records cannot have flushed these pages, which
	 * bypassed shared buffers.  Recovery would start after the records, so the
	 * file must be on disk before we commit.
	 */
	if (writer->logged)
		smgrimmedsync(RelationGetSmgr(writer->index), writer->fork);
	pfree(writer->zeros);
	pfree(writer);
}

#endif

/*
 * Does a tuple from this finished sort outlive the call for the next?  The
 * interface does not promise it, but on all our versions a sort that fits in
 * memory hands out its own copies and keeps them to the end.
 */
bool
ki_sort_keeps_tuples(Tuplesortstate *sort)
{
	TuplesortInstrumentation stats;

	tuplesort_get_stats(sort, &stats);
	return stats.sortMethod == SORT_TYPE_QUICKSORT &&
		   stats.spaceType == SORT_SPACE_TYPE_MEMORY;
}

/* How many workers should a build ask for? */
int
ki_plan_build_workers(Relation heap, Relation index, const IndexInfo *info)
{
#if PG_VERSION_NUM >= 170000
	return info->ii_ParallelWorkers;
#else
	/* Planning may evaluate index expressions, which TRUNCATE must avoid. */
	if (RelationGetNumberOfBlocks(heap) == 0)
		return 0;
	return plan_create_index_workers(RelationGetRelid(heap),
									 RelationGetRelid(index));
#endif
}
