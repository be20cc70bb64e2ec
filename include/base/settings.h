/*
 * settings.h
 *	  Configuration parameters and index options.
 */
#ifndef KILLIDX_BASE_SETTINGS_H
#define KILLIDX_BASE_SETTINGS_H

#include "utils/rel.h"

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
extern int ki_wal_format;

extern void ki_settings_init(void);
extern bytea *ki_parse_options(Datum reloptions, bool validate);
extern int ki_fillfactor(Relation index);
extern bool ki_deduplicate_items(Relation index);

#endif /* KILLIDX_BASE_SETTINGS_H */
