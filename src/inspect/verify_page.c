/*
 * verify_page.c
 *	  The rules that one page must keep, whatever its place in the tree.
 */
#include "postgres.h"

#include "format/compare.h"
#include "format/disorder.h"
#include "format/values.h"
#include "inspect/verify.h"

/* Items begin on, and take whole, units of this size. */
#define UNIT MAXIMUM_ALIGNOF

typedef struct Totals
{
	const KiIndex *index;
	Page page;
	BlockNumber block;
	int count; /* as in the tail, but from the items */
	int marked;
	int dead;
	int bytes;
	bool taken[BLCKSZ / UNIT];
} Totals;

#define require(totals, condition, ...) \
	do \
	{ \
		if (unlikely(!(condition))) \
			ki_report_damage((totals)->index, (totals)->block, __VA_ARGS__); \
	} while (0)

static void
check_header(const Totals *totals)
{
	PageHeader header = (PageHeader) totals->page;
	KiPageTail *tail = ki_tail(totals->page);

	require(totals,
			header->pd_pagesize_version == (BLCKSZ | PG_PAGE_LAYOUT_VERSION) &&
				header->pd_flags == 0 && header->pd_prune_xid == 0,
			"invalid page header");
	require(totals, (tail->kpt_flags & ~KI_PAGE_ALL_FLAGS) == 0,
			"unknown page flags 0x%X", tail->kpt_flags);
	require(totals,
			!ki_page_is_free(totals->page) ||
				(tail->kpt_flags == KI_PAGE_FREE &&
				 ki_page_end(totals->page) == KI_HIGH_KEY),
			"free page is not empty");
}

static void
claim_space(Totals *totals, OffsetNumber offset, KiItem item)
{
	int start = (int) ((char *) item.tuple - (char *) totals->page);
	int size = MAXALIGN(item.length);

	for (int unit = start / UNIT; unit < (start + size) / UNIT; unit++)
	{
		require(totals, !totals->taken[unit], "item %d overlaps another",
				offset);
		totals->taken[unit] = true;
	}
	totals->bytes += size;
}

/* The tuple must hold these many values and nothing else. */
static void
check_values(const Totals *totals, OffsetNumber offset, IndexTuple tuple,
			 int ncolumns)
{
	const KiIndex *index = totals->index;
	KiValueReader reader = ki_read_values(index, totals->block, tuple);
	bool has_nulls = false;
	bool has_variable = false;

	for (int i = 0; i < ncolumns; i++)
	{
		if (ki_next_value(&reader, i) == NULL)
			has_nulls = true;
		else if (index->columns[i].length < 0)
			has_variable = true;
	}
	require(totals,
			MAXALIGN(reader.next - (char *) tuple) == ki_tuple_size(tuple),
			"values of item %d do not fill it", offset);
	require(totals,
			has_nulls == (IndexTupleHasNulls(tuple) != 0) &&
				has_variable == (IndexTupleHasVarwidths(tuple) != 0),
			"flags of item %d do not match its values", offset);
}

static void
check_line_pointer(const Totals *totals, OffsetNumber offset, bool all_dead)
{
	require(totals,
			PageGetItemId(totals->page, offset)->lp_flags ==
				(all_dead ? LP_DEAD : LP_NORMAL),
			"line pointer of item %d has the wrong state", offset);
}

static void
check_separator(const Totals *totals, OffsetNumber offset, IndexTuple tuple,
				bool empty)
{
	bool has_tid = tuple->t_tid.ip_posid != InvalidOffsetNumber;
	BlockNumber ncolumns = has_tid ?
							   totals->index->nkeys :
							   ItemPointerGetBlockNumberNoCheck(&tuple->t_tid);

	check_line_pointer(totals, offset, false);
	require(totals,
			ncolumns <= totals->index->nkeys && (ncolumns == 0) == empty,
			"separator %d has the wrong number of columns", offset);
	require(totals, !has_tid || ki_tid_is_plain(&tuple->t_tid),
			"item %d has an invalid heap TID", offset);
	check_values(totals, offset, tuple, (int) ncolumns);
}

/* In format 2, the last leaf's empty high key may be followed by zeros. */
static bool
is_padded_high_key(const Totals *totals, KiItem item)
{
	static const char zeros[KI_MAX_PADDED_HIGH_KEY];

	return totals->index->format != KI_FORMAT_1 &&
		   ki_page_is_leaf(totals->page) &&
		   ki_page_is_rightmost(totals->page) &&
		   item.tuple->t_info == item.length &&
		   item.length <= KI_MAX_PADDED_HIGH_KEY &&
		   memcmp(&item.tuple->t_tid, zeros, sizeof(ItemPointerData)) == 0 &&
		   memcmp(item.tuple + 1, zeros,
				  item.length - sizeof(IndexTupleData)) == 0;
}

/* Only a downlink has more than its tuple, or a summary. */
static void
check_high_key(const Totals *totals, KiItem item)
{
	require(totals,
			item.length == ki_tuple_size(item.tuple) &&
				!ki_downlink_is_summarised(item.tuple),
			"item %d is not a high key", KI_HIGH_KEY);
	check_separator(totals, KI_HIGH_KEY,
					is_padded_high_key(totals, item) ?
						ki_empty_separator().tuple :
						item.tuple,
					ki_page_is_rightmost(totals->page));
}

static void
check_downlink(Totals *totals, OffsetNumber offset, KiItem item)
{
	(void) ki_downlink_child(totals->index, totals->page, offset);
	check_separator(totals, offset, item.tuple, offset == KI_FIRST_ITEM);
	totals->count++;
	totals->marked += ki_downlink_is_summarised(item.tuple);
}

static void
check_entry(Totals *totals, OffsetNumber offset, KiItem entry)
{
	int posting_size = entry.length - ki_tuple_size(entry.tuple);
	int ntids = ki_entry_ntids(entry);
	KiTid previous = KI_TID_BEFORE_ALL;
	int dead = 0;

	require(totals,
			posting_size % sizeof(ItemPointerData) == 0 &&
				ntids <= KI_MAX_POSTING_TIDS &&
				entry.length <= KI_MAX_ENTRY_SIZE &&
				!ki_downlink_is_summarised(entry.tuple),
			"item %d is not an entry", offset);
	check_values(totals, offset, entry.tuple, totals->index->ncolumns);

	for (int slot = 0; slot < ntids; slot++)
	{
		ItemPointer tid = ki_entry_tid(entry, slot);
		ItemPointerData unmarked = ki_tid_unmarked(tid);
		int marks = tid->ip_posid & KI_MARK_BITS;

		require(totals, ki_tid_is_plain(&unmarked),
				"item %d has an invalid heap TID", offset);
		require(totals, ki_tid_number(tid) > previous,
				"posting list of item %d is out of order", offset);
		require(totals, marks != KI_MARK_DEAD,
				"item %d has a TID that is dead but not retired", offset);
		previous = ki_tid_number(tid);
		totals->marked += marks != 0;
		dead += marks == KI_MARK_BITS;
	}
	check_line_pointer(totals, offset, dead == ntids);
	totals->count += ntids;
	totals->dead += dead;
}

static void
check_totals(const Totals *totals)
{
	Page page = totals->page;
	KiPageTail *tail = ki_tail(page);

	require(totals,
			totals->bytes == KI_TAIL_OFFSET - ((PageHeader) page)->pd_upper,
			"some of the used space belongs to no item");
	require(totals,
			ki_is_format2_leaf(page) ==
				(totals->index->format != KI_FORMAT_1 &&
				 ki_page_is_leaf(page) && !ki_page_is_free(page)),
			"its tail is not of format %d", totals->index->format);
	require(totals,
			ki_page_count(page) == totals->count &&
				tail->kpt_marked == totals->marked &&
				tail->kpt_dead == totals->dead,
			"it counts %d in all, %d marked and %d dead, but holds %d, %d and %d",
			ki_page_count(page), tail->kpt_marked, tail->kpt_dead,
			totals->count, totals->marked, totals->dead);
	require(totals,
			!ki_page_is_summarised(page) || ki_page_is_all_marked(page),
			"it is summarised but not all marked");
}

/*
 * The stamp is not compared with the next transaction ID.  IDs that wrote no
 * WAL are unknown to a standby, and are given out again after a crash.
 */
static void
check_horizon(const Totals *totals)
{
	KiPageTail *tail = ki_tail(totals->page);
	KiHorizon horizon = tail->kpt_horizon;

	if (horizon.lowest != 0 || horizon.highest != 0 || horizon.stamp != 0)
	{
		require(totals, totals->marked > 0, "it has a horizon but no marks");
		require(totals,
				horizon.lowest != 0 && horizon.lowest <= horizon.highest &&
					horizon.highest < horizon.stamp,
				"its horizon is out of order");
	}
	require(totals,
			tail->kpt_dead_xid <= (totals->dead > 0 ? horizon.highest : 0),
			"its deleter of dead entries is outside its horizon");
}

/* Everything that can be checked without calling a data type's code. */
void
ki_verify_layout(const KiIndex *index, Page page)
{
	Totals totals = {index, page, ki_page_block(page)};

	if (PageIsNew(page))
		return;
	check_header(&totals);
	for (OffsetNumber offset = KI_HIGH_KEY; offset < ki_page_end(page);
		 offset++)
	{
		KiItem item = ki_item(index, page, offset);

		claim_space(&totals, offset, item);
		if (offset == KI_HIGH_KEY)
			check_high_key(&totals, item);
		else if (ki_page_is_leaf(page))
			check_entry(&totals, offset, item);
		else
			check_downlink(&totals, offset, item);
	}
	check_totals(&totals);
	check_horizon(&totals);
}

/* The key of a separator, or of an entry's last TID. */
static void
read_last_key(KiKey *key, const KiIndex *index, Page page, OffsetNumber offset)
{
	KiItem item = ki_item(index, page, offset);

	if (ki_page_is_leaf(page))
		ki_key_from_tuple(key, index, ki_page_block(page), item.tuple,
						  index->nkeys, ki_entry_last_tid(item));
	else
		ki_key_from_tuple(key, index, ki_page_block(page), item.tuple,
						  ki_separator_ncolumns(index, item.tuple),
						  ki_separator_tid(item.tuple));
}

/*
 * Each item must end before the next begins, and the last before the high key.
 * An entry can stand in for the separator at its first TID.
 */
void
ki_verify_order(const KiIndex *index, Page page)
{
	OffsetNumber last = ki_page_end(page) - 1;
	KiKey key;

	for (OffsetNumber offset = KI_FIRST_ITEM; offset <= last; offset++)
	{
		read_last_key(&key, index, page, offset);
		if (offset < last &&
			ki_compare_separator(index, page, &key, offset + 1) >= 0)
			ki_report_disorder(index, ki_page_block(page),
							   "items %d and %d are out of order", offset,
							   offset + 1);
		if (offset == last && ki_key_is_past_page(index, page, &key, false))
			ki_report_disorder(index, ki_page_block(page),
							   "item %d is not before the high key", offset);
	}
}
