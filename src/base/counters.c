/*
 * counters.c
 *	  Counts, in shared memory, what happens to each index.
 *
 * The memory is an array of slots, which holds no pointer, since each process
 * may map it elsewhere.  An index's slot is one of a few neighbours that its OID
 * chooses.  If they are all taken, the least recently used starts again from
 * zero, which is also how the counters of dropped indexes go.
 *
 * Counting waits for nobody and cannot fail, so it may be done with pages
 * locked.  A count that races with the reuse of its slot goes to the wrong
 * index, which does no harm.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/rel.h"

#include "base/counters.h"
#include "compat/shared_memory.h"

#define MEMORY_NAME "killidx counters"
#define NEIGHBOURS 16

/* Without preloading, all processes must agree on the size with no setting. */
#define DEFAULT_SIZE ((Size) 1024 * 1024)

typedef struct Slot
{
	pg_atomic_uint64 key; /* the database and the index; zero if unused */
	pg_atomic_uint64 last_used;
	pg_atomic_uint64 values[KI_NUM_COUNTERS];
} Slot;

typedef struct Counters
{
	slock_t mutex; /* for giving a slot to an index */
	uint32 nslots;
	Slot slots[FLEXIBLE_ARRAY_MEMBER];
} Counters;

static Size memory_size = DEFAULT_SIZE;
static Counters *counters;

static void
initialize(void *memory)
{
	Counters *new = memory;

	SpinLockInit(&new->mutex);
	new->nslots = (memory_size - offsetof(Counters, slots)) / sizeof(Slot);
	Assert(new->nslots >= NEIGHBOURS);
	for (Slot *slot = new->slots; slot < new->slots + new->nslots; slot++)
	{
		pg_atomic_init_u64(&slot->key, 0);
		pg_atomic_init_u64(&slot->last_used, 0);
		for (int i = 0; i < KI_NUM_COUNTERS; i++)
			pg_atomic_init_u64(&slot->values[i], 0);
	}
}

/* When preloaded, call this from shmem_startup_hook with AddinShmemInitLock. */
void
ki_counters_place(Size size)
{
	bool found;

	memory_size = size;
	counters = ShmemInitStruct(MEMORY_NAME, size, &found);
	if (!found)
		initialize(counters);
}

/*
 * Returns whether this process counts.  Without preloading, the first call asks
 * the server for the memory, so the caller must hold no page.
 */
bool
ki_counters_attach(void)
{
	static bool asked;

	if (counters == NULL && !asked)
	{
		counters = ki_try_named_memory(MEMORY_NAME, memory_size, initialize);
		asked = true;
	}
	return counters != NULL;
}

static uint64
key_of(Oid index)
{
	return (uint64) MyDatabaseId << 32 | index;
}

/* Returns the index's slot, or else the one that it should get. */
static Slot *
choose_slot(Oid index)
{
	Slot *first = counters->slots + murmurhash32(index ^ MyDatabaseId << 16) %
										(counters->nslots - NEIGHBOURS + 1);
	Slot *oldest = first;

	for (Slot *slot = first; slot < first + NEIGHBOURS; slot++)
	{
		if (pg_atomic_read_u64(&slot->key) == key_of(index))
			return slot;
		if (pg_atomic_read_u64(&slot->last_used) <
			pg_atomic_read_u64(&oldest->last_used))
			oldest = slot;
	}
	return oldest;
}

static bool
belongs_to(Slot *slot, Oid index)
{
	return pg_atomic_read_u64(&slot->key) == key_of(index);
}

/* Chooses again under the mutex, so that no index gets two slots. */
static pg_noinline Slot *
take_slot(Oid index)
{
	Slot *slot;

	SpinLockAcquire(&counters->mutex);
	slot = choose_slot(index);
	if (!belongs_to(slot, index))
	{
		for (int i = 0; i < KI_NUM_COUNTERS; i++)
			pg_atomic_write_u64(&slot->values[i], 0);
		pg_atomic_exchange_u64(&slot->key, key_of(index));
	}
	SpinLockRelease(&counters->mutex);
	return slot;
}

static pg_atomic_uint64 *
value_to_change(Oid index, KiCounter counter)
{
	Slot *slot = choose_slot(index);

	if (!belongs_to(slot, index))
		slot = take_slot(index);
	pg_atomic_write_u64(&slot->last_used,
						GetCurrentTransactionStartTimestamp());
	return &slot->values[counter];
}

/* Temporary indexes are not counted. */
void
ki_count(Relation index, KiCounter counter, int64 amount)
{
	if (amount != 0 && counters != NULL && !RelationUsesLocalBuffers(index))
		pg_atomic_fetch_add_u64(value_to_change(RelationGetRelid(index),
												counter),
								amount);
}

void
ki_set_counter(Oid index, KiCounter counter, int64 value)
{
	if (counters != NULL)
		pg_atomic_write_u64(value_to_change(index, counter), value);
}

int64
ki_read_counter(Oid index, KiCounter counter)
{
	Slot *slot = counters != NULL ? choose_slot(index) : NULL;

	if (slot == NULL || !belongs_to(slot, index))
		return 0;
	return (int64) pg_atomic_read_u64(&slot->values[counter]);
}
