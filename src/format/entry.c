/*
 * entry.c
 *	  Forms entries, posting lists and downlinks, and lays them out on a page.
 */
#include "postgres.h"

#include "format/ascending.h"
#include "format/entry.h"

/* Returns a palloc'd entry for one row. */
IndexTuple
ki_form_entry(const KiIndex *index, Datum *values, bool *isnull,
			  const ItemPointerData *tid)
{
	IndexTuple entry =
		index_form_tuple(RelationGetDescr(index->rel), values, isnull);

	entry->t_tid = *tid;
	ki_check_entry_size(index, entry);
	return entry;
}

void
ki_check_entry_size(const KiIndex *index, IndexTuple entry)
{
	if (ki_tuple_size(entry) > KI_MAX_ENTRY_SIZE)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("index row of %d bytes exceeds the limit of %d bytes for killidx index \"%s\"",
						ki_tuple_size(entry), KI_MAX_ENTRY_SIZE,
						RelationGetRelationName(index->rel)),
				 errhint("Index a hash or a prefix of the value instead.")));
}

/* Starts a posting list with the key and the first TID of "entry". */
KiItem
ki_start_posting(KiItemBuffer *buffer, IndexTuple entry)
{
	memcpy(buffer, entry, ki_tuple_size(entry));
	return (KiItem){&buffer->tuple, ki_tuple_size(entry)};
}

/* True if "entry" has the list's key bytes, and the list has room for its TIDs. */
bool
ki_posting_accepts(KiItem posting, IndexTuple entry, int ntids)
{
	return ki_same_key_bytes(posting.tuple, entry) &&
		   ki_entry_ntids(posting) + ntids <= KI_MAX_POSTING_TIDS &&
		   posting.length + ntids * sizeof(ItemPointerData) <=
			   KI_MAX_ENTRY_SIZE;
}

/* The posting list is in a KiItemBuffer, and the TID is its highest. */
void
ki_posting_append(KiItem *posting, const ItemPointerData *tid)
{
	memcpy((char *) posting->tuple + posting->length, tid, sizeof(*tid));
	posting->length += sizeof(*tid);
}

/* The separator with no columns.  It must not be changed. */
KiItem
ki_empty_separator(void)
{
	static IndexTupleData empty = {.t_info = sizeof(IndexTupleData)};

	return (KiItem){&empty, sizeof(empty)};
}

KiItem
ki_form_downlink(KiItemBuffer *buffer, IndexTuple separator, KiLink child,
				 bool summarised)
{
	int size = Min(ki_tuple_size(separator), KI_MAX_ENTRY_SIZE);

	memcpy(buffer, separator, size);
	memcpy(buffer->bytes + size, &child, sizeof(child));
	buffer->tuple.t_info &= ~KI_DOWNLINK_SUMMARISED;
	if (summarised)
		buffer->tuple.t_info |= KI_DOWNLINK_SUMMARISED;
	return (KiItem){&buffer->tuple, size + (int) sizeof(child)};
}

KiLink
ki_downlink_child(const KiIndex *index, Page page, OffsetNumber offset)
{
	KiItem downlink = ki_item(index, page, offset);
	int size = ki_tuple_size(downlink.tuple);

	if (unlikely(downlink.length != size + sizeof(KiLink)))
		ki_report_damage(index, ki_page_block(page),
						 "item %d is not a downlink", offset);
	return *(KiLink *) ((char *) downlink.tuple + size);
}

/*
 * Brings the tail up to date with the inserts that left it alone.  This must
 * come before any item moves, since their order of arrival is then lost.
 */
void
ki_page_prepare_to_move_items(Page page)
{
	KiPageTail *tail = ki_tail(page);

	tail->kpt_ascending = ki_ascending_score(page);
	ki_count_inserts(page);
	tail->kpt_last_insert = InvalidOffsetNumber;
}

/*
 * Empties a page so that it can be laid out afresh, keeping its place in the
 * tree.  Returns its former contents, which are now in "copy".
 */
Page
ki_page_restart(Page page, PGAlignedBlock *copy)
{
	KiPageTail *tail = ki_tail(page);

	ki_page_prepare_to_move_items(page);
	memcpy(copy->data, page, BLCKSZ);
	PageInit(page, BLCKSZ, sizeof(KiPageTail));
	*tail = *ki_tail(copy->data);
	tail->kpt_count = tail->kpt_marked = tail->kpt_dead = 0;
	return copy->data;
}

/*
 * Copies an item to the end of a page under construction.  The page began
 * zeroed, so the padding is the same wherever this runs.
 */
static pg_attribute_always_inline KiItem
place_item(const KiIndex *index, Page page, KiItem item)
{
	PageHeader header = (PageHeader) page;
	ItemId id = &header->pd_linp[ki_page_end(page) - 1];
	char *place;

	if (unlikely(ki_page_free_space(page) < KI_ITEM_SPACE(item.length)))
		ki_report_damage(index, ki_page_block(page), "items overlap");

	header->pd_lower += sizeof(ItemIdData);
	header->pd_upper -= MAXALIGN(item.length);
	ItemIdSetNormal(id, header->pd_upper, item.length);
	place = (char *) page + header->pd_upper;
	ki_copy_item(place, item.tuple, item.length);
	item.tuple = (IndexTuple) place;
	return item;
}

/* Gives a page that was just started its high key. */
void
ki_append_high_key(const KiIndex *index, Page page, IndexTuple separator)
{
	KiItem item = {separator, ki_tuple_size(separator)};

	Assert(ki_page_end(page) == KI_HIGH_KEY);
	place_item(index, page, item).tuple->t_info &= ~KI_DOWNLINK_SUMMARISED;
}

/*
 * Adds the last entry or downlink to a page under construction, and counts
 * its marks.  The bytes need not be aligned.
 */
void
ki_append_item(const KiIndex *index, Page page, KiItem item)
{
	KiPageTail *tail = ki_tail(page);
	bool plain = item.length == ki_tuple_size(item.tuple) &&
				 !(item.tuple->t_tid.ip_posid & KI_MARK_BITS);
	int ntids;
	int marked = 0;
	int dead = 0;

	item = place_item(index, page, item);
	if (plain)
	{
		tail->kpt_count++;
		return;
	}
	if (!ki_page_is_leaf(page))
	{
		tail->kpt_count++;
		tail->kpt_marked += ki_downlink_is_summarised(item.tuple);
		return;
	}

	ntids = ki_entry_ntids(item);
	tail->kpt_count += ntids;
	for (int slot = 0; slot < ntids; slot++)
	{
		uint16 marks = ki_entry_tid(item, slot)->ip_posid;

		if (marks & KI_MARK_BITS)
		{
			marked += (marks & KI_MARK_RETIRED) != 0;
			dead += (marks & KI_MARK_DEAD) != 0;
		}
	}
	tail->kpt_marked += marked;
	tail->kpt_dead += dead;
	ki_update_dead_flag(page, ki_page_end(page) - 1, item);
}

/*
 * Appends items of "source" for as long as they are plain entries and fit.
 * Returns the offset at which it stopped.
 */
OffsetNumber
ki_append_plain_entries(Page page, Page source, OffsetNumber from,
						OffsetNumber to)
{
	PageHeader header = (PageHeader) page;
	int lower = header->pd_lower;
	int upper = header->pd_upper;
	int offset = from;

	for (; offset < to; offset++)
	{
		ItemIdData id = *PageGetItemId(source, offset);
		IndexTuple entry = ki_plain_entry(source, id);

		if (entry == NULL || upper - lower < KI_ITEM_SPACE(id.lp_len))
			break;
		upper -= MAXALIGN(id.lp_len);
		ki_copy_item((char *) page + upper, entry, id.lp_len);
		id.lp_off = upper;
		*(ItemId) ((char *) page + lower) = id;
		lower += sizeof(ItemIdData);
	}
	header->pd_lower = lower;
	header->pd_upper = upper;
	ki_tail(page)->kpt_count += offset - from;
	return offset;
}

/* Appends the items of "source" from one offset up to another. */
void
ki_append_items(const KiIndex *index, Page page, Page source,
				OffsetNumber from, OffsetNumber to)
{
	while ((from = ki_append_plain_entries(page, source, from, to)) < to)
		ki_append_item(index, page, ki_item(index, source, from++));
}

/* Appends a downlink of "source", with another separator. */
void
ki_append_downlink_as(const KiIndex *index, Page page, IndexTuple separator,
					  Page source, OffsetNumber offset)
{
	KiItemBuffer buffer;
	KiLink child = ki_downlink_child(index, source, offset);
	bool summarised =
		ki_downlink_is_summarised(ki_item(index, source, offset).tuple);

	ki_append_item(index, page,
				   ki_form_downlink(&buffer, separator, child, summarised));
}

/* Makes an entry's line pointer agree with the marks of its TIDs. */
void
ki_update_dead_flag(Page page, OffsetNumber offset, KiItem entry)
{
	int slot = ki_entry_ntids(entry) - 1;

	while (slot >= 0 && (ki_entry_tid(entry, slot)->ip_posid & KI_MARK_DEAD))
		slot--;
	PageGetItemId(page, offset)->lp_flags = slot < 0 ? LP_DEAD : LP_NORMAL;
}

/* Reports damage unless a leaf's tail agrees with its TIDs and their marks. */
void
ki_check_leaf_counts(const KiIndex *index, Page page)
{
	const KiPageTail *tail = ki_tail(page);
	const OffsetNumber end = ki_page_end(page);
	int count = 0;
	int marked = 0;
	int dead = 0;

	for (OffsetNumber offset = KI_FIRST_ITEM; offset < end; offset++)
	{
		KiItem entry = ki_item(index, page, offset);
		int ntids = ki_entry_ntids(entry);

		count += ntids;
		for (int slot = 0; slot < ntids; slot++)
		{
			uint16 marks = ki_entry_tid(entry, slot)->ip_posid;

			marked += (marks & KI_MARK_RETIRED) != 0;
			dead += (marks & KI_MARK_DEAD) != 0;
		}
	}
	if (count != ki_page_count(page) || marked != tail->kpt_marked ||
		dead != tail->kpt_dead)
		ki_report_damage(index, ki_page_block(page),
						 "it counts %d in all, %d marked and %d dead, but holds %d, %d and %d",
						 ki_page_count(page), tail->kpt_marked, tail->kpt_dead,
						 count, marked, dead);
}

/* Clears the horizon if no mark is left.  Until then it can only widen. */
void
ki_forget_unused_horizon(Page page)
{
	KiPageTail *tail = ki_tail(page);

	if (tail->kpt_marked == 0)
		memset(&tail->kpt_horizon, 0, sizeof(KiHorizon));
	if (tail->kpt_dead == 0)
		tail->kpt_dead_xid = 0;
}
