/*
 * copies.c
 *	  Keeps a backend's copies of internal pages, and decides when to make one.
 *
 * Copies outlive statements and transactions.  Links prove themselves only within
 * one file, so an index's copies go whenever its relcache entry is invalidated,
 * as it is by every rebuild, truncation and drop.
 *
 * Between transactions a backend keeps at most KEPT_BYTES of them.  A statement
 * that descends often may use up to work_mem until its transaction ends.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "tree/copies.h"

#define KEPT_BYTES ((Size) 2 * 1024 * 1024)

/* Making a copy costs about as much as this many descents through it save. */
#define DESCENTS_PER_COPY 100
#define MAX_CREDIT (4 * DESCENTS_PER_COPY)

/* An index's OID chooses its slot. */
#define NSLOTS 127

static KiCopies slots[NSLOTS];
static Size bytes_in_use = 0;
static bool any_stale = false;

/*
 * A descent through copies may call a user's comparison function, and that may
 * scan any index.  Such a scan must leave the copies alone.  After an error this
 * stays set until the transaction ends.
 */
static bool in_use = false;

static Size
copy_size(int count)
{
	return offsetof(KiCopy, abbrevs) + (count + 1) * sizeof(KiAbbrev) +
		   count * sizeof(KiCopiedChild) + BLCKSZ;
}

void
ki_drop_all_copies(KiCopies *copies)
{
	if (copies->context != NULL)
		MemoryContextDelete(copies->context);
	bytes_in_use -= copies->bytes;
	*copies = (KiCopies){.index = copies->index, .credit = copies->credit};
}

/* Only for a copy that has none below it. */
void
ki_drop_copy(KiCopies *copies, KiCopy **place)
{
	Size size = copy_size((*place)->count);

	Assert(in_use && (*place)->level == 1);
	copies->bytes -= size;
	bytes_in_use -= size;
	pfree(*place);
	*place = NULL;
}

/* This can be called in the middle of a descent, and so frees nothing. */
void
ki_invalidate_copies(Oid index)
{
	int first = OidIsValid(index) ? (int) (index % NSLOTS) : 0;
	int end = OidIsValid(index) ? first + 1 : NSLOTS;

	for (int i = first; i < end; i++)
	{
		if (slots[i].context != NULL &&
			(!OidIsValid(index) || slots[i].index == index))
			slots[i].is_stale = any_stale = true;
	}
}

static Size
kept_bytes(void)
{
	return Min(KEPT_BYTES, (Size) work_mem * 1024);
}

static void
end_transaction(XactEvent event, void *argument)
{
	in_use = false;
	if (!any_stale && bytes_in_use <= kept_bytes())
		return;
	for (int i = 0; i < NSLOTS; i++)
	{
		if (slots[i].is_stale || bytes_in_use > kept_bytes())
			ki_drop_all_copies(&slots[i]);
	}
	any_stale = false;
}

void
ki_copies_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
}

/*
 * Counts a descent.  Returns NULL if the index has no copies and has not yet
 * earned one; otherwise the caller must call ki_end_using_copies.
 *
 * Of two indexes that want one slot, the one with more descents gets it.
 */
KiCopies *
ki_begin_using_copies(Relation index)
{
	KiCopies *copies = &slots[RelationGetRelid(index) % NSLOTS];

	if (in_use)
		return NULL;
	if (unlikely(copies->index != RelationGetRelid(index) || copies->is_stale))
	{
		if (!copies->is_stale && --copies->credit > 0)
			return NULL;
		ki_drop_all_copies(copies);
		copies->index = RelationGetRelid(index);
		copies->credit = 0;
	}

	copies->credit += copies->credit < MAX_CREDIT;
	if (copies->root == NULL && copies->credit < DESCENTS_PER_COPY)
		return NULL;
	in_use = true;
	return copies;
}

void
ki_end_using_copies(void)
{
	in_use = false;
}

/* Returns whether another copy has been earned, and there is memory for it. */
bool
ki_pay_for_copy(KiCopies *copies, bool for_long_statement)
{
	Size limit = for_long_statement ? (Size) work_mem * 1024 : kept_bytes();

	Assert(in_use);
	if (copies->credit < DESCENTS_PER_COPY ||
		bytes_in_use + copy_size(KI_MAX_PAGE_ITEMS) > limit)
		return false;
	copies->credit -= DESCENTS_PER_COPY;
	return true;
}

/* Copies a locked internal page. */
KiCopy *
ki_make_copy(KiCopies *copies, const KiIndex *index, Page page)
{
	int count = ki_page_nitems(page);
	KiCopy *copy;

	AssertPageLocked(page);
	Assert(in_use && !ki_page_is_leaf(page));
	if (copies->context == NULL)
		copies->context =
			AllocSetContextCreate(TopMemoryContext, "killidx page copies",
								  ALLOCSET_SMALL_SIZES);
	copy = MemoryContextAlloc(copies->context, copy_size(count));
	copies->bytes += copy_size(count);
	bytes_in_use += copy_size(count);

	copy->count = count;
	copy->level = ki_tail(page)->kpt_level;
	copy->children =
		memset(copy->abbrevs + count + 1, 0, count * sizeof(KiCopiedChild));
	copy->page = memcpy(copy->children + count, page, BLCKSZ);
	for (int i = 0; i < count; i++)
	{
		copy->children[i].link =
			ki_downlink_child(index, page, KI_FIRST_ITEM + i);
		copy->abbrevs[i] =
			ki_abbreviate_separator(index, page, KI_FIRST_ITEM + i);
	}
	copy->abbrevs[count] = ki_abbreviate_separator(index, page, KI_HIGH_KEY);
	return copy;
}
