/*
 * assist.h
 *	  The moments at which a table's unique btrees get their assistance.
 */
#ifndef KILLIDX_ASSIST_ASSIST_H
#define KILLIDX_ASSIST_ASSIST_H

#include "executor/execdesc.h"

extern void ki_assist_init(void);
extern void ki_assist_statement(const QueryDesc *query);
extern void ki_assist_new_row(Relation heap, const ItemPointerData *tid);

#endif /* KILLIDX_ASSIST_ASSIST_H */
