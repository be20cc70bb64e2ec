/*
 * target.c
 *	  Opens the index that an inspection function was given, and copies its
 *	  pages.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "base/btree_family.h"
#include "format/meta.h"
#include "inspect/target.h"

static void
check_kind(Relation rel)
{
	if (rel->rd_index == NULL ||
		rel->rd_rel->relam != get_index_am_oid(KI_METHOD_NAME, false))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a killidx index",
							   RelationGetRelationName(rel))));
}

static bool
is_partitioned(Relation rel)
{
	return rel->rd_rel->relkind == RELKIND_PARTITIONED_INDEX;
}

/*
 * The SELECT privilege is never enough, because an index also holds the keys of
 * deleted rows, which a query would not show.
 */
static void
check_rights(Relation heap, Relation rel, KiDisclosure disclosure)
{
	Oid user = GetUserId();

	if (disclosure == KI_SHOWS_SHAPE &&
		has_privs_of_role(user, ROLE_PG_STAT_SCAN_TABLES))
		return;
	if (!has_privs_of_role(user, heap->rd_rel->relowner))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to inspect index \"%s\"",
						RelationGetRelationName(rel)),
				 disclosure == KI_SHOWS_SHAPE ?
					 errhint(
						 "Use the table's owner, or a member of pg_stat_scan_tables.") :
					 errhint("Use the table's owner.")));
	if (disclosure == KI_SHOWS_KEYS &&
		check_enable_rls(RelationGetRelid(heap), InvalidOid, true) ==
			RLS_ENABLED)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("row security hides the keys of index \"%s\"",
						RelationGetRelationName(rel)),
				 errhint("Use an owner of the table who has BYPASSRLS.")));
}

static void
check_readable(Relation rel)
{
	const char *name = RelationGetRelationName(rel);

	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot inspect temporary index \"%s\" of another session",
						name)));
	if (!is_partitioned(rel) && !RelationIsPermanent(rel) &&
		RecoveryInProgress())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot inspect unlogged index \"%s\" during recovery",
						name),
				 errhint("Inspect it on the primary.")));
	if (!rel->rd_index->indisvalid ||
		ReindexIsProcessingIndex(RelationGetRelid(rel)))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot inspect invalid index \"%s\"", name),
				 is_partitioned(rel) ?
					 errhint(
						 "Attach a valid index of every partition to it.") :
					 errhint("Wait until it is built, or REINDEX it.")));
}

/* An error context callback.  Reports of damage name their block themselves. */
static void
name_current_block(void *argument)
{
	KiTarget *target = argument;

	if (target->current != InvalidBlockNumber &&
		geterrcode() != ERRCODE_INDEX_CORRUPTED)
		errcontext("while reading block %u of index \"%s\"", target->current,
				   RelationGetRelationName(target->index->rel));
}

/*
 * Opens an index and its table, if the user may inspect it.  Takes
 * AccessShareLock on the table and then on the index, as queries do.
 */
static Relation
open_with_table(Oid oid, KiDisclosure disclosure, Relation *heap)
{
	Oid table = IndexGetRelation(oid, true);
	Relation rel;

	*heap =
		OidIsValid(table) ? try_relation_open(table, AccessShareLock) : NULL;
	rel = try_relation_open(oid, AccessShareLock);
	if (rel != NULL)
		check_kind(rel);
	if (rel == NULL || *heap == NULL || rel->rd_index->indrelid != table)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("index with OID %u does not exist", oid)));
	check_rights(*heap, rel, disclosure);
	check_readable(rel);
	return rel;
}

/* Fills in "target" for an index that is open, and has storage. */
static void
begin_reading(KiTarget *target, Relation heap, Relation rel)
{
	Assert(!is_partitioned(rel));

	target->heap = heap;

	/*
	 * ki_index_open would skip the metapage if the index is in the relation
	 * cache, and would fail on a damaged root before we could show it.
	 */
	target->index = ki_index_describe(rel);
	target->nblocks = RelationGetNumberOfBlocks(rel);
	if (target->nblocks <= KI_ROOT_BLOCK)
		ki_report_damage(target->index, target->nblocks,
						 "the file ends before it");
	ki_meta_check(target->index);

	target->strategy = GetAccessStrategy(BAS_BULKREAD);
	target->current = InvalidBlockNumber;
	target->context = (ErrorContextCallback){error_context_stack,
											 name_current_block, target};
	error_context_stack = &target->context;
}

/*
 * Opens one index that is not partitioned.  "target" joins the error context
 * stack, so it must stay where it is until it is closed.
 */
void
ki_target_open(KiTarget *target, Oid oid, KiDisclosure disclosure)
{
	Relation heap;
	Relation rel = open_with_table(oid, disclosure, &heap);

	if (is_partitioned(rel))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot inspect partitioned index \"%s\"",
						RelationGetRelationName(rel)),
				 errhint("Inspect the leaves that pg_partition_tree lists.")));
	begin_reading(target, heap, rel);
}

/*
 * Closes the index and its table.  Their locks are released at once, so that
 * one query can inspect any number of indexes.
 */
void
ki_target_close(KiTarget *target)
{
	Assert(error_context_stack == &target->context);
	AssertNoPageLocked();

	error_context_stack = target->context.previous;
	FreeAccessStrategy(target->strategy);
	relation_close(target->index->rel, AccessShareLock);
	relation_close(target->heap, AccessShareLock);
	pfree(target->index);
}

/*
 * Visits the index that a partition has attached to "parent".  The partition
 * was not locked when it was listed, so it may have been dropped or detached;
 * it is then passed over.  Its index is looked up only now, because REINDEX
 * CONCURRENTLY changes the OID.
 */
static void
visit_partition(Oid table, Oid parent, KiDisclosure disclosure,
				KiTargetVisitor visitor, void *argument)
{
	Relation partition = try_relation_open(table, AccessShareLock);
	Oid oid;

	if (partition == NULL)
		return;
	oid = index_get_partition(partition, parent);
	if (OidIsValid(oid))
		ki_visit_targets(oid, disclosure, visitor, argument);
	relation_close(partition, AccessShareLock);
}

/*
 * Calls "visitor" for an index or, if that is partitioned, for the index of
 * each leaf partition.  The user needs the rights for every one of them.
 *
 * The named table's lock is released before its partitions are visited, and
 * each partition's before the next.  So DDL on the others does not wait for us,
 * and the lock table limits nothing.
 */
void
ki_visit_targets(Oid oid, KiDisclosure disclosure, KiTargetVisitor visitor,
				 void *argument)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "killidx inspection",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	Relation heap;
	Relation rel = open_with_table(oid, disclosure, &heap);

	check_stack_depth();
	if (is_partitioned(rel))
	{
		List *tables =
			find_inheritance_children(RelationGetRelid(heap), NoLock);
		ListCell *cell;

		relation_close(rel, AccessShareLock);
		relation_close(heap, AccessShareLock);
		foreach(cell, tables)
		{
			CHECK_FOR_INTERRUPTS();
			visit_partition(lfirst_oid(cell), oid, disclosure, visitor,
							argument);
		}
	}
	else
	{
		KiTarget target;

		begin_reading(&target, heap, rel);
		visitor(&target, argument);
		ki_target_close(&target);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

/*
 * Copies any block of the file under a share lock, which is released again.
 * Unless it is the metapage, the copy has passed ki_check_page.  The caller
 * must hold no page, since blocks are not read in lock order.
 */
Page
ki_copy_block(KiTarget *target, BlockNumber block, PGAlignedBlock *copy)
{
	Buffer buffer;
	Page page;

	Assert(block < target->nblocks);
	AssertNoPageLocked();

	CHECK_FOR_INTERRUPTS();
	target->current = block;
	buffer = ReadBufferExtended(target->index->rel, MAIN_FORKNUM, block,
								RBM_NORMAL, target->strategy);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = ki_copy_buffer(buffer, copy);
	UnlockReleaseBuffer(buffer);

	if (block == KI_ROOT_BLOCK)
		ki_check_root(target->index, page);
	else if (block != KI_META_BLOCK)
		ki_check_page(target->index, page, block);
	return page;
}
