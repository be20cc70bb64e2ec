/*
 * assertions.h
 *	  Assertions that check the locking rules of docs/design.md.
 *
 * BufferGetPage itself asserts that the buffer is valid, and a buffer cannot be
 * locked without being pinned.
 */
#ifndef KILLIDX_BASE_ASSERTIONS_H
#define KILLIDX_BASE_ASSERTIONS_H

#include "miscadmin.h"

#include "compat/server.h"

#define AssertPageLocked(page) \
	Assert(ki_page_is_locked(page, BUFFER_LOCK_SHARE))
#define AssertPageExclusive(page) \
	Assert(ki_page_is_locked(page, BUFFER_LOCK_EXCLUSIVE))

#define AssertBufferLocked(buffer) AssertPageLocked(BufferGetPage(buffer))
#define AssertBufferExclusive(buffer) \
	AssertPageExclusive(BufferGetPage(buffer))

/* The buffer is pinned, and this backend has not locked it. */
#define AssertBufferOnlyPinned(buffer) \
	Assert(BufferGetBlockNumber(buffer) != InvalidBlockNumber && \
		   !ki_buffer_is_locked_by_me(buffer))

#define AssertNoPageLocked() Assert(!ki_any_page_is_locked())

#define AssertInCriticalSection() Assert(CritSectionCount > 0)
#define AssertNotInCriticalSection() Assert(CritSectionCount == 0)

#endif /* KILLIDX_BASE_ASSERTIONS_H */
