/*
 * verify_tree.c
 *	  Checks the rules that hold between pages.
 *
 * The levels are walked from the top, so each descent passes only pages that
 * have been checked.  One step copies a page and its parent while both are
 * locked, and checks the copies with nothing held.  Every change of shape is
 * atomic and locks the parent, so the two must agree exactly.  The next step
 * descends afresh to the page's high key, whatever has happened meanwhile.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/bitmap.h"
#include "base/stop_point.h"
#include "format/disorder.h"
#include "format/meta.h"
#include "inspect/verify.h"
#include "tree/search.h"

/* Copies of a page and of its parent, taken while both were locked. */
typedef struct PagePair
{
	Page parent;
	Page child;
	OffsetNumber offset;	/* of the child's downlink */
	KiLink next;			/* the following downlink of the level */
	BlockNumber next_owner; /* the page that holds it */
	PGAlignedBlock parent_space;
	PGAlignedBlock child_space;
} PagePair;

typedef struct Walk
{
	KiTarget *target;
	const KiIndex *index;
	MemoryContext scratch;	  /* current, and reset after each page */
	uint8 *reached;			  /* a bit for each of target->nblocks */
	BlockNumber index_blocks; /* the sizes when last looked up */
	BlockNumber heap_blocks;

	/* The high key and right link of the page before. */
	KiPosition boundary;
	KiLink boundary_link;
} Walk;

/*
 * True if the relation has this block.  Its size is looked up again only when
 * the block lies beyond the known one: a block that existed at any time since
 * we began will do.
 */
static bool
block_exists(Relation rel, BlockNumber block, BlockNumber *known_size)
{
	if (block >= *known_size)
		*known_size = RelationGetNumberOfBlocks(rel);
	return block < *known_size;
}

static void
check_link_target(Walk *walk, Page page, KiLink link)
{
	if (link.block <= KI_ROOT_BLOCK ||
		!block_exists(walk->index->rel, link.block, &walk->index_blocks))
		ki_report_damage(walk->index, ki_page_block(page),
						 "it has an impossible link to block %u", link.block);
}

static void
check_heap_blocks(Walk *walk, Page leaf, OffsetNumber offset)
{
	Relation heap = walk->target->heap;
	BlockNumber block =
		ki_tid_block(ki_entry_last_tid(ki_item(walk->index, leaf, offset)));

	if (!block_exists(heap, block, &walk->heap_blocks))
		ki_report_damage(walk->index, ki_page_block(leaf),
						 "item %d points past the end of the table", offset);
}

/* The checks of a page in use that need no other page. */
static void
check_contents(Walk *walk, Page page)
{
	walk->target->current = ki_page_block(page);
	ki_verify_layout(walk->index, page);
	ki_verify_order(walk->index, page);
	for (OffsetNumber offset = KI_FIRST_ITEM; offset < ki_page_end(page);
		 offset++)
	{
		if (ki_page_is_leaf(page))
			check_heap_blocks(walk, page, offset);
		else
			check_link_target(walk, page,
							  ki_downlink_child(walk->index, page, offset));
	}
}

/*
 * Finds the downlink that follows the child's, which may be the first one of the
 * parent's right sibling.  The caller holds a share lock on the parent.  The
 * sibling can be unlocked at once, because a page never gets another first child
 * and cannot be merged into the parent while that is locked.
 */
static void
find_next_downlink(const KiIndex *index, PagePair *pair)
{
	Page parent = pair->parent;

	pair->next = KI_NO_LINK;
	pair->next_owner = ki_page_block(parent);
	if (pair->offset + 1 < ki_page_end(parent))
		pair->next = ki_downlink_child(index, parent, pair->offset + 1);
	else if (!ki_page_is_rightmost(parent))
	{
		Buffer next_parent = ki_lock_right(index, parent, KI_SHARE);

		pair->next = ki_downlink_child(index, BufferGetPage(next_parent),
									   KI_FIRST_ITEM);
		pair->next_owner = BufferGetBlockNumber(next_parent);
		ki_release(next_parent);
	}
}

/*
 * The caller holds a share lock on the child, so neither its own links nor its
 * right sibling's left link can change.
 */
static void
check_sibling_links(Walk *walk, const PagePair *pair)
{
	const KiIndex *index = walk->index;
	Page child = pair->child;
	BlockNumber block = ki_page_block(child);
	Buffer right;

	if (ki_page_is_leftmost(child) !=
		(ki_page_is_leftmost(pair->parent) && pair->offset == KI_FIRST_ITEM))
		ki_report_damage(index, block,
						 "its left link does not fit its place under block %u",
						 ki_page_block(pair->parent));
	if (!ki_link_equals(ki_tail(child)->kpt_right, pair->next))
		ki_report_damage(index, block,
						 "its right link differs from the next downlink in block %u",
						 pair->next_owner);
	if (ki_page_is_rightmost(child))
		return;

	right = ki_lock_right(index, child, KI_SHARE);
	if (ki_tail(BufferGetPage(right))->kpt_left != block)
		ki_report_damage(index, pair->next.block,
						 "its left link does not lead to block %u", block);
	ki_release(right);
}

/*
 * Copies the page on "level" that covers the key, and its child that does.
 * Returns false if the tree has shrunk and no longer has that level.  No page is
 * locked on entry or on return.
 */
static bool
copy_pair(Walk *walk, KiKey *key, int level, PagePair *pair)
{
	const KiIndex *index = walk->index;
	Buffer parent;
	Buffer child;

	Assert(level > 0);
	AssertNoPageLocked();

	parent = ki_find_page(index, key, false, level, KI_SHARE);
	if (!BufferIsValid(parent))
		return false;
	pair->parent = ki_copy_buffer(parent, &pair->parent_space);
	pair->offset = ki_choose_child(index, pair->parent, key, false);
	find_next_downlink(index, pair);
	child = ki_lock_child(index, pair->parent, pair->offset, KI_SHARE);
	ki_release(parent);

	pair->child = ki_copy_buffer(child, &pair->child_space);
	check_sibling_links(walk, pair);
	ki_release(child);
	return true;
}

static bool
separators_are_identical(IndexTuple a, IndexTuple b)
{
	return ((a->t_info ^ b->t_info) & ~KI_DOWNLINK_SUMMARISED) == 0 &&
		   memcmp(&a->t_tid, &b->t_tid, sizeof(ItemPointerData)) == 0 &&
		   memcmp(a + 1, b + 1, ki_tuple_size(a) - sizeof(*a)) == 0;
}

/* A page's high key must be the separator that follows it in its parent. */
static void
check_high_boundary(const KiIndex *index, const PagePair *pair)
{
	OffsetNumber next = pair->offset + 1;

	if (next == ki_page_end(pair->parent))
		next = KI_HIGH_KEY;

	/* Both high keys are empty, as ki_verify_layout has checked. */
	if (next == KI_HIGH_KEY && ki_page_is_rightmost(pair->parent) &&
		ki_page_is_rightmost(pair->child))
		return;
	if (!separators_are_identical(ki_high_key(index, pair->child),
								  ki_item(index, pair->parent, next).tuple))
		ki_report_damage(index, ki_page_block(pair->child),
						 "its high key differs from item %d of block %u", next,
						 ki_page_block(pair->parent));
}

/* A page must hold nothing before "key", its left sibling's high key. */
static void
check_low_boundary(const Walk *walk, const KiKey *key, Page page)
{
	const KiIndex *index = walk->index;
	bool leaf = ki_page_is_leaf(page);
	OffsetNumber first = leaf ? KI_FIRST_ITEM : KI_FIRST_ITEM + 1;

	/* After a merge, the key may lie in the middle of the page. */
	if (!ki_link_equals(walk->boundary_link, ki_tail(page)->kpt_self))
		return;

	/* An entry may equal the boundary, but no child's range is empty. */
	if (first < ki_page_end(page) &&
		ki_compare_separator(index, page, key, first) >= (leaf ? 1 : 0))
		ki_report_disorder(index, ki_page_block(page),
						   "item %d is before its low boundary", first);
}

static void
check_summary(const KiIndex *index, const PagePair *pair)
{
	Page parent = pair->parent;
	Page child = pair->child;
	bool summarised = ki_page_is_summarised(child);

	if (summarised !=
		ki_downlink_is_summarised(ki_item(index, parent, pair->offset).tuple))
		ki_report_damage(index, ki_page_block(child),
						 "its summary flag differs from its downlink's in block %u",
						 ki_page_block(parent));
	if (summarised && !ki_horizon_covers(&ki_tail(parent)->kpt_horizon,
										 &ki_tail(child)->kpt_horizon))
		ki_report_damage(index, ki_page_block(child),
						 "its horizon is not covered by that of block %u",
						 ki_page_block(parent));
}

static void
note_reached(Walk *walk, BlockNumber block)
{
	if (block < walk->target->nblocks)
		ki_set_bit(walk->reached, block);
}

/*
 * Checks every child of the pages on a level.  A child's high key matches a
 * separator that the descent found to be after the key, so the walk advances.
 */
static void
check_children(Walk *walk, int level)
{
	PagePair pair;
	KiKey key;

	ki_position_at_edge(&walk->boundary, KI_TID_BEFORE_ALL);
	walk->boundary_link = KI_NO_LINK;
	do
	{
		CHECK_FOR_INTERRUPTS();
		ki_stop_point("verify-between-pages");
		MemoryContextReset(walk->scratch);
		ki_key_from_position(&key, walk->index, &walk->boundary);
		if (!copy_pair(walk, &key, level, &pair))
			return;

		check_contents(walk, pair.child);
		check_high_boundary(walk->index, &pair);
		check_low_boundary(walk, &key, pair.child);
		check_summary(walk->index, &pair);

		note_reached(walk, ki_page_block(pair.child));
		ki_position_at_page_end(&walk->boundary, walk->index, pair.child);
		walk->boundary_link = pair.next;
	} while (!ki_page_is_rightmost(pair.child));
}

/*
 * True if the page that was copied still has the same generation and high key.
 * The caller may hold a page that is not its parent, so we must not wait for its
 * lock; a busy page counts as changed.
 */
static bool
has_kept_its_range(const KiIndex *index, Page copy)
{
	Buffer buffer =
		ki_follow_link(index, ki_tail(copy)->kpt_self,
					   ki_tail(copy)->kpt_level, KI_SHARE | KI_NO_WAIT);
	bool kept =
		BufferIsValid(buffer) &&
		separators_are_identical(ki_high_key(index, copy),
								 ki_high_key(index, BufferGetPage(buffer)));

	ki_release(buffer);
	return kept;
}

/*
 * True if a descent to the end of this page's range leads to another page.  That
 * is no damage if the page has split or merged since it was copied, so we look
 * at it again.  The parent stays share-locked meanwhile, or a split could be
 * undone by a merge between the two looks.
 */
static bool
is_lost(Walk *walk, Page copy)
{
	const KiIndex *index = walk->index;
	KiLink owner = KI_NO_LINK;
	KiKey key;
	Buffer parent;
	bool lost;

	ki_position_at_page_end(&walk->boundary, index, copy);
	ki_key_from_position(&key, index, &walk->boundary);
	parent = ki_find_page(index, &key, true, ki_tail(copy)->kpt_level + 1,
						  KI_SHARE);
	if (BufferIsValid(parent))
	{
		Page page = BufferGetPage(parent);

		owner = ki_downlink_child(index, page,
								  ki_choose_child(index, page, &key, true));
	}
	lost = !ki_link_equals(owner, ki_tail(copy)->kpt_self) &&
		   has_kept_its_range(index, copy);
	ki_release(parent);
	return lost;
}

/*
 * Checks a block that the walk did not reach.  It must be free, or have joined
 * the tree at a place that the walk had already passed.
 */
static void
check_missed_block(Walk *walk, BlockNumber block)
{
	PGAlignedBlock space;
	Page page = ki_copy_block(walk->target, block, &space);

	if (ki_page_is_free(page))
	{
		ki_verify_layout(walk->index, page);
		return;
	}
	check_contents(walk, page);
	if (is_lost(walk, page))
		ki_report_disorder(walk->index, block,
						   "it is in use but not in the tree");
}

/* Only the LSN, the checksum and the unused part can differ from a new one's. */
static void
check_metapage(KiTarget *target)
{
	const int start = offsetof(PageHeaderData, pd_flags);
	PGAlignedBlock actual;
	PGAlignedBlock expected;

	ki_copy_block(target, KI_META_BLOCK, &actual);
	ki_meta_init(expected.data, target->index);
	if (memcmp(actual.data + start, expected.data + start,
			   ((PageHeader) expected.data)->pd_lower - start) != 0)
		ki_report_damage(target->index, KI_META_BLOCK, "invalid metapage");
}

void
ki_verify_tree(KiTarget *target)
{
	Walk walk = {target, target->index};
	PGAlignedBlock space;
	MemoryContext outer;
	Page root;

	walk.reached = palloc0(KI_BITMAP_BYTES(target->nblocks));
	walk.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "killidx verify",
							  ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(walk.scratch);

	check_metapage(target);
	root = ki_copy_block(target, KI_ROOT_BLOCK, &space);
	check_contents(&walk, root);
	for (int level = ki_tail(root)->kpt_level; level > 0; level--)
		check_children(&walk, level);

	for (BlockNumber block = KI_ROOT_BLOCK + 1; block < target->nblocks;
		 block++)
	{
		MemoryContextReset(walk.scratch);
		if (!ki_test_bit(walk.reached, block))
			check_missed_block(&walk, block);
	}

	target->current = InvalidBlockNumber;
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(walk.scratch);
	pfree(walk.reached);
}
