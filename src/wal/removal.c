/*
 * removal.c
 *	  Fits a removal of entries to btree's record for deletions.
 *
 * That record takes two bytes for each entry, where a generic one would log all
 * the line pointers and items that move.  But its replay knows nothing of our
 * tail, whose counts stay right only if the entries have one TID each and no
 * marks.  So a generic record first takes their marks off, and makes any other
 * marks that the edit asks for.  The leaf is sound between the two records, since
 * an entry never needs its mark.
 */
#include "postgres.h"

#include "compat/builtin_wal.h"
#include "edit/leaf.h"
#include "wal/removal.h"

/*
 * The server's routine for deletions must meet no damage, here or in replay.  So
 * the items must lie end to end from pd_upper to the tail.  If going from each to
 * the next takes as many steps as there are line pointers, none overlap.
 */
static bool
line_pointers_are_sound(Page page)
{
	const ItemIdData *first = PageGetItemId(page, KI_HIGH_KEY);
	const ItemIdData *end = PageGetItemId(page, ki_page_end(page));
	uint16 length_at[BLCKSZ / MAXIMUM_ALIGNOF] = {0};
	Size at = ((PageHeader) page)->pd_upper;

	for (const ItemIdData *id = first; id < end; id++)
	{
		if (id->lp_off >= BLCKSZ || id->lp_off % MAXIMUM_ALIGNOF != 0)
			return false;
		length_at[id->lp_off / MAXIMUM_ALIGNOF] = id->lp_len;
	}
	for (const ItemIdData *id = first; id < end; id++)
	{
		if (at >= KI_TAIL_OFFSET)
			return false;

		/* Where no item starts we stay, and so never reach the tail. */
		at += MAXALIGN(length_at[at / MAXIMUM_ALIGNOF]);
	}
	return at == KI_TAIL_OFFSET;
}

static void
unmark_entries(const KiIndex *index, Page page, const KiDoomedEntries *doomed)
{
	KiPageTail *tail = ki_tail(page);

	for (int i = 0; i < doomed->count; i++)
	{
		KiItem entry = ki_item(index, page, doomed->offsets[i]);
		ItemPointer tid = &entry.tuple->t_tid;

		tail->kpt_marked -= (tid->ip_posid & KI_MARK_RETIRED) != 0;
		tail->kpt_dead -= (tid->ip_posid & KI_MARK_DEAD) != 0;
		*tid = ki_tid_unmarked(tid);
		ki_update_dead_flag(page, doomed->offsets[i], entry);
	}
	ki_forget_unused_horizon(page);
}

/*
 * Returns false if the edit is no removal, or must be logged in another way.  The
 * page does not change.
 */
bool
ki_plan_removal(const KiIndex *index, Page page, const KiEdit *edit,
				KiRemoval *removal)
{
	bool chosen = edit->header.ke_flags == KI_EDIT_FLAG_REMOVE_CHOSEN;
	KiEdit marking = *edit;

	if (ki_edit_kind(edit) != KI_EDIT_TIDY ||
		!(chosen || (edit->header.ke_flags & KI_EDIT_FLAG_REMOVE_DEAD)) ||
		!ki_is_format2_leaf(page) || ki_page_is_summarised(page) ||
		!line_pointers_are_sound(page) || !ki_can_log_deletion(page) ||
		(chosen && !ki_find_chosen_entries(page, edit, &removal->doomed)))
		return false;

	removal->prepared = NULL;
	if (chosen && ki_tail(page)->kpt_marked == 0)
		return true;

	page = removal->prepared = memcpy(removal->space.data, page, BLCKSZ);
	if (!chosen)
	{
		marking.header.ke_flags &= ~KI_EDIT_FLAG_REMOVE_DEAD;
		ki_apply_edit(index, page, &marking);
		if (!ki_find_dead_entries(index, page, &removal->doomed) ||
			removal->doomed.count != ki_tail(page)->kpt_dead)
			return false;
	}
	unmark_entries(index, page, &removal->doomed);

	/* The new marks have changed the horizon. */
	return ki_can_log_deletion(page);
}
