/*
 * row_bound.h
 *	  Carries a row comparison to the scan where the executor will not.
 */
#ifndef KILLIDX_SCAN_ROW_BOUND_H
#define KILLIDX_SCAN_ROW_BOUND_H

#include "access/skey.h"

#define KI_ROW_BOUND_FUNCTION "killidx_row_bound"

extern ScanKey ki_carried_row(ScanKey key);

#endif /* KILLIDX_SCAN_ROW_BOUND_H */
