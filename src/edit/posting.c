/*
 * posting.c
 *	  The edits that make, change and divide posting lists.
 *
 * None compares keys, since replay knows nothing of the index's types.
 */
#include "postgres.h"

#include "edit/posting.h"
#include "format/compare.h"

static inline void
swap_tids(ItemPointer a, ItemPointer b)
{
	ItemPointerData saved = *a;

	*a = *b;
	*b = saved;
}

/*
 * Puts the TID of an entry that was just added in its place in the posting list
 * beside it.  The entry gets the TID at that end of the list in exchange, so the
 * list keeps its length and the other items stay where they are.
 */
void
ki_swap_into_posting(const KiIndex *index, Page page, const KiEdit *edit)
{
	OffsetNumber offset = ki_edit_posting_offset(edit);
	KiItem posting = ki_item(index, page, offset);
	KiItem entry = ki_item(index, page, edit->header.ke_offset);
	ItemPointer tid = &entry.tuple->t_tid;
	int slot = ki_entry_search(posting, ki_tid_number(tid));

	if (offset < edit->header.ke_offset)
	{
		while (slot < ki_entry_ntids(posting))
			swap_tids(tid, ki_entry_tid(posting, slot++));
	}
	else
	{
		while (slot > 0)
			swap_tids(tid, ki_entry_tid(posting, --slot));
	}
	ki_update_dead_flag(page, offset, posting);
	ki_update_dead_flag(page, edit->header.ke_offset, entry);
}

/* Copies all but the first TID of an entry to the end of a posting list. */
static void
append_other_tids(KiItem *posting, KiItem entry)
{
	int size = (ki_entry_ntids(entry) - 1) * (int) sizeof(ItemPointerData);

	memcpy((char *) posting->tuple + posting->length, ki_entry_tid(entry, 1),
		   size);
	posting->length += size;
}

/* Entries are joined only if their keys are the same byte for byte. */
void
ki_apply_deduplicate(const KiIndex *index, Page page)
{
	PGAlignedBlock copy;
	Page old = ki_page_restart(page, &copy);
	KiItemBuffer buffer;
	KiItem posting = {NULL, 0};

	ki_append_high_key(index, page, ki_high_key(index, old));
	for (OffsetNumber offset = KI_FIRST_ITEM; offset < ki_page_end(old);
		 offset++)
	{
		KiItem entry = ki_item(index, old, offset);
		int ntids = ki_entry_ntids(entry);

		if (posting.tuple == NULL ||
			!ki_posting_accepts(posting, entry.tuple, ntids))
		{
			if (posting.tuple != NULL)
				ki_append_item(index, page, posting);
			posting = ki_start_posting(&buffer, entry.tuple);
		}
		else
			ki_posting_append(&posting, ki_entry_tid(entry, 0));
		if (ntids > 1)
			append_other_tids(&posting, entry);
	}
	if (posting.tuple != NULL)
		ki_append_item(index, page, posting);
}

/* Makes a posting list of the TIDs [from, to) of another. */
KiItem
ki_copy_slots(KiItemBuffer *buffer, KiItem posting, int from, int to)
{
	KiItem part = ki_start_posting(buffer, posting.tuple);

	part.tuple->t_tid = *ki_entry_tid(posting, from);
	for (int slot = from + 1; slot < to; slot++)
		ki_posting_append(&part, ki_entry_tid(posting, slot));
	return part;
}

/*
 * Adds a TID to a posting list by cutting the list just after its place, and
 * leaves nearly all the other TIDs where they are.  The second part needs a copy
 * of the key, which must be aligned and overwrites a few TIDs.  Those and the new
 * one become a third list, in new space.
 */
void
ki_apply_cut(const KiIndex *index, Page page, const KiEdit *edit)
{
	const int tid_size = sizeof(ItemPointerData);
	const OffsetNumber offset = edit->header.ke_offset;
	const KiItem whole = ki_item(index, page, offset);
	const int key_size = ki_tuple_size(whole.tuple);
	ItemPointerData tid = *(const ItemPointerData *) edit->body;
	int slot = edit->header.ke_flags;
	const int cut = TYPEALIGN(KI_CUT_STEP, slot);
	const int start = cut * tid_size; /* of the second part, in bytes */
	const int nfirst = 1 + (start - key_size) / tid_size;
	PageHeader header = (PageHeader) page;
	ItemId id = PageGetItemId(page, offset);
	IndexTuple second = (IndexTuple) ((char *) whole.tuple + start);
	KiItemBuffer buffer;
	KiItem middle;

	Assert(ki_cut_pays(page, whole, slot));
	while (slot < cut)
		swap_tids(&tid, ki_entry_tid(whole, slot++));
	middle = ki_copy_slots(&buffer, whole, nfirst, cut);
	ki_posting_append(&middle, &tid);
	header->pd_upper -= MAXALIGN(middle.length);
	memcpy((char *) page + header->pd_upper, middle.tuple, middle.length);

	tid = *ki_entry_tid(whole, cut);
	memcpy(second, whole.tuple, key_size);
	second->t_tid = tid;

	memmove(id + 3, id + 1, (ki_page_end(page) - offset - 1) * sizeof(*id));
	header->pd_lower += 2 * sizeof(*id);
	id->lp_len = key_size + (nfirst - 1) * tid_size;
	ItemIdSetNormal(id + 1, header->pd_upper, middle.length);
	ItemIdSetNormal(id + 2, id->lp_off + start, whole.length - start);
	for (int i = offset; i < offset + 3; i++)
		ki_update_dead_flag(page, i, ki_item(index, page, i));

	/* Format 2 takes each of the two new line pointers for a new TID. */
	ki_tail(page)->kpt_count += ki_is_format2_leaf(page) ? -1 : 1;
}
