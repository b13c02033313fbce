/* Fresh routes for a fabric that is not a tree, on any number of lanes. */
#pragma once

#include "fixed_lanes.h"
#include "grid.h"

/* Never fails, but the routes are not verified yet. `grid` and `fixed` may be NULL. */
struct solution *search_routes(const struct network *net, const struct grid *grid, unsigned lanes,
			       const struct fixed_lanes *fixed);
