/*
 * leaf.c
 *	  The edits that mark and remove heap TIDs.
 *
 * None compares keys, since replay knows nothing of the index's types.
 */
#include "postgres.h"

#include "edit/gaps.h"
#include "edit/leaf.h"

static void
add_marks(KiPageTail *tail, ItemPointer tid, uint16 marks)
{
	uint16 added = marks & ~tid->ip_posid;

	tid->ip_posid |= added;
	tail->kpt_marked += (added & KI_MARK_RETIRED) != 0;
	tail->kpt_dead += (added & KI_MARK_DEAD) != 0;
}

static void
kill_retired(const KiIndex *index, Page page)
{
	KiPageTail *tail = ki_tail(page);

	for (OffsetNumber offset = KI_FIRST_ITEM; offset < ki_page_end(page);
		 offset++)
	{
		KiItem entry = ki_item(index, page, offset);

		for (int slot = 0; slot < ki_entry_ntids(entry); slot++)
		{
			ItemPointer tid = ki_entry_tid(entry, slot);

			if (tid->ip_posid & KI_MARK_RETIRED)
				add_marks(tail, tid, KI_MARK_DEAD);
		}
		ki_update_dead_flag(page, offset, entry);
	}
	tail->kpt_dead_xid = tail->kpt_horizon.highest;
}

/*
 * Adds a spot's marks to its TID, or else flags the TID for remove_tids.  The
 * flag is an offset of zero, which no heap TID has.
 */
static void
mark_spot(const KiIndex *index, Page page, KiSpot spot, bool remove)
{
	int slot = spot.slot & ~KI_MARK_BITS;
	KiItem entry;

	if (spot.offset < KI_FIRST_ITEM || spot.offset >= ki_page_end(page))
		ki_report_damage(index, ki_page_block(page), "no item %d to mark",
						 spot.offset);
	entry = ki_item(index, page, spot.offset);
	if (slot >= ki_entry_ntids(entry))
		ki_report_damage(index, ki_page_block(page),
						 "item %d has no TID %d to mark", spot.offset, slot);

	if (remove)
		ki_entry_tid(entry, slot)->ip_posid = InvalidOffsetNumber;
	else
	{
		add_marks(ki_tail(page), ki_entry_tid(entry, slot),
				  spot.slot & KI_MARK_BITS);
		ki_update_dead_flag(page, spot.offset, entry);
	}
}

static inline bool
survives(const ItemPointerData *tid, uint16 fatal_marks)
{
	return tid->ip_posid != InvalidOffsetNumber &&
		   !(tid->ip_posid & fatal_marks);
}

static void
append_surviving_tids(const KiIndex *index, Page page, KiItem entry,
					  uint16 fatal_marks)
{
	KiItemBuffer buffer;
	KiItem kept = {NULL, 0};

	for (int slot = 0; slot < ki_entry_ntids(entry); slot++)
	{
		ItemPointer tid = ki_entry_tid(entry, slot);

		if (!survives(tid, fatal_marks))
			continue;
		if (kept.tuple != NULL)
			ki_posting_append(&kept, tid);
		else
		{
			kept = ki_start_posting(&buffer, entry.tuple);
			kept.tuple->t_tid = *tid;
		}
	}
	if (kept.tuple != NULL)
		ki_append_item(index, page, kept);
}

static void
remove_tids(const KiIndex *index, Page page, int flags)
{
	uint16 fatal_marks = (flags & KI_EDIT_FLAG_REMOVE_DEAD) ? KI_MARK_DEAD : 0;
	PGAlignedBlock copy;
	Page old = ki_page_restart(page, &copy);
	OffsetNumber offset = KI_FIRST_ITEM;
	OffsetNumber end =
		(flags & KI_EDIT_FLAG_REMOVE_ALL) ? KI_FIRST_ITEM : ki_page_end(old);

	ki_append_high_key(index, page, ki_high_key(index, old));
	while ((offset = ki_append_plain_entries(page, old, offset, end)) < end)
	{
		KiItem entry = ki_item(index, old, offset++);

		if (entry.length > ki_tuple_size(entry.tuple))
			append_surviving_tids(index, page, entry, fatal_marks);
		else if (survives(&entry.tuple->t_tid, fatal_marks))
			ki_append_item(index, page, entry);
	}
	ki_forget_unused_horizon(page);
}

/* The body may not be aligned. */
static inline KiSpot
listed_spot(const KiEdit *edit, int at)
{
	KiSpot spot;

	memcpy(&spot, edit->body + at, sizeof(spot));
	return spot;
}

/* Returns false unless the edit lists, in order, entries with one TID each. */
bool
ki_find_chosen_entries(Page page, const KiEdit *edit, KiDoomedEntries *doomed)
{
	const OffsetNumber end = ki_page_end(page);
	OffsetNumber previous = KI_HIGH_KEY;
	int count = 0;

	for (int at = offsetof(KiTidyEdit, kte_spots); at < edit->size;
		 at += sizeof(KiSpot))
	{
		KiSpot spot = listed_spot(edit, at);
		ItemId id = PageGetItemId(page, spot.offset);

		if (spot.offset <= previous || spot.offset >= end ||
			id->lp_off >= KI_TAIL_OFFSET ||
			id->lp_off % MAXIMUM_ALIGNOF != 0 ||
			id->lp_len != ki_tuple_size((IndexTuple) PageGetItem(page, id)))
			return false;
		doomed->offsets[count++] = previous = spot.offset;
	}
	doomed->count = count;
	return true;
}

/* Returns false if some dead TID shares its entry with one that is not. */
bool
ki_find_dead_entries(const KiIndex *index, Page page, KiDoomedEntries *doomed)
{
	const OffsetNumber end = ki_page_end(page);
	int ntids = 0;

	doomed->count = 0;
	for (OffsetNumber offset = KI_FIRST_ITEM; offset < end; offset++)
	{
		KiItem entry;

		if (!ItemIdIsDead(PageGetItemId(page, offset)))
			continue;

		/* A damaged line pointer must not cost a live entry. */
		entry = ki_item(index, page, offset);
		if (ki_entry_marked_prefix(entry, KI_MARK_DEAD) <
			ki_entry_ntids(entry))
			return false;
		ntids += ki_entry_ntids(entry);
		doomed->offsets[doomed->count++] = offset;
	}
	return ntids == ki_tail(page)->kpt_dead;
}

/*
 * Carries out a removal of only the chosen TIDs, or only the dead ones, by
 * filling their gaps.  Returns false if the page is unchanged.
 */
static bool
remove_tids_in_place(const KiIndex *index, Page page, const KiEdit *edit)
{
	int flags = edit->header.ke_flags & ~KI_EDIT_FLAG_KILL_RETIRED;
	KiDoomedEntries doomed;
	bool found = false;

	if (!ki_edit_is_in_place(edit) || !ki_page_is_leaf(page) ||
		ki_page_end(page) > KI_MAX_PAGE_ITEMS)
		return false;
	if (flags == KI_EDIT_FLAG_REMOVE_CHOSEN)
		found = ki_find_chosen_entries(page, edit, &doomed);
	else if (flags == KI_EDIT_FLAG_REMOVE_DEAD)
		found = ki_find_dead_entries(index, page, &doomed);

	if (!found || !ki_remove_in_place(index, page, &doomed))
		return false;
	ki_forget_unused_horizon(page);
	return true;
}

static void
mark_listed_spots(const KiIndex *index, Page page, const KiEdit *edit)
{
	const int fixed_size = offsetof(KiTidyEdit, kte_spots);
	KiPageTail *tail = ki_tail(page);
	KiTidyEdit fixed;

	memcpy(&fixed, edit->body, fixed_size);
	ki_horizon_add(&tail->kpt_horizon, &fixed.kte_horizon);
	tail->kpt_dead_xid = Max(tail->kpt_dead_xid, fixed.kte_dead_xid);

	for (int at = fixed_size; at < edit->size; at += sizeof(KiSpot))
		mark_spot(index, page, listed_spot(edit, at),
				  (edit->header.ke_flags & KI_EDIT_FLAG_REMOVE_CHOSEN) != 0);
}

/* Returns whether the page was laid out afresh. */
bool
ki_apply_tidy(const KiIndex *index, Page page, const KiEdit *edit)
{
	int flags = edit->header.ke_flags;
	bool chosen = (flags & KI_EDIT_FLAG_REMOVE_CHOSEN) != 0;

	if (flags & KI_EDIT_FLAG_KILL_RETIRED)
		kill_retired(index, page);
	if (chosen)
	{
		/*
		 * Update the count of TIDs, but skip the costly score of ascending
		 * inserts.  VACUUM is too rare to skew it.
		 */
		ki_count_inserts(page);
		if (remove_tids_in_place(index, page, edit))
			return false;
	}
	if (edit->size > 0)
		mark_listed_spots(index, page, edit);
	if ((flags & ~KI_EDIT_FLAG_KILL_RETIRED) == 0 ||
		(!chosen && remove_tids_in_place(index, page, edit)))
		return false;
	remove_tids(index, page, flags);
	return true;
}
