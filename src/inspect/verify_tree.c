/*
 * verify_tree.c
 *	  The rules that hold between pages.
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

#include "base/stop_point.h"
#include "format/meta.h"
#include "inspect/verify.h"
#include "tree/search.h"

/* A page and its surroundings, at one moment. */
typedef struct Family
{
	Page parent;
	Page child;
	OffsetNumber offset;	/* of the child's downlink */
	KiLink next;			/* the following downlink of the level */
	BlockNumber next_owner; /* the page that holds it */
	PGAlignedBlock parent_space;
	PGAlignedBlock child_space;
} Family;

typedef struct Walk
{
	KiTarget *target;
	const KiIndex *index;
	MemoryContext scratch;	  /* current, and reset after each page */
	bits8 *reached;			  /* a bit for each of target->nblocks */
	BlockNumber index_blocks; /* the sizes when last looked up */
	BlockNumber heap_blocks;

	/* The high key and right link of the page before. */
	KiPosition boundary;
	KiLink boundary_link;
} Walk;

/* Our locks keep files from shrinking, so only a miss needs a fresh look. */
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
 * A page keeps its first child for life, so the answer holds for as long as
 * the parent stays locked.
 */
static void
find_next_downlink(const KiIndex *index, Family *family)
{
	Page parent = family->parent;

	family->next = KI_NO_LINK;
	family->next_owner = ki_page_block(parent);
	if (family->offset + 1 < ki_page_end(parent))
		family->next = ki_downlink_child(index, parent, family->offset + 1);
	else if (!ki_page_is_rightmost(parent))
	{
		Buffer uncle = ki_lock_right(index, parent, KI_SHARE);

		family->next =
			ki_downlink_child(index, BufferGetPage(uncle), KI_FIRST_ITEM);
		family->next_owner = BufferGetBlockNumber(uncle);
		ki_release(uncle);
	}
}

/* The child is locked, which keeps the links on both sides of it still. */
static void
check_sibling_links(Walk *walk, const Family *family)
{
	const KiIndex *index = walk->index;
	Page child = family->child;
	BlockNumber block = ki_page_block(child);
	Buffer right;

	if (ki_page_is_leftmost(child) != (ki_page_is_leftmost(family->parent) &&
									   family->offset == KI_FIRST_ITEM))
		ki_report_damage(index, block,
						 "its left link does not fit its place under block %u",
						 ki_page_block(family->parent));
	if (!ki_link_equals(ki_tail(child)->kpt_right, family->next))
		ki_report_damage(index, block,
						 "its right link differs from the next downlink in block %u",
						 family->next_owner);
	if (ki_page_is_rightmost(child))
		return;

	right = ki_lock_right(index, child, KI_SHARE);
	if (ki_tail(BufferGetPage(right))->kpt_left != block)
		ki_report_damage(index, family->next.block,
						 "its left link does not lead to block %u", block);
	ki_release(right);
}

/* Returns false if the tree no longer has the parent's level. */
static bool
copy_family(Walk *walk, KiKey *key, int level, Family *family)
{
	const KiIndex *index = walk->index;
	Buffer parent = ki_find_page(index, key, false, level, KI_SHARE);
	Buffer child;

	if (!BufferIsValid(parent))
		return false;
	family->parent = ki_copy_buffer(parent, &family->parent_space);
	family->offset = ki_choose_child(index, family->parent, key, false);
	find_next_downlink(index, family);
	child = ki_lock_child(index, family->parent, family->offset, KI_SHARE);
	ki_release(parent);

	family->child = ki_copy_buffer(child, &family->child_space);
	check_sibling_links(walk, family);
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

static void
check_high_boundary(const KiIndex *index, const Family *family)
{
	OffsetNumber next = family->offset + 1;

	if (next == ki_page_end(family->parent))
		next = KI_HIGH_KEY;
	if (!separators_are_identical(ki_high_key(index, family->child),
								  ki_item(index, family->parent, next).tuple))
		ki_report_damage(index, ki_page_block(family->child),
						 "its high key differs from item %d of block %u", next,
						 ki_page_block(family->parent));
}

/* "key" is the boundary at which the walk resumed. */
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
		ki_report_damage(index, ki_page_block(page),
						 "item %d is before its low boundary", first);
}

static void
check_summary(const KiIndex *index, const Family *family)
{
	Page parent = family->parent;
	Page child = family->child;
	bool summarised = ki_page_is_summarised(child);

	if (summarised != ki_downlink_is_summarised(
						  ki_item(index, parent, family->offset).tuple))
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
		walk->reached[block / BITS_PER_BYTE] |= 1 << block % BITS_PER_BYTE;
}

static bool
was_reached(const Walk *walk, BlockNumber block)
{
	return walk->reached[block / BITS_PER_BYTE] & 1 << block % BITS_PER_BYTE;
}

/*
 * Checks every child of the pages on a level.  A child's high key matches a
 * separator that the descent found to be after the key, so the walk advances.
 */
static void
check_children(Walk *walk, int level)
{
	Family family;
	KiKey key;

	ki_position_at_edge(&walk->boundary, KI_TID_BEFORE_ALL);
	walk->boundary_link = KI_NO_LINK;
	do
	{
		CHECK_FOR_INTERRUPTS();
		ki_stop_point("verify-between-pages");
		MemoryContextReset(walk->scratch);
		ki_key_from_position(&key, walk->index, &walk->boundary);
		if (!copy_family(walk, &key, level, &family))
			return;

		check_contents(walk, family.child);
		check_high_boundary(walk->index, &family);
		check_low_boundary(walk, &key, family.child);
		check_summary(walk->index, &family);

		note_reached(walk, ki_page_block(family.child));
		ki_position_at_page_end(&walk->boundary, walk->index, family.child);
		walk->boundary_link = family.next;
	} while (!ki_page_is_rightmost(family.child));
}

/* The caller may hold another page, so a busy one counts as changed. */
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
 * Does the end of this page's range belong to another page?  That is no damage
 * if it has split or merged since it was copied, so we look at it again.  The
 * parent stays locked meanwhile, or the change could be undone in between.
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

/* A block that the walk missed is free, was put to use behind it, or is lost. */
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
		ki_report_damage(walk->index, block,
						 "it is in use but not in the tree");
}

/* Only the LSN and the checksum can differ from a new metapage's. */
static void
check_metapage(KiTarget *target)
{
	const int start = offsetof(PageHeaderData, pd_flags);
	PGAlignedBlock actual;
	PGAlignedBlock expected;

	ki_copy_block(target, KI_META_BLOCK, &actual);
	ki_meta_init(expected.data, target->index->format);
	if (memcmp(actual.data + start, expected.data + start, BLCKSZ - start) !=
		0)
		ki_report_damage(target->index, KI_META_BLOCK, "invalid metapage");
}

void
ki_verify_tree(KiTarget *target)
{
	Walk walk = {target, target->index};
	PGAlignedBlock space;
	MemoryContext outer;
	Page root;

	walk.reached = palloc0(target->nblocks / BITS_PER_BYTE + 1);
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
		if (!was_reached(&walk, block))
			check_missed_block(&walk, block);
	}

	target->current = InvalidBlockNumber;
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(walk.scratch);
	pfree(walk.reached);
}
