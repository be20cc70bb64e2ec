/*
 * spool.c
 *	  Collects a table's entries and hands them back in index order.
 *
 * For a unique index, the sort itself raises the error when two keys compare
 * equal.  Rows that only old snapshots can see need entries too, but may
 * repeat a key.  They go to a second sort, which is merged in on the way out.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "pgstat.h"

#include "base/btree_family.h"
#include "base/stop_point.h"
#include "build/spool.h"
#include "format/compare.h"

/* The sort of deleted rows gets this fraction of the memory. */
#define DELETED_MEMORY_DIVISOR 32

/* How many entries we take at a time from a sort in memory. */
#define READ_AHEAD 32

/* How much of an entry we prefetch.  Most are no longer than this. */
#define PREFETCH_BYTES 48

/* A sort, and the entries that have left it but not yet the spool. */
typedef struct Stream
{
	Tuplesortstate *sort;
	int batch; /* how many of its entries may be held at once */
	int nready;
	int next;
	IndexTuple ready[READ_AHEAD];
} Stream;

struct KiSpool
{
	Relation heap;
	const KiIndex *index;
	bool parallel;
	int64 entries;
	Stream main;
	Stream deleted; /* for unique indexes; its sort is NULL once drained */
};

/*
 * Returns a private relcache entry that describes the index as a btree with the
 * same order, because btree's families bring sort support and abbreviated keys.
 * It is a shallow copy, and is safe because the fields that tuplesort reads
 * stay in place for as long as the index is open.
 */
static Relation
describe_as_btree(Relation index)
{
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	Relation copy = palloc(sizeof(RelationData));

	*copy = *index;
	copy->rd_opfamily = palloc(nkeys * sizeof(Oid));
	for (int i = 0; i < nkeys; i++)
	{
		Oid own = index->rd_opfamily[i];
		Oid btree = ki_btree_family(own, index->rd_opcintype[i]);

		copy->rd_opfamily[i] = OidIsValid(btree) ? btree : own;
	}
	if (KI_SORT_REQUIRES_BTREE)
	{
		copy->rd_rel =
			memcpy(palloc(CLASS_TUPLE_SIZE), index->rd_rel, CLASS_TUPLE_SIZE);
		copy->rd_rel->relam = BTREE_AM_OID;
	}
	return copy;
}

/* Sorts by key and then TID.  With "unique", a repeated key is an error. */
static Tuplesortstate *
begin_index_sort(Relation heap, Relation index, bool unique, int kilobytes,
				 SortCoordinate coordinate)
{
	return tuplesort_begin_index_btree(heap, describe_as_btree(index), unique,
									   index->rd_index->indnullsnotdistinct,
									   kilobytes, coordinate, TUPLESORT_NONE);
}

KiSpool *
ki_spool_begin(Relation heap, const KiIndex *index, const IndexInfo *info,
			   int kilobytes, SortCoordinateData *coordinates)
{
	KiSpool *spool = palloc0(sizeof(KiSpool));
	int aside = info->ii_Unique ? kilobytes / DELETED_MEMORY_DIVISOR : 0;

	spool->heap = heap;
	spool->index = index;
	spool->parallel = coordinates != NULL;
	spool->main.sort = begin_index_sort(heap, index->rel, info->ii_Unique,
										kilobytes - aside, coordinates);
	if (info->ii_Unique)
		spool->deleted.sort =
			begin_index_sort(heap, index->rel, false, aside,
							 spool->parallel ? &coordinates[1] : NULL);
	return spool;
}

/* The callback of the table scan.  "alive" is false for a deleted row. */
static void
spool_row(Relation rel, ItemPointer tid, Datum *values, bool *isnull,
		  bool alive, void *state)
{
	KiSpool *spool = state;
	Stream *stream =
		alive || spool->deleted.sort == NULL ? &spool->main : &spool->deleted;

	tuplesort_putindextuplevalues(stream->sort, rel, tid, values, isnull);
	spool->entries++;
}

static void
report_phase(KiBuildPhase phase)
{
	if (!IsParallelWorker())
		pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, phase);
}

/* Adds the table's rows, or with "scan" this process's share of them. */
KiSpoolTotals
ki_spool_scan(KiSpool *spool, IndexInfo *info, TableScanDesc scan)
{
	KiSpoolTotals totals;

	report_phase(KI_PHASE_SCAN);
	ki_stop_point(IsParallelWorker() ? "build-worker-scan" : "build-scan");
	totals.rows =
		table_index_build_scan(spool->heap, spool->index->rel, info, true,
							   !IsParallelWorker(), spool_row, spool, scan);
	totals.entries = spool->entries;
	totals.broken_hot_chain = info->ii_BrokenHotChain;
	return totals;
}

static void
sort_stream(const KiSpool *spool, Stream *stream)
{
	tuplesort_performsort(stream->sort);
	stream->batch = !spool->parallel && ki_sort_keeps_tuples(stream->sort) ?
						READ_AHEAD :
						1;
}

void
ki_spool_sort(KiSpool *spool)
{
	report_phase(KI_PHASE_SORT);
	ki_stop_point(IsParallelWorker() ? "build-worker-sort" : "build-sort");
	sort_stream(spool, &spool->main);
	if (spool->deleted.sort != NULL)
		sort_stream(spool, &spool->deleted);

	/* A worker that was given no rows has not checked for a cancel yet. */
	CHECK_FOR_INTERRUPTS();
}

/*
 * A sort in memory moves only pointers, so in sorted order each tuple is a
 * cache miss.  Asking for several at once lets those misses overlap.
 */
static void
read_batch(Stream *stream)
{
	int count;

	Assert(stream->next == stream->nready);
	Assert(stream->batch >= 1 && stream->batch <= READ_AHEAD);
	for (count = 0; count < stream->batch; count++)
	{
		IndexTuple entry = tuplesort_getindextuple(stream->sort, true);

		if (entry == NULL)
			break;
		__builtin_prefetch(entry);
		__builtin_prefetch((char *) entry + PREFETCH_BYTES - 1);
		stream->ready[count] = entry;
	}
	stream->nready = count;
	stream->next = 0;
}

static inline IndexTuple
peek(Stream *stream)
{
	if (stream->next == stream->nready)
		read_batch(stream);
	return stream->nready > 0 ? stream->ready[stream->next] : NULL;
}

static bool
sorts_before(const KiIndex *index, IndexTuple a, IndexTuple b)
{
	KiKey key;
	int order;

	ki_key_from_entry(&key, index, InvalidBlockNumber, a);
	order = ki_compare_columns(index, InvalidBlockNumber, &key, b, key.nterms);
	return order != 0 ? order < 0 : key.tid < ki_tid_number(&b->t_tid);
}

/* Does the next entry belong to a deleted row? */
static pg_noinline bool
deleted_comes_next(KiSpool *spool)
{
	IndexTuple deleted = peek(&spool->deleted);
	IndexTuple other = peek(&spool->main);

	if (deleted == NULL)
	{
		tuplesort_end(spool->deleted.sort);
		spool->deleted.sort = NULL;
		return false;
	}
	return other == NULL || sorts_before(spool->index, deleted, other);
}

/*
 * The next entry, valid until the next call, or NULL at the end.  Comparisons
 * may leak into the current memory context.
 */
IndexTuple
ki_spool_next(KiSpool *spool)
{
	Stream *stream = &spool->main;
	IndexTuple entry;

	if (unlikely(spool->deleted.sort != NULL) && deleted_comes_next(spool))
		stream = &spool->deleted;
	entry = peek(stream);
	stream->next += entry != NULL;
	return entry;
}

void
ki_spool_end(KiSpool *spool)
{
	tuplesort_end(spool->main.sort);
	if (spool->deleted.sort != NULL)
		tuplesort_end(spool->deleted.sort);
	pfree(spool);
}
