/* Computes the loads of the routes in force on a worker, and keeps them until those change. */
#pragma once

#include "console/call.h"
#include "console/common/loads.h"

struct load_cache *load_cache_new(struct sm *sm);
void load_cache_free(struct load_cache *load_cache);

/* Takes the next step with a struct loads, or NULL if there are no routes, in call->state. */
void await_loads(struct call *call, call_step_fn *then);
