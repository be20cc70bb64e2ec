/*
 * counters.h
 *	  Shared counters for each index.
 */
#ifndef KILLIDX_CLEANER_COUNTERS_H
#define KILLIDX_CLEANER_COUNTERS_H

#include "datatype/timestamp.h"

#include "cleaner/report.h"

/* A row of killidx_activity. */
typedef struct KiActivity
{
	int64 events[KI_NUM_EVENTS];
	int64 passes;
	int64 sweeps;
	int64 vacuums;
	TimestampTz last_pass; /* zero if there was none */
} KiActivity;

extern void ki_counters_init(void);
extern void ki_counters_add(const KiReport *report);
extern void ki_counters_add_vacuum(Oid index);
extern int64 ki_counters_add_debt(Oid index, int64 churn, int64 *wasted_reads);
extern KiActivity ki_counters_read(Oid index);

#endif /* KILLIDX_CLEANER_COUNTERS_H */
