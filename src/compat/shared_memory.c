/*
 * shared_memory.c
 *	  Shared memory for a library that is not preloaded.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/resowner.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif

#include "compat/shared_memory.h"

#if PG_VERSION_NUM >= 190000
static void
call_initializer(void *memory, void *initialize)
{
	(*(void (**)(void *)) initialize)(memory);
}
#endif

/*
 * Finds or creates a segment of the server's registry.  Returns NULL before
 * version 17, and if the system has no room, which must not fail the statement
 * that happens to come first.  The caller holds no lightweight lock, so those
 * that an error leaves are the registry's.
 */
void *
ki_try_named_memory(const char *name, Size size, void (*initialize)(void *))
{
	void *volatile memory = NULL;
#if PG_VERSION_NUM >= 170000
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	uint32 holdoff = InterruptHoldoffCount;
	bool found;

	/* A segment that was left half made must not count as the query's leak. */
	CurrentResourceOwner = NULL;
	PG_TRY();
	{
#if PG_VERSION_NUM >= 190000
		memory = GetNamedDSMSegment(name, size, call_initializer, &found,
									&initialize);
#else
		memory = GetNamedDSMSegment(name, size, initialize, &found);
#endif
	}
	PG_CATCH();
	{
		CurrentResourceOwner = owner;
		if (ERRCODE_TO_CATEGORY(geterrcode()) !=
			ERRCODE_INSUFFICIENT_RESOURCES)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		FlushErrorState();
		LWLockReleaseAll();
		InterruptHoldoffCount = holdoff;
	}
	PG_END_TRY();
	CurrentResourceOwner = owner;
#endif
	return memory;
}
