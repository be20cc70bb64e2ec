/*
 * link.c
 *	  Follows links from page to page.
 *
 * Functions that return a buffer return it pinned and locked, with its page
 * checked.  With KI_NO_WAIT they return InvalidBuffer if it is busy.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/stop_point.h"
#include "tree/link.h"

/* A walk may take this many steps before we ask if it goes in circles. */
#define STEPS_PER_CHECK 4096
#define STEPS_PER_BLOCK 8

/* A page that no locked page names may be waited for only with nothing held. */
#define AssertMayWait(lock) \
	Assert(((lock) &KI_NO_WAIT) || !ki_any_page_is_locked())

/* Returns false if the buffer is busy and the caller would not wait. */
bool
ki_lock_buffer(Buffer buffer, int lock)
{
	int mode =
		(lock & KI_EXCLUSIVE) ? BUFFER_LOCK_EXCLUSIVE : BUFFER_LOCK_SHARE;

	AssertNotInCriticalSection();
	if (lock & KI_EXCLUSIVE)
		ki_stop_point("lock-exclusive");
	if (lock & KI_NO_WAIT)
		return ki_try_lock_buffer(buffer, mode);
	LockBuffer(buffer, mode);
	return true;
}

/* The link to a locked page, or the one that it will get if it is still free. */
KiLink
ki_link_once_used(Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	KiLink link = {.block = BufferGetBlockNumber(buffer),
				   .generation = KI_FIRST_GENERATION};

	if (!PageIsNew(page))
		link.generation =
			ki_tail(page)->kpt_self.generation + ki_page_is_free(page);
	return link;
}

/* Unlocks and unpins a buffer, if there is one. */
void
ki_release(Buffer buffer)
{
	if (!BufferIsValid(buffer))
		return;
	AssertBufferLocked(buffer);
	UnlockReleaseBuffer(buffer);
}

static Buffer
pin_block(const KiIndex *index, BlockNumber block)
{
	/* To ReadBuffer, the invalid number would mean a new block. */
	if (unlikely(block == InvalidBlockNumber || block == KI_META_BLOCK))
		ki_report_damage(index, block, "a link leads here");
	return ReadBuffer(index->rel, block);
}

static Buffer
lock_or_unpin(Buffer buffer, int lock)
{
	if (ki_lock_buffer(buffer, lock))
		return buffer;
	ReleaseBuffer(buffer);
	return InvalidBuffer;
}

Buffer
ki_lock_root(const KiIndex *index, int lock)
{
	Buffer buffer;

	AssertMayWait(lock);
	buffer = lock_or_unpin(pin_block(index, KI_ROOT_BLOCK), lock);
	if (BufferIsValid(buffer))
		ki_check_root(index, BufferGetPage(buffer));
	return buffer;
}

/* Like ki_follow_link, taking over the caller's pin on the link's block. */
Buffer
ki_lock_pinned(const KiIndex *index, Buffer buffer, KiLink link, int level,
			   int lock)
{
	AssertMayWait(lock);
	Assert(BufferGetBlockNumber(buffer) == link.block);
	buffer = lock_or_unpin(buffer, lock);
	if (!BufferIsValid(buffer) ||
		ki_page_matches(index, BufferGetPage(buffer), link, level))
		return buffer;
	UnlockReleaseBuffer(buffer);
	return InvalidBuffer;
}

/*
 * Follows a link of any age.  Returns InvalidBuffer if its page is gone.  The
 * block may be anywhere in the tree by now, so a caller that holds another
 * page must not wait.
 */
Buffer
ki_follow_link(const KiIndex *index, KiLink link, int level, int lock)
{
	return ki_lock_pinned(index, pin_block(index, link.block), link, level,
						  lock);
}

/*
 * Share-locks the block that was the left sibling of leaf "from".  Returns
 * InvalidBuffer if it no longer is.  The caller holds no page.
 */
Buffer
ki_follow_left(const KiIndex *index, BlockNumber left, KiLink from)
{
	Buffer buffer = pin_block(index, left);
	Page page = BufferGetPage(buffer);

	AssertNoPageLocked();
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	ki_check_page(index, page, left);
	if (!ki_page_is_free(page) && ki_page_is_leaf(page) &&
		ki_link_equals(ki_tail(page)->kpt_right, from))
		return buffer;
	UnlockReleaseBuffer(buffer);
	return InvalidBuffer;
}

/*
 * Follows a link out of a page that is still locked, and so cannot be stale.
 *
 * If it is damaged, though, it may lead to a page that we hold, and waiting
 * for that would be for ever.
 */
static Buffer
follow_current_link(const KiIndex *index, Page from, KiLink link, int level,
					int lock)
{
	Buffer buffer = pin_block(index, link.block);

	AssertPageLocked(from);
	if (!ki_buffer_is_locked_by_me(buffer))
	{
		buffer = lock_or_unpin(buffer, lock);
		if (!BufferIsValid(buffer) ||
			ki_page_matches(index, BufferGetPage(buffer), link, level))
			return buffer;
	}
	ki_report_damage(index, ki_page_block(from),
					 "its link to block %u leads to another page", link.block);
}

/* The caller holds the parent, and keeps it. */
Buffer
ki_lock_child(const KiIndex *index, Page parent, OffsetNumber offset, int lock)
{
	Assert(!ki_page_is_leaf(parent));
	return follow_current_link(index, parent,
							   ki_downlink_child(index, parent, offset),
							   ki_tail(parent)->kpt_level - 1, lock);
}

/* The caller holds the page, and keeps it.  It is not the last of its level. */
Buffer
ki_lock_right(const KiIndex *index, Page page, int lock)
{
	return follow_current_link(index, page, ki_tail(page)->kpt_right,
							   ki_tail(page)->kpt_level, lock);
}

/*
 * Counts a step of a walk that cannot prove its progress by keys.  It has no
 * reason to take many more steps than there are blocks, so this bounds it even
 * where a held lock keeps cancellation out.
 */
void
ki_count_step(const KiIndex *index, BlockNumber block, uint64 *steps)
{
	CHECK_FOR_INTERRUPTS();
	if (++*steps % STEPS_PER_CHECK == 0 &&
		*steps > STEPS_PER_CHECK +
					 STEPS_PER_BLOCK *
						 (uint64) RelationGetNumberOfBlocks(index->rel))
		ki_report_damage(index, block, "links lead in a circle");
}
