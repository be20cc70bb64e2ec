/*
 * stop_point.c
 *	  Named places where a test can pause a backend or make it fail.
 *
 * A session names one place in killidx.stop_at.  It passes that place
 * killidx.stop_after times, and then does killidx.stop_action there, once.
 * Setting killidx.stop_at again arms it again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"

#include "base/settings.h"
#include "base/stop_point.h"

#ifdef KILLIDX_TESTING

/* A test holds this advisory lock for as long as the backend should wait. */
#define STOP_LOCK_KEY 1

typedef enum StopAction
{
	STOP_WAIT,
	STOP_ERROR,
	STOP_CANCEL
} StopAction;

static const struct config_enum_entry stop_actions[] = {
	{"wait", STOP_WAIT, false},
	{"error", STOP_ERROR, false},
	{"cancel", STOP_CANCEL, false},
	{NULL, 0, false},
};

static char *stop_at;
static int stop_after;
static int stop_action;
static int64 times_passed;

static bool fixed_samples = true;
static pg_prng_state fixed_source;

static void
arm(const char *name, void *extra)
{
	times_passed = 0;
}

void
ki_stop_points_init(void)
{
	DefineCustomStringVariable("killidx.stop_at", "Names the stop point.",
							   NULL, &stop_at, "", PGC_SUSET, KI_SETTING_FLAGS,
							   NULL, arm, NULL);
	DefineCustomIntVariable("killidx.stop_after",
							"Times to pass the stop point first.", NULL,
							&stop_after, 0, 0, PG_INT32_MAX, PGC_SUSET,
							KI_SETTING_FLAGS, NULL, NULL, NULL);
	DefineCustomEnumVariable("killidx.stop_action",
							 "What to do at the stop point.", NULL,
							 &stop_action, STOP_WAIT, stop_actions, PGC_SUSET,
							 KI_SETTING_FLAGS, NULL, NULL, NULL);
	ki_define_switch("killidx.test_fixed_samples",
					 "Takes the same samples in every backend.", NULL,
					 &fixed_samples, PGC_USERSET);
	pg_prng_seed(&fixed_source, 1);
}

pg_prng_state *
ki_sample_source(void)
{
	return fixed_samples ? &fixed_source : &pg_global_prng_state;
}

void
ki_stop_point(const char *name)
{
	if (strcmp(name, stop_at) != 0 || times_passed++ != stop_after)
		return;

	switch ((StopAction) stop_action)
	{
		case STOP_WAIT:
			DirectFunctionCall1(pg_advisory_lock_shared_int8,
								Int64GetDatum(STOP_LOCK_KEY));
			DirectFunctionCall1(pg_advisory_unlock_shared_int8,
								Int64GetDatum(STOP_LOCK_KEY));
			break;
		case STOP_ERROR:
			elog(ERROR, "injected failure at \"%s\"", name);
			break;
		case STOP_CANCEL:
			QueryCancelPending = true;
			InterruptPending = true;
			break;
	}
}

#endif /* KILLIDX_TESTING */
