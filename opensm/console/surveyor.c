#include "console/surveyor.h"

enum { SURVEY_CHECK_MS = 2 };

struct surveyor {
	struct sm *sm;
	struct survey *ready;
	const struct routes *routes; /* with the worker, like `draft`, unless NULL */
	struct survey *draft;
	bool outdated; /* `ready` or `draft` is handed out once, so that no caller starves */
};

static void make_survey(void *arg)
{
	struct surveyor *surveyor = arg;

	surveyor->draft = survey_new(surveyor->routes);
}

static void survey_made(void *arg)
{
	struct surveyor *surveyor = arg;

	surveyor->ready = g_steal_pointer(&surveyor->draft);
	g_clear_pointer(&surveyor->routes, routes_unref);
}

static void published(void *arg)
{
	struct surveyor *surveyor = arg;

	g_clear_pointer(&surveyor->ready, survey_unref);
	surveyor->outdated = surveyor->routes != NULL;
}

static const struct sm_hooks hooks = { .published = published };

struct surveyor *surveyor_new(struct sm *sm)
{
	struct surveyor *surveyor = g_new0(struct surveyor, 1);

	surveyor->sm = sm;
	sm_listen(sm, &hooks, surveyor);
	return surveyor;
}

void surveyor_free(struct surveyor *surveyor)
{
	if (surveyor->routes)
		loop_drain(surveyor->sm->loop);
	sm_unlisten(surveyor->sm, &hooks, surveyor);
	survey_unref(surveyor->ready);
	g_free(surveyor);
}

/* A reference to the survey. NULL while it is being made, or if there are no routes. */
static struct survey *surveyor_get(struct surveyor *surveyor)
{
	if (surveyor->ready)
		return surveyor->outdated ? g_steal_pointer(&surveyor->ready) :
					    survey_ref(surveyor->ready);
	if (!surveyor->routes && surveyor->sm->routes) {
		surveyor->routes = routes_ref(surveyor->sm->routes);
		surveyor->outdated = false;
		loop_offload(surveyor->sm->loop, make_survey, survey_made, surveyor);
	}
	return NULL;
}

static void check_survey(struct call *call)
{
	call->state = surveyor_get(call->desk->surveyor);
	if (call->state || !call->sm->routes)
		call->step = call->then;
	else
		call_sleep(call, SURVEY_CHECK_MS, check_survey);
}

void await_survey(struct call *call, step_fn *then)
{
	call->free_state = survey_unref;
	call->then = then;
	call->step = check_survey;
}
