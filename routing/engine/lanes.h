/* The engines for fabrics that are not trees: shortest routes, made safe by their lanes. */
#pragma once

#include "grid.h"
#include "pins.h"

struct lanes_terms {
	unsigned lanes;		 /* on offer */
	const struct pins *pins; /* lanes that pairs of switches must keep; may be NULL */
	/* Every lane has room for the backbone. That lengthens some routes, but cannot fail. */
	bool escapes;
};

/* All of these return routes that are not verified yet, or NULL if they find none. */
struct solution *lanes_route_grid(const struct net *net, const struct grid *grid,
				  struct lanes_terms terms);
struct solution *lanes_route_any(const struct net *net, struct lanes_terms terms);

/* Keeps the routes and lanes of `start` that still work. */
struct solution *lanes_repair(const struct net *net, const struct solution *start,
			      const struct change *change);

/* Routes that are safe on one lane are safe on any: the same tables, under the pinned lanes. */
struct solution *lanes_carry(const struct net *net, const struct solution *plain,
			     const struct pins *pins);

/* With no tables yet, and all pairs on lane 0. */
struct solution *lanes_outline(const struct net *net, unsigned lanes);

/*
 * Finds the multicast tree for an outline with tables, and if it `may_move` them, reroutes those
 * that do not arrive. The tree stays near the outline's, if it has one. Takes the outline.
 */
struct solution *lanes_complete(struct solution *outline, const struct net *net, bool may_move);
