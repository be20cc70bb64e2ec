/*
 * keep_places.c
 *	  Puts the items of a leaf that was laid out afresh back where they were.
 *
 * A generic record logs every byte that differs, and a fresh layout shifts
 * nearly all items, even if few have changed.  So we give each item that kept
 * its size its old place, and fill the gaps between those with the others.  A
 * gap that cannot be filled exactly is widened, by moving the item below it too.
 *
 * Unlike edit/gaps.c, this handles items of any size and is never replayed.  Items
 * are copied from the fresh layout, and the old page only suggests places, so a
 * bad guess or a damaged old page costs nothing but WAL.
 */
#include "postgres.h"

#include "wal/keep_places.h"

#define UNIT MAXIMUM_ALIGNOF
#define MAX_UNITS (KI_MAX_ITEM_SIZE / UNIT + 1)

/* The smallest entry.  A gap smaller than this is unlikely to be filled. */
#define LEAST_UNITS (2 * (int) sizeof(IndexTupleData) / UNIT)

/* The hash table of the old page's entries, which we fill at most half. */
#define TABLE_BITS 11
#define TABLE_SIZE (1 << TABLE_BITS)

/* Positions and sizes are in units.  Items are known by their new offsets. */
typedef struct Layout
{
	Page page;
	Page fresh;
	int bottom; /* pd_upper, which does not change */
	int top;	/* everything from here up is in place */

	/* The item that would like to end at each position. */
	OffsetNumber ending_at[KI_TAIL_OFFSET / UNIT + 1];

	/* The items without a place, in a list for each size. */
	int largest;
	OffsetNumber first_of_size[MAX_UNITS + 1];
	OffsetNumber next_of_size[KI_MAX_PAGE_ITEMS + 1];
} Layout;

static inline int
units_of(const Layout *layout, OffsetNumber offset)
{
	return MAXALIGN(PageGetItemId(layout->fresh, offset)->lp_len) / UNIT;
}

static inline void
add_unplaced(Layout *layout, OffsetNumber offset)
{
	int units = units_of(layout, offset);

	layout->next_of_size[offset] = layout->first_of_size[units];
	layout->first_of_size[units] = offset;
	layout->largest = Max(layout->largest, units);
}

/* The first TID of an item, or zero if its line pointer is damaged. */
static inline KiTid
first_tid(Page page, ItemId id)
{
	if (id->lp_off >= KI_TAIL_OFFSET || id->lp_off % UNIT != 0)
		return 0;
	return ki_tid_number((ItemPointer) ((char *) page + id->lp_off));
}

static inline int
hash_tid(KiTid tid)
{
	return (int) (tid * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - TABLE_BITS));
}

/* Gives an item the place of an old one, if it has that size and is in reach. */
static inline void
suggest_place(Layout *layout, OffsetNumber offset, ItemId old)
{
	int start = old->lp_off / UNIT;
	int end = start + units_of(layout, offset);

	if (MAXALIGN(old->lp_len) / UNIT == end - start &&
		start >= layout->bottom && end <= layout->top &&
		layout->ending_at[end] == InvalidOffsetNumber)
		layout->ending_at[end] = offset;
	else
		add_unplaced(layout, offset);
}

/* Finds each entry on the old page by its first TID. */
static void
suggest_places(Layout *layout, Page old)
{
	OffsetNumber table[TABLE_SIZE] = {InvalidOffsetNumber};
	const OffsetNumber old_end = Min(ki_page_end(old), TABLE_SIZE / 2);
	const OffsetNumber end = ki_page_end(layout->fresh);

	for (OffsetNumber offset = KI_FIRST_ITEM; offset < old_end; offset++)
	{
		int i = hash_tid(first_tid(old, PageGetItemId(old, offset)));

		while (table[i] != InvalidOffsetNumber)
			i = (i + 1) % TABLE_SIZE;
		table[i] = offset;
	}

	suggest_place(layout, KI_HIGH_KEY, PageGetItemId(old, KI_HIGH_KEY));
	for (OffsetNumber offset = KI_FIRST_ITEM; offset < end; offset++)
	{
		KiTid tid =
			first_tid(layout->fresh, PageGetItemId(layout->fresh, offset));
		int i = hash_tid(tid);

		while (table[i] != InvalidOffsetNumber &&
			   first_tid(old, PageGetItemId(old, table[i])) != tid)
			i = (i + 1) % TABLE_SIZE;
		if (table[i] != InvalidOffsetNumber)
			suggest_place(layout, offset, PageGetItemId(old, table[i]));
		else
			add_unplaced(layout, offset);
	}
}

/* Copies an item to just below those that are in place. */
static inline void
place_next(Layout *layout, OffsetNumber offset)
{
	int units = units_of(layout, offset);
	ItemId id = PageGetItemId(layout->page, offset);

	layout->top -= units;
	Assert(layout->top >= layout->bottom);
	ki_copy_item((char *) layout->page + layout->top * UNIT,
				 (char *) layout->fresh + id->lp_off, units * UNIT);
	id->lp_off = layout->top * UNIT;
}

static inline void
place_one_of_size(Layout *layout, int units)
{
	OffsetNumber offset = layout->first_of_size[units];

	layout->first_of_size[units] = layout->next_of_size[offset];
	place_next(layout, offset);
}

/*
 * Fills the space down to "end" with unplaced items, the largest first.  Returns
 * false if it could not be filled exactly.
 */
static bool
fill_down_to(Layout *layout, int end)
{
	while (layout->top > end)
	{
		int gap = layout->top - end;
		int units = gap;

		if (gap > layout->largest || layout->first_of_size[gap] == 0)
		{
			units = Min(gap - LEAST_UNITS, layout->largest);
			while (units > 0 && layout->first_of_size[units] == 0)
				units--;
			if (units <= 0)
				return false;
		}
		place_one_of_size(layout, units);
	}
	return layout->top == end;
}

/*
 * "page" is a private copy of the leaf "old", which an edit has just laid out
 * afresh.  Only the positions of its items change.
 */
void
ki_keep_places(Page page, Page old)
{
	PGAlignedBlock fresh;
	Layout layout = {page, (Page) fresh.data,
					 ((PageHeader) page)->pd_upper / UNIT,
					 KI_TAIL_OFFSET / UNIT};

	if (!ki_page_is_leaf(page))
		return;
	memcpy(fresh.data, page, BLCKSZ);
	suggest_places(&layout, old);

	for (int end = layout.top; end > layout.bottom; end--)
	{
		OffsetNumber offset = layout.ending_at[end];

		if (offset == InvalidOffsetNumber)
			continue;
		if (fill_down_to(&layout, end))
			place_next(&layout, offset);
		else
			add_unplaced(&layout, offset);
	}
	for (int units = layout.largest; units > 0; units--)
	{
		while (layout.first_of_size[units] != InvalidOffsetNumber)
			place_one_of_size(&layout, units);
	}
	Assert(layout.top == layout.bottom);
}
