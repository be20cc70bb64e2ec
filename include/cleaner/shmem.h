/*
 * shmem.h
 *	  The cleaner's shared memory.
 *
 * All of it is hints.  An OID or a block number may outlive what it named, so
 * whoever acts on one must check what is there now.
 */
#ifndef KILLIDX_CLEANER_SHMEM_H
#define KILLIDX_CLEANER_SHMEM_H

#include "lib/ilist.h"
#include "port/atomics.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/hsearch.h"

/* State that needs no lock.  Only the launcher writes the plain fields. */
typedef struct KiCleanerShared
{
	Latch *volatile launcher;
	volatile bool crowded; /* some work is waiting for a worker slot */
	volatile int share;	   /* killidx.cleaner_share */
	bool recounts_requested;
	pg_atomic_uint64 paid_until; /* see budget.c */
} KiCleanerShared;

/*
 * A hash table of fixed size, with a lock and a list head for its owner's use.
 * No process holds the locks of two of them at once.
 */
typedef struct KiSharedHash
{
	/* The owner fills these in. */
	const char *name;
	int percent; /* of killidx.cleaner_memory */
	Size key_size;
	Size entry_size;

	long capacity;
	HTAB *entries;
	LWLock *lock;
	dlist_head *list;
} KiSharedHash;

typedef struct KiRelationKey
{
	Oid database;
	Oid relation;
} KiRelationKey;

/* NULL unless the library is preloaded. */
extern KiCleanerShared *ki_cleaner_shared;

extern void ki_shmem_init(int kilobytes);
extern void ki_shmem_add_hash(KiSharedHash *hash);
extern void ki_wake_launcher(void);

#endif /* KILLIDX_CLEANER_SHMEM_H */
