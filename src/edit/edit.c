/*
 * edit.c
 *	  Applies edits to a page.
 *
 * "index" is only for reports of damage, and is NULL during replay.
 *
 * A packed page is its tail, then each item as a 16-bit length and its bytes.
 */
#include "postgres.h"

#include "format/ascending.h"
#include "edit/gaps.h"
#include "edit/leaf.h"
#include "edit/posting.h"

/* Returns an edit whose body is "page", packed into "space". */
KiEdit
ki_edit_with_page(KiEditKind kind, const KiIndex *index, Page page,
				  PGAlignedBlock *space)
{
	KiPageTail *tail = (KiPageTail *) space->data;
	Size size = sizeof(KiPageTail);

	*tail = *ki_tail(page);
	tail->kpt_counted_end = ki_new_counted_end(index, page);
	for (OffsetNumber offset = KI_HIGH_KEY; offset < ki_page_end(page);
		 offset++)
	{
		KiItem item = ki_item(index, page, offset);
		uint16 length = item.length;

		if (size + sizeof(length) + length > BLCKSZ)
			ki_report_damage(index, ki_page_block(page), "items overlap");
		memcpy(space->data + size, &length, sizeof(length));
		ki_copy_item(space->data + size + sizeof(length), item.tuple, length);
		size += sizeof(length) + length;
	}
	return ki_edit(kind, 0, InvalidOffsetNumber, space->data, size);
}

static void
unpack_page(const KiIndex *index, Page page, const KiEdit *edit)
{
	KiPageTail *tail = ki_tail(page);
	uint16 length;

	PageInit(page, BLCKSZ, sizeof(KiPageTail));
	memcpy(tail, edit->body, sizeof(KiPageTail));
	tail->kpt_count = tail->kpt_marked = tail->kpt_dead = 0;

	for (int at = sizeof(KiPageTail); at < edit->size; at += length)
	{
		KiItem item;

		memcpy(&length, edit->body + at, sizeof(length));
		at += sizeof(length);

		/* Lengths are even, which is all the alignment that a header needs. */
		item = (KiItem){(IndexTuple) (edit->body + at), length};
		if (ki_page_end(page) == KI_HIGH_KEY)
			ki_append_high_key(index, page, item.tuple);
		else
			ki_append_item(index, page, item);
	}
	ki_forget_unused_horizon(page);
}

/* The commonest edit, which callers may reach without ki_apply_edit. */
void
ki_apply_insert(const KiIndex *index, Page page, const KiEdit *edit)
{
	OffsetNumber offset = edit->header.ke_offset;

	if (PageAddItem(page, (void *) edit->body, edit->size, offset, false,
					false) != offset)
		ki_report_damage(index, ki_page_block(page), "no room for item %d",
						 offset);

	if (edit->header.ke_flags != 0)
		ki_swap_into_posting(index, page, edit);
	if (!ki_is_format2_leaf(page))
	{
		ki_tail(page)->kpt_count++;
		ki_track_insert(page, offset);
	}
}

/*
 * Cuts a leaf short without laying it out afresh.  That needs a new high key
 * of the old one's size.  Returns false if the page is unchanged.
 */
static bool
keep_left_in_place(const KiIndex *index, Page page, OffsetNumber end,
				   IndexTuple high_key)
{
	int size = ki_tuple_size(high_key);
	KiDoomedEntries doomed;

	if (!ki_page_is_leaf(page) || end < KI_FIRST_ITEM ||
		ki_page_end(page) > KI_MAX_PAGE_ITEMS ||
		ki_item(index, page, KI_HIGH_KEY).length != size)
		return false;

	doomed.count = 0;
	for (OffsetNumber offset = end; offset < ki_page_end(page); offset++)
		doomed.offsets[doomed.count++] = offset;
	if (!ki_remove_in_place(index, page, &doomed))
		return false;
	memcpy(ki_high_key(index, page), high_key, size);
	return true;
}

/* Returns whether the page was laid out afresh. */
static bool
apply_keep_left(const KiIndex *index, Page page, const KiEdit *edit)
{
	IndexTuple high_key = (IndexTuple) (edit->body + sizeof(KiLink));
	OffsetNumber end = Min(edit->header.ke_offset, ki_page_end(page));
	bool afresh = !ki_edit_is_in_place(edit) ||
				  !keep_left_in_place(index, page, end, high_key);

	if (afresh)
	{
		PGAlignedBlock copy;
		Page old = ki_page_restart(page, &copy);

		ki_append_high_key(index, page, high_key);
		ki_append_items(index, page, old, KI_FIRST_ITEM, end);
	}
	memcpy(&ki_tail(page)->kpt_right, edit->body, sizeof(KiLink));
	ki_forget_unused_horizon(page);
	return afresh;
}

static void
apply_absorb(const KiIndex *index, Page page, const KiEdit *edit)
{
	KiPageTail *tail = ki_tail(page);
	PGAlignedBlock copy;
	PGAlignedBlock unpacked;
	Page left = ki_page_restart(page, &copy);
	Page right = unpacked.data;
	OffsetNumber next = KI_FIRST_ITEM;

	unpack_page(index, right, edit);
	ki_append_high_key(index, page, ki_high_key(index, right));
	ki_append_items(index, page, left, KI_FIRST_ITEM, ki_page_end(left));

	/* A downlink that is no longer the first needs its boundary. */
	if (!ki_page_is_leaf(page))
		ki_append_downlink_as(index, page, ki_high_key(index, left), right,
							  next++);
	ki_append_items(index, page, right, next, ki_page_end(right));

	tail->kpt_right = ki_tail(right)->kpt_right;
	tail->kpt_dead_xid = Max(tail->kpt_dead_xid, ki_tail(right)->kpt_dead_xid);
	ki_horizon_add(&tail->kpt_horizon, &ki_tail(right)->kpt_horizon);
	if (!ki_page_is_summarised(right))
		tail->kpt_flags &= ~KI_PAGE_SUMMARISED;
}

static void
set_downlink_summary(const KiIndex *index, Page page, OffsetNumber offset,
					 bool summarised)
{
	IndexTuple downlink = ki_item(index, page, offset).tuple;

	if (ki_downlink_is_summarised(downlink) == summarised)
		return;
	downlink->t_info ^= KI_DOWNLINK_SUMMARISED;
	ki_tail(page)->kpt_marked += summarised ? 1 : -1;
	ki_forget_unused_horizon(page);
}

/* After a merge, the remaining child stays summarised only if both were. */
static void
apply_drop_downlink(const KiIndex *index, Page page, OffsetNumber offset)
{
	PGAlignedBlock copy;
	Page old = ki_page_restart(page, &copy);

	ki_append_high_key(index, page, ki_high_key(index, old));
	ki_append_items(index, page, old, KI_FIRST_ITEM, offset);
	ki_append_items(index, page, old, offset + 1, ki_page_end(old));
	if (!ki_downlink_is_summarised(ki_item(index, old, offset).tuple))
		set_downlink_summary(index, page, offset - 1, false);
	ki_forget_unused_horizon(page);
}

/* A free page keeps its generation, so that the block's next use can advance it. */
static void
apply_free(Page page)
{
	ki_page_init(page, ki_tail(page)->kpt_self, 0);
	ki_tail(page)->kpt_flags = KI_PAGE_FREE;
}

static void
apply_summarise_downlink(const KiIndex *index, Page page, const KiEdit *edit)
{
	bool set = (edit->header.ke_flags & KI_EDIT_FLAG_SET_SUMMARY) != 0;
	KiHorizon horizon;

	set_downlink_summary(index, page, edit->header.ke_offset, set);
	if (set)
	{
		memcpy(&horizon, edit->body, sizeof(horizon));
		ki_horizon_add(&ki_tail(page)->kpt_horizon, &horizon);
	}
}

/*
 * True if the edit touches only items that its author has just read and checked,
 * so that it can be made in a critical section.  Any other edit may meet damage
 * and raise an error halfway.
 */
bool
ki_edit_cannot_fail(const KiEdit *edit)
{
	switch (ki_edit_kind(edit))
	{
		case KI_EDIT_TIDY:
			return edit->header.ke_flags == 0;
		case KI_EDIT_INSERT:
		case KI_EDIT_SET_LEFT:
		case KI_EDIT_FREE:
		case KI_EDIT_SUMMARISE_DOWNLINK:
		case KI_EDIT_SUMMARISE_PAGE:
			return true;
		default:
			return false;
	}
}

/* Returns whether the page's items were laid out afresh. */
static bool
dispatch(const KiIndex *index, Page page, const KiEdit *edit)
{
	switch (ki_edit_kind(edit))
	{
		case KI_EDIT_WRITE:
			unpack_page(index, page, edit);
			return true;
		case KI_EDIT_INSERT:
			ki_apply_insert(index, page, edit);
			return false;
		case KI_EDIT_TIDY:
			return ki_apply_tidy(index, page, edit);
		case KI_EDIT_DEDUPLICATE:
			ki_apply_deduplicate(index, page);
			return true;
		case KI_EDIT_CUT:
			ki_apply_cut(index, page, edit);
			return false;
		case KI_EDIT_KEEP_LEFT:
			return apply_keep_left(index, page, edit);
		case KI_EDIT_ABSORB:
			apply_absorb(index, page, edit);
			return true;
		case KI_EDIT_DROP_DOWNLINK:
			apply_drop_downlink(index, page, edit->header.ke_offset);
			return true;
		case KI_EDIT_SET_LEFT:
			memcpy(&ki_tail(page)->kpt_left, edit->body, sizeof(BlockNumber));
			return false;
		case KI_EDIT_FREE:
			apply_free(page);
			return false;
		case KI_EDIT_SUMMARISE_DOWNLINK:
			apply_summarise_downlink(index, page, edit);
			return false;
		case KI_EDIT_SUMMARISE_PAGE:
			ki_tail(page)->kpt_flags &= ~KI_PAGE_SUMMARISED;
			if (edit->header.ke_flags & KI_EDIT_FLAG_SET_SUMMARY)
				ki_tail(page)->kpt_flags |= KI_PAGE_SUMMARISED;
			return false;
	}
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("unknown killidx page edit %d", edit->header.ke_kind),
			 errhint("Install the killidx release that wrote this WAL.")));
}

/*
 * Applies an edit to a private page, or to a buffer that is locked exclusively.
 * Returns whether that laid the items out afresh.  The page keeps its old LSN,
 * which decides whether the record needs a full image, until the caller sets
 * the new one.
 */
bool
ki_apply_edit(const KiIndex *index, Page page, const KiEdit *edit)
{
	XLogRecPtr lsn = PageGetLSN(page);
	bool afresh;

	AssertPageExclusive(page);
	afresh = dispatch(index, page, edit);
	if (afresh && ki_is_format2_leaf(page))
		ki_tail(page)->kpt_counted_end = ki_page_end(page);
	PageSetLSN(page, lsn);

	/* Damage cannot break these, since ki_check_page has passed the header. */
	Assert(((PageHeader) page)->pd_lower <= ((PageHeader) page)->pd_upper);
	Assert(((PageHeader) page)->pd_upper <= KI_TAIL_OFFSET);
	Assert(!afresh || ki_uncounted_inserts(page) == 0);
	return afresh;
}
