/*
 * cache.c
 *	  Private copies of internal pages, for a statement that descends often.
 *
 * A descent through copies takes no pin and no lock until the leaf.  It knows
 * nothing of summaries, whose flags in a copy cannot be trusted.
 *
 * Beside each copy we keep the heads of its separators (format/abbrev.h).  They
 * narrow the search to the separators whose head equals the key's, and the two
 * around a leaf tell roughly where on it the key will be.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "format/abbrev.h"
#include "tree/cache.h"
#include "tree/search.h"

/* Copying a page costs as much as several descents save. */
#define WARM_UP_DESCENTS 200

typedef struct Copy Copy;

typedef struct Child
{
	KiLink link;
	union
	{
		Copy *copy;	   /* above level 1: NULL until visited */
		Buffer recent; /* on level 1: where the leaf was last time */
	};
} Child;

struct Copy
{
	int count;
	int level;
	Child *children;
	Page page;

	/* Child i lies between heads i and i + 1.  The first is not known. */
	KiAbbrev abbrevs[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct KiCopies
{
	MemoryContext context;
	MemoryContextCallback on_delete;
	Size bytes;
	Copy *root;
} KiCopies;

/* All of a backend's caches together stay within work_mem. */
static Size bytes_in_use = 0;

/* The cache belongs to the current memory context, and goes with it. */
void
ki_cache_init(KiTreeCache *cache, const KiIndex *index)
{
	*cache =
		(KiTreeCache){index, WARM_UP_DESCENTS, CurrentMemoryContext, NULL};
}

/* The cache can still be used afterwards. */
void
ki_cache_free(KiTreeCache *cache)
{
	if (cache->copies != NULL)
		MemoryContextDelete(cache->copies->context);
	cache->copies = NULL;
	cache->warm_up = WARM_UP_DESCENTS;
}

static void
give_back_budget(void *copies)
{
	bytes_in_use -= ((KiCopies *) copies)->bytes;
}

static KiCopies *
create_copies(MemoryContext owner)
{
	MemoryContext context = AllocSetContextCreate(owner, "killidx tree cache",
												  ALLOCSET_SMALL_SIZES);
	KiCopies *copies = MemoryContextAllocZero(context, sizeof(KiCopies));

	copies->context = context;
	copies->on_delete.func = give_back_budget;
	copies->on_delete.arg = copies;
	MemoryContextRegisterResetCallback(context, &copies->on_delete);
	return copies;
}

static Size
copy_size(int count)
{
	return offsetof(Copy, abbrevs) + (count + 1) * sizeof(KiAbbrev) +
		   count * sizeof(Child) + BLCKSZ;
}

static Copy *
make_copy(KiTreeCache *cache, Page page)
{
	const KiIndex *index = cache->index;
	int count = ki_page_nitems(page);
	Copy *copy = MemoryContextAlloc(cache->copies->context, copy_size(count));

	cache->copies->bytes += copy_size(count);
	bytes_in_use += copy_size(count);
	copy->count = count;
	copy->level = ki_tail(page)->kpt_level;
	copy->children =
		memset(copy->abbrevs + count + 1, 0, count * sizeof(Child));
	copy->page = memcpy(copy->children + count, page, BLCKSZ);

	for (int i = 0; i < count; i++)
	{
		copy->children[i].link =
			ki_downlink_child(index, page, KI_FIRST_ITEM + i);
		copy->abbrevs[i] =
			ki_abbreviate_separator(index, page, KI_FIRST_ITEM + i);
	}
	copy->abbrevs[count] = ki_abbreviate_separator(index, page, KI_HIGH_KEY);
	return copy;
}

/* Only for copies that have no copies below them. */
static void
drop_copy(KiTreeCache *cache, Copy **place)
{
	Size size = copy_size((*place)->count);

	cache->copies->bytes -= size;
	bytes_in_use -= size;
	pfree(*place);
	*place = NULL;
}

/*
 * Copies the page behind a link, or the root if there is none.  Returns NULL if
 * memory is short, or if the link is out of date; then all the copies are gone.
 */
static Copy *
fetch_copy(KiTreeCache *cache, const KiLink *link, int level, const KiKey *key,
		   bool backward)
{
	const KiIndex *index = cache->index;
	Copy *copy = NULL;
	Buffer buffer;

	if (bytes_in_use >= (Size) work_mem * 1024)
		return NULL;

	buffer = link == NULL ? ki_lock_root(index, KI_SHARE) :
							ki_follow_link(index, *link, level, KI_SHARE);
	if (BufferIsValid(buffer) && !ki_page_is_leaf(BufferGetPage(buffer)) &&
		!ki_key_is_past_page(index, BufferGetPage(buffer), key, backward))
		copy = make_copy(cache, BufferGetPage(buffer));
	else
		ki_cache_free(cache);
	ki_release(buffer);
	return copy;
}

/* How many of the sorted heads are below this one?  It has no branches. */
static inline int
count_below(const KiAbbrev *abbrevs, int count, KiAbbrev abbrev)
{
	const KiAbbrev *base = abbrevs;

	for (; count > 1; count -= count / 2)
		base = base[count / 2 - 1] < abbrev ? base + count / 2 : base;
	return (int) (base - abbrevs) + (count == 1 && *base < abbrev);
}

static int
choose_child(const KiIndex *index, const Copy *copy, const KiKey *key,
			 const KiAbbrev *abbrev, bool backward)
{
	int low = 1;
	int high = copy->count;

	if (abbrev != NULL)
	{
		low += count_below(copy->abbrevs + 1, copy->count - 1, *abbrev);
		if (low == copy->count || copy->abbrevs[low] != *abbrev)
			return low - 1;
		if (*abbrev != KI_ABBREV_MAX)
			high = low + count_below(copy->abbrevs + low, copy->count - low,
									 *abbrev + 1);
	}
	return ki_choose_child_among(index, copy->page, key, backward,
								 KI_FIRST_ITEM + low, KI_FIRST_ITEM + high) -
		   KI_FIRST_ITEM;
}

static Buffer
lock_leaf(const KiIndex *index, Child *child, int lock)
{
	if (BufferIsValid(child->recent) &&
		ki_pin_recent_buffer(index->rel, child->link.block, child->recent))
		return ki_lock_pinned(index, child->recent, child->link, 0, lock);
	return child->recent = ki_follow_link(index, child->link, 0, lock);
}

/* Searches a leaf, starting where the key would be if keys were spread evenly. */
static KiSpot
search_leaf(const KiIndex *index, Page page, const KiKey *key,
			const KiAbbrev *abbrev, const KiAbbrev *bounds)
{
	double share;

	if (abbrev == NULL || bounds[0] == 0 || bounds[1] <= bounds[0] ||
		*abbrev < bounds[0] || *abbrev >= bounds[1])
		return ki_leaf_search(index, page, key);
	share = (double) (*abbrev - bounds[0]) / (double) (bounds[1] - bounds[0]);
	return ki_leaf_search_from(index, page, key,
							   KI_FIRST_ITEM +
								   (int) (share * ki_page_nitems(page) + 0.5));
}

/* Returns where the level-1 copy for the key is kept, or NULL. */
static Copy **
find_bottom_copy(KiTreeCache *cache, const KiKey *key, const KiAbbrev *abbrev,
				 bool backward)
{
	Copy **place;

	if (cache->copies == NULL)
		cache->copies = create_copies(cache->owner);
	place = &cache->copies->root;

	for (const Copy *parent = NULL;;)
	{
		Child *child = NULL;

		if (parent != NULL)
		{
			child = &parent->children[choose_child(cache->index, parent, key,
												   abbrev, backward)];
			place = &child->copy;
		}
		if (*place == NULL)
		{
			Copy *copy = child == NULL ?
							 fetch_copy(cache, NULL, 0, key, backward) :
							 fetch_copy(cache, &child->link, parent->level - 1,
										key, backward);

			if (copy == NULL)
				return NULL;
			*place = copy;
		}
		parent = *place;
		if (parent->level == 1)
			return place;
	}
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
	const KiIndex *index = cache->index;
	KiAbbrev value;
	const KiAbbrev *abbrev;
	Copy **place;
	Buffer buffer;
	int number;

	if (cache->warm_up > 0)
	{
		cache->warm_up--;
		return InvalidBuffer;
	}

	abbrev = ki_abbreviate_key(index, key, &value) ? &value : NULL;
	place = find_bottom_copy(cache, key, abbrev, backward);
	if (place == NULL)
		return InvalidBuffer;

	number = choose_child(index, *place, key, abbrev, backward);
	buffer = lock_leaf(index, &(*place)->children[number], lock);
	if (BufferIsValid(buffer))
	{
		Page page = BufferGetPage(buffer);

		*spot =
			search_leaf(index, page, key, abbrev, (*place)->abbrevs + number);
		if (spot->offset < ki_page_end(page) ||
			!ki_key_is_past_page(index, page, key, backward))
			return buffer;
		UnlockReleaseBuffer(buffer);
	}
	drop_copy(cache, place);
	return InvalidBuffer;
}
