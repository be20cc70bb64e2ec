/*
 * page.h
 *	  The layout of tree pages.
 *
 * A page has the standard header and line pointers, and a KiPageTail as its
 * special space.  Item 1 is the high key: everything on the page sorts before
 * it, and everything further right at or after it.  The last page of a level
 * has an empty one.  The other items are in key order: entries on a leaf,
 * downlinks on an internal page (see entry.h).
 *
 * Every byte is WAL-logged.  There are no hints.  The hole's bytes mean nothing,
 * and the items, in any order, fill the rest without gaps.
 *
 * Format 2 differs from format 1 only in its leaves:
 *
 * - An insert leaves the tail alone, so that it can be logged as nothing more
 *	 than a new item.  Every insert adds one line pointer and one TID, so the
 *	 count follows from kpt_counted_end.  So it does after btree's record has
 *	 removed entries (wal/removal.c).  Edits that move items bring the tail up
 *	 to date.
 *
 * - The empty high key of the last leaf may be padded with zeros, to keep a
 *	 place for the separator that it will get when it splits.
 */
#ifndef KILLIDX_FORMAT_PAGE_H
#define KILLIDX_FORMAT_PAGE_H

#include "access/itup.h"

#include "format/horizon.h"
#include "format/index.h"

/*
 * A link names a block and one use of it.  The generation advances each time the
 * block is put to use, and in one generation a page keeps its level and its low
 * boundary.  So a link also serves as the ID of that boundary, and a page
 * that matches it is the right place to go on, however old the link is.
 */
typedef struct KiLink
{
	BlockNumber block;
	uint32 generation;
} KiLink;

#define KI_NO_LINK ((KiLink){InvalidBlockNumber, 0})
#define KI_FIRST_GENERATION 1
#define KI_ROOT_LINK ((KiLink){KI_ROOT_BLOCK, KI_FIRST_GENERATION})

typedef struct KiPageTail
{
	/*
	 * Covers the deleters of a leaf's marked TIDs, or the horizons of an
	 * internal page's summarised children.  Zero if there are none.
	 */
	KiHorizon kpt_horizon;
	uint64 kpt_dead_xid; /* covers the deleters of dead TIDs alone */
	KiLink kpt_self;
	KiLink kpt_right;	  /* KI_NO_LINK on the last page of a level */
	BlockNumber kpt_left; /* its kpt_right is our kpt_self */

	/*
	 * On a leaf of format 2, ki_page_end as of when kpt_count and kpt_ascending
	 * were last brought up to date.  Zero on every other page.
	 */
	OffsetNumber kpt_counted_end;
	uint16 kpt_reserved; /* zero */
	uint16 kpt_level;	 /* leaves are 0 */
	uint16 kpt_flags;
	uint16 kpt_count;  /* see ki_page_count */
	uint16 kpt_marked; /* of them, retired or dead; or summarised */
	uint16 kpt_dead;   /* of them, dead */
	OffsetNumber
		kpt_last_insert;  /* invalid if items have moved since, or unused */
	uint16 kpt_ascending; /* see ki_ascending_score */
	uint16 kpt_page_id;	  /* KI_PAGE_ID, for tools that read files */
} KiPageTail;

/* kpt_flags */
#define KI_PAGE_FREE 0x0001		  /* not in the tree */
#define KI_PAGE_SUMMARISED 0x0002 /* its downlink says that all is marked */
#define KI_PAGE_ALL_FLAGS 0x0003

#define KI_PAGE_ID 0xFF91

#define KI_HIGH_KEY FirstOffsetNumber
#define KI_FIRST_ITEM (FirstOffsetNumber + 1)

#define KI_TAIL_OFFSET (BLCKSZ - MAXALIGN(sizeof(KiPageTail)))

/* The bytes that items and their line pointers can take. */
#define KI_PAGE_CAPACITY ((int) (KI_TAIL_OFFSET - SizeOfPageHeaderData))

/* What an item of this length takes of that. */
#define KI_ITEM_SPACE(length) ((int) (MAXALIGN(length) + sizeof(ItemIdData)))

/*
 * An internal page must have room for its high key, its first downlink, which
 * has no key, and two more.
 */
#define KI_MAX_ENTRY_SIZE \
	((int) MAXALIGN_DOWN((KI_PAGE_CAPACITY - 4 * sizeof(ItemIdData) - \
						  sizeof(IndexTupleData) - 3 * sizeof(KiLink)) / \
						 3))
#define KI_MAX_ITEM_SIZE ((int) (KI_MAX_ENTRY_SIZE + sizeof(KiLink)))
#define KI_MAX_LEAF_TIDS ((int) (KI_PAGE_CAPACITY / sizeof(ItemPointerData)))

/* No item is smaller than a tuple's header, unless the page is damaged. */
#define KI_MAX_PAGE_ITEMS \
	(KI_PAGE_CAPACITY / KI_ITEM_SPACE(sizeof(IndexTupleData)))

/* The most that the empty high key of the last leaf is padded to. */
#define KI_MAX_PADDED_HIGH_KEY 128

/* No real tree comes near this. */
#define KI_MAX_LEVEL 255

static inline KiPageTail *
ki_tail(Page page)
{
	return (KiPageTail *) ((char *) page + KI_TAIL_OFFSET);
}

static inline bool
ki_link_equals(KiLink a, KiLink b)
{
	return a.block == b.block && a.generation == b.generation;
}

static inline BlockNumber
ki_page_block(Page page)
{
	return ki_tail(page)->kpt_self.block;
}

static inline bool
ki_page_is_leaf(Page page)
{
	return ki_tail(page)->kpt_level == 0;
}

static inline bool
ki_page_is_root(Page page)
{
	return ki_page_block(page) == KI_ROOT_BLOCK;
}

static inline bool
ki_page_is_leftmost(Page page)
{
	return ki_tail(page)->kpt_left == InvalidBlockNumber;
}

static inline bool
ki_page_is_rightmost(Page page)
{
	return ki_tail(page)->kpt_right.block == InvalidBlockNumber;
}

/* A block added to the file just before an error or a crash is all zeros. */
static inline bool
ki_page_is_free(Page page)
{
	return PageIsNew(page) || (ki_tail(page)->kpt_flags & KI_PAGE_FREE) != 0;
}

static inline bool
ki_page_is_summarised(Page page)
{
	return (ki_tail(page)->kpt_flags & KI_PAGE_SUMMARISED) != 0;
}

/* The offset after the last item. */
static inline OffsetNumber
ki_page_end(Page page)
{
	return (((PageHeader) page)->pd_lower - SizeOfPageHeaderData) /
			   sizeof(ItemIdData) +
		   1;
}

/* True for a leaf of format 2.  Replay can tell this from the page alone. */
static inline bool
ki_is_format2_leaf(Page page)
{
	return ki_tail(page)->kpt_counted_end != InvalidOffsetNumber;
}

/* The inserts, less the removals, that the tail does not know of yet. */
static inline int
ki_uncounted_inserts(Page page)
{
	if (!ki_is_format2_leaf(page))
		return 0;
	return ki_page_end(page) - ki_tail(page)->kpt_counted_end;
}

/*
 * The number of heap TIDs on a leaf, or of downlinks on an internal page.  It
 * is never negative, even if the page is damaged.
 */
static inline int
ki_page_count(Page page)
{
	return (uint16) (ki_tail(page)->kpt_count + ki_uncounted_inserts(page));
}

/* Brings kpt_count up to date.  The score forgets the inserts in question. */
static inline void
ki_count_inserts(Page page)
{
	if (ki_is_format2_leaf(page))
	{
		ki_tail(page)->kpt_count = ki_page_count(page);
		ki_tail(page)->kpt_counted_end = ki_page_end(page);
	}
}

/* Is every TID retired or dead, or every downlink summarised? */
static inline bool
ki_page_is_all_marked(Page page)
{
	return ki_tail(page)->kpt_marked == ki_page_count(page);
}

static inline int
ki_page_nitems(Page page)
{
	return ki_page_end(page) - KI_FIRST_ITEM;
}

static inline int
ki_page_free_space(Page page)
{
	return ((PageHeader) page)->pd_upper - ((PageHeader) page)->pd_lower;
}

static inline int
ki_page_used_space(Page page)
{
	return KI_PAGE_CAPACITY - ki_page_free_space(page);
}

extern void ki_page_init(Page page, KiLink self, int level);
extern OffsetNumber ki_new_counted_end(const KiIndex *index, Page page);
extern void ki_check_page(const KiIndex *index, Page page, BlockNumber block);
extern void ki_check_root(const KiIndex *index, Page page);
extern bool ki_page_matches(const KiIndex *index, Page page, KiLink link,
							int level);

#endif /* KILLIDX_FORMAT_PAGE_H */
