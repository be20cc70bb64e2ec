/*
 * entry.h
 *	  The layout of the items on a page.  Each begins with an IndexTuple.
 *
 * Entry (on a leaf)
 *	  The tuple holds all columns and the lowest heap TID.  A posting list has
 *	  further TIDs after the tuple, ascending; the line pointer's length tells
 *	  how many.  The two top bits of each TID's offset are its marks.  The line
 *	  pointer is LP_DEAD exactly when every TID is dead.
 *
 * Separator (a high key, or the start of a downlink)
 *	  The tuple holds as many key columns as it takes to tell the two sides
 *	  apart.  If it takes the heap TID too, that is in t_tid.  Otherwise t_tid
 *	  has offset 0 and the number of columns as its block.  What is left out
 *	  sorts before every value.
 *
 * Downlink (on an internal page)
 *	  The child's low boundary as a separator, then a KiLink.  The first
 *	  downlink of a page has no columns.  KI_DOWNLINK_SUMMARISED in t_info says
 *	  that every TID below is marked.
 */
#ifndef KILLIDX_FORMAT_ENTRY_H
#define KILLIDX_FORMAT_ENTRY_H

#include "access/htup_details.h"

#include "format/page.h"

/* A dead TID is always retired too, since standbys may not trust "dead". */
#define KI_MARK_RETIRED 0x4000
#define KI_MARK_DEAD 0x8000
#define KI_MARK_BITS (KI_MARK_RETIRED | KI_MARK_DEAD)

#define KI_DOWNLINK_SUMMARISED INDEX_AM_RESERVED_BIT

/* Longer posting lists save little, and make splits coarse. */
#define KI_MAX_POSTING_TIDS 192

/* A heap TID without its marks, as a number that sorts the same way. */
typedef uint64 KiTid;

#define KI_TID_BEFORE_ALL ((KiTid) 0)
#define KI_TID_AFTER_ALL PG_UINT64_MAX

/* An item that has been checked to lie within its page. */
typedef struct KiItem
{
	IndexTuple tuple;
	int length; /* with the posting list or link */
} KiItem;

/* Room for any item. */
typedef union KiItemBuffer
{
	IndexTupleData tuple;
	char bytes[KI_MAX_ITEM_SIZE];
	double force_alignment;
	int64 force_alignment_too;
} KiItemBuffer;

/* One TID's place on a leaf, or the gap just before it. */
typedef struct KiSpot
{
	OffsetNumber offset;
	uint16 slot; /* within the entry */
} KiSpot;

static inline KiTid
ki_tid_number(const ItemPointerData *tid)
{
	return (KiTid) ItemPointerGetBlockNumberNoCheck(tid) << 16 |
		   (tid->ip_posid & ~KI_MARK_BITS);
}

static inline BlockNumber
ki_tid_block(KiTid tid)
{
	return (BlockNumber) (tid >> 16);
}

static inline ItemPointerData
ki_tid_pointer(KiTid tid)
{
	ItemPointerData pointer;

	ItemPointerSet(&pointer, ki_tid_block(tid), (OffsetNumber) tid);
	return pointer;
}

static inline ItemPointerData
ki_tid_unmarked(const ItemPointerData *tid)
{
	ItemPointerData result = *tid;

	result.ip_posid &= ~KI_MARK_BITS;
	return result;
}

/* Could this be a heap TID, with no marks? */
static inline bool
ki_tid_is_plain(const ItemPointerData *tid)
{
	uint32 block_bits;

	memcpy(&block_bits, &tid->ip_blkid, sizeof(block_bits));
	return (uint16) (tid->ip_posid - FirstOffsetNumber) <
			   MaxHeapTuplesPerPage &&
		   block_bits != InvalidBlockNumber;
}

/* A TID of a leaf, unmarked and fit to be handed to the server. */
static inline ItemPointerData
ki_checked_tid(const KiIndex *index, Page page, const ItemPointerData *tid)
{
	ItemPointerData result = ki_tid_unmarked(tid);

	if (unlikely(!ki_tid_is_plain(&result)))
		ki_report_damage(index, ki_page_block(page), "invalid heap TID");
	return result;
}

static inline int
ki_tuple_size(const IndexTupleData *tuple)
{
	return tuple->t_info & INDEX_SIZE_MASK;
}

/* The item at an offset below ki_page_end. */
static inline KiItem
ki_item(const KiIndex *index, Page page, OffsetNumber offset)
{
	ItemIdData id = ((PageHeader) page)->pd_linp[offset - 1];
	KiItem item = {(IndexTuple) ((char *) page + id.lp_off), id.lp_len};

	if (unlikely(id.lp_off % MAXIMUM_ALIGNOF != 0 ||
				 id.lp_off < ((PageHeader) page)->pd_upper ||
				 id.lp_off + Max(id.lp_len, sizeof(IndexTupleData)) >
					 KI_TAIL_OFFSET ||
				 item.length > KI_MAX_ITEM_SIZE ||
				 ki_tuple_size(item.tuple) > item.length ||
				 ki_tuple_size(item.tuple) % MAXIMUM_ALIGNOF != 0 ||
				 ki_tuple_size(item.tuple) == 0))
		ki_report_damage(index, ki_page_block(page),
						 "item %d has an invalid position or length", offset);
	return item;
}

/* A line pointer as one word, so that several fields can be tested at once. */
static inline uint32
ki_id_bits(ItemIdData id)
{
	uint32 bits;

	memcpy(&bits, &id, sizeof(bits));
	return bits;
}

/*
 * The commonest item: an entry with one unmarked TID.  Returns NULL for any
 * other item, sound or damaged; the caller then uses ki_item.  Both refuse an
 * item in the page's hole, since replay would not find the same bytes there.
 */
static inline IndexTuple
ki_plain_entry(Page page, ItemIdData id)
{
	const ItemIdData normal = {0, LP_NORMAL, 0};
	const ItemIdData mask = {MAXIMUM_ALIGNOF - 1, 0x3, MAXIMUM_ALIGNOF - 1};
	const Size start = id.lp_off;
	const Size length = id.lp_len;
	IndexTuple tuple = (IndexTuple) ((char *) page + start);

	if ((ki_id_bits(id) & ki_id_bits(mask)) != ki_id_bits(normal) ||
		start < ((PageHeader) page)->pd_upper ||
		length - 1 >= KI_MAX_ITEM_SIZE || start + length > KI_TAIL_OFFSET ||
		ki_tuple_size(tuple) != length || !ki_tid_is_plain(&tuple->t_tid))
		return NULL;
	return tuple;
}

static inline int
ki_entry_ntids(KiItem entry)
{
	return 1 + (int) ((entry.length - ki_tuple_size(entry.tuple)) /
					  sizeof(ItemPointerData));
}

static inline ItemPointer
ki_entry_tid(KiItem entry, int slot)
{
	if (slot == 0)
		return &entry.tuple->t_tid;
	return (ItemPointer) ((char *) entry.tuple + ki_tuple_size(entry.tuple)) +
		   (slot - 1);
}

/* How many TIDs at the start of an entry have one of these marks? */
static inline int
ki_entry_marked_prefix(KiItem entry, uint16 marks)
{
	const ItemPointerData *rest = ki_entry_tid(entry, 1);
	const int nrest = ki_entry_ntids(entry) - 1;
	int i = 0;

	if (!(entry.tuple->t_tid.ip_posid & marks))
		return 0;
	while (i + 4 <= nrest &&
		   (rest[i].ip_posid & rest[i + 1].ip_posid & rest[i + 2].ip_posid &
			rest[i + 3].ip_posid & marks))
		i += 4;
	while (i < nrest && (rest[i].ip_posid & marks))
		i++;
	return i + 1;
}

static inline KiTid
ki_entry_last_tid(KiItem entry)
{
	return ki_tid_number(ki_entry_tid(entry, ki_entry_ntids(entry) - 1));
}

static inline int
ki_separator_ncolumns(const KiIndex *index, const IndexTupleData *separator)
{
	BlockNumber stored = ItemPointerGetBlockNumberNoCheck(&separator->t_tid);

	if (separator->t_tid.ip_posid != 0)
		return index->nkeys;
	return (int) Min(stored, (BlockNumber) index->nkeys);
}

static inline KiTid
ki_separator_tid(const IndexTupleData *separator)
{
	return separator->t_tid.ip_posid != 0 ? ki_tid_number(&separator->t_tid) :
											KI_TID_BEFORE_ALL;
}

static inline IndexTuple
ki_high_key(const KiIndex *index, Page page)
{
	return ki_item(index, page, KI_HIGH_KEY).tuple;
}

static inline bool
ki_downlink_is_summarised(const IndexTupleData *downlink)
{
	return (downlink->t_info & KI_DOWNLINK_SUMMARISED) != 0;
}

/* The same for the downlink at an offset, reading no more of it than that. */
static inline bool
ki_has_summary_at(Page page, OffsetNumber offset)
{
	unsigned position = PageGetItemId(page, offset)->lp_off;

	return position < KI_TAIL_OFFSET && position % MAXIMUM_ALIGNOF == 0 &&
		   ki_downlink_is_summarised((IndexTuple) ((char *) page + position));
}

/* Copies an item.  The commonest lengths are copied without a function call. */
static inline void
ki_copy_item(void *to, const void *from, int length)
{
	if (length == 2 * sizeof(IndexTupleData))
		memcpy(to, from, 2 * sizeof(IndexTupleData));
	else if (length == 3 * sizeof(IndexTupleData))
		memcpy(to, from, 3 * sizeof(IndexTupleData));
	else
		memcpy(to, from, length);
}

/* True if two entries store the same columns, byte for byte. */
static inline bool
ki_same_key_bytes(IndexTuple a, IndexTuple b)
{
	if (a->t_info != b->t_info)
		return false;
	if (ki_tuple_size(a) == 2 * sizeof(IndexTupleData))
		return memcmp(a + 1, b + 1, sizeof(IndexTupleData)) == 0;
	return memcmp(a + 1, b + 1, ki_tuple_size(a) - sizeof(IndexTupleData)) ==
		   0;
}

/* Forming items */
extern IndexTuple ki_form_entry(const KiIndex *index, Datum *values,
								bool *isnull, const ItemPointerData *tid);
extern void ki_check_entry_size(const KiIndex *index, IndexTuple entry);
extern KiItem ki_start_posting(KiItemBuffer *buffer, IndexTuple entry);
extern bool ki_posting_accepts(KiItem posting, IndexTuple entry, int ntids);
extern void ki_posting_append(KiItem *posting, const ItemPointerData *tid);
extern KiItem ki_empty_separator(void);
extern KiItem ki_form_downlink(KiItemBuffer *buffer, IndexTuple separator,
							   KiLink child, bool summarised);

/* Items on pages */
extern KiLink ki_downlink_child(const KiIndex *index, Page page,
								OffsetNumber offset);
extern void ki_page_prepare_to_move_items(Page page);
extern Page ki_page_restart(Page page, PGAlignedBlock *copy);
extern void ki_append_high_key(const KiIndex *index, Page page,
							   IndexTuple separator);
extern void ki_append_item(const KiIndex *index, Page page, KiItem item);
extern OffsetNumber ki_append_plain_entries(Page page, Page source,
											OffsetNumber from,
											OffsetNumber to);
extern void ki_append_items(const KiIndex *index, Page page, Page source,
							OffsetNumber from, OffsetNumber to);
extern void ki_append_downlink_as(const KiIndex *index, Page page,
								  IndexTuple separator, Page source,
								  OffsetNumber offset);
extern void ki_update_dead_flag(Page page, OffsetNumber offset, KiItem entry);
extern void ki_check_leaf_counts(const KiIndex *index, Page page);
extern void ki_forget_unused_horizon(Page page);

#endif /* KILLIDX_FORMAT_ENTRY_H */
