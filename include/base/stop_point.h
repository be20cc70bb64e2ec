/*
 * stop_point.h
 *	  Named places where a test can pause a backend or make it fail.
 *
 * They exist only in builds with KILLIDX_TESTING defined.  So that a test
 * gives the same result each time, such a build also seeds its samples alike in
 * every backend, unless killidx.test_fixed_samples is off.
 */
#ifndef KILLIDX_BASE_STOP_POINT_H
#define KILLIDX_BASE_STOP_POINT_H

#include "common/pg_prng.h"

#ifdef KILLIDX_TESTING
extern void ki_stop_points_init(void);
extern void ki_stop_point(const char *name);
extern pg_prng_state *ki_sample_source(void);
#else
#define ki_stop_points_init() ((void) 0)
#define ki_stop_point(name) ((void) 0)
#define ki_sample_source() (&pg_global_prng_state)
#endif

#endif /* KILLIDX_BASE_STOP_POINT_H */
