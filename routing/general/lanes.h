/*
 * Repairs and adopts routes that need not go up and down. Each pair of switches has a lane whose
 * turns have no cycle: layered routing, as in LASH (Skeie, Lysne and Theiss, 2002).
 */
#pragma once

#include "fixed_lanes.h"

/* Routes that these return are not verified yet, and NULL if they find none. */

/* Keeps the routes and lanes of `start` that still work. */
struct solution *lanes_repair(const struct network *net, const struct solution *start,
			      const struct graph_diff *change);

/* Routes that are safe on one lane are safe on any: the same tables, under the fixed lanes. */
struct solution *lanes_keep_fixed(const struct network *net, const struct solution *plain,
				  const struct fixed_lanes *fixed);

/* With no tables yet, and all pairs on lane 0. */
struct solution *lanes_outline(const struct network *net, unsigned lanes);

/*
 * Finds the multicast tree for an outline with tables, and if it `may_move` them, reroutes those
 * that do not arrive. The tree stays near the outline's, if it has one. Takes the outline.
 */
struct solution *lanes_complete(struct solution *outline, const struct network *net, bool may_move);
