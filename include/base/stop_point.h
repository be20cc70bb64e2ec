/*
 * stop_point.h
 *	  Named places where a test can pause a backend or make it fail.
 *
 * They exist only in builds with KILLIDX_TESTING defined.
 */
#ifndef KILLIDX_BASE_STOP_POINT_H
#define KILLIDX_BASE_STOP_POINT_H

#ifdef KILLIDX_TESTING
extern void ki_stop_points_init(void);
extern void ki_stop_point(const char *name);
#else
#define ki_stop_points_init() ((void) 0)
#define ki_stop_point(name) ((void) 0)
#endif

#endif /* KILLIDX_BASE_STOP_POINT_H */
