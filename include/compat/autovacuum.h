/*
 * autovacuum.h
 *	  What the cleaner needs of the server's internals to do no more harm than
 *	  autovacuum.
 */
#ifndef KILLIDX_COMPAT_AUTOVACUUM_H
#define KILLIDX_COMPAT_AUTOVACUUM_H

#include "utils/rel.h"

/* A table's row estimates, in pg_class and in the statistics. */
typedef struct KiEstimates
{
	BlockNumber pages;
	double rows;
	int64 live;
	int64 growth;  /* rows inserted less rows deleted, even if rolled back */
	int64 changes; /* rows changed by committed transactions */
} KiEstimates;

/* The most vulnerable of the standbys that are streaming. */
typedef enum KiStandbys
{
	KI_NO_STANDBY,
	KI_STANDBY_WITH_FEEDBACK,
	KI_STANDBY_WITHOUT_FEEDBACK
} KiStandbys;

extern KiEstimates ki_save_estimates(Relation heap);
extern void ki_restore_estimates(Relation heap, KiEstimates saved);
extern double ki_autovacuum_threshold(const AutoVacOpts *options, double rows);
extern KiStandbys ki_streaming_standbys(void);
extern bool ki_blocks_a_command(int pid, Oid database);

#endif /* KILLIDX_COMPAT_AUTOVACUUM_H */
