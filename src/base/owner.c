/*
 * owner.c
 *	  Runs a table's user-defined code as the table's owner.
 *
 * Index expressions, predicates and comparison functions are code that the
 * owner chose, so maintenance must not run them with its caller's rights.  They
 * also get a fixed search_path, or the caller's could make them run somebody
 * else's functions with the owner's rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "base/owner.h"

/* This lasts until ki_restore_user, or until an error aborts the transaction. */
KiSavedUser
ki_become_owner(Relation table)
{
	KiSavedUser saved;

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(table->rd_rel->relowner,
						   saved.security_context |
							   SECURITY_RESTRICTED_OPERATION);
	saved.settings_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return saved;
}

/* Also undoes whatever settings the owner's code has changed. */
void
ki_restore_user(KiSavedUser saved)
{
	AtEOXact_GUC(false, saved.settings_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}
