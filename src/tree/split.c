/*
 * split.c
 *	  Splits pages.
 *
 * A split is one change of the parent, the page, its new right half and its
 * old right neighbour.  A parent without room is split first, on its own, so
 * the tree is whole after every record.  The new item is not part of the
 * change: the inserter descends again afterwards and adds it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/predicate.h"

#include "base/stop_point.h"
#include "format/disorder.h"
#include "tree/search.h"
#include "tree/space.h"
#include "tree/split.h"
#include "wal/change.h"

/* A page that is about to be written, with the items [from, to) of another. */
typedef struct Half
{
	Buffer buffer;
	KiLink link;
	PGAlignedBlock page;
	PGAlignedBlock packed;
} Half;

/* We never split a summarised page: the caller clears the summary first. */
static bool
needs_split(Page page, const KiNewItem *new_item)
{
	return ki_page_free_space(page) < new_item->space &&
		   !ki_page_is_summarised(page);
}

/* Allocates a page and lays out the items [from, to) of "source" for it. */
static void
fill_half(const KiIndex *index, KiMovePermit *permit, Half *half, Page source,
		  OffsetNumber from, OffsetNumber to, IndexTuple high_key, int run)
{
	Page page = half->page.data;

	half->buffer = ki_allocate_page(index, permit, source, &half->link);
	ki_page_init(page, half->link, ki_tail(source)->kpt_level);
	ki_tail(page)->kpt_horizon = ki_tail(source)->kpt_horizon;
	ki_tail(page)->kpt_dead_xid = ki_tail(source)->kpt_dead_xid;
	ki_tail(page)->kpt_ascending = run;

	ki_append_high_key(index, page, high_key);
	if (ki_page_is_leaf(source))
		PredicateLockPageSplit(index->rel, ki_page_block(source),
							   half->link.block);
	else
		ki_append_downlink_as(index, page, ki_empty_separator().tuple, source,
							  from++);
	ki_append_items(index, page, source, from, to);
}

/*
 * The last leaf will split again, and its left half can then keep its items in
 * place only if the new high key is as long as the old (edit/edit.c).  So format
 * 2 pads the empty high key to the size of this split's separator.  The item
 * that stays on the left makes sure of the room for that.
 */
static bool
should_pad_high_key(const KiIndex *index, Page source, KiSplitPoint point)
{
	int size = ki_tuple_size(point.separator);

	return index->format != KI_FORMAT_1 && ki_page_is_leaf(source) &&
		   ki_page_is_rightmost(source) && size <= KI_MAX_PADDED_HIGH_KEY &&
		   point.first_right > KI_FIRST_ITEM &&
		   size <= ki_item(index, source, point.first_right - 1).length;
}

static void
fill_right_half(const KiIndex *index, KiMovePermit *permit, Half *half,
				Page source, KiSplitPoint point)
{
	IndexTuple high_key = ki_high_key(index, source);
	KiItemBuffer padded;

	if (should_pad_high_key(index, source, point))
	{
		high_key = memset(&padded, 0, KI_MAX_PADDED_HIGH_KEY);
		high_key->t_info = ki_tuple_size(point.separator);
	}
	fill_half(index, permit, half, source, point.first_right,
			  ki_page_end(source), high_key, point.score);
}

static void
add_half(KiChange *change, Half *half, BlockNumber left, KiLink right)
{
	ki_tail(half->page.data)->kpt_left = left;
	ki_tail(half->page.data)->kpt_right = right;
	ki_change_add(change, half->buffer,
				  ki_edit_with_page(KI_EDIT_WRITE, change->index,
									half->page.data, &half->packed));
}

static KiEdit
keep_left_edit(KiSplitPoint point, KiLink right, KiItemBuffer *body)
{
	int size = Min(ki_tuple_size(point.separator), KI_MAX_ENTRY_SIZE);

	memcpy(body->bytes, &right, sizeof(right));
	memcpy(body->bytes + sizeof(right), point.separator, size);
	return ki_edit(KI_EDIT_KEEP_LEFT, 0, point.first_right, body,
				   sizeof(right) + size);
}

/* Parent and child are locked exclusively, and the parent has room. */
static void
split_child(const KiIndex *index, Buffer parent, OffsetNumber offset,
			Buffer child, KiSplitPoint point)
{
	Page page = BufferGetPage(child);
	Buffer neighbour = InvalidBuffer;
	KiMovePermit permit = {false};
	Half right;
	KiItemBuffer downlink_buffer;
	KiItemBuffer left_body;
	KiItem downlink;
	KiChange change;

	AssertBufferExclusive(parent);
	AssertBufferExclusive(child);
	if (!ki_page_is_rightmost(page))
		neighbour = ki_lock_right(index, page, KI_EXCLUSIVE);
	fill_right_half(index, &permit, &right, page, point);
	downlink =
		ki_form_downlink(&downlink_buffer, point.separator, right.link, false);

	ki_change_begin(&change, index, KI_RECORD_SPLIT);
	ki_change_add(&change, parent,
				  ki_edit(KI_EDIT_INSERT, 0, offset + 1, downlink.tuple,
						  downlink.length));
	ki_change_add(&change, child,
				  keep_left_edit(point, right.link, &left_body));
	add_half(&change, &right, ki_page_block(page), ki_tail(page)->kpt_right);
	if (BufferIsValid(neighbour))
		ki_change_add(&change, neighbour, ki_edit_set_left(&right.link.block));
	ki_stop_point("split-before-commit");
	ki_change_commit(&change);

	ki_end_move(index, &permit);
	ki_release(neighbour);
	UnlockReleaseBuffer(right.buffer);
}

/* Moves the items to two new pages, so that the root keeps its block. */
static void
split_locked_root(const KiIndex *index, Buffer buffer, KiSplitPoint point)
{
	Page old = BufferGetPage(buffer);
	KiMovePermit permit = {false};
	Half left;
	Half right;
	PGAlignedBlock root;
	PGAlignedBlock packed;
	KiItemBuffer downlink;
	KiChange change;

	AssertBufferExclusive(buffer);
	if (ki_tail(old)->kpt_level == KI_MAX_LEVEL)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("index \"%s\" has too many levels",
							   RelationGetRelationName(index->rel)),
						errhint("REINDEX it, or index shorter keys.")));

	fill_half(index, &permit, &left, old, KI_FIRST_ITEM, point.first_right,
			  point.separator, point.score);
	fill_right_half(index, &permit, &right, old, point);

	ki_page_init(root.data, KI_ROOT_LINK, ki_tail(old)->kpt_level + 1);
	ki_append_high_key(index, root.data, ki_empty_separator().tuple);
	ki_append_item(index, root.data,
				   ki_form_downlink(&downlink, ki_empty_separator().tuple,
									left.link, false));
	ki_append_item(index, root.data,
				   ki_form_downlink(&downlink, point.separator, right.link,
									false));

	ki_change_begin(&change, index, KI_RECORD_SPLIT_ROOT);
	ki_change_add(&change, buffer,
				  ki_edit_with_page(KI_EDIT_WRITE, index, root.data, &packed));
	add_half(&change, &left, InvalidBlockNumber, right.link);
	add_half(&change, &right, left.link.block, KI_NO_LINK);
	ki_stop_point("split-before-commit");
	ki_change_commit(&change);

	ki_end_move(index, &permit);
	UnlockReleaseBuffer(right.buffer);
	UnlockReleaseBuffer(left.buffer);
}

static void
split_root(const KiIndex *index, const KiNewItem *new_item)
{
	Buffer buffer = ki_lock_root(index, KI_EXCLUSIVE);
	Page page = BufferGetPage(buffer);

	if (ki_tail(page)->kpt_level == new_item->level &&
		needs_split(page, new_item))
	{
		KiSplitPoint point = ki_choose_split_point(index, page, new_item);

		split_locked_root(index, buffer, point);
		pfree(point.separator);
	}
	UnlockReleaseBuffer(buffer);
}

/*
 * Splits the new item's page under its locked parent.  Returns zero, or else
 * the space that the parent needs and does not have.
 */
static int
split_under(const KiIndex *index, Buffer parent, const KiNewItem *new_item)
{
	Page page = BufferGetPage(parent);
	OffsetNumber offset = ki_choose_child(index, page, new_item->key, false);
	Buffer child = ki_lock_child(index, page, offset, KI_EXCLUSIVE);
	int lacking = 0;

	/* Otherwise we would split the wrong page, and the caller retry for ever. */
	if (ki_key_is_past_page(index, BufferGetPage(child), new_item->key, false))
		ki_report_disorder(index, BufferGetBlockNumber(child),
						   "high key is below the parent's next separator");

	if (needs_split(BufferGetPage(child), new_item))
	{
		KiSplitPoint point =
			ki_choose_split_point(index, BufferGetPage(child), new_item);
		int space =
			KI_ITEM_SPACE(ki_tuple_size(point.separator) + sizeof(KiLink));

		if (ki_page_free_space(page) >= space)
			split_child(index, parent, offset, child, point);
		else
			lacking = space;
		pfree(point.separator);
	}
	UnlockReleaseBuffer(child);
	return lacking;
}

/*
 * Takes one step towards making room for the new item: splits its page, or
 * else the lowest page above whose own parent has room.  Does nothing if that
 * is no longer needed.  The caller holds no page, and looks again afterwards.
 */
void
ki_split(const KiIndex *index, const KiNewItem *new_item)
{
	KiNewItem current = *new_item;

	AssertNoPageLocked();
	ki_stop_point("split-begin");
	while (current.space > 0)
	{
		Buffer parent = ki_find_page(index, current.key, false,
									 current.level + 1, KI_EXCLUSIVE);

		if (!BufferIsValid(parent))
		{
			split_root(index, &current);
			return;
		}
		current.space = split_under(index, parent, &current);
		current.level++;
		current.entry = NULL;
		UnlockReleaseBuffer(parent);
	}
}
