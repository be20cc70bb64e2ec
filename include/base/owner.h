/*
 * owner.h
 *	  Runs a table's user-defined code as the table's owner.
 */
#ifndef KILLIDX_BASE_OWNER_H
#define KILLIDX_BASE_OWNER_H

#include "utils/relcache.h"

/* What ki_become_owner changed. */
typedef struct KiSavedUser
{
	Oid user;
	int security_context;
	int settings_level;
} KiSavedUser;

extern KiSavedUser ki_become_owner(Relation table);
extern void ki_restore_user(KiSavedUser saved);

#endif /* KILLIDX_BASE_OWNER_H */
