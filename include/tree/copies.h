/*
 * copies.h
 *	  Keeps a backend's copies of internal pages, and decides when to make one.
 */
#ifndef KILLIDX_TREE_COPIES_H
#define KILLIDX_TREE_COPIES_H

#include "format/abbrev.h"

typedef struct KiCopy KiCopy;

typedef struct KiCopiedChild
{
	KiLink link;
	union
	{
		KiCopy *copy;  /* above level 1: NULL until visited */
		Buffer recent; /* on level 1: where the leaf was last time */
	};
} KiCopiedChild;

struct KiCopy
{
	int count;
	int level;
	KiCopiedChild *children;
	Page page;

	/* Child i lies between keys i and i + 1.  The first is not known. */
	KiAbbrev abbrevs[FLEXIBLE_ARRAY_MEMBER];
};

/* The copies of one index. */
typedef struct KiCopies
{
	Oid index;
	bool is_stale; /* its relcache entry has been invalidated */
	int credit;	   /* descents that have not yet paid for a copy */
	Size bytes;
	MemoryContext context; /* NULL until there is a copy */
	KiCopy *root;
} KiCopies;

extern void ki_copies_init(void);
extern void ki_invalidate_copies(Oid index);
extern KiCopies *ki_begin_using_copies(Relation index);
extern void ki_end_using_copies(void);
extern bool ki_pay_for_copy(KiCopies *copies, bool for_long_statement);
extern KiCopy *ki_make_copy(KiCopies *copies, const KiIndex *index, Page page);
extern void ki_drop_copy(KiCopies *copies, KiCopy **place);
extern void ki_drop_all_copies(KiCopies *copies);

#endif /* KILLIDX_TREE_COPIES_H */
