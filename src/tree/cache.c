/*
 * cache.c
 *	  Descends through private copies of internal pages.
 *
 * Such a descent takes no pin and no lock until the leaf.  It knows nothing of
 * summaries, whose flags in a copy cannot be trusted.
 *
 * Beside each copy are its separators' abbreviated keys (format/abbrev.h).  They
 * narrow the search to the separators that abbreviate like the key, and the two
 * around a leaf tell roughly where on it the key will be.
 */
#include "postgres.h"

#include "base/stop_point.h"
#include "tree/cache.h"
#include "tree/copies.h"
#include "tree/search.h"

/* After this many descents, a statement may use more memory for copies. */
#define MANY_DESCENTS 200

typedef struct Descent
{
	const KiTreeCache *cache;
	KiCopies *copies;
	const KiKey *key;
	bool backward;
	bool has_abbrev;
	KiAbbrev abbrev;
} Descent;

/*
 * Copies the page behind a link, or the root if there is none.  Returns NULL if
 * the copy has not been earned.  If the link is out of date it returns NULL too,
 * and has then dropped all the copies.
 */
static KiCopy *
fetch_copy(const Descent *descent, const KiLink *link, int level)
{
	const KiIndex *index = descent->cache->index;
	KiCopy *copy = NULL;
	Buffer buffer;

	if (!ki_pay_for_copy(descent->copies,
						 descent->cache->descents == MANY_DESCENTS))
		return NULL;

	buffer = link == NULL ? ki_lock_root(index, KI_SHARE) :
							ki_follow_link(index, *link, level, KI_SHARE);
	if (BufferIsValid(buffer) && !ki_page_is_leaf(BufferGetPage(buffer)) &&
		!ki_key_is_past_page(index, BufferGetPage(buffer), descent->key,
							 descent->backward))
		copy = ki_make_copy(descent->copies, index, BufferGetPage(buffer));
	else
		ki_drop_all_copies(descent->copies);
	ki_release(buffer);
	return copy;
}

/* Counts the sorted keys that are below this one, with no branch to mispredict. */
static inline int
count_below(const KiAbbrev *abbrevs, int count, KiAbbrev abbrev)
{
	const KiAbbrev *base = abbrevs;

	for (; count > 1; count -= count / 2)
		base = base[count / 2 - 1] < abbrev ? base + count / 2 : base;
	return (int) (base - abbrevs) + (count == 1 && *base < abbrev);
}

static int
choose_child(const Descent *descent, const KiCopy *copy)
{
	int low = 1;
	int high = copy->count;

	if (descent->has_abbrev)
	{
		low +=
			count_below(copy->abbrevs + 1, copy->count - 1, descent->abbrev);
		if (low == copy->count || copy->abbrevs[low] != descent->abbrev)
			return low - 1;
		if (descent->abbrev != KI_ABBREV_MAX)
			high = low + count_below(copy->abbrevs + low, copy->count - low,
									 descent->abbrev + 1);
	}
	return ki_choose_child_among(descent->cache->index, copy->page,
								 descent->key, descent->backward,
								 KI_FIRST_ITEM + low, KI_FIRST_ITEM + high) -
		   KI_FIRST_ITEM;
}

/* Returns where the level-1 copy for the key is kept, or NULL. */
static KiCopy **
find_bottom_copy(const Descent *descent)
{
	KiCopy **place = &descent->copies->root;
	const KiLink *link = NULL;

	for (int level = 0;;)
	{
		KiCopy *copy =
			*place != NULL ? *place : fetch_copy(descent, link, level);
		KiCopiedChild *child;

		if (copy == NULL)
			return NULL;
		*place = copy;
		if (copy->level == 1)
			return place;

		child = &copy->children[choose_child(descent, copy)];
		place = &child->copy;
		link = &child->link;
		level = copy->level - 1;
	}
}

static Buffer
lock_leaf(const KiIndex *index, KiCopiedChild *child, int lock)
{
	if (!BufferIsValid(child->recent))
		return child->recent = ki_follow_link(index, child->link, 0, lock);
	return ki_lock_pinned(index,
						  ki_read_recent_buffer(index->rel, child->link.block,
												&child->recent),
						  child->link, 0, lock);
}

/* Searches a leaf, starting where the key would be if keys were spread evenly. */
static KiSpot
search_leaf(const Descent *descent, Page page, const KiAbbrev *bounds)
{
	const KiIndex *index = descent->cache->index;
	double share;

	if (!descent->has_abbrev || bounds[0] == 0 ||
		descent->abbrev < bounds[0] || descent->abbrev >= bounds[1])
		return ki_leaf_search(index, page, descent->key);
	share = (double) (descent->abbrev - bounds[0]) /
			(double) (bounds[1] - bounds[0]);
	return ki_leaf_search_from(index, page, descent->key,
							   KI_FIRST_ITEM +
								   (int) (share * ki_page_nitems(page) + 0.5));
}

/* If the leaf is gone, or has split and the key is beyond it, the copy goes. */
static Buffer
find_leaf(const Descent *descent, int lock, KiSpot *spot)
{
	const KiIndex *index = descent->cache->index;
	KiCopy **place = find_bottom_copy(descent);
	Buffer buffer;
	int number;

	if (place == NULL)
		return InvalidBuffer;

	ki_stop_point("descend-through-copies");
	number = choose_child(descent, *place);
	buffer = lock_leaf(index, &(*place)->children[number], lock);
	if (BufferIsValid(buffer))
	{
		Page page = BufferGetPage(buffer);

		*spot = search_leaf(descent, page, (*place)->abbrevs + number);
		if (spot->offset < ki_page_end(page) ||
			!ki_key_is_past_page(index, page, descent->key, descent->backward))
			return buffer;
		UnlockReleaseBuffer(buffer);
	}
	ki_drop_copy(descent->copies, place);
	return InvalidBuffer;
}

/*
 * Returns the leaf to read from for this key, pinned and locked, and the key's
 * spot on it.  Returns InvalidBuffer if the caller must descend for itself.
 * The caller holds no page.
 */
Buffer
ki_cache_find_leaf(KiTreeCache *cache, const KiKey *key, bool backward,
				   int lock, KiSpot *spot)
{
	Descent descent = {cache, ki_begin_using_copies(cache->index->rel), key,
					   backward};
	Buffer buffer;

	AssertNoPageLocked();
	cache->descents += cache->descents < MANY_DESCENTS;
	if (descent.copies == NULL)
		return InvalidBuffer;
	descent.has_abbrev = ki_abbreviate_key(cache->index, key, &descent.abbrev);
	buffer = find_leaf(&descent, lock, spot);
	ki_end_using_copies();
	return buffer;
}
