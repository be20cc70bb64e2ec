/*
 * settings.c
 *	  Configuration parameters and index options.
 */
#include "postgres.h"

#include "access/reloptions.h"

#include "base/settings.h"

typedef struct KiOptions
{
	int32 varlena_header;
	int fillfactor;
	bool deduplicate_items;
} KiOptions;

bool ki_kill_tuples = true;
bool ki_retire = true;
bool ki_reclaim = true;
bool ki_prefer_index = true;
int ki_wal_format = KI_WAL_BUILTIN;

static relopt_kind option_kind;

static const struct config_enum_entry wal_formats[] = {
	{"compact", KI_WAL_COMPACT, false},
	{"builtin", KI_WAL_BUILTIN, false},
	{"generic", KI_WAL_GENERIC, false},
	{NULL, 0, false},
};

/* Defines a Boolean setting that is on by default.  "detail" may be NULL. */
void
ki_define_switch(const char *name, const char *description, const char *detail,
				 bool *variable, GucContext context)
{
	DefineCustomBoolVariable(name, description, detail, variable, true,
							 context, KI_SETTING_FLAGS, NULL, NULL, NULL);
}

void
ki_settings_init(void)
{
	ki_define_switch("killidx.kill_tuples",
					 "Marks index entries whose rows nobody can see as dead.",
					 NULL, &ki_kill_tuples, PGC_USERSET);
	ki_define_switch("killidx.retire",
					 "Retires index entries whose rows only old snapshots can see.",
					 NULL, &ki_retire, PGC_USERSET);
	ki_define_switch("killidx.reclaim",
					 "Removes dead index entries and merges pages outside VACUUM.",
					 NULL, &ki_reclaim, PGC_USERSET);
	DefineCustomBoolVariable("killidx.prefer_index",
							 "Lets plans allow for the dead entries that a killidx skips.",
							 NULL, &ki_prefer_index, true, PGC_USERSET,
							 KI_SETTING_FLAGS | GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomEnumVariable("killidx.wal_format",
							 "Selects how changes to killidx indexes are logged.",
							 "Every server that replays compact WAL must preload killidx.",
							 &ki_wal_format, KI_WAL_BUILTIN, wal_formats,
							 PGC_SIGHUP, KI_SETTING_FLAGS, NULL, NULL, NULL);

	/* Both options only steer later changes, so a weak lock will do. */
	option_kind = add_reloption_kind();
	add_int_reloption(option_kind, "fillfactor",
					  "How full builds and ascending inserts leave the leaves",
					  KI_DEFAULT_FILLFACTOR, 10, 100,
					  ShareUpdateExclusiveLock);
	add_bool_reloption(option_kind, "deduplicate_items",
					   "Whether equal keys share a posting list", true,
					   ShareUpdateExclusiveLock);
}

/* The amoptions callback. */
bytea *
ki_parse_options(Datum reloptions, bool validate)
{
	static const relopt_parse_elt fields[] = {
		{"fillfactor", RELOPT_TYPE_INT, offsetof(KiOptions, fillfactor)},
		{"deduplicate_items", RELOPT_TYPE_BOOL,
		 offsetof(KiOptions, deduplicate_items)},
	};

	return build_reloptions(reloptions, validate, option_kind,
							sizeof(KiOptions), fields, lengthof(fields));
}

int
ki_fillfactor(Relation index)
{
	const KiOptions *options = (const KiOptions *) index->rd_options;

	return options != NULL ? options->fillfactor : KI_DEFAULT_FILLFACTOR;
}

bool
ki_deduplicate_items(Relation index)
{
	const KiOptions *options = (const KiOptions *) index->rd_options;

	return options == NULL || options->deduplicate_items;
}
