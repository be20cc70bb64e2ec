/*
 * search.c
 *	  Descends from the root to the page that holds a key.
 *
 * A descent holds one lock at a time.  If the page that it comes to has split
 * meanwhile, it moves right; if that page is gone, it starts again.  Further
 * attempts keep each parent until they have the child.  Then no link can be
 * stale, so a mismatch is damage and not a reason to try for ever.
 */
#include "postgres.h"

#include "base/stop_point.h"
#include "format/meta.h"
#include "tree/search.h"

typedef enum Outcome
{
	DESCENT_GOES_ON,
	DESCENT_ENDED,	  /* at the page, or there is none */
	DESCENT_STALE,	  /* a page was gone, or busy */
	DESCENT_KEY_MOVED /* out of this subtree, by skipping */
} Outcome;

typedef struct Attempt
{
	const KiDescent *descent;
	bool coupled;  /* is each parent kept until its child is locked? */
	Buffer buffer; /* locked, unless the attempt has failed */

	/* The low boundary of that page.  Only backward skipping needs it. */
	KiPosition *low_boundary;

	/* Has skipping forward made the key that very boundary? */
	bool at_low_boundary;

	/* Going backward, is the skipper's limit at or above the low boundary? */
	bool limit_is_inside;
} Attempt;

static int
lock_for_level(const KiDescent *descent, int level)
{
	return level == descent->level ? descent->lock :
									 descent->lock & KI_NO_WAIT;
}

/*
 * Follows the splits that a locked page has had since we read the link to it.
 * Returns the page for the key in its place, or InvalidBuffer if that was busy.
 */
Buffer
ki_move_right(const KiIndex *index, Buffer buffer, const KiKey *key,
			  bool backward, int lock)
{
	uint64 steps = 0;

	while (BufferIsValid(buffer) &&
		   ki_key_is_past_page(index, BufferGetPage(buffer), key, backward))
	{
		Buffer right = ki_lock_right(index, BufferGetPage(buffer), lock);

		ki_count_step(index, BufferGetBlockNumber(buffer), &steps);
		UnlockReleaseBuffer(buffer);
		buffer = right;
	}
	return buffer;
}

/*
 * Locks the root.  Its level is not known beforehand, so if it turns out to be
 * the page that is wanted, we may have to lock it again in another mode.
 */
static Outcome
start_at_root(Attempt *attempt)
{
	const KiDescent *descent = attempt->descent;
	int lock = descent->lock & KI_NO_WAIT;

	for (;;)
	{
		int level;

		attempt->buffer = ki_lock_root(descent->index, lock);
		if (!BufferIsValid(attempt->buffer))
			return DESCENT_STALE;
		level = ki_tail(BufferGetPage(attempt->buffer))->kpt_level;
		if (level > descent->level ||
			(level == descent->level && lock == descent->lock))
			return DESCENT_GOES_ON;

		UnlockReleaseBuffer(attempt->buffer);
		attempt->buffer = InvalidBuffer;
		if (level < descent->level)
			return DESCENT_ENDED;
		lock = descent->lock;
	}
}

static Outcome
step_down(Attempt *attempt, OffsetNumber offset)
{
	const KiDescent *descent = attempt->descent;
	const KiIndex *index = descent->index;
	Buffer parent = attempt->buffer;
	Page page = BufferGetPage(parent);
	KiLink link = ki_downlink_child(index, page, offset);
	int level = ki_tail(page)->kpt_level - 1;
	int lock = lock_for_level(descent, level);
	Buffer child;

	if (attempt->low_boundary != NULL && level > 0 && offset > KI_FIRST_ITEM)
	{
		ki_position_at_separator(attempt->low_boundary, index, page, offset);
		attempt->limit_is_inside =
			ki_compare_separator(index, page, descent->skipper->limit,
								 offset) >= 0;
	}

	if (attempt->coupled)
	{
		child = ki_lock_child(index, page, offset, lock);
		UnlockReleaseBuffer(parent);
	}
	else
	{
		UnlockReleaseBuffer(parent);
		ki_stop_point("descend-between-levels");
		child = ki_follow_link(index, link, level, lock);
	}

	attempt->buffer =
		ki_move_right(index, child, descent->key, descent->backward, lock);
	if (!BufferIsValid(attempt->buffer))
		return DESCENT_STALE;

	/* After moving right we no longer know the low boundary. */
	if (attempt->low_boundary != NULL && level > 0 &&
		ki_page_block(BufferGetPage(attempt->buffer)) != link.block)
	{
		UnlockReleaseBuffer(attempt->buffer);
		attempt->buffer = InvalidBuffer;
		return DESCENT_STALE;
	}
	return DESCENT_GOES_ON;
}

static void
adopt_position(const KiDescent *descent)
{
	ki_key_from_position(descent->key, descent->index,
						 descent->skipper->position);
	descent->skipper->moved = true;
}

static void
move_key_to_separator(const KiDescent *descent, Page page, OffsetNumber offset)
{
	ki_position_at_separator(descent->skipper->position, descent->index, page,
							 offset);
	adopt_position(descent);
}

/*
 * Moves the key past the end of the locked page, and releases that.  The limit
 * lies beyond the page, so it has a sibling on that side.
 */
static Outcome
skip_rest_of_page(Attempt *attempt)
{
	const KiDescent *descent = attempt->descent;

	if (!descent->backward)
		move_key_to_separator(descent, BufferGetPage(attempt->buffer),
							  KI_HIGH_KEY);
	else
	{
		ki_position_copy(descent->skipper->position, attempt->low_boundary);
		adopt_position(descent);
	}
	UnlockReleaseBuffer(attempt->buffer);
	attempt->buffer = InvalidBuffer;
	return DESCENT_KEY_MOVED;
}

/*
 * The downlink under which the skipper's limit lies, but none before "start".
 * If the limit is beyond the page, returns the offset just off that end.
 */
static OffsetNumber
find_limit(const Attempt *attempt, Page page, OffsetNumber start)
{
	const KiDescent *descent = attempt->descent;
	const KiKey *limit = descent->skipper->limit;
	OffsetNumber offset;

	if (descent->backward && !attempt->limit_is_inside)
		return KI_HIGH_KEY;
	if (!descent->backward &&
		ki_key_is_past_page(descent->index, page, limit, true))
		return ki_page_end(page);
	offset = ki_choose_child(descent->index, page, limit, !descent->backward);
	return descent->backward ? Min(offset, start) : Max(offset, start);
}

/* The nearest downlink from "offset" on that has no summary, or else "stop". */
static OffsetNumber
next_unsummarised(Page page, OffsetNumber offset, OffsetNumber stop)
{
	if (ki_page_is_all_marked(page))
		return stop;
	while (offset != stop && ki_has_summary_at(page, offset))
		offset += offset < stop ? 1 : -1;
	return offset;
}

/* Skips the summarised downlinks of the locked page, from "start" on. */
static Outcome
skip_and_step_down(Attempt *attempt, OffsetNumber start)
{
	const KiDescent *descent = attempt->descent;
	KiSkipper *skipper = descent->skipper;
	Page page = BufferGetPage(attempt->buffer);
	bool backward = descent->backward;
	OffsetNumber offset =
		next_unsummarised(page, start, find_limit(attempt, page, start));

	if (offset == start)
		return step_down(attempt, start);
	if (skipper->skipped != NULL)
		skipper->skipped(skipper, page, backward ? offset + 1 : start,
						 backward ? start + 1 : offset);
	if (offset == KI_HIGH_KEY || offset == ki_page_end(page))
		return skip_rest_of_page(attempt);

	move_key_to_separator(descent, page, backward ? offset + 1 : offset);
	attempt->at_low_boundary = !backward;
	return step_down(attempt, offset);
}

static Outcome
attempt_descent(Attempt *attempt)
{
	const KiDescent *descent = attempt->descent;
	KiSkipper *skipper = descent->skipper;
	Outcome outcome = start_at_root(attempt);

	attempt->at_low_boundary = false;
	attempt->limit_is_inside = true;
	while (outcome == DESCENT_GOES_ON)
	{
		Page page = BufferGetPage(attempt->buffer);
		OffsetNumber offset;

		if (ki_tail(page)->kpt_level == descent->level)
			return DESCENT_ENDED;

		offset = attempt->at_low_boundary ?
					 KI_FIRST_ITEM :
					 ki_choose_child(descent->index, page, descent->key,
									 descent->backward);
		if (skipper != NULL && ki_tail(page)->kpt_marked > 0 &&
			ki_has_summary_at(page, offset) &&
			(skipper->may_skip == NULL || skipper->may_skip(skipper, page)))
			outcome = skip_and_step_down(attempt, offset);
		else
			outcome = step_down(attempt, offset);
	}
	return outcome;
}

/*
 * Returns the page, pinned and locked.  Returns InvalidBuffer if the tree has
 * no such level, or if we would have had to wait and may not.  A caller that
 * holds a page must pass KI_NO_WAIT.
 */
Buffer
ki_descend(const KiDescent *descent)
{
	KiPosition low_boundary;
	Attempt attempt = {.descent = descent, .buffer = InvalidBuffer};
	uint64 steps = 0;

	if (descent->skipper != NULL && descent->backward)
		attempt.low_boundary = &low_boundary;

	for (;;)
	{
		Outcome outcome = attempt_descent(&attempt);

		if (outcome == DESCENT_ENDED ||
			(outcome == DESCENT_STALE && (descent->lock & KI_NO_WAIT)))
			return attempt.buffer;
		attempt.coupled = outcome == DESCENT_STALE;
		ki_count_step(descent->index, KI_ROOT_BLOCK, &steps);
	}
}

/* A descent that skips nothing. */
Buffer
ki_find_page(const KiIndex *index, KiKey *key, bool backward, int level,
			 int lock)
{
	KiDescent descent = {index, key, backward, level, lock, NULL};

	return ki_descend(&descent);
}

/* The root's level when this backend last looked, for the planner. */
int
ki_tree_height(Relation index)
{
	if (index->rd_amcache == NULL)
		pfree(ki_index_open(index));
	return ((const KiIndex *) index->rd_amcache)->root_level;
}
