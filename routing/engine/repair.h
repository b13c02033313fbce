/* Fits routes to a changed fabric, moving as few as it can. */
#pragma once

#include "common/solution.h"
#include "routing/review.h"

/* Verified routes, or NULL if they must be computed afresh. `review` may be NULL. */
struct solution *repair_routes(const struct solution *previous, const struct graph *graph,
			       const struct routing_options *options, const struct review *review);
