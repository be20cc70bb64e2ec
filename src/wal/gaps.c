/*
 * gaps.c
 *	  Removes whole entries from a leaf, moving as few others as can be.
 *
 * Laying a page out afresh moves nearly every item, and a generic record must
 * log all that moved.  But if the entries that go are of one size, pd_upper
 * rises by a whole number of them, and only the items that it passes need a
 * new place.  If those have that size too, they fill the gaps exactly.
 *
 * Items that stay where they are are not read, and so are not checked.
 *
 * Replay runs this too, so the result for a given page must never change.
 */
#include "postgres.h"

#include "wal/gaps.h"

typedef struct Removal
{
	int size;  /* of each gap */
	int upper; /* pd_upper afterwards */
	int ntids; /* in the entries that go */
	int marked;
	int dead;
	int ngaps; /* the gaps at or above "upper" */
	uint16 gaps[KI_MAX_PAGE_ITEMS + 1];
	int nmovers; /* the items that stay, but lie below "upper" */
	OffsetNumber movers[KI_MAX_PAGE_ITEMS + 1];
} Removal;

static void
count_tids(Removal *removal, KiItem entry)
{
	int ntids = ki_entry_ntids(entry);

	removal->ntids += ntids;
	for (int slot = 0; slot < ntids; slot++)
	{
		uint16 marks = ki_entry_tid(entry, slot)->ip_posid;

		removal->marked += (marks & KI_MARK_RETIRED) != 0;
		removal->dead += (marks & KI_MARK_DEAD) != 0;
	}
}

/* Returns false if the entries differ in size. */
static bool
find_gaps(Removal *removal, const KiIndex *index, Page page,
		  const KiDoomedEntries *doomed)
{
	for (int i = 0; i < doomed->count; i++)
	{
		ItemIdData id = *PageGetItemId(page, doomed->offsets[i]);

		if (MAXALIGN(id.lp_len) != removal->size)
			return false;
		if (ki_plain_entry(page, id) != NULL)
			removal->ntids++;
		else
			count_tids(removal, ki_item(index, page, doomed->offsets[i]));
		removal->gaps[removal->ngaps] = id.lp_off;
		removal->ngaps += id.lp_off >= removal->upper;
	}
	return true;
}

/* Returns false unless each item that must move has a gap of its size. */
static bool
find_movers(Removal *removal, Page page, const KiDoomedEntries *doomed)
{
	const ItemIdData *ids = ((PageHeader) page)->pd_linp;
	const unsigned upper = removal->upper;
	const int end = ki_page_end(page);
	int next_doomed = 0;
	int nlow = 0;

	/* Whether an item lies low follows no pattern, so we avoid a branch. */
	for (int offset = KI_HIGH_KEY; offset < end; offset++)
	{
		removal->movers[nlow] = offset;
		nlow += ids[offset - 1].lp_off < upper;
	}

	for (int i = 0; i < nlow; i++)
	{
		OffsetNumber offset = removal->movers[i];
		ItemIdData id = ids[offset - 1];

		while (next_doomed < doomed->count &&
			   doomed->offsets[next_doomed] < offset)
			next_doomed++;
		if (next_doomed < doomed->count &&
			doomed->offsets[next_doomed] == offset)
			continue;

		/* An item in the hole is damage, which the long way will report. */
		if (MAXALIGN(id.lp_len) != removal->size ||
			id.lp_off < ((PageHeader) page)->pd_upper ||
			id.lp_off + removal->size > KI_TAIL_OFFSET)
			return false;
		removal->movers[removal->nmovers++] = offset;
	}
	return removal->nmovers == removal->ngaps;
}

static void
fill_gaps(const Removal *removal, Page page)
{
	for (int i = 0; i < removal->nmovers; i++)
	{
		ItemId id = PageGetItemId(page, removal->movers[i]);

		/* The two can overlap on a damaged page. */
		memmove((char *) page + removal->gaps[i], (char *) page + id->lp_off,
				removal->size);
		id->lp_off = removal->gaps[i];
	}
}

static void
drop_line_pointers(Page page, const KiDoomedEntries *doomed)
{
	for (int i = 0; i < doomed->count; i++)
	{
		int first = doomed->offsets[i] + 1;
		int end =
			i + 1 < doomed->count ? doomed->offsets[i + 1] : ki_page_end(page);

		if (first < end)
			memmove(PageGetItemId(page, first - i - 1),
					PageGetItemId(page, first),
					(end - first) * sizeof(ItemIdData));
	}
	((PageHeader) page)->pd_lower -= doomed->count * sizeof(ItemIdData);
}

/*
 * Removes the entries and updates the tail's counts.  Returns false, with the
 * page unchanged, if the sizes do not allow it.  The page has no more than
 * KI_MAX_PAGE_ITEMS items.
 */
bool
ki_remove_in_place(const KiIndex *index, Page page,
				   const KiDoomedEntries *doomed)
{
	PageHeader header = (PageHeader) page;
	KiPageTail *tail = ki_tail(page);
	Removal removal;

	Assert(ki_page_is_leaf(page) && ki_page_end(page) <= KI_MAX_PAGE_ITEMS);
	memset(&removal, 0, offsetof(Removal, gaps));
	removal.nmovers = 0;
	if (doomed->count > 0)
		removal.size =
			MAXALIGN(PageGetItemId(page, doomed->offsets[0])->lp_len);
	removal.upper = header->pd_upper + doomed->count * removal.size;
	if (removal.upper > KI_TAIL_OFFSET ||
		!find_gaps(&removal, index, page, doomed) ||
		!find_movers(&removal, page, doomed))
		return false;

	ki_page_prepare_to_move_items(page);
	fill_gaps(&removal, page);
	drop_line_pointers(page, doomed);
	header->pd_upper = removal.upper;
	memset((char *) page + header->pd_lower, 0, ki_page_free_space(page));

	tail->kpt_count -= removal.ntids;
	tail->kpt_marked -= removal.marked;
	tail->kpt_dead -= removal.dead;
	return true;
}
