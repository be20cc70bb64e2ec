/*
 * validate.h
 *	  Checks and dependencies for the members of operator classes.
 */
#ifndef KILLIDX_AM_VALIDATE_H
#define KILLIDX_AM_VALIDATE_H

#include "nodes/pg_list.h"

extern bool ki_validate_opclass(Oid opclass);
extern void ki_adjust_members(Oid family, Oid opclass, List *operators,
							  List *functions);

#endif /* KILLIDX_AM_VALIDATE_H */
