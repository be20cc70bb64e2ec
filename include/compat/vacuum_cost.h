/*
 * vacuum_cost.h
 *	  What it takes to throttle a running VACUUM, on each server version.
 */
#ifndef KILLIDX_COMPAT_VACUUM_COST_H
#define KILLIDX_COMPAT_VACUUM_COST_H

#include "commands/vacuum.h"
#include "miscadmin.h"
#include "utils/wait_event.h"

/* The variables that vacuum_delay_point() obeys */
#if PG_VERSION_NUM >= 160000
#define KI_VACUUM_COST_DELAY vacuum_cost_delay
#define KI_VACUUM_COST_LIMIT vacuum_cost_limit
#else
#define KI_VACUUM_COST_DELAY VacuumCostDelay
#define KI_VACUUM_COST_LIMIT VacuumCostLimit
#endif

#if PG_VERSION_NUM >= 190000
#define KI_WAIT_BUFFER_PIN PG_WAIT_BUFFER
#elif PG_VERSION_NUM >= 170000
#define KI_WAIT_BUFFER_PIN PG_WAIT_BUFFERPIN
#else
#define KI_WAIT_BUFFER_PIN PG_WAIT_BUFFER_PIN
#endif

#endif /* KILLIDX_COMPAT_VACUUM_COST_H */
