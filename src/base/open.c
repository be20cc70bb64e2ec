/*
 * open.c
 *	  Opens a relation for work that must not queue for a lock.
 */
#include "postgres.h"

#include "access/relation.h"
#include "storage/lmgr.h"

#include "base/open.h"

/* Returns NULL, and keeps no lock, if the relation is locked against us or gone. */
Relation
ki_open_without_waiting(Oid relation, LOCKMODE mode)
{
	Relation rel;

	if (!ConditionalLockRelationOid(relation, mode))
		return NULL;
	rel = try_relation_open(relation, NoLock);
	if (rel == NULL)
		UnlockRelationOid(relation, mode);
	return rel;
}
