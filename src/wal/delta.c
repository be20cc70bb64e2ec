/*
 * delta.c
 *	  Describes a change to a page as the fragments of a generic WAL record.
 *
 * The server finds fragments by comparing two copies of the page byte by byte,
 * which costs several times as much as the rest of an insert.  We know what an
 * insert touches, and for other edits we compare many bytes at a time.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"

#include "compat/builtin_wal.h"
#include "format/compare.h"
#include "wal/delta.h"

#define WORD ((int) sizeof(uint64))

/* Most of a page is usually unchanged, and is passed in steps of this size. */
#define STRIDE 256

/* Gathers ranges of a page into a delta.  They must come in ascending order. */
typedef struct Builder
{
	KiDelta *delta;
	const char *page;
	int start; /* of the range that may still grow */
	int end;
} Builder;

static Builder
begin_delta(KiDelta *delta, Page page)
{
	delta->size = 0;
	return (Builder){delta, (const char *) page, 0, 0};
}

static inline void
flush_range(Builder *builder)
{
	KiDelta *delta = builder->delta;
	KiFragmentHeader header = {builder->start, builder->end - builder->start};
	char *place = delta->data + delta->size;

	if (header.length == 0)
		return;
	delta->size += (int) sizeof(header) + header.length;
	Assert(delta->size <= sizeof(delta->data));
	memcpy(place, &header, sizeof(header));
	memcpy(place + sizeof(header), builder->page + header.offset,
		   header.length);
}

static inline void
add_range(Builder *builder, int start, int end)
{
	if (start >= end)
		return;
	Assert(start >= builder->start);
	if (start > builder->end + (int) sizeof(KiFragmentHeader))
	{
		flush_range(builder);
		builder->start = start;
	}
	builder->end = Max(builder->end, end);
}

/* The bits in which the word at a position differs from the old page's. */
static inline uint64
difference_at(const Builder *builder, const char *old, Size at)
{
	uint64 before;
	uint64 after;

	memcpy(&before, old + at, WORD);
	memcpy(&after, builder->page + at, WORD);
	return before ^ after;
}

/* Adds a run of words that all differ, less the equal bytes at its ends. */
static inline void
add_words(Builder *builder, const char *old, int start, int end)
{
	uint64 first = difference_at(builder, old, start);
	uint64 last = difference_at(builder, old, end - WORD);

#ifdef WORDS_BIGENDIAN
	first = pg_bswap64(first);
	last = pg_bswap64(last);
#endif
	add_range(builder, start + pg_rightmost_one_pos64(first) / BITS_PER_BYTE,
			  end - WORD + pg_leftmost_one_pos64(last) / BITS_PER_BYTE + 1);
}

/* Adds what differs from the old page between two multiples of WORD. */
static pg_attribute_always_inline void
add_differences(Builder *builder, const char *old, Size at, Size end)
{
	while (at < end)
	{
		Size stop = Min(at + STRIDE, end);

		if (memcmp(old + at, builder->page + at, stop - at) == 0)
			at = stop;
		for (; at < stop; at += WORD)
		{
			Size start = at;

			if (difference_at(builder, old, at) == 0)
				continue;
			do
				at += WORD;
			while (at < end && difference_at(builder, old, at) != 0);
			add_words(builder, old, (int) start, (int) at);
		}
	}
}

/* Neighbouring fields of the tail often differ in only their lowest bytes. */
static pg_attribute_always_inline void
add_tail_differences(Builder *builder, const char *old)
{
	for (int at = KI_TAIL_OFFSET; at < BLCKSZ; at += WORD)
	{
		if (difference_at(builder, old, at) != 0)
			add_words(builder, old, at, at + WORD);
	}
}

/*
 * Describes the change from "old" to "new".  Replay zeroes the new hole by
 * itself.  Whatever was in the old hole is logged without being compared,
 * because page images leave the hole out, and so replay may find other bytes.
 */
void
ki_delta_between(KiDelta *delta, Page old, Page new)
{
	PageHeader before = (PageHeader) old;
	PageHeader after = (PageHeader) new;
	int lower = TYPEALIGN_DOWN(WORD, Min(before->pd_lower, after->pd_lower));
	int upper = TYPEALIGN(WORD, Max(before->pd_upper, after->pd_upper));
	Builder builder = begin_delta(delta, new);

	add_differences(&builder, (char *) old, sizeof(PageXLogRecPtr), lower);
	add_range(&builder, lower, after->pd_lower);
	add_range(&builder, after->pd_upper, upper);
	add_differences(&builder, (char *) old, upper, KI_TAIL_OFFSET);
	add_tail_differences(&builder, (char *) old);
	flush_range(&builder);
}

/* Adds the TIDs that have shifted in a posting list, the new one among them. */
static void
add_shifted_tids(Builder *builder, Page page, const KiEdit *edit)
{
	ItemId id = PageGetItemId(page, ki_edit_posting_offset(edit));
	KiItem posting = {(IndexTuple) PageGetItem(page, id), id->lp_len};
	int slot =
		ki_entry_search(posting,
						ki_tid_number(&((IndexTuple) edit->body)->t_tid));
	int start = id->lp_off;
	int rest = start + ki_tuple_size(posting.tuple);
	const int tid_size = sizeof(ItemPointerData);

	if (edit->header.ke_flags == KI_EDIT_FLAG_INTO_NEXT)
	{
		add_range(builder, start, start + tid_size);
		add_range(builder, rest, rest + slot * tid_size);
	}
	else
		add_range(builder, rest + (slot - 1) * tid_size, start + id->lp_len);
}

/* Describes a KI_EDIT_INSERT that has just been made to the page. */
void
ki_delta_of_insert(KiDelta *delta, Page page, const KiEdit *edit)
{
	PageHeader header = (PageHeader) page;
	int flags = edit->header.ke_flags;
	ItemId first =
		PageGetItemId(page, edit->header.ke_offset -
								(flags == KI_EDIT_FLAG_INTO_PREVIOUS));
	Builder builder = begin_delta(delta, page);

	Assert(ki_edit_kind(edit) == KI_EDIT_INSERT);
	add_range(&builder, offsetof(PageHeaderData, pd_lower),
			  offsetof(PageHeaderData, pd_special));
	add_range(&builder, (int) ((char *) first - (char *) page),
			  header->pd_lower);
	add_range(&builder, header->pd_upper, header->pd_upper + edit->size);
	if (flags != 0)
		add_shifted_tids(&builder, page, edit);
	if (!ki_is_format2_leaf(page))
		add_range(&builder, KI_TAIL_OFFSET + offsetof(KiPageTail, kpt_count),
				  KI_TAIL_OFFSET + offsetof(KiPageTail, kpt_page_id));
	flush_range(&builder);
}
