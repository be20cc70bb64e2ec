/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "assist/assist.h"
#include "base/settings.h"
#include "base/stop_point.h"
#include "build/guards.h"
#include "cleaner/cleaner.h"
#include "exec/run_hook.h"
#include "format/index.h"
#include "module/hooks.h"
#include "planner/relation_info.h"
#include "tree/copies.h"
#include "wal/rmgr.h"

PG_MODULE_MAGIC;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the server chose the name */
PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	ki_settings_init();
	ki_stop_points_init();
	ki_format_init();
	ki_rmgr_init();
	ki_copies_init();
	ki_guards_init();
	ki_planner_init();
	ki_cleaner_init();
	ki_run_hook_init();
	ki_assist_init();
	ki_hooks_init();
	MarkGUCPrefixReserved("killidx");
}
