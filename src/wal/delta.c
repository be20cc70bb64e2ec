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

/* Adds the bytes of a word from the first that differs to the last. */
static inline void
add_word(Builder *builder, int at, uint64 difference)
{
	int low = pg_rightmost_one_pos64(difference) / BITS_PER_BYTE;
	int high = pg_leftmost_one_pos64(difference) / BITS_PER_BYTE;

#ifdef WORDS_BIGENDIAN
	add_range(builder, at + WORD - 1 - high, at + WORD - low);
#else
	add_range(builder, at + low, at + high + 1);
#endif
}

static inline uint64
word_at(const char *page, int at)
{
	uint64 word;

	memcpy(&word, page + at, sizeof(word));
	return word;
}

/* Adds what differs from the old page between two multiples of WORD. */
static pg_attribute_always_inline void
add_differences(Builder *builder, const char *old, int start, int end)
{
	const char *new = builder->page;

	for (; start < end; start += STRIDE)
	{
		int stop = Min(start + STRIDE, end);

		if (memcmp(old + start, new + start, stop - start) == 0)
			continue;
		for (int at = start; at < stop; at += WORD)
		{
			uint64 difference = word_at(old, at) ^ word_at(new, at);

			if (difference != 0)
				add_word(builder, at, difference);
		}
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
	add_differences(&builder, (char *) old, upper, BLCKSZ);
	flush_range(&builder);
}

/* Adds a posting list from the new entry's TID on. */
static void
add_shifted_tids(Builder *builder, Page page, ItemId id, IndexTuple entry)
{
	KiItem posting = {(IndexTuple) PageGetItem(page, id), id->lp_len};
	int slot = ki_entry_search(posting, ki_tid_number(&entry->t_tid));

	add_range(builder,
			  (int) ((char *) ki_entry_tid(posting, slot) - (char *) page),
			  id->lp_off + id->lp_len);
}

/* Describes a KI_EDIT_INSERT that has just been made to the page. */
void
ki_delta_of_insert(KiDelta *delta, Page page, const KiEdit *edit)
{
	PageHeader header = (PageHeader) page;
	bool into_posting = edit->header.ke_flags & KI_EDIT_FLAG_INTO_POSTING;
	ItemId first = PageGetItemId(page, edit->header.ke_offset - into_posting);
	Builder builder = begin_delta(delta, page);

	Assert(ki_edit_kind(edit) == KI_EDIT_INSERT);
	add_range(&builder, offsetof(PageHeaderData, pd_lower),
			  offsetof(PageHeaderData, pd_special));
	add_range(&builder, (int) ((char *) first - (char *) page),
			  header->pd_lower);
	add_range(&builder, header->pd_upper, header->pd_upper + edit->size);
	if (into_posting)
		add_shifted_tids(&builder, page, first, (IndexTuple) edit->body);
	if (!ki_inserts_leave_tail(page))
		add_range(&builder, KI_TAIL_OFFSET + offsetof(KiPageTail, kpt_count),
				  KI_TAIL_OFFSET + offsetof(KiPageTail, kpt_page_id));
	flush_range(&builder);
}
