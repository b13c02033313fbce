/*
 * Repairs and growth keep what they can, so routes depend on the fabric's past. A review compares
 * them with fresh ones. Like routes_compute(), it is pure and thread-safe.
 */
#pragma once

#include "routing/routes.h"

struct bandwidths {
	double shift, random;
};

struct review {
	/* NULL if the routes are good enough. Only routes_compute() can make use of them. */
	const struct routes *better;
	bool afresh; /* they are the fresh ones; otherwise only a few cables' loads were evened */
	struct bandwidths before, after;
	enum drift drift; /* what is left for a later review */
};

/* Whether a switch has gone. Its routes are kept for it, or a successor, until a mending. */
bool routes_await_a_switch(const struct routes *routes);

/* For routes whose drift is not DRIFT_NONE, under the options that they were computed with. */
struct review *review_new(const struct routes *routes, const struct routing_options *options);
void review_free(struct review *review);
