/*
 * table_stats.h
 *	  The fields of a table's statistics, which PostgreSQL 16 renamed.
 */
#ifndef KILLIDX_COMPAT_TABLE_STATS_H
#define KILLIDX_COMPAT_TABLE_STATS_H

#include "pgstat.h"

#if PG_VERSION_NUM >= 160000
#define KI_STATS_TABLE(status) ((status)->id)
#define KI_STATS_COUNT(status, name) ((status)->counts.name)
#define KI_STATS_LIVE_ROWS(entry) ((entry)->live_tuples)
#define KI_STATS_DEAD_ROWS(entry) ((entry)->dead_tuples)
#define KI_STATS_CHANGES(entry) ((entry)->mod_since_analyze)
#define KI_STATS_LAST_VACUUM(entry) \
	Max((entry)->last_vacuum_time, (entry)->last_autovacuum_time)
#else
#define KI_STATS_TABLE(status) ((status)->t_id)
#define KI_STATS_COUNT(status, name) ((status)->t_counts.t_##name)
#define KI_STATS_LIVE_ROWS(entry) ((entry)->n_live_tuples)
#define KI_STATS_DEAD_ROWS(entry) ((entry)->n_dead_tuples)
#define KI_STATS_CHANGES(entry) ((entry)->changes_since_analyze)
#define KI_STATS_LAST_VACUUM(entry) \
	Max((entry)->vacuum_timestamp, (entry)->autovac_vacuum_timestamp)
#endif

#endif /* KILLIDX_COMPAT_TABLE_STATS_H */
