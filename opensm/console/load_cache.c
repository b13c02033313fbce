#include "console/load_cache.h"

enum { LOADS_CHECK_MS = 2 };

struct load_cache {
	struct sm *sm;
	struct loads *ready;
	const struct routes *routes; /* with the worker, like `draft`, unless NULL */
	struct loads *draft;
	bool outdated; /* `ready` or `draft` is handed out once, so that no caller starves */
};

static void make_loads(void *arg)
{
	struct load_cache *load_cache = arg;

	load_cache->draft = loads_new(load_cache->routes);
}

static void loads_made(void *arg)
{
	struct load_cache *load_cache = arg;

	load_cache->ready = g_steal_pointer(&load_cache->draft);
	g_clear_pointer(&load_cache->routes, routes_unref);
}

static void published(void *arg)
{
	struct load_cache *load_cache = arg;

	g_clear_pointer(&load_cache->ready, loads_unref);
	load_cache->outdated = load_cache->routes != NULL;
}

static const struct sm_observer observer = { .published = published };

struct load_cache *load_cache_new(struct sm *sm)
{
	struct load_cache *load_cache = g_new0(struct load_cache, 1);

	load_cache->sm = sm;
	sm_observe(sm, &observer, load_cache);
	return load_cache;
}

void load_cache_free(struct load_cache *load_cache)
{
	if (load_cache->routes)
		loop_drain(load_cache->sm->loop);
	sm_unobserve(load_cache->sm, load_cache);
	loads_unref(load_cache->ready);
	g_free(load_cache);
}

/* A reference to the loads. NULL while they are being computed, or if there are no routes. */
static struct loads *load_cache_get(struct load_cache *load_cache)
{
	if (load_cache->ready)
		return load_cache->outdated ? g_steal_pointer(&load_cache->ready) :
					      loads_ref(load_cache->ready);
	if (!load_cache->routes && load_cache->sm->routes) {
		load_cache->routes = routes_ref(load_cache->sm->routes);
		load_cache->outdated = false;
		loop_offload(load_cache->sm->loop, make_loads, loads_made, load_cache);
	}
	return NULL;
}

static void check_loads(struct call *call)
{
	if (call_keep(call, load_cache_get(call->scheduler->load_cache), loads_unref) ||
	    !call->sm->routes)
		call->step = call->then;
	else
		call_sleep(call, LOADS_CHECK_MS, check_loads);
}

void await_loads(struct call *call, call_step_fn *then)
{
	call->then = then;
	call->step = check_loads;
}
