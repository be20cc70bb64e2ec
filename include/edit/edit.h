/*
 * edit.h
 *	  Descriptions of what can be done to one page.
 *
 * A change to a page is only ever made by ki_apply_edit, on the primary and in
 * replay alike, so both get the same bytes.  The compact WAL format is these
 * descriptions themselves: the header, then the body.  Bodies in WAL are not
 * aligned.
 *
 * An edit that has been in a release must give the same bytes for ever, since
 * a later generic record logs only the bytes that differ from its result.
 */
#ifndef KILLIDX_EDIT_EDIT_H
#define KILLIDX_EDIT_EDIT_H

#include "format/entry.h"

/* The numbers are part of the WAL format. */
typedef enum KiEditKind
{
	/* Replaces the page.  Body: a packed page. */
	KI_EDIT_WRITE = 1,

	/* Adds an entry or a downlink at ke_offset.  Body: the item. */
	KI_EDIT_INSERT = 2,

	/* Marks and removes TIDs.  Body: a KiTidyEdit. */
	KI_EDIT_TIDY = 3,

	/* Gathers equal keys into posting lists. */
	KI_EDIT_DEDUPLICATE = 4,

	/* Keeps the items before ke_offset.  Body: right link, then high key. */
	KI_EDIT_KEEP_LEFT = 5,

	/* Takes over the right sibling's range.  Body: that page, packed. */
	KI_EDIT_ABSORB = 6,

	/* Removes the downlink at ke_offset, whose child was absorbed. */
	KI_EDIT_DROP_DOWNLINK = 7,

	/* Body: the block of the new left sibling. */
	KI_EDIT_SET_LEFT = 8,

	/* Takes the page out of use. */
	KI_EDIT_FREE = 9,

	/* Sets or clears the summary at ke_offset.  Body: the child's horizon. */
	KI_EDIT_SUMMARISE_DOWNLINK = 10,

	/* Sets or clears the page's own summary flag. */
	KI_EDIT_SUMMARISE_PAGE = 11,

	/* Cuts the list at ke_offset to add a TID at slot ke_flags.  Body: the TID. */
	KI_EDIT_CUT = 12
} KiEditKind;

/*
 * Added to ke_kind, this lets an edit that removes entries fill their gaps and
 * leave the other items where they are.  Without it, the page is laid out
 * afresh.  We set it on every edit, but replay meets edits without it in the WAL
 * that releases 1.0 and 1.1 wrote for indexes of format 1.
 */
#define KI_EDIT_IN_PLACE 0x80

/*
 * ke_flags of KI_EDIT_INSERT: the TID belongs in the posting list before the new
 * entry, or in the one after it.  The latter, like KI_EDIT_CUT, serves to make
 * generic records smaller, and is never in a compact one.
 */
#define KI_EDIT_FLAG_INTO_PREVIOUS 0x01
#define KI_EDIT_FLAG_INTO_NEXT 0x02

/* ke_flags of KI_EDIT_TIDY.  The steps happen in this order. */
#define KI_EDIT_FLAG_KILL_RETIRED \
	0x01 /* all TIDs retired so far become dead */
#define KI_EDIT_FLAG_REMOVE_CHOSEN \
	0x02 /* the listed TIDs go, and are not marked */
#define KI_EDIT_FLAG_REMOVE_DEAD 0x04 /* all dead TIDs go */
#define KI_EDIT_FLAG_REMOVE_ALL 0x08  /* stands for all the others */

/* ke_flags of the two summary edits. */
#define KI_EDIT_FLAG_SET_SUMMARY 0x01

typedef struct KiEditHeader
{
	uint8 ke_kind;
	uint8 ke_flags;
	OffsetNumber ke_offset;
} KiEditHeader;

typedef struct KiEdit
{
	KiEditHeader header;
	const char *body;
	int size;
} KiEdit;

typedef struct KiTidyEdit
{
	KiHorizon kte_horizon;					 /* to add to the page's */
	uint64 kte_dead_xid;					 /* likewise */
	KiSpot kte_spots[FLEXIBLE_ARRAY_MEMBER]; /* marks are in "slot" */
} KiTidyEdit;

/* Room to list every TID of a leaf. */
typedef union KiTidyEditBuffer
{
	KiTidyEdit edit;
	char bytes[sizeof(KiTidyEdit) + KI_MAX_LEAF_TIDS * sizeof(KiSpot)];
} KiTidyEditBuffer;

static inline KiEdit
ki_edit(KiEditKind kind, int flags, OffsetNumber offset, const void *body,
		Size size)
{
	return (
		KiEdit){{kind | KI_EDIT_IN_PLACE, flags, offset}, body, (int) size};
}

static inline KiEditKind
ki_edit_kind(const KiEdit *edit)
{
	return (KiEditKind) (edit->header.ke_kind & ~KI_EDIT_IN_PLACE);
}

static inline bool
ki_edit_is_in_place(const KiEdit *edit)
{
	return (edit->header.ke_kind & KI_EDIT_IN_PLACE) != 0;
}

/* Where an insert with one of those flags finds its posting list afterwards. */
static inline OffsetNumber
ki_edit_posting_offset(const KiEdit *edit)
{
	return edit->header.ke_offset +
		   (edit->header.ke_flags == KI_EDIT_FLAG_INTO_NEXT ? 1 : -1);
}

static inline KiEdit
ki_edit_without_body(KiEditKind kind, int flags, OffsetNumber offset)
{
	return ki_edit(kind, flags, offset, NULL, 0);
}

static inline KiEdit
ki_edit_set_left(const BlockNumber *left)
{
	return ki_edit(KI_EDIT_SET_LEFT, 0, InvalidOffsetNumber, left,
				   sizeof(*left));
}

/* An edit that lists no spots needs no body. */
static inline KiEdit
ki_edit_tidy(int flags, const KiTidyEditBuffer *body, int nspots)
{
	return ki_edit(KI_EDIT_TIDY, flags, InvalidOffsetNumber, body,
				   nspots == 0 ? 0 :
								 offsetof(KiTidyEdit, kte_spots) +
									 nspots * sizeof(KiSpot));
}

extern KiEdit ki_edit_with_page(KiEditKind kind, const KiIndex *index,
								Page page, PGAlignedBlock *space);
extern bool ki_edit_cannot_fail(const KiEdit *edit);
extern void ki_apply_insert(const KiIndex *index, Page page,
							const KiEdit *edit);
extern bool ki_apply_edit(const KiIndex *index, Page page, const KiEdit *edit);

#endif /* KILLIDX_EDIT_EDIT_H */
