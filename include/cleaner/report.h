/*
 * report.h
 *	  The work that the current transaction will leave for the cleaner.
 *
 * These functions may be called only if the library is preloaded.
 */
#ifndef KILLIDX_CLEANER_REPORT_H
#define KILLIDX_CLEANER_REPORT_H

#include "storage/block.h"
#include "utils/relcache.h"

extern void ki_reports_init(void);
extern void ki_report_old_row(Relation heap, BlockNumber block);
extern void ki_report_hot_update(Relation heap);

#endif /* KILLIDX_CLEANER_REPORT_H */
