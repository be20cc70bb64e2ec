/*
 * avoid_split.c
 *	  Finds room on a full leaf without splitting it: first by tidying, then by
 *	  gathering equal keys into posting lists.  Also takes such a list apart.
 */
#include "postgres.h"

#include "base/settings.h"
#include "insert/avoid_split.h"
#include "tidy/candidates.h"
#include "wal/change.h"

/* With this much free, the leaf will not be full again at once. */
#define AMPLE_SPACE (KI_PAGE_CAPACITY / 8)

#define SAMPLES 2

/* Is there any sign that rows of this leaf are being deleted? */
static bool
shows_churn(KiTidier *tidier, Page page)
{
	int nitems = ki_page_nitems(page);

	if (ki_tail(page)->kpt_marked > 0)
		return true;
	for (int i = 0; i < Min(SAMPLES, nitems); i++)
	{
		KiItem entry =
			ki_item(tidier->index, page, KI_FIRST_ITEM + i * nitems / SAMPLES);

		if (ki_sample_row(tidier, ki_checked_tid(tidier->index, page,
												 ki_entry_tid(entry, 0))))
			return true;
	}
	return false;
}

/* The old versions of rows whose key did not change are among the duplicates. */
static void
tidy_full_leaf(KiTidier *tidier, Buffer buffer, bool new_version)
{
	Page page = BufferGetPage(buffer);
	KiCandidates candidates;

	candidates.count = 0;
	if ((ki_kill_tuples || ki_retire) &&
		(new_version || shows_churn(tidier, page)))
		ki_collect_candidates(&candidates, tidier, page, new_version);
	ki_tidy_leaf(tidier, buffer, candidates.items, candidates.count,
				 KI_TIDY_THOROUGH | KI_TIDY_GUESSING);
}

static bool
has_entries_to_join(const KiIndex *index, Page page)
{
	for (OffsetNumber offset = KI_FIRST_ITEM + 1; offset < ki_page_end(page);
		 offset++)
	{
		KiItem entry = ki_item(index, page, offset);

		if (ki_posting_accepts(ki_item(index, page, offset - 1), entry.tuple,
							   ki_entry_ntids(entry)))
			return true;
	}
	return false;
}

/* Gathers equal keys on an exclusively locked leaf, if the index allows it. */
void
ki_deduplicate(const KiIndex *index, Buffer buffer)
{
	if (index->equal_images && ki_deduplicate_items(index->rel) &&
		has_entries_to_join(index, BufferGetPage(buffer)))
		ki_change_page(index, KI_RECORD_DEDUPLICATE, buffer,
					   ki_edit_without_body(KI_EDIT_DEDUPLICATE, 0,
											InvalidOffsetNumber));
}

/*
 * Returns whether the leaf, which is locked exclusively, now has that much
 * space.  "new_version" says that the key probably has an older entry.
 */
bool
ki_avoid_split(KiTidier *tidier, Buffer buffer, int space, bool new_version)
{
	Page page = BufferGetPage(buffer);

	tidy_full_leaf(tidier, buffer, new_version);
	if (ki_page_free_space(page) < Max(space, AMPLE_SPACE))
		ki_deduplicate(tidier->index, buffer);
	return ki_page_free_space(page) >= space;
}

static void
append_slots(const KiIndex *index, Page page, KiItem posting, int from, int to)
{
	KiItemBuffer buffer;
	KiItem part = ki_start_posting(&buffer, posting.tuple);

	part.tuple->t_tid = *ki_entry_tid(posting, from);
	for (int slot = from + 1; slot < to; slot++)
		ki_posting_append(&part, ki_entry_tid(posting, slot));
	ki_append_item(index, page, part);
}

/*
 * Makes two entries of the posting list at a spot.  The leaf is locked
 * exclusively and has room for another copy of the key.  This is rare, so the
 * whole page is logged.
 */
void
ki_divide_posting(const KiIndex *index, Buffer buffer, KiSpot spot)
{
	PGAlignedBlock divided;
	PGAlignedBlock space;
	Page page = memcpy(divided.data, BufferGetPage(buffer), BLCKSZ);
	Page old = ki_page_restart(page, &space);
	KiItem posting = ki_item(index, old, spot.offset);

	ki_append_high_key(index, page, ki_high_key(index, old));
	ki_append_items(index, page, old, KI_FIRST_ITEM, spot.offset);
	append_slots(index, page, posting, 0, spot.slot);
	append_slots(index, page, posting, spot.slot, ki_entry_ntids(posting));
	ki_append_items(index, page, old, spot.offset + 1, ki_page_end(old));
	ki_change_page(index, KI_RECORD_DEDUPLICATE, buffer,
				   ki_edit_with_page(KI_EDIT_WRITE, index, page, &space));
}
