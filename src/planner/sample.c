/*
 * sample.c
 *	  Estimates what a scan of a whole index would read.
 *
 * The table's statistics tell how many rows are live, but not whether the
 * entries of the others have been marked, nor whether a snapshot may skip
 * them.  Only the index's pages tell that.  We descend to a few leaves that a
 * scan would not skip, and let each page stand for its unread siblings.
 *
 * This runs during planning.  It writes nothing, takes no predicate lock, and
 * share-locks one page at a time.
 */
#include "postgres.h"

#include "format/meta.h"
#include "planner/sample.h"
#include "tree/link.h"

/* We read at most this many pages on each level. */
#define SAMPLE_PAGES 8

typedef struct KiSample
{
	const KiIndex *index;
	KiSnapshot snapshot;
	KiScanSize size;
} KiSample;

/* The children of one page that were picked. */
typedef struct KiPicks
{
	int count;
	int out_of; /* how many children a scan would visit */
	KiLink links[SAMPLE_PAGES];
} KiPicks;

/* May the snapshot skip what is marked or summarised on this locked page? */
static bool
may_skip(KiSample *sample, Page page)
{
	AssertPageLocked(page);
	return ki_horizon_is_past(&ki_tail(page)->kpt_horizon, &sample->snapshot);
}

static int
count_returned_entries(KiSample *sample, Page leaf)
{
	int skipped = may_skip(sample, leaf) ? ki_tail(leaf)->kpt_marked : 0;

	return Max(ki_page_count(leaf) - skipped, 0);
}

/* Picks up to "budget" of the children that a scan would visit, evenly. */
static KiPicks
pick_children(KiSample *sample, Page page, int budget)
{
	bool skips = may_skip(sample, page);
	OffsetNumber visited[MaxOffsetNumber];
	KiPicks picks = {0};

	Assert(budget >= 1 && budget <= SAMPLE_PAGES);
	for (OffsetNumber at = KI_FIRST_ITEM; at < ki_page_end(page); at++)
	{
		if (!skips || !ki_has_summary_at(page, at))
			visited[picks.out_of++] = at;
	}

	picks.count = Min(picks.out_of, budget);
	for (int i = 0; i < picks.count; i++)
	{
		int middle = (2 * i + 1) * picks.out_of / (2 * picks.count);

		picks.links[i] =
			ki_downlink_child(sample->index, page, visited[middle]);
	}
	return picks;
}

/*
 * Adds a share-locked page and its subtree to the sample, "weight" times over,
 * and releases the page.  Returns false if a page vanished on the way.  Each
 * call goes down a level, so even damage cannot make this recurse for ever.
 */
static bool
sample_subtree(KiSample *sample, Buffer buffer, int budget, double weight)
{
	Page page = BufferGetPage(buffer);
	int level = ki_tail(page)->kpt_level;
	KiPicks picks = {0};

	sample->size.pages += weight;
	if (ki_page_is_leaf(page))
		sample->size.entries += weight * count_returned_entries(sample, page);
	else
		picks = pick_children(sample, page, budget);
	UnlockReleaseBuffer(buffer);

	for (int i = 0; i < picks.count; i++)
	{
		Buffer child =
			ki_follow_link(sample->index, picks.links[i], level - 1, KI_SHARE);

		if (!BufferIsValid(child) ||
			!sample_subtree(sample, child, budget / picks.count,
							weight * picks.out_of / picks.count))
			return false;
	}
	return true;
}

/* Fills in "size", or returns false if a concurrent merge got in the way. */
bool
ki_sample_index(Relation rel, Snapshot snapshot, KiScanSize *size)
{
	KiSample sample = {.index = ki_index_open(rel),
					   .snapshot = ki_wrap_snapshot(snapshot)};
	bool complete =
		sample_subtree(&sample, ki_lock_root(sample.index, KI_SHARE),
					   SAMPLE_PAGES, 1.0);

	AssertNoPageLocked();
	*size = sample.size;
	return complete;
}
