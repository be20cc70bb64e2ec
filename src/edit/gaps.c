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

#include "edit/gaps.h"

typedef struct Removal
{
	int size;  /* of each gap */
	int upper; /* pd_upper afterwards */
	int ntids; /* in the entries that go */
	int marked;
	int dead;
	int ngaps;	 /* the gaps at or above "upper" */
	int nkept;	 /* the line pointers that stay */
	int nmovers; /* of them, those whose items lie below "upper" */
	uint16 gaps[KI_MAX_PAGE_ITEMS + 1];
	ItemIdData kept[KI_MAX_PAGE_ITEMS + 1];
	ItemId movers[KI_MAX_PAGE_ITEMS + 1];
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
	const unsigned upper = removal->upper;
	int ngaps = 0;

	for (int i = 0; i < doomed->count; i++)
	{
		ItemIdData id = *PageGetItemId(page, doomed->offsets[i]);

		if (MAXALIGN(id.lp_len) != removal->size)
			return false;
		count_tids(removal, ki_item(index, page, doomed->offsets[i]));
		removal->gaps[ngaps] = id.lp_off;
		ngaps += id.lp_off >= upper;
	}
	removal->ngaps = ngaps;
	return true;
}

/* Copies the line pointers that stay, and notes whose items must move. */
static void
find_movers(Removal *removal, Page page, const KiDoomedEntries *doomed)
{
	const unsigned upper = removal->upper;
	ItemId id = PageGetItemId(page, KI_HIGH_KEY);
	ItemId kept = removal->kept;
	ItemId *mover = removal->movers;

	for (int i = 0; i <= doomed->count; i++, id++)
	{
		ItemId stop =
			PageGetItemId(page, i < doomed->count ? doomed->offsets[i] :
													ki_page_end(page));

		/* Whether an item lies low follows no pattern, so we avoid a branch. */
		for (; id < stop; id++)
		{
			*mover = kept;
			mover += id->lp_off < upper;
			*kept++ = *id;
		}
	}
	removal->nkept = (int) (kept - removal->kept);
	removal->nmovers = (int) (mover - removal->movers);
}

/*
 * True if each item that must move has a gap of its size.  An item outside the
 * space that is given up is damage, which a fresh layout will report.
 */
static bool
movers_fit(const Removal *removal, Page page)
{
	const unsigned lowest = ((PageHeader) page)->pd_upper;
	const unsigned span = removal->upper - removal->size - lowest;

	for (int i = 0; i < removal->nmovers; i++)
	{
		ItemIdData id = *removal->movers[i];

		if (MAXALIGN(id.lp_len) != removal->size || id.lp_off - lowest > span)
			return false;
	}
	return removal->nmovers == removal->ngaps;
}

static void
move_items(const Removal *removal, Page page)
{
	PageHeader header = (PageHeader) page;
	const int size = removal->size;

	for (int i = removal->nmovers - 1; i >= 0; i--)
	{
		ItemId id = removal->movers[i];

		ki_copy_item((char *) page + removal->gaps[i],
					 (char *) page + id->lp_off, size);
		id->lp_off = removal->gaps[i];
	}
	memcpy(header->pd_linp, removal->kept,
		   removal->nkept * sizeof(ItemIdData));
}

/* Widens the hole, and leaves nothing of the entries in it. */
static void
give_up_space(const Removal *removal, Page page)
{
	PageHeader header = (PageHeader) page;
	int lower =
		(int) (SizeOfPageHeaderData + removal->nkept * sizeof(ItemIdData));

	memset((char *) page + lower, 0, header->pd_lower - lower);
	memset((char *) page + header->pd_upper, 0,
		   removal->upper - header->pd_upper);
	header->pd_lower = lower;
	header->pd_upper = removal->upper;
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
	if (doomed->count == 0)
	{
		ki_page_prepare_to_move_items(page);
		return true;
	}

	memset(&removal, 0, offsetof(Removal, gaps));
	removal.size = MAXALIGN(PageGetItemId(page, doomed->offsets[0])->lp_len);
	removal.upper = header->pd_upper + doomed->count * removal.size;
	if (removal.upper > KI_TAIL_OFFSET ||
		!find_gaps(&removal, index, page, doomed))
		return false;
	find_movers(&removal, page, doomed);
	if (!movers_fit(&removal, page))
		return false;

	ki_page_prepare_to_move_items(page);
	move_items(&removal, page);
	give_up_space(&removal, page);
	if (ki_is_format2_leaf(page))
		tail->kpt_counted_end = ki_page_end(page);
	tail->kpt_count -= removal.ntids;
	tail->kpt_marked -= removal.marked;
	tail->kpt_dead -= removal.dead;
	return true;
}
