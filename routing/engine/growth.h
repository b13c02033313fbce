/* Extends a tree's routes to new switches and cables. */
#pragma once

#include "common/solution.h"

/* A reference to `now`, or a copy with what it has lost since `before` and has room for. */
const struct graph *graph_with_faults_undone(const struct graph *now, const struct graph *before);

/* Whether routes can be extended, rather than computed afresh. */
static inline bool can_grow(const struct solution *solution)
{
	return solution->levels && solution->method == METHOD_UP_DOWN && !solution->foreign;
}

/*
 * A baseline for the grown graph. It keeps each entry of the old baseline, or else of `previous`,
 * that still leads closer. It is not verified. NULL if the fabric is no longer a tree.
 */
struct solution *grow_baseline(const struct solution *baseline, const struct solution *previous,
			       const struct graph *graph, const struct routing_options *options);
