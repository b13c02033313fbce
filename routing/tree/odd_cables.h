/*
 * Cables that do not fit a tree, such as one between two leaves. Each is a short cut that would
 * draw far more than its share of the routes, so routes are computed as if it were drained.
 */
#pragma once

#include "common/network.h"

/* Both return a reference to the graph, or a copy in which just those cables have LINK_ODD. */

const struct graph *odd_cables_find(const struct graph *graph,
				    const struct routing_options *options);
/* Those that are odd in an earlier graph. */
const struct graph *odd_cables_keep(const struct graph *graph, const struct graph *before);
