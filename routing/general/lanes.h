/*
 * The engines for fabrics that are not trees: shortest routes, spread over lanes so that no lane
 * has a cycle. This is layered routing, as in LASH (Skeie, Lysne and Theiss, 2002) and DFSSSP
 * (Domke, Hoefler and Nagel, 2011). Escape paths on a spanning tree are as in Nue (Domke, Hoefler
 * and Matsuoka, 2016).
 */
#pragma once

#include "fixed_lanes.h"
#include "grid.h"

struct lanes_terms {
	unsigned lanes;			 /* on offer */
	const struct fixed_lanes *fixed; /* lanes that pairs of switches must keep; may be NULL */
	/* Every lane allows the spanning tree. That lengthens some routes, but cannot fail. */
	bool escapes;
};

/* All of these return routes that are not verified yet, or NULL if they find none. */
struct solution *lanes_route_grid(const struct network *net, const struct grid *grid,
				  struct lanes_terms terms);
struct solution *lanes_route_any(const struct network *net, struct lanes_terms terms);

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
