/*
 * delta.h
 *	  Describes a change to a page as the fragments of a generic WAL record.
 */
#ifndef KILLIDX_WAL_DELTA_H
#define KILLIDX_WAL_DELTA_H

#include "edit/edit.h"

/*
 * Ranges are joined unless the bytes between them pay for another header, so
 * the fragments never take much more than the page.
 */
typedef struct KiDelta
{
	int size;
	char data[BLCKSZ + 64];
} KiDelta;

extern void ki_delta_of_insert(KiDelta *delta, Page page, const KiEdit *edit);
extern void ki_delta_between(KiDelta *delta, Page old, Page new);

#endif /* KILLIDX_WAL_DELTA_H */
