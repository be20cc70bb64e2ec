/*
 * executor.h
 *	  How the executor's hooks differ by server version.
 */
#ifndef KILLIDX_COMPAT_EXECUTOR_H
#define KILLIDX_COMPAT_EXECUTOR_H

#include "executor/executor.h"

/* The parameters of ExecutorRun, and the same as arguments. */
#if PG_VERSION_NUM >= 180000
#define KI_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count
#define KI_RUN_ARGS query, direction, count
#else
#define KI_RUN_PARAMS \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define KI_RUN_ARGS query, direction, count, once
#endif

#endif /* KILLIDX_COMPAT_EXECUTOR_H */
