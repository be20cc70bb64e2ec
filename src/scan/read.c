/*
 * read.c
 *	  Reads one leaf into a batch, and says where the next batch begins.
 *
 * Searches find where the matches begin and end.  The loop between those
 * points compares no keys, and only copies.
 */
#include "postgres.h"

#include "access/xact.h"

#include "format/compare.h"
#include "format/skip.h"
#include "format/values.h"
#include "scan/match.h"
#include "scan/read.h"

/*
 * Seeking costs more than trying this many entries.  After so many such steps in
 * a row, as when a skipped column is unique, we try the rest of the leaf in turn.
 */
#define SHORT_STEP 4
#define MAX_SHORT_STEPS 6

typedef struct Reader
{
	const KiIndex *index;
	const KiConditions *conditions;
	KiBatch *batch;
	KiScanCounts *counts;
	Page page;
	KiSpot start;
	bool backward;
	uint16 skipped_marks;
	int limit;

	/* The entries that are left to consider. */
	OffsetNumber low;
	OffsetNumber high;

	/* An entry from which the rules lead beyond those, if there is one. */
	OffsetNumber seek_from;
	bool ended;
} Reader;

static pg_noinline void
grow_batch(const Reader *reader, int needed)
{
	KiBatch *batch = reader->batch;

	if (needed > KI_MAX_LEAF_TIDS)
		ki_report_damage(reader->index, ki_page_block(reader->page),
						 "items overlap");
	batch->capacity = Min(Max(needed, 4 * batch->capacity), KI_MAX_LEAF_TIDS);
	batch->items =
		repalloc(batch->items, batch->capacity * sizeof(KiBatchItem));
}

/*
 * Copies a tuple for an index-only scan, to the place that it has on its page.
 * The executor will take it apart without any check, so we make them.
 */
static pg_attribute_always_inline void
copy_tuple(const KiIndex *index, Page page, char *copies, int position,
		   int length, int plain_info)
{
	IndexTuple tuple = (IndexTuple) ((char *) page + position);

	if (tuple->t_info != plain_info && !ki_is_one_short_value(index, tuple))
	{
		KiStoredValues values;

		ki_locate_values(index, ki_page_block(page), tuple, index->ncolumns,
						 values);
	}
	ki_copy_item(copies + position, tuple, length);
}

/* Adds an entry's TIDs after "count" items.  Returns the new count. */
static int
copy_tids(const Reader *reader, KiItem entry, OffsetNumber offset, int count)
{
	const uint16 skipped_marks = reader->skipped_marks;
	const int step = reader->backward ? -1 : 1;
	int low = 0;
	int high = ki_entry_ntids(entry);
	int too_old = 0;
	KiBatchItem *items;

	/* The scan's position may be within a posting list. */
	if (offset == reader->start.offset)
		*(reader->backward ? &high : &low) = reader->start.slot;

	reader->counts->skipped += count + high - low;
	low = Max(low, ki_entry_marked_prefix(entry, skipped_marks));
	if (count + high - low > reader->batch->capacity)
		grow_batch(reader, count + high - low);
	items = reader->batch->items;

	for (int slot = step > 0 ? low : high - 1; slot >= low && slot < high;
		 slot += step)
	{
		const ItemPointerData *tid = ki_entry_tid(entry, slot);

		if (tid->ip_posid & skipped_marks)
			continue;
		too_old += (tid->ip_posid & KI_MARK_RETIRED) != 0;
		items[count++] =
			(KiBatchItem){ki_checked_tid(reader->index, reader->page, tid),
						  offset};
	}
	reader->counts->skipped -= count;
	reader->counts->too_old += too_old;
	return count;
}

/* Copies one entry of any sort. */
static void
copy_entry(Reader *reader, OffsetNumber offset)
{
	const KiIndex *index = reader->index;
	KiBatch *batch = reader->batch;
	Page page = reader->page;
	KiItem entry = ki_item(index, page, offset);
	int position = (int) ((char *) entry.tuple - (char *) page);
	int count = copy_tids(reader, entry, offset, batch->count);

	if (count == batch->count ||
		(reader->conditions->nfilters > 0 &&
		 !ki_passes_filters(reader->conditions, ki_page_block(page),
							entry.tuple)))
		return;

	if (batch->tuples != NULL)
	{
		copy_tuple(index, page, batch->tuples, position,
				   ki_tuple_size(entry.tuple), index->plain_info);
		for (int i = batch->count; i < count; i++)
			batch->tuple_offsets[i] = position;
	}
	batch->count = count;
}

/*
 * The read-page loop.  It copies sound entries that have one unmarked TID, and
 * passes those to be skipped, from the near end of what is left.  It stops at
 * any other, at "edge", or when the batch is long enough.  All its state is in
 * locals, which the stores into the batch cannot be taken to change.
 */
static pg_attribute_always_inline void
copy_plain_entries(Reader *reader, OffsetNumber edge, const bool backward,
				   const bool want_tuples)
{
	const KiIndex *const index = reader->index;
	const Page page = reader->page;
	const uint16 skipped_marks = reader->skipped_marks;
	const bool ignore_killed_tuples = (skipped_marks & KI_MARK_DEAD) != 0;
	const int plain_info = index->plain_info;
	const int limit = Min(reader->limit, reader->batch->capacity);
	const int step = backward ? -1 : 1;
	const int stop = edge - backward;
	KiBatchItem *const items = reader->batch->items;
	uint16 *const tuple_offsets = reader->batch->tuple_offsets;
	char *const copies = reader->batch->tuples;
	int64 count = reader->batch->count;
	int64 offset = backward ? reader->high - 1 : reader->low;

	for (; offset != stop && count < limit; offset += step)
	{
		const ItemIdData id = ((PageHeader) page)->pd_linp[offset - 1];
		const IndexTupleData *tuple = (IndexTuple) ((char *) page + id.lp_off);

		if (id.lp_off + id.lp_len > KI_TAIL_OFFSET ||
			id.lp_off % MAXIMUM_ALIGNOF != 0)
			break;
		if (ki_tuple_size(tuple) != id.lp_len)
		{
			/* A posting list that is dead as a whole need not be opened. */
			if (!ItemIdIsDead(&id) || !ignore_killed_tuples)
				break;
			reader->counts->skipped +=
				ki_entry_ntids(ki_item(index, page, offset));
			continue;
		}
		if (!ki_tid_is_plain(&tuple->t_tid))
		{
			if (!(tuple->t_tid.ip_posid & skipped_marks))
				break;
			reader->counts->skipped++;
			continue;
		}

		if (want_tuples)
		{
			copy_tuple(index, page, copies, id.lp_off, id.lp_len, plain_info);
			tuple_offsets[count] = id.lp_off;
		}
		items[count++] = (KiBatchItem){tuple->t_tid, offset};
	}

	reader->batch->count = (int) count;
	*(backward ? &reader->high : &reader->low) = offset + backward;
}

static void
call_read_page_loop(Reader *reader, OffsetNumber edge)
{
	bool want_tuples = reader->batch->tuples != NULL;

	if (reader->backward)
		copy_plain_entries(reader, edge, true, want_tuples);
	else if (want_tuples)
		copy_plain_entries(reader, edge, false, true);
	else
		copy_plain_entries(reader, edge, false, false);
}

/* Copies from the near end of what is left, to "edge" or the batch's limit. */
static void
copy_entries(Reader *reader, OffsetNumber edge)
{
	const OffsetNumber *near = reader->backward ? &reader->high : &reader->low;

	for (;;)
	{
		if (reader->conditions->nfilters == 0)
			call_read_page_loop(reader, edge);
		if (*near == edge || reader->batch->count >= reader->limit)
			return;
		copy_entry(reader, reader->backward ? --reader->high : reader->low++);
	}
}

/* Tries the entries one by one, all but the last, which tells where to go on. */
static void
filter_entries(Reader *reader)
{
	while (reader->high - reader->low > 1 &&
		   reader->batch->count < reader->limit)
	{
		OffsetNumber first = reader->backward ? reader->high - 1 : reader->low;
		OffsetNumber last = reader->backward ? reader->low : reader->high - 1;
		OffsetNumber found =
			ki_find_match(reader->conditions, reader->page, first, last);
		bool passes = found != last;

		if (passes)
			copy_entry(reader, found);
		if (reader->backward)
			reader->high = found + !passes;
		else
			reader->low = found + passes;
	}
}

/* With arrays or skipped columns, matches alternate with seeks. */
static void
copy_matches(Reader *reader, KiKey *key)
{
	const bool backward = reader->backward;
	int short_steps = 0;

	while (reader->low < reader->high && reader->batch->count < reader->limit)
	{
		int left = reader->high - reader->low;
		OffsetNumber offset = backward ? reader->high - 1 : reader->low;
		IndexTuple entry = ki_item(reader->index, reader->page, offset).tuple;
		KiMatch match =
			ki_match_rules(reader->conditions, ki_page_block(reader->page),
						   entry, backward, key);
		OffsetNumber edge;

		if (match == KI_MATCH_END)
		{
			reader->ended = true;
			reader->low = reader->high;
			return;
		}

		edge = ki_leaf_search_near(reader->index, reader->page, key,
								   reader->low + !backward,
								   reader->high - backward, backward);
		reader->seek_from =
			match == KI_MATCH_SEEK ? offset : InvalidOffsetNumber;
		if (match == KI_MATCH_PASS)
			copy_entries(reader, edge);
		else
			*(backward ? &reader->high : &reader->low) = edge;

		left -= reader->high - reader->low;
		short_steps = left <= SHORT_STEP ? short_steps + 1 : 0;
		if (short_steps == MAX_SHORT_STEPS && reader->conditions->skips)
			filter_entries(reader);
	}
}

/* Narrows the leaf to what lies between the start and the conditions' far end. */
static void
find_span(Reader *reader)
{
	const KiIndex *index = reader->index;
	const KiKey *stop = &reader->conditions->ends[!reader->backward];
	Page page = reader->page;
	OffsetNumber end = ki_page_end(page);

	if (reader->backward)
	{
		reader->high = reader->start.offset + (reader->start.slot > 0);
		reader->low = ki_leaf_search_near(index, page, stop, KI_FIRST_ITEM,
										  reader->high, true);
		reader->ended =
			reader->low > KI_FIRST_ITEM || ki_page_is_leftmost(page);
	}
	else
	{
		reader->low = reader->start.offset;
		reader->high =
			ki_leaf_search_near(index, page, stop, reader->low, end, false);
		reader->ended = reader->high < end ||
						!ki_key_is_past_page(index, page, stop, true);
	}
}

/* Saves the gap just beyond an entry, in the direction of the scan. */
static void
position_beyond(const Reader *reader, OffsetNumber offset, KiCursorState state)
{
	KiCursor *cursor = &reader->batch->cursor;
	KiItem entry = ki_item(reader->index, reader->page, offset);

	cursor->state = state;
	cursor->last_read = offset;
	ki_position_set(&cursor->position, reader->page, entry.tuple,
					reader->index->nkeys,
					reader->backward ? ki_tid_number(&entry.tuple->t_tid) :
									   ki_entry_last_tid(entry) + 1);
}

static void
position_at_high_key(const Reader *reader)
{
	KiCursor *cursor = &reader->batch->cursor;

	cursor->state = KI_CURSOR_AT;
	ki_position_at_separator(&cursor->position, reader->index, reader->page,
							 KI_HIGH_KEY);
}

/*
 * Going forward, does the scan want keys beyond this leaf that have the same array
 * elements as "key"?  In a skip scan the key itself seldom tells, since it has the
 * last entry's value in each column that is stepped through.  A serializable scan
 * goes by the key alone, since it must not lock what lies between its matches.
 */
static bool
range_passes_leaf(const Reader *reader, const KiKey *key)
{
	KiKey end;

	if (ki_key_is_past_page(reader->index, reader->page, key, true))
		return true;
	return !IsolationIsSerializable() &&
		   ki_find_range_end(reader->conditions, key, false, false, &end) &&
		   ki_key_is_past_page(reader->index, reader->page, &end, true);
}

/*
 * False if the cursor may come to rest between two array elements when it leaves
 * the leaf.  A skip must not begin there.
 */
static bool
range_goes_on(const Reader *reader, const KiKey *key)
{
	if (reader->conditions->contiguous)
		return true;
	if (!reader->backward)
		return range_passes_leaf(reader, key);
	return reader->batch->cursor.state == KI_CURSOR_SEEK ||
		   reader->start.offset > KI_FIRST_ITEM || reader->start.slot > 0;
}

/*
 * Moves the cursor off a leaf that has been read to its end.  "key" is where
 * the rules last led, or else where we came in.  It may point into the cursor's
 * position, and so must not be used once that has changed.
 */
static void
leave_leaf(const Reader *reader, const KiKey *key)
{
	KiCursor *cursor = &reader->batch->cursor;
	Page page = reader->page;

	cursor->can_skip =
		ki_page_is_summarised(page) && range_goes_on(reader, key);
	if (reader->backward)
	{
		cursor->sibling = (KiLink){ki_tail(page)->kpt_left, 0};
		if (reader->seek_from != InvalidOffsetNumber)
			position_beyond(reader, reader->seek_from, KI_CURSOR_SEEK);
		else if (reader->start.offset > KI_FIRST_ITEM ||
				 reader->start.slot > 0)
			position_beyond(reader, KI_FIRST_ITEM, KI_CURSOR_AT);
		else if (ki_key_is_past_page(reader->index, page, key, true))
		{
			/* The leaf is empty.  A descent must not end to the right of it. */
			position_at_high_key(reader);
		}
		return;
	}

	cursor->sibling = ki_tail(page)->kpt_right;
	if (reader->seek_from != InvalidOffsetNumber &&
		ki_key_is_past_page(reader->index, page, key, false))
		position_beyond(reader, reader->seek_from, KI_CURSOR_SEEK);
	else if (cursor->state != KI_CURSOR_SEEK ||
			 reader->start.offset < ki_page_end(page) ||
			 !ki_key_is_past_page(reader->index, page, key, false))
		position_at_high_key(reader);
}

/* How many TIDs of the leaf the scan's snapshot may skip. */
static int
count_skipped(const Reader *reader)
{
	const KiPageTail *tail = ki_tail(reader->page);

	if (reader->skipped_marks & KI_MARK_RETIRED)
		return tail->kpt_marked;
	return reader->skipped_marks != 0 ? tail->kpt_dead : 0;
}

/* How many TIDs the entries that are left to consider have. */
static int
count_tids_left(const Reader *reader)
{
	Page page = reader->page;
	int count = 0;

	if (ki_page_count(page) == ki_page_nitems(page))
		return Max(reader->high - reader->low, 0);
	if (reader->high - reader->low == ki_page_nitems(page))
		return ki_page_count(page);
	for (OffsetNumber offset = reader->low; offset < reader->high; offset++)
		count += ki_entry_ntids(ki_item(reader->index, page, offset));
	return count;
}

/*
 * Nothing on the leaf is to be returned.  With arrays or skipped columns, its
 * last entry still tells where the scan must go next.
 */
static void
pass_skipped_leaf(Reader *reader, KiKey *key)
{
	int64 skipped = reader->counts->skipped + count_tids_left(reader);

	if (reader->conditions->contiguous || reader->low >= reader->high)
		reader->low = reader->high;
	else
	{
		if (reader->backward)
			reader->high = reader->low + 1;
		else
			reader->low = reader->high - 1;
		copy_matches(reader, key);
	}
	reader->counts->skipped = skipped;
}

/*
 * Fills the scan's empty batch from a locked leaf, beginning at the spot of
 * "key", which may be overwritten.  The batch may stay empty.  The cursor's
 * route comes back as either the same leaf or its sibling.
 */
void
ki_read_leaf(KiScan *scan, Page page, KiSpot start, KiKey *key)
{
	KiBatch *batch = scan->batch;
	KiCursor *cursor = &batch->cursor;
	Reader reader = {.index = scan->index,
					 .conditions = &scan->conditions,
					 .batch = batch,
					 .counts = &scan->counts,
					 .page = page,
					 .start = start,
					 .backward = batch->backward,
					 .skipped_marks = ki_skippable_marks(page, &scan->snap),
					 .limit = scan->batch_limit};

	AssertPageLocked(page);
	Assert(batch->count == 0 && ki_page_is_leaf(page));
	batch->has_retired = count_skipped(&reader) < ki_tail(page)->kpt_marked;
	find_span(&reader);
	if (count_skipped(&reader) == ki_page_count(page))
		pass_skipped_leaf(&reader, key);
	else if (scan->conditions.contiguous)
		copy_entries(&reader, reader.backward ? reader.low : reader.high);
	else
		copy_matches(&reader, key);

	if (batch->count > 0)
		ki_position_set(&batch->first, page,
						ki_item(scan->index, page, batch->items[0].offset)
							.tuple,
						scan->index->nkeys,
						ki_tid_number(&batch->items[0].tid));

	cursor->leaf = ki_tail(page)->kpt_self;
	cursor->route =
		reader.low < reader.high ? KI_ROUTE_SAME_LEAF : KI_ROUTE_SIBLING;
	if (cursor->route == KI_ROUTE_SAME_LEAF)
		position_beyond(&reader,
						reader.backward ? reader.high : reader.low - 1,
						KI_CURSOR_AT);
	else if (reader.ended)
		cursor->state = KI_CURSOR_END;
	else
		leave_leaf(&reader, key);
}
