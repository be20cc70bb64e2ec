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

/* The server's routine for deletions must meet no damage, here or in replay. */
static bool
line_pointers_are_sound(Page page)
{
	const unsigned upper = ((PageHeader) page)->pd_upper;
	const ItemIdData *end = PageGetItemId(page, ki_page_end(page));
	unsigned total = 0;

	for (ItemId id = PageGetItemId(page, KI_HIGH_KEY); id < end; id++)
	{
		const unsigned start = id->lp_off;
		const unsigned length = id->lp_len;

		/* A length of zero wraps around, and so fails too. */
		if (start < upper || start % MAXIMUM_ALIGNOF != 0 ||
			(uint64) start + (length - 1) >= KI_TAIL_OFFSET)
			return false;
		total += MAXALIGN(length);
	}
	return total == KI_TAIL_OFFSET - upper;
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
