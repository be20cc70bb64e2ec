/*
 * budget.c
 *	  Keeps all the cleaner's processes together within killidx.cleaner_share.
 *
 * They share one timestamp, paid_until.  Each piece of work moves it on by the
 * work's duration divided by the share, and the process then rests until the
 * time that it got.  So processes take turns in the order in which they worked.
 *
 * A worker does that between its transactions.  VACUUM cannot be divided so,
 * but it sleeps in vacuum_delay_point() when it has reached its cost limit.  A
 * timer therefore charges its time, and lowers that limit while it must rest.
 */
#include "postgres.h"

#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "cleaner/budget.h"
#include "cleaner/shmem.h"
#include "compat/vacuum_cost.h"

/* This bounds the effect of a stalled process, or of a change of the clock. */
#define LONGEST_REST_MS 60000

#define TICK_MS 10
#define LONGEST_DELAY_MS 2.0
#define WAIT_CLASS_MASK 0xFF000000U

/* The state of the VACUUM in this process. */
static TimeoutId timer;
static TimestampTz last_tick;
static TimestampTz resume_at;
static double usual_delay;
static int usual_limit;

/* Accounts for work.  Returns the time until which the caller must rest. */
TimestampTz
ki_budget_charge(TimestampTz began, TimestampTz now)
{
	pg_atomic_uint64 *paid_until = &ki_cleaner_shared->paid_until;
	int share = ki_cleaner_shared->share;
	TimestampTz latest = TimestampTzPlusMilliseconds(now, LONGEST_REST_MS);
	uint64 before = pg_atomic_read_u64(paid_until);
	TimestampTz after;

	Assert(share > 0);
	do
	{
		after = Max((TimestampTz) before, began) +
				Max(now - began, 0) * 100 / share;
		after = Min(after, latest);
	} while (!pg_atomic_compare_exchange_u64(paid_until, &before, after));
	return after;
}

/* Waiting for the disk is work.  Sleeping, or waiting for a session, is not. */
static bool
is_resting(void)
{
	uint32 class = *my_wait_event_info & WAIT_CLASS_MASK;

	return class == PG_WAIT_TIMEOUT || class == PG_WAIT_LOCK ||
		   class == KI_WAIT_BUFFER_PIN;
}

/*
 * This runs in a signal handler.  What the process is doing now stands for the
 * whole tick.  The signal also cuts a sleep short, so that VACUUM advances by a
 * page for each tick of its rest.
 */
static void
on_tick(void)
{
	TimestampTz now = GetCurrentTimestamp();
	bool must_rest;

	if (!is_resting())
		resume_at = ki_budget_charge(last_tick, now);
	last_tick = now;
	must_rest = now < resume_at;
	KI_VACUUM_COST_DELAY = must_rest ? TICK_MS : usual_delay;
	KI_VACUUM_COST_LIMIT = must_rest ? 1 : usual_limit;
}

/* Call this once, before VACUUM.  Its cost-based delay must be turned on. */
void
ki_budget_throttle_vacuum(void)
{
	Assert(VacuumCostDelay > 0);

	/* Our ticks would cut long sleeps short, so take shorter ones more often. */
	usual_delay = Min(VacuumCostDelay, LONGEST_DELAY_MS);
	usual_limit =
		Max((int) (VacuumCostLimit * (usual_delay / VacuumCostDelay)), 1);
	last_tick = GetCurrentTimestamp();
	timer = RegisterTimeout(USER_TIMEOUT, on_tick);
	enable_timeout_every(timer,
						 TimestampTzPlusMilliseconds(last_tick, TICK_MS),
						 TICK_MS);
}

/* Whoever works next also rests for the time since the last tick. */
void
ki_budget_end_vacuum(void)
{
	disable_timeout(timer, false);
	(void) ki_budget_charge(last_tick, GetCurrentTimestamp());
}
