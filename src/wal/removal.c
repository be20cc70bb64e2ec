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
 * The server's routine for deletions must meet no damage, here or in replay.
 * The loop has no branch and no bit field, so that compilers can vectorize it.
 */
static bool
line_pointers_are_sound(Page page)
{
	const int upper = ((PageHeader) page)->pd_upper;
	const int end = ki_page_end(page);
	const uint32 *ids = (const uint32 *) PageGetItemId(page, KI_HIGH_KEY);
	const uint32 start_unit = ki_id_bits((ItemIdData){.lp_off = 1});
	const uint32 length_unit = ki_id_bits((ItemIdData){.lp_len = 1});
	int faults = 0; /* negative once a test has failed */
	int total = 0;

	for (int i = 0; i < end - KI_HIGH_KEY; i++)
	{
		const int start = (int) (ids[i] / start_unit) & PG_INT16_MAX;
		const int length = (int) (ids[i] / length_unit) & PG_INT16_MAX;

		faults |= (start - upper) | -(start % MAXIMUM_ALIGNOF) | (length - 1) |
				  ((int) KI_TAIL_OFFSET - start - length);
		total += (int) MAXALIGN(length);
	}
	return faults >= 0 && total == (int) KI_TAIL_OFFSET - upper;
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
