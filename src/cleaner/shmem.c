/*
 * shmem.c
 *	  Reserves the cleaner's shared memory, and attaches to it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "cleaner/shmem.h"
#include "compat/version.h"

#define SHMEM_NAME "killidx cleaner"
#define MAX_HASHES 4

typedef struct Header
{
	KiCleanerShared shared;
	dlist_head lists[MAX_HASHES];
} Header;

KiCleanerShared *ki_cleaner_shared;

static Size total_bytes;
static KiSharedHash *hashes[MAX_HASHES];
static int nhashes;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(Header));
	for (int i = 0; i < nhashes; i++)
		RequestAddinShmemSpace(
			hash_estimate_size(hashes[i]->capacity, hashes[i]->entry_size));
	RequestNamedLWLockTranche(SHMEM_NAME, nhashes);
}

static HTAB *
attach_hash(const KiSharedHash *hash)
{
	HASHCTL control = {.keysize = hash->key_size,
					   .entrysize = hash->entry_size};

	return ShmemInitHash(hash->name, KI_SHMEM_HASH_SIZE(hash->capacity),
						 &control, HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
}

static void
attach_memory(void)
{
	Header *header;
	bool found;

	if (next_startup_hook != NULL)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	header = ShmemInitStruct(SHMEM_NAME, sizeof(Header), &found);
	if (!found)
	{
		memset(header, 0, sizeof(Header));
		pg_atomic_init_u64(&header->shared.paid_until, 0);
		for (int i = 0; i < nhashes; i++)
			dlist_init(&header->lists[i]);
	}
	for (int i = 0; i < nhashes; i++)
	{
		hashes[i]->entries = attach_hash(hashes[i]);
		hashes[i]->lock = &GetNamedLWLockTranche(SHMEM_NAME)[i].lock;
		hashes[i]->list = &header->lists[i];
	}
	ki_cleaner_shared = &header->shared;
	LWLockRelease(AddinShmemInitLock);
}

void
ki_shmem_init(int kilobytes)
{
	Assert(process_shared_preload_libraries_in_progress);
	total_bytes = (Size) kilobytes * 1024;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

/* Call this after ki_shmem_init.  The hash is usable once the server is up. */
void
ki_shmem_add_hash(KiSharedHash *hash)
{
	Size cost = hash->entry_size + sizeof(HASHELEMENT) + sizeof(void *);

	Assert(total_bytes > 0 && nhashes < MAX_HASHES);
	hash->capacity = (long) (total_bytes / 100 * hash->percent / cost);
	hashes[nhashes++] = hash;
}

/* If the launcher has just exited, the latch's next owner wakes for nothing. */
void
ki_wake_launcher(void)
{
	Latch *latch = ki_cleaner_shared->launcher;

	if (latch != NULL)
		SetLatch(latch);
}
