/*
 * settings.h
 *	  Configuration parameters and index options.
 */
#ifndef KILLIDX_BASE_SETTINGS_H
#define KILLIDX_BASE_SETTINGS_H

#include "utils/guc.h"
#include "utils/rel.h"

#include "compat/version.h"

/*
 * Every setting of ours needs these flags.  A parallel query can be what loads
 * the library, and the values that were waiting for it must then be accepted.
 */
#define KI_SETTING_FLAGS GUC_ALLOW_IN_PARALLEL

#define KI_DEFAULT_FILLFACTOR 90

typedef enum KiWalFormat
{
	KI_WAL_COMPACT,
	KI_WAL_BUILTIN,
	KI_WAL_GENERIC
} KiWalFormat;

extern bool ki_kill_tuples;
extern bool ki_retire;
extern bool ki_reclaim;
extern bool ki_prefer_index;
extern int ki_wal_format;

extern void ki_settings_init(void);
extern void ki_define_switch(const char *name, const char *description,
							 const char *detail, bool *variable,
							 GucContext context);
extern bytea *ki_parse_options(Datum reloptions, bool validate);
extern int ki_fillfactor(Relation index);
extern bool ki_deduplicate_items(Relation index);

#endif /* KILLIDX_BASE_SETTINGS_H */
