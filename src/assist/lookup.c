/*
 * lookup.c
 *	  Answers a btree's lookups of a live row from the killidx.
 *
 * ON CONFLICT and logical replication scan the btree for one key under a dirty
 * snapshot, and stop at the first live row.  A foreign key's check may do the same
 * under an ordinary snapshot.  We hand out first such a row that the killidx
 * finds, which we call a hit, and only then the btree's other entries.  So it is
 * always the btree that says that there is no row.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "assist/finder.h"
#include "assist/lookup.h"
#include "assist/policy.h"
#include "base/stop_point.h"
#include "compat/foreign_key.h"
#include "compat/index_scan.h"
#include "heap/chain.h"

/*
 * A hot row is often replaced between the reading of its entry and the fetch.
 * We search the killidx up to this many times before we turn to the btree.
 */
#define MAX_SEARCHES 4

/* Rows that this transaction has deleted cannot be marked, and may be many. */
#define MAX_CANDIDATES 64

/* Our state for one scan, in a memory context of its own below the scan's. */
typedef struct Lookup
{
	dlist_node link;
	MemoryContextCallback on_free;
	IndexScanDesc scan;
	KiPair *pair;
	Datum values[INDEX_MAX_KEYS];
	KiFinder *finder; /* NULL if there are no more hits to come */
	int searches;
	int candidates;
	ItemPointerData newest; /* the first candidate of the last search */
	int nhits;
	ItemPointerData hits[MAX_SEARCHES];
	ItemPointerData new_row; /* ki_last_inserted_row, if it was handed out */
} Lookup;

ItemPointerData ki_last_inserted_row;

static dlist_head lookups = DLIST_STATIC_INIT(lookups);

static bool
is_dirty_scan(IndexScanDesc scan)
{
	return scan->xs_snapshot->snapshot_type == SNAPSHOT_DIRTY;
}

/* Does the caller go only forward, and not mind the order of a key's entries? */
static bool
is_lookup(IndexScanDesc scan)
{
	return is_dirty_scan(scan) || ki_scan_checks_foreign_key(scan);
}

/* Returns NULL for a scan that we leave alone, or that began unwrapped. */
static Lookup *
lookup_of(IndexScanDesc scan)
{
	dlist_iter iter;

	dlist_foreach(iter, &lookups)
	{
		Lookup *lookup = dlist_container(Lookup, link, iter.cur);

		if (lookup->scan == scan)
			return lookup;
	}
	return NULL;
}

/*
 * Is there one equality for each column?  A dirty scan's values must have the
 * columns' own types, since recheck_new_row takes them for those of an entry.
 */
static bool
asks_for_one_key(IndexScanDesc scan, const ScanKeyData *keys)
{
	Relation btree = scan->indexRelation;

	if (keys == NULL || scan->xs_want_itup || scan->heapRelation == NULL ||
		scan->numberOfKeys != IndexRelationGetNumberOfKeyAttributes(btree))
		return false;
	for (int i = 0; i < scan->numberOfKeys; i++)
	{
		if (keys[i].sk_flags != 0 || keys[i].sk_attno != i + 1 ||
			keys[i].sk_strategy != BTEqualStrategyNumber ||
			(is_dirty_scan(scan) && OidIsValid(keys[i].sk_subtype)) ||
			keys[i].sk_collation != btree->rd_indcollation[i])
			return false;
	}
	return true;
}

/* Also runs after an error, when the server has released the finder's pins. */
static void
unlink_lookup(void *argument)
{
	dlist_delete(&((Lookup *) argument)->link);
}

static void
begin_lookup(IndexScanDesc scan, KiPair *pair, ScanKey keys, bool assist)
{
	MemoryContext context =
		AllocSetContextCreate(GetMemoryChunkContext(scan), "killidx lookup",
							  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Lookup *lookup = palloc0(sizeof(Lookup));

	lookup->scan = scan;
	lookup->pair = pair;
	for (int i = 0; i < scan->numberOfKeys; i++)
		lookup->values[i] = keys[i].sk_argument;
	lookup->on_free =
		(MemoryContextCallback){.func = unlink_lookup, .arg = lookup};
	MemoryContextRegisterResetCallback(context, &lookup->on_free);
	dlist_push_head(&lookups, &lookup->link);

	if (assist)
		lookup->finder =
			ki_finder_begin(pair, scan->heapRelation, keys,
							is_dirty_scan(scan) ? InvalidSnapshot :
												  scan->xs_snapshot);
	MemoryContextSwitchTo(caller);
}

static void
end_finder(Lookup *lookup)
{
	if (lookup->finder != NULL)
		ki_finder_end(lookup->finder);
	lookup->finder = NULL;
}

static void
end_lookup(IndexScanDesc scan)
{
	Lookup *lookup = lookup_of(scan);

	if (lookup == NULL)
		return;
	end_finder(lookup);
	MemoryContextDelete(GetMemoryChunkContext(lookup));
}

static bool
was_a_hit(Lookup *lookup, ItemPointer tid)
{
	for (int i = 0; i < lookup->nhits; i++)
	{
		if (ItemPointerEquals(&lookup->hits[i], tid))
			return true;
	}
	return false;
}

/*
 * A row that another transaction is still inserting is no hit.  It may have no
 * entry in the btree yet, and be waiting there for us.
 */
static bool
candidate_is_hit(Lookup *lookup)
{
	KiFinder *finder = lookup->finder;

	return finder->is_live && !TransactionIdIsValid(finder->dirty.xmin) &&
		   !was_a_hit(lookup, &finder->root) && ki_finder_slot_has_key(finder);
}

/* Begins a search.  Returns false if that could find nothing new. */
static bool
first_candidate(Lookup *lookup)
{
	KiFinder *finder = lookup->finder;

	if (lookup->searches == MAX_SEARCHES)
		return false;
	if (lookup->searches++ > 0)
		ki_finder_restart(finder);
	if (!ki_finder_next(finder, NULL) ||
		(lookup->nhits == 0 &&
		 ItemPointerCompare(&finder->root, &lookup->newest) == 0))
		return false;
	lookup->newest = finder->root;
	return true;
}

/* Leaves the finder on a hit, if there is one. */
static bool
find_hit(Lookup *lookup)
{
	while (first_candidate(lookup))
	{
		do
		{
			if (candidate_is_hit(lookup))
				return true;
			if (++lookup->candidates == MAX_CANDIDATES)
				return false;
		} while (ki_finder_next(lookup->finder, NULL));
	}
	return false;
}

/*
 * Returns false, having ended the finder, when there are no more hits.  A hit was
 * live when our snapshot was taken or later, so no other row can get its TID.
 */
static bool
next_hit(Lookup *lookup)
{
	if (!find_hit(lookup))
	{
		ki_note_attempt(lookup->pair, false);
		end_finder(lookup);
		return false;
	}
	lookup->hits[lookup->nhits++] = lookup->finder->root;
	lookup->scan->xs_heaptid = lookup->finder->root;
	lookup->scan->xs_recheck = false;

	/*
	 * A foreign key's check is sure to see this row, and may wait for it.  It must
	 * not hold the killidx meanwhile, which it would not have locked by itself.
	 */
	if (!is_dirty_scan(lookup->scan))
		end_finder(lookup);
	elog(DEBUG2, "killidx found a row for \"%s\"",
		 RelationGetRelationName(lookup->pair->btree));
	return true;
}

/* The btree's next entry that was not handed out as a hit. */
static bool
next_entry(IndexScanDesc scan, Lookup *lookup, ScanDirection direction)
{
	KiPair *pair = ki_assist_keys ? ki_pair_of(scan->indexRelation) : NULL;

	while (ki_btree->amgettuple(scan, direction))
	{
		if (pair != NULL)
			ki_note_entry_read(pair);
		if (lookup == NULL || !was_a_hit(lookup, &scan->xs_heaptid))
			return true;

		/* The request was about the entry before, and this one may be live. */
		scan->kill_prior_tuple = false;
	}
	return false;
}

/*
 * A process that rechecks by scan has inserted a possible duplicate, and its
 * scan has now found no other live row.  But a scan misses a row that is updated
 * under it.  The server counts on that update's own check to find the duplicate,
 * and an assisted update makes none.  So we have the btree check the new row
 * properly, which raises the usual error if need be.  The row is known only by its
 * TID, so we may check one needlessly, which does no harm.
 */
static void
recheck_new_row(Lookup *lookup)
{
	Relation btree = lookup->scan->indexRelation;
	Relation heap = lookup->scan->heapRelation;
	bool isnull[INDEX_MAX_KEYS];

	if (!ki_process_rechecks_by_scan() || !is_dirty_scan(lookup->scan) ||
		!ItemPointerIsValid(&lookup->new_row) ||
		!btree->rd_index->indimmediate ||
		!ki_row_is_visible(heap, lookup->new_row, SnapshotSelf))
		return;
	for (int i = 0; i < INDEX_MAX_KEYS; i++)
		isnull[i] = i >= lookup->scan->numberOfKeys;
	ki_btree->aminsert(btree, lookup->values, isnull, &lookup->new_row, heap,
					   UNIQUE_CHECK_EXISTING, false, BuildIndexInfo(btree));
}

/* The amrescan of a wrapped btree. */
void
ki_assisted_rescan(IndexScanDesc scan, ScanKey keys, int nkeys,
				   ScanKey orderbys, int norderbys)
{
	KiPair *pair;
	bool assist;

	ki_btree->amrescan(scan, keys, nkeys, orderbys, norderbys);
	if (!is_lookup(scan))
		return;
	end_lookup(scan);
	pair = ki_pair_of(scan->indexRelation);
	if (pair == NULL)
		return;
	pair->entries_read = 0;
	if (!asks_for_one_key(scan, keys))
		return;
	assist = ki_should_assist(pair, scan->heapRelation);
	if (assist || ki_process_rechecks_by_scan())
		begin_lookup(scan, pair, keys, assist);
}

/* The amgettuple of a wrapped btree. */
bool
ki_assisted_get_tuple(IndexScanDesc scan, ScanDirection direction)
{
	Lookup *lookup;

	if (!is_lookup(scan))
		return ki_btree->amgettuple(scan, direction);
	lookup = lookup_of(scan);
	if (lookup == NULL)
		return next_entry(scan, NULL, direction);

	if (!(lookup->finder != NULL && next_hit(lookup)) &&
		!next_entry(scan, lookup, direction))
	{
		recheck_new_row(lookup);
		return false;
	}
	if (ItemPointerCompare(&scan->xs_heaptid, &ki_last_inserted_row) == 0)
		lookup->new_row = scan->xs_heaptid;
	ki_stop_point("assist-before-fetch");
	return true;
}

/* The amendscan of a wrapped btree.  The scan's snapshot may be gone. */
void
ki_assisted_end_scan(IndexScanDesc scan)
{
	end_lookup(scan);
	ki_btree->amendscan(scan);
}
