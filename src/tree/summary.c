/*
 * summary.c
 *	  Sets and clears summaries.  Callers hold no lock on any page.
 */
#include "postgres.h"

#include "base/stop_point.h"
#include "tree/search.h"
#include "tree/summary.h"
#include "wal/change.h"

static void
change_summary(const KiIndex *index, Buffer parent, OffsetNumber offset,
			   Buffer child, bool set)
{
	const KiHorizon *horizon = &ki_tail(BufferGetPage(child))->kpt_horizon;
	int flags = set ? KI_EDIT_FLAG_SET_SUMMARY : 0;
	KiChange change;

	Assert(!set || ki_page_is_all_marked(BufferGetPage(child)));
	ki_change_begin(&change, index, KI_RECORD_SUMMARY);
	ki_change_add(&change, parent,
				  ki_edit(KI_EDIT_SUMMARISE_DOWNLINK, flags, offset, horizon,
						  set ? sizeof(*horizon) : 0));
	ki_change_add(&change, child,
				  ki_edit_without_body(KI_EDIT_SUMMARISE_PAGE, flags,
									   InvalidOffsetNumber));
	ki_change_commit(&change);
}

/* Returns whether the parent is now due a summary too. */
static bool
summarise_page(const KiIndex *index, KiKey *page_end, int level)
{
	const int lock = KI_EXCLUSIVE | KI_NO_WAIT;
	Buffer parent = ki_find_page(index, page_end, true, level + 1, lock);
	Buffer child;
	OffsetNumber offset;
	Page page;
	bool parent_is_due = false;

	if (!BufferIsValid(parent))
		return false;
	page = BufferGetPage(parent);
	offset = ki_choose_child(index, page, page_end, true);
	child = ki_lock_child(index, page, offset, lock);
	if (BufferIsValid(child) && ki_page_is_all_marked(BufferGetPage(child)) &&
		!ki_page_is_summarised(BufferGetPage(child)))
	{
		change_summary(index, parent, offset, child, true);
		parent_is_due = ki_page_is_all_marked(page) && !ki_page_is_root(page);
	}
	ki_release(child);
	UnlockReleaseBuffer(parent);
	return parent_is_due;
}

/*
 * Summarises the page of this level that ends at the position, if all on it is
 * still marked, and then any page above for which it was the last to be missing.
 * Gives way to busy locks.
 */
void
ki_summarise(const KiIndex *index, const KiPosition *page_end, int level)
{
	KiKey key;

	AssertNoPageLocked();
	ki_stop_point("summarise-begin");
	ki_key_from_position(&key, index, page_end);
	while (summarise_page(index, &key, level))
		level++;
}

/*
 * Takes one step towards letting the key's leaf have a live entry again: clears
 * the highest summary above it.  The caller looks again afterwards.
 */
void
ki_clear_summary(const KiIndex *index, KiKey *key)
{
	Buffer parent;
	Buffer child;
	OffsetNumber offset;

	AssertNoPageLocked();
	for (int level = 1;; level++)
	{
		parent = ki_find_page(index, key, false, level, KI_EXCLUSIVE);
		if (!BufferIsValid(parent))
			return;
		if (!ki_page_is_summarised(BufferGetPage(parent)))
			break;
		UnlockReleaseBuffer(parent);
	}

	offset = ki_choose_child(index, BufferGetPage(parent), key, false);
	child = ki_lock_child(index, BufferGetPage(parent), offset, KI_EXCLUSIVE);
	if (ki_page_is_summarised(BufferGetPage(child)))
		change_summary(index, parent, offset, child, false);
	UnlockReleaseBuffer(child);
	UnlockReleaseBuffer(parent);
}
