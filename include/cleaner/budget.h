/*
 * budget.h
 *	  Keeps all the cleaner's processes together within killidx.cleaner_share.
 */
#ifndef KILLIDX_CLEANER_BUDGET_H
#define KILLIDX_CLEANER_BUDGET_H

#include "datatype/timestamp.h"

extern TimestampTz ki_budget_charge(TimestampTz began, TimestampTz now);
extern void ki_budget_throttle_vacuum(void);
extern void ki_budget_end_vacuum(void);

#endif /* KILLIDX_CLEANER_BUDGET_H */
