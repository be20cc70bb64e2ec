/*
 * avoid_split.c
 *	  Finds room on a full leaf without splitting it: first by tidying, then by
 *	  gathering equal keys into posting lists.
 */
#include "postgres.h"

#include "base/settings.h"
#include "insert/avoid_split.h"
#include "tidy/candidates.h"
#include "wal/change.h"

/* With this much free, the leaf will not be full again at once. */
#define AMPLE_SPACE (KI_PAGE_CAPACITY / 8)

/*
 * As a leaf fills with posting lists, each deduplication saves less than the
 * last.  If each also logs the whole page, we stop at this and split instead.
 */
#define LEAST_SAVING (KI_PAGE_CAPACITY / 32)

/* The rows of a full leaf that we look up, to see whether more are worth it. */
#define SAMPLES 2

/* True if the leaf has marks, or a sample of its rows has been deleted. */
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

/*
 * Marks and removes what it can.  After an update that left the key unchanged,
 * we ask the heap only about duplicates, since old versions are among those.
 *
 * We go on for as long as the heap keeps showing deleted rows, which can take a
 * buffer for each entry.  With a fixed limit, the entries beyond it would stay,
 * and a churning index would grow up to twice as large.
 */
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

/* True if gathering equal keys would save about this many bytes, or more. */
static bool
joining_saves(const KiIndex *index, Page page, int wanted)
{
	const OffsetNumber end = ki_page_end(page);
	KiItem previous;
	int saved = 0;

	if (end <= KI_FIRST_ITEM + 1)
		return false;
	previous = ki_item(index, page, KI_FIRST_ITEM);
	for (OffsetNumber offset = KI_FIRST_ITEM + 1; offset < end; offset++)
	{
		KiItem entry = ki_item(index, page, offset);

		if (ki_same_key_bytes(previous.tuple, entry.tuple) &&
			ki_posting_accepts(previous, entry.tuple, ki_entry_ntids(entry)))
		{
			saved += KI_ITEM_SPACE(ki_tuple_size(entry.tuple)) -
					 (int) sizeof(ItemPointerData);
			if (saved >= wanted)
				return true;
		}
		previous = entry;
	}
	return false;
}

static void
deduplicate_to_save(const KiIndex *index, Buffer buffer, int wanted)
{
	AssertBufferExclusive(buffer);
	Assert(index->images != KI_IMAGES_UNKNOWN);
	if (index->images == KI_IMAGES_EQUAL && ki_deduplicate_items(index->rel) &&
		joining_saves(index, BufferGetPage(buffer), wanted))
		ki_change_page(index, KI_RECORD_DEDUPLICATE, buffer,
					   ki_edit_without_body(KI_EDIT_DEDUPLICATE, 0,
											InvalidOffsetNumber));
}

/* Gathers equal keys on an exclusively locked leaf, if the index allows it. */
void
ki_deduplicate(const KiIndex *index, Buffer buffer)
{
	deduplicate_to_save(index, buffer, 1);
}

/*
 * Returns whether the leaf, which is locked exclusively, now has that much
 * space.  "new_version" says that the key probably has an older entry.
 */
bool
ki_avoid_split(KiTidier *tidier, Buffer buffer, int space, bool new_version)
{
	Page page = BufferGetPage(buffer);
	bool costly = ki_change_logs_moved_bytes(tidier->index);

	tidy_full_leaf(tidier, buffer, new_version);
	if (ki_page_free_space(page) < Max(space, AMPLE_SPACE))
		deduplicate_to_save(tidier->index, buffer, costly ? LEAST_SAVING : 1);
	return ki_page_free_space(page) >= space;
}
