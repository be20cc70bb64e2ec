/*
 * disorder.h
 *	  Reports entries that are out of order.
 */
#ifndef KILLIDX_FORMAT_DISORDER_H
#define KILLIDX_FORMAT_DISORDER_H

#include "format/index.h"

extern void ki_report_disorder(const KiIndex *index, BlockNumber block,
							   const char *format, ...)
	pg_attribute_printf(3, 4) __attribute__((noreturn, cold));

#endif /* KILLIDX_FORMAT_DISORDER_H */
