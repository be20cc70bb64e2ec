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

/*
 * Summarises the page of this level that ends at the position, if all on it is
 * still marked.  Gives way to busy locks.
 */
void
ki_summarise(const KiIndex *index, const KiPosition *page_end, int level)
{
	const int lock = KI_EXCLUSIVE | KI_NO_WAIT;
	KiKey key;
	Buffer parent;
	Buffer child;
	OffsetNumber offset;

	AssertNoPageLocked();
	ki_stop_point("summarise-begin");
	ki_key_from_position(&key, index, page_end);
	parent = ki_find_page(index, &key, true, level + 1, lock);
	if (!BufferIsValid(parent))
		return;

	offset = ki_choose_child(index, BufferGetPage(parent), &key, true);
	child = ki_lock_child(index, BufferGetPage(parent), offset, lock);
	if (BufferIsValid(child) && ki_page_is_all_marked(BufferGetPage(child)) &&
		!ki_page_is_summarised(BufferGetPage(child)))
		change_summary(index, parent, offset, child, true);
	ki_release(child);
	UnlockReleaseBuffer(parent);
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
