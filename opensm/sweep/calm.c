/* When a review of the routes starts, and whether its outcome still holds. */
#include "sweep/calm.h"

#include "sweep/state.h"

/* New cables are idle until the review, so it comes soon. It waits longer after each rewrite. */
enum { AFTER_GROWTH_MS = 1000, MOST_DOUBLINGS = 7, DOUBLINGS_PER_TABLE = 3 };
/* Time enough to swap a cable, and to swap a switch. */
enum { AFTER_FAULT_MS = 5 * 60 * 1000, AFTER_LOST_SWITCH_MS = 24 * 60 * 60 * 1000 };
enum { FORGET_REWRITES_MS = 10 * 60 * 1000 };

static const struct event_type mended_event = { "routes_mended", SEVERITY_INFO };

enum calm_state {
	CALM_WAITING, /* for the timer, if it runs */
	CALM_REVIEWING,
	CALM_OUTDATED, /* the same, but the fabric has changed since */
	CALM_REVIEWED,
};

struct calm {
	struct sweeper *sweeper;
	struct timer *timer;
	enum calm_state state;
	uint64_t moved, mended_ms; /* by recent reviews, and when last */

	/* The worker's, while it runs. */
	const struct routes *routes;
	const struct policy *policy;
	struct review *review;
};

static void run_review(void *arg)
{
	struct calm *calm = arg;

	calm->review = review_new(calm->routes, &calm->policy->routing);
}

static void drop_review(struct calm *calm)
{
	g_clear_pointer(&calm->review, review_free);
	calm->state = CALM_WAITING;
}

static void reviewed(void *arg)
{
	struct calm *calm = arg;

	g_clear_pointer(&calm->routes, routes_unref);
	g_clear_pointer(&calm->policy, policy_unref);
	if (calm->state == CALM_OUTDATED) {
		drop_review(calm);
		return;
	}
	calm->state = CALM_REVIEWED;
	if (!calm->sweeper->status.paused)
		sweeper_start_soon(calm->sweeper);
}

static void expired(void *arg)
{
	struct calm *calm = arg;
	struct sweeper *sweeper = calm->sweeper;
	struct sm *sm = sweeper->sm;

	if (sm->state != SM_MASTER || sweeper->halted || !sweeper->target)
		return;
	if (calm->state != CALM_WAITING || sweeper->status.paused ||
	    sweeper->target != sm->routes) {
		timer_start(calm->timer, AFTER_GROWTH_MS);
		return;
	}
	calm->state = CALM_REVIEWING;
	calm->routes = routes_ref(sweeper->target);
	calm->policy = policy_ref(sm->policy);
	loop_offload(sm->loop, run_review, reviewed, calm);
}

/* Rewrites are counted against the fabric's present size, as those of a small one cost little. */
static uint64_t delay_ms(const struct calm *calm, const struct routes *routes)
{
	uint64_t entries = (uint64_t)routes->graph->switch_count * routes->graph->end_count + 1;

	if (routes->drift == DRIFT_FAULTS)
		return routes_await_a_switch(routes) ? AFTER_LOST_SWITCH_MS : AFTER_FAULT_MS;
	return AFTER_GROWTH_MS << MIN(calm->moved * DOUBLINGS_PER_TABLE / entries, MOST_DOUBLINGS);
}

static void report_mending(struct calm *calm, const struct review *review, uint64_t moved)
{
	struct sm *sm = calm->sweeper->sm;

	calm->moved += moved;
	calm->mended_ms = loop_now_ms(sm->loop);
	emit(sm->events, &mended_event, NULL,
	     "the fabric is calm, so %s: shift bandwidth goes from %.2f to %.2f, random from %.2f to %.2f",
	     review->afresh ? "routes are computed afresh" : "the load of some cables is evened",
	     review->before.shift, review->after.shift, review->before.random,
	     review->after.random);
}

void calm_note_routes(struct calm *calm, const struct routes *routes, const struct review *review)
{
	if (routes->same_fabric && !review)
		return;
	if (loop_now_ms(calm->sweeper->sm->loop) - calm->mended_ms > FORGET_REWRITES_MS)
		calm->moved = 0;
	if (routes->same_fabric && review->better && routes->moved)
		report_mending(calm, review, routes->moved);
	if (calm->state == CALM_REVIEWING)
		calm->state = CALM_OUTDATED;
	else if (calm->state == CALM_REVIEWED)
		drop_review(calm);
	if (routes->drift == DRIFT_NONE)
		timer_stop(calm->timer);
	else
		timer_start(calm->timer, delay_ms(calm, routes));
}

bool calm_has_review(const struct calm *calm)
{
	return calm->state == CALM_REVIEWED;
}

struct review *calm_take_review(struct calm *calm)
{
	if (!calm_has_review(calm))
		return NULL;
	calm->state = CALM_WAITING;
	return g_steal_pointer(&calm->review);
}

struct calm *calm_new(struct sweeper *sweeper)
{
	struct calm *calm = g_new0(struct calm, 1);

	calm->sweeper = sweeper;
	calm->timer = timer_new(sweeper->sm->loop, expired, calm);
	return calm;
}

void calm_free(struct calm *calm)
{
	timer_free(calm->timer);
	review_free(calm->review);
	g_free(calm);
}
