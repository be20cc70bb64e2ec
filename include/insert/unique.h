/*
 * unique.h
 *	  Checks that no live row has the key of a new entry.
 */
#ifndef KILLIDX_INSERT_UNIQUE_H
#define KILLIDX_INSERT_UNIQUE_H

#include "tidy/tidy.h"

/* A row that has the key, or will if a running transaction goes one way. */
typedef struct KiConflict
{
	TransactionId xid;		  /* that transaction, or invalid */
	uint32 speculative_token; /* if it is only trying the row out */
} KiConflict;

extern bool ki_find_conflict(KiTidier *tidier, Buffer first,
							 OffsetNumber start, const KiKey *key,
							 KiConflict *conflict);
extern void ki_wait_for_conflict(const KiConflict *conflict, Relation heap,
								 ItemPointer tid);
extern void ki_report_duplicate(Relation index, Relation heap, Datum *values,
								bool *isnull);

#endif /* KILLIDX_INSERT_UNIQUE_H */
