/*
 * table_stats.h
 *	  What the cleaner needs that differs between PostgreSQL 15 and 18.
 */
#ifndef KILLIDX_COMPAT_TABLE_STATS_H
#define KILLIDX_COMPAT_TABLE_STATS_H

#include "pgstat.h"

#if PG_VERSION_NUM >= 160000
#define KI_STATS_TABLE(status) ((status)->id)
#define KI_STATS_COUNT(status, name) ((status)->counts.name)
#else
#define KI_STATS_TABLE(status) ((status)->t_id)
#define KI_STATS_COUNT(status, name) ((status)->t_counts.t_##name)
#endif

#endif /* KILLIDX_COMPAT_TABLE_STATS_H */
