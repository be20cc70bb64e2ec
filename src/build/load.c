/*
 * load.c
 *	  Writes a new tree from entries that arrive in index order.
 *
 * A page's high key comes first on it but is known last, so each level keeps
 * the items of its next page in a draft.  Writing a page reserves a block for
 * its right sibling and adds that sibling's downlink to the level above.  A
 * level that ends on its first page is the root.
 *
 * Nobody else can see the file yet, so nothing here takes a lock.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/settings.h"
#include "base/stop_point.h"
#include "build/load.h"
#include "compat/build.h"
#include "format/compare.h"
#include "format/meta.h"
#include "format/separator.h"
#include "tree/space.h"

#define INTERNAL_TARGET (KI_PAGE_CAPACITY * 90 / 100)

/* An internal page has room for this many downlinks, whatever their size. */
#define SURE_DOWNLINKS 3

/*
 * To keep equal keys on one leaf, we overfill or underfill it by up to these
 * fractions of its target.
 */
#define OVERFILL_DIVISOR 16
#define UNDERFILL_DIVISOR 32

/* The next page of a level.  It always has room for an empty high key. */
typedef struct Draft
{
	int level;
	BlockNumber block; /* invalid for the first page, which may be the root */
	BlockNumber left;
	struct Draft *parent; /* NULL until the first page is written */
	int space;			  /* what the items would take on a page */
	int nitems;
	KiItem items[KI_MAX_PAGE_ITEMS];
	PGAlignedBlock storage; /* the items, in order and aligned */
} Draft;

struct KiLoader
{
	const KiIndex *index;
	KiWriter *writer;
	bool deduplicate;
	bool unique;
	int leaf_target; /* bytes to fill, not counting the high key */
	BlockNumber next_block;
	Draft *leaf;
};

static void add_downlink(KiLoader *loader, Draft *draft, IndexTuple separator,
						 KiLink child);

static KiLink
link_to(BlockNumber block)
{
	return (KiLink){block, KI_FIRST_GENERATION};
}

static Draft *
start_level(KiLoader *loader, int level)
{
	Draft *draft =
		MemoryContextAllocZero(GetMemoryChunkContext(loader), sizeof(Draft));

	draft->level = level;
	draft->block = draft->left = InvalidBlockNumber;
	return draft;
}

/* The item may lie further on in the draft's own storage. */
static inline void
draft_item(Draft *draft, KiItem item)
{
	char *place = draft->storage.data + draft->space -
				  draft->nitems * sizeof(ItemIdData);

	Assert(draft->space + KI_ITEM_SPACE(item.length) <= KI_PAGE_CAPACITY);
	item.tuple = memmove(place, item.tuple, item.length);
	draft->items[draft->nitems++] = item;
	draft->space += KI_ITEM_SPACE(item.length);
}

static void
draft_downlink(Draft *draft, IndexTuple separator, KiLink child)
{
	KiItemBuffer buffer;

	if (draft->nitems == 0)
		separator = ki_empty_separator().tuple;
	draft_item(draft, ki_form_downlink(&buffer, separator, child, false));
}

/* Writes the first items of a draft to its block. */
static void
write_page(KiLoader *loader, const Draft *draft, int nitems,
		   IndexTuple high_key, KiLink right)
{
	Page page = ki_writer_get_page(loader->writer);

	ki_stop_point("build-page");
	ki_page_init(page, link_to(draft->block), draft->level);
	ki_tail(page)->kpt_left = draft->left;
	ki_tail(page)->kpt_right = right;
	ki_append_high_key(loader->index, page, high_key);
	for (int i = 0; i < nitems; i++)
		ki_append_item(loader->index, page, draft->items[i]);
	ki_tail(page)->kpt_counted_end = ki_new_counted_end(loader->index, page);
	ki_writer_put_page(loader->writer, draft->block, page);
}

/*
 * Writes a page that is not the last of its level, and makes the draft its
 * empty right sibling.  The items stay in the draft's storage.
 */
static void
turn_page(KiLoader *loader, Draft *draft, int nitems, IndexTuple high_key)
{
	KiLink right;

	if (draft->parent == NULL)
	{
		draft->block = loader->next_block++;
		draft->parent = start_level(loader, draft->level + 1);
		draft_downlink(draft->parent, NULL, link_to(draft->block));
	}
	right = link_to(loader->next_block++);
	write_page(loader, draft, nitems, high_key, right);
	add_downlink(loader, draft->parent, high_key, right);

	draft->left = draft->block;
	draft->block = right.block;
	draft->nitems = draft->space = 0;
}

/*
 * A full page passes its last downlink on to the next.  That makes room for
 * its high key, and gives even the last page of the level two children.
 */
static void
add_downlink(KiLoader *loader, Draft *draft, IndexTuple separator,
			 KiLink child)
{
	int space = KI_ITEM_SPACE(ki_tuple_size(separator) + sizeof(KiLink));

	if (draft->nitems >= SURE_DOWNLINKS &&
		draft->space + space > INTERNAL_TARGET)
	{
		IndexTuple last = draft->items[draft->nitems - 1].tuple;
		KiLink last_child = *(KiLink *) ((char *) last + ki_tuple_size(last));

		turn_page(loader, draft, draft->nitems - 1, last);
		draft_downlink(draft, NULL, last_child);
	}
	draft_downlink(draft, separator, child);
}

static bool
same_key(const KiLoader *loader, IndexTuple a, IndexTuple b)
{
	return ki_count_equal_columns(loader->index, InvalidBlockNumber, a, b) ==
		   loader->index->nkeys;
}

/*
 * How many of its items should the full leaf keep, when "next" follows?  All,
 * unless it can spare those that have the same key as "next".
 */
static int
choose_cut(const KiLoader *loader, IndexTuple next)
{
	const Draft *leaf = loader->leaf;
	int least = loader->leaf_target - loader->leaf_target / UNDERFILL_DIVISOR;
	int space = leaf->space;

	for (int cut = leaf->nitems; space >= least; cut--)
	{
		if (!same_key(loader, leaf->items[cut - 1].tuple, next))
			return cut;
		space -= KI_ITEM_SPACE(leaf->items[cut - 1].length);
	}
	return leaf->nitems;
}

static IndexTuple
separator_at(const KiLoader *loader, int cut, IndexTuple next)
{
	const Draft *leaf = loader->leaf;

	return ki_form_separator(loader->index, InvalidBlockNumber,
							 leaf->items[cut - 1].tuple,
							 cut < leaf->nitems ? leaf->items[cut].tuple :
												  next);
}

/* Writes the full leaf.  Its last few items may move to the next one. */
static void
turn_leaf(KiLoader *loader, IndexTuple next)
{
	Draft *leaf = loader->leaf;
	int nitems = leaf->nitems;
	int cut = choose_cut(loader, next);
	IndexTuple high_key = separator_at(loader, cut, next);

	/* A separator is never longer than the item that it displaces. */
	if (cut == nitems && leaf->space + KI_ITEM_SPACE(ki_tuple_size(high_key)) >
							 KI_PAGE_CAPACITY)
		high_key = separator_at(loader, --cut, next);

	turn_page(loader, leaf, cut, high_key);
	for (int i = cut; i < nitems; i++)
		draft_item(leaf, leaf->items[i]);
}

/* Can the entry's TID join the leaf's last item? */
static inline bool
joins_posting(const KiLoader *loader, IndexTuple entry)
{
	const Draft *leaf = loader->leaf;

	/* In a unique index, hardly any keys but nulls repeat. */
	if (loader->unique && !IndexTupleHasNulls(entry))
		return false;
	return loader->deduplicate && leaf->nitems > 0 &&
		   ki_posting_accepts(leaf->items[leaf->nitems - 1], entry, 1);
}

/* What would the leaf's items take with the entry added? */
static inline int
space_with(const Draft *leaf, IndexTuple entry, bool joins)
{
	int length;

	if (!joins)
		return leaf->space + KI_ITEM_SPACE(ki_tuple_size(entry));
	length = leaf->items[leaf->nitems - 1].length;
	return leaf->space - KI_ITEM_SPACE(length) +
		   KI_ITEM_SPACE(length + sizeof(ItemPointerData));
}

/* Would the entry leave room for a high key of its own size? */
static inline bool
leaves_room(int space, IndexTuple entry)
{
	return space + KI_ITEM_SPACE(ki_tuple_size(entry)) <= KI_PAGE_CAPACITY;
}

/* Starts a new leaf, unless the entry continues a run that may soon end. */
static pg_noinline void
make_room(KiLoader *loader, IndexTuple entry, bool joins)
{
	Draft *leaf = loader->leaf;
	int most = loader->leaf_target + loader->leaf_target / OVERFILL_DIVISOR;
	int space = space_with(leaf, entry, joins);

	if (space > most || !leaves_room(space, entry) ||
		!(joins ||
		  same_key(loader, leaf->items[leaf->nitems - 1].tuple, entry)))
		turn_leaf(loader, entry);
}

/* Writes the metapage.  The fork must be empty. */
KiLoader *
ki_load_begin(const KiIndex *index, ForkNumber fork)
{
	KiLoader *loader = palloc(sizeof(KiLoader));
	Page meta;

	loader->index = index;
	loader->writer = ki_writer_begin(index->rel, fork);
	loader->deduplicate = ki_deduplicate_items(index->rel) &&
						  ki_look_up_images(index) == KI_IMAGES_EQUAL;
	loader->unique = index->rel->rd_index->indisunique;
	loader->leaf_target = KI_PAGE_CAPACITY * ki_fillfactor(index->rel) / 100;
	loader->next_block = KI_ROOT_BLOCK + 1;
	loader->leaf = start_level(loader, 0);

	meta = ki_writer_get_page(loader->writer);
	ki_meta_init(meta, index);
	ki_writer_put_page(loader->writer, KI_META_BLOCK, meta);
	return loader;
}

/*
 * The entry has one TID, and sorts after the last.  What this leaves in the
 * current memory context may be freed at once.
 */
void
ki_load_entry(KiLoader *loader, IndexTuple entry)
{
	Draft *leaf = loader->leaf;
	bool joins = joins_posting(loader, entry);
	int space = space_with(leaf, entry, joins);

	if (unlikely(ki_tuple_size(entry) > KI_MAX_ENTRY_SIZE))
		ki_check_entry_size(loader->index, entry);
	if (unlikely(space > loader->leaf_target || !leaves_room(space, entry)) &&
		leaf->nitems > 0)
	{
		make_room(loader, entry, joins);
		joins = joins_posting(loader, entry);
		space = space_with(leaf, entry, joins);
	}

	if (joins)
	{
		ki_posting_append(&leaf->items[leaf->nitems - 1], &entry->t_tid);
		leaf->space = space;
	}
	else
		draft_item(leaf, (KiItem){entry, ki_tuple_size(entry)});
}

/* Writes the last page of each level, and makes the file durable. */
void
ki_load_end(KiLoader *loader)
{
	for (Draft *draft = loader->leaf; draft != NULL; draft = draft->parent)
	{
		if (draft->parent == NULL)
			draft->block = KI_ROOT_BLOCK;
		write_page(loader, draft, draft->nitems, ki_empty_separator().tuple,
				   KI_NO_LINK);
	}
	ki_writer_end(loader->writer);

	/* Scans and VACUUM record free pages only in a map that exists already. */
	if (loader->next_block > KI_ROOT_BLOCK + 1)
		ki_extend_free_space_map(loader->index, loader->next_block - 1);
}
