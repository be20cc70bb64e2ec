/*
 * link.h
 *	  Follows links from page to page.
 *
 * The lock order: while holding a page, wait only for a child or the right
 * sibling that a page still locked names, or for the heap.  Anything else is
 * locked conditionally, or with nothing held.
 */
#ifndef KILLIDX_TREE_LINK_H
#define KILLIDX_TREE_LINK_H

#include "format/entry.h"

typedef enum KiLock
{
	KI_SHARE = 0,
	KI_EXCLUSIVE = 1,
	KI_NO_WAIT = 2 /* added to either: give up if it is busy */
} KiLock;

extern bool ki_lock_buffer(Buffer buffer, int lock);
extern Buffer ki_lock_root(const KiIndex *index, int lock);
extern Buffer ki_lock_pinned(const KiIndex *index, Buffer buffer, KiLink link,
							 int level, int lock);
extern Buffer ki_follow_link(const KiIndex *index, KiLink link, int level,
							 int lock);
extern Buffer ki_follow_left(const KiIndex *index, BlockNumber left,
							 KiLink from);
extern Buffer ki_lock_child(const KiIndex *index, Page parent,
							OffsetNumber offset, int lock);
extern Buffer ki_lock_right(const KiIndex *index, Page page, int lock);
extern KiLink ki_link_once_used(Buffer buffer);
extern void ki_release(Buffer buffer);
extern void ki_count_step(const KiIndex *index, BlockNumber block,
						  uint64 *steps);

#endif /* KILLIDX_TREE_LINK_H */
