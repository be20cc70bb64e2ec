/*
 * merge.c
 *	  Merges sparse pages, and takes levels off the tree.
 *
 * A merge is one change of a parent, two of its children that are neighbours,
 * and the page right of those.  The right child always moves into the left one
 * and is freed, so no page's low boundary ever changes.  Children of different
 * parents get their chance once the parents have merged.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/predicate.h"

#include "base/counters.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "tree/merge.h"
#include "tree/search.h"
#include "tree/space.h"
#include "wal/change.h"

/* A merged page is at most this full, so that it does not soon split again. */
#define MERGED_PERCENT 70

typedef struct Merger
{
	const KiIndex *index;
	KiKey key; /* a backward descent finds the page that we work on */
	int lock;
	bool insist; /* free an empty page even by copying a full one over it */
	KiBudget *budget;
	int nfreed;
	bool next_is_sparse; /* the page right of the last two that were merged */
} Merger;

/* What one attempt did and saw. */
typedef struct Attempt
{
	BlockNumber freed; /* or InvalidBlockNumber */
	bool parent_is_sparse;
	bool parent_is_small; /* it had two children at most */
	bool only_child;
} Attempt;

static int
merged_limit(const KiIndex *index)
{
	return KI_PAGE_CAPACITY * Min(MERGED_PERCENT, ki_fillfactor(index->rel)) /
		   100;
}

/* True for a leaf with no entry, and for an internal page with one child. */
static bool
is_empty(Page page)
{
	return ki_page_nitems(page) <= (ki_page_is_leaf(page) ? 0 : 1);
}

bool
ki_page_is_sparse(const KiIndex *index, Page page)
{
	return is_empty(page) ||
		   ki_page_used_space(page) < merged_limit(index) / 2;
}

/*
 * The space that two siblings would take as one page.  The left high key is
 * dropped from a leaf, but on an internal page it becomes a downlink's key.
 */
static int
merged_space(const KiIndex *index, Page left, Page right)
{
	int saved = ki_page_is_leaf(left) ?
					ki_tuple_size(ki_high_key(index, left)) :
					(int) sizeof(IndexTupleData);

	return ki_page_used_space(left) + ki_page_used_space(right) -
		   KI_ITEM_SPACE(saved);
}

/* "subject" is the one of the two pages that the caller found to be sparse. */
static bool
is_worth_merging(const Merger *merger, Page left, Page right, Page subject)
{
	int space = merged_space(merger->index, left, right);

	if (!ki_page_is_sparse(merger->index, subject) || space > KI_PAGE_CAPACITY)
		return false;
	return space <= merged_limit(merger->index) ||
		   ki_page_nitems(right) == 0 || (merger->insist && is_empty(subject));
}

/* Ends a change in which the page in "freed" has moved to block "heir". */
static void
commit_freeing(Merger *merger, KiChange *change, Buffer freed,
			   BlockNumber heir)
{
	if (ki_page_is_leaf(BufferGetPage(freed)))
		PredicateLockPageCombine(merger->index->rel,
								 BufferGetBlockNumber(freed), heir);
	ki_stop_point("merge-before-commit");
	ki_change_commit(change);
	ki_count(merger->index->rel, KI_COUNT_MERGED, 1);
	merger->nfreed++;
}

/* All three pages are locked exclusively.  "offset" is the right downlink. */
static bool
absorb_right(Merger *merger, Buffer parent, OffsetNumber offset, Buffer left,
			 Buffer right)
{
	const KiIndex *index = merger->index;
	Page page = BufferGetPage(right);
	BlockNumber heir = BufferGetBlockNumber(left);
	Buffer neighbour = InvalidBuffer;
	KiMovePermit permit = {false};
	PGAlignedBlock packed;
	KiChange change;
	bool permitted;

	AssertBufferExclusive(parent);
	AssertBufferExclusive(left);
	AssertBufferExclusive(right);
	if (!ki_page_is_rightmost(page))
	{
		neighbour = ki_lock_right(index, page, merger->lock);
		if (!BufferIsValid(neighbour))
			return false;
	}

	merger->next_is_sparse =
		BufferIsValid(neighbour) &&
		ki_page_is_sparse(index, BufferGetPage(neighbour));
	permitted = ki_permit_move(index, &permit, page, left);
	if (permitted)
	{
		ki_change_begin(&change, index, KI_RECORD_MERGE);
		ki_change_add(&change, parent,
					  ki_edit_without_body(KI_EDIT_DROP_DOWNLINK, 0, offset));
		ki_change_add(&change, left,
					  ki_edit_with_page(KI_EDIT_ABSORB, index, page, &packed));
		ki_change_add(&change, right,
					  ki_edit_without_body(KI_EDIT_FREE, 0,
										   InvalidOffsetNumber));
		if (BufferIsValid(neighbour))
			ki_change_add(&change, neighbour, ki_edit_set_left(&heir));
		commit_freeing(merger, &change, right, heir);
	}
	ki_end_move(index, &permit);
	ki_release(neighbour);
	return permitted;
}

/* Tries the child at "offset" with the one before.  Returns the freed block. */
static BlockNumber
merge_pair(Merger *merger, Buffer parent, OffsetNumber offset,
		   bool subject_is_left)
{
	const KiIndex *index = merger->index;
	Page page = BufferGetPage(parent);
	Buffer left = ki_lock_child(index, page, offset - 1, merger->lock);
	Buffer right = InvalidBuffer;
	BlockNumber freed = InvalidBlockNumber;

	if (BufferIsValid(left))
		right = ki_lock_child(index, page, offset, merger->lock);
	if (BufferIsValid(right))
	{
		Page left_page = BufferGetPage(left);
		Page right_page = BufferGetPage(right);

		if (!ki_link_equals(ki_tail(left_page)->kpt_right,
							ki_tail(right_page)->kpt_self))
			ki_report_damage(index, ki_page_block(left_page),
							 "right link does not lead to the parent's next child");
		if (is_worth_merging(merger, left_page, right_page,
							 subject_is_left ? left_page : right_page) &&
			absorb_right(merger, parent, offset, left, right))
			freed = BufferGetBlockNumber(right);
	}
	ki_release(right);
	ki_release(left);
	return freed;
}

/* Moves the root's only child into the root.  Returns the freed block. */
static BlockNumber
collapse_root(Merger *merger, Buffer root)
{
	const KiIndex *index = merger->index;
	Buffer child =
		ki_lock_child(index, BufferGetPage(root), KI_FIRST_ITEM, merger->lock);
	KiMovePermit permit = {false};
	BlockNumber freed = InvalidBlockNumber;

	if (BufferIsValid(child) &&
		ki_permit_move(index, &permit, BufferGetPage(child), root))
	{
		PGAlignedBlock copy;
		PGAlignedBlock packed;
		KiPageTail *tail = ki_tail(copy.data);
		KiChange change;

		memcpy(copy.data, BufferGetPage(child), BLCKSZ);
		tail->kpt_self = KI_ROOT_LINK;
		tail->kpt_flags = 0;
		ki_check_root(index, copy.data);

		ki_change_begin(&change, index, KI_RECORD_COLLAPSE_ROOT);
		ki_change_add(&change, root,
					  ki_edit_with_page(KI_EDIT_WRITE, index, copy.data,
										&packed));
		ki_change_add(&change, child,
					  ki_edit_without_body(KI_EDIT_FREE, 0,
										   InvalidOffsetNumber));
		commit_freeing(merger, &change, child, KI_ROOT_BLOCK);
		freed = BufferGetBlockNumber(child);
	}
	ki_end_move(index, &permit);
	ki_release(child);
	return freed;
}

/*
 * Tries to merge the page of this level with either sibling.  The left one comes
 * first, since it is then the sparse page that is copied and logged.
 */
static Attempt
attempt_merge(Merger *merger, int level)
{
	const KiIndex *index = merger->index;
	Buffer parent =
		ki_find_page(index, &merger->key, true, level + 1, merger->lock);
	Attempt attempt = {InvalidBlockNumber, false, false};
	OffsetNumber offset;
	Page page;

	if (!BufferIsValid(parent))
		return attempt;
	page = BufferGetPage(parent);
	offset = ki_choose_child(index, page, &merger->key, true);
	attempt.parent_is_small = ki_page_nitems(page) <= 2;
	attempt.only_child = ki_page_nitems(page) == 1;
	attempt.parent_is_sparse =
		!ki_page_is_root(page) && ki_page_is_sparse(index, page);

	if (attempt.only_child && ki_page_is_root(page))
		attempt.freed = collapse_root(merger, parent);
	else
	{
		if (offset > KI_FIRST_ITEM)
			attempt.freed = merge_pair(merger, parent, offset, false);
		if (attempt.freed == InvalidBlockNumber &&
			offset + 1 < ki_page_end(page))
			attempt.freed = merge_pair(merger, parent, offset + 1, true);
	}
	UnlockReleaseBuffer(parent);

	if (attempt.freed != InvalidBlockNumber)
		ki_offer_page(index, attempt.freed);
	return attempt;
}

/* A scan tries again at a leaf only where that is likely to free another page. */
static bool
is_worth_another_round(const Merger *merger, const Attempt *attempt, int level)
{
	if (level > 0 || attempt->parent_is_small)
		return true;
	return (merger->insist || merger->next_is_sparse) &&
		   !ki_budget_is_spent(merger->budget);
}

/*
 * Merges at one level for as long as that works, and goes up when the parent
 * has shrunk or is in the way.  Every further round has freed a page, so this
 * ends.  Returns whether anything merged at this level.
 *
 * The budget limits the rounds, and not the way up.  No scan reads the upper
 * levels from side to side, so none would make up for a merge left out there.
 */
static bool
merge_level(Merger *merger, int level)
{
	bool merged = false;

	for (;;)
	{
		int64 before = ki_buffer_accesses();
		Attempt attempt = attempt_merge(merger, level);
		bool freed = attempt.freed != InvalidBlockNumber;

		ki_budget_spend(merger->budget, ki_buffer_accesses() - before);
		CHECK_FOR_INTERRUPTS();
		merged |= freed;

		if (freed && is_worth_another_round(merger, &attempt, level))
			continue;
		if (!attempt.parent_is_sparse || !(merged || attempt.only_child) ||
			!merge_level(merger, level + 1) ||
			(level == 0 && ki_budget_is_spent(merger->budget)))
			return merged;
	}
}

static int
merge_leaf(const KiIndex *index, const KiPosition *leaf_end, int lock,
		   bool insist, KiBudget *budget)
{
	Merger merger;

	AssertNoPageLocked();
	merger.index = index;
	ki_key_from_position(&merger.key, index, leaf_end);
	merger.lock = lock;
	merger.insist = insist;
	merger.budget = budget;
	merger.nfreed = 0;
	merger.next_is_sparse = false;

	ki_stop_point("merge-begin");
	merge_level(&merger, 0);
	return merger.nfreed;
}

/*
 * Merges the leaf that ends at this position, if it is still sparse, and the
 * pages above as they become so.  The caller holds no page.  Returns the number
 * of pages freed.
 */
int
ki_merge(const KiIndex *index, const KiPosition *leaf_end)
{
	KiBudget budget = KI_UNLIMITED_BUDGET;

	return merge_leaf(index, leaf_end, KI_EXCLUSIVE, true, &budget);
}

/*
 * Like ki_merge, but gives way to busy locks and stops when the budget is spent.
 * Only with "insist" does it copy a full page in order to free an empty one.
 */
int
ki_merge_in_passing(const KiIndex *index, const KiPosition *leaf_end,
					bool insist, KiBudget *budget)
{
	return merge_leaf(index, leaf_end, KI_EXCLUSIVE | KI_NO_WAIT, insist,
					  budget);
}
