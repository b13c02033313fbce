/*
 * Following routes. A switch may have several exits for a LID, as under adaptive routing, so
 * whatever reads a route asks for a set of next hops. The verifier does not use this file.
 */
#pragma once

#include "ib/smp.h"

/* The ports by which a switch may send a packet on. None if it has no route. */
struct next_hops {
	const uint8_t *ports;
	unsigned count;
};

/* `table` is a linear forwarding table that covers the LID. */
static inline struct next_hops next_hops(const uint8_t *table, unsigned lid)
{
	return (struct next_hops){ &table[lid], table[lid] != NO_ROUTE };
}

/* The one that a flow keeps to, of a set that is not empty. Flows are numbered at will. */
static inline unsigned next_hop_of_flow(struct next_hops hops, uint32_t flow)
{
	return hops.ports[hops.count > 1 ? flow % hops.count : 0];
}

/* How to move through a fabric. A place is whatever the caller knows a switch by. */
struct route_walker {
	struct next_hops (*exits)(void *arg, const void *place);
	/* Takes an exit. Returns the place beyond it, or NULL to end this branch. */
	const void *(*cross)(void *arg, const void *place, unsigned port);
};

static inline void walk_branch(const struct route_walker *walker, void *arg, const void *place);

/*
 * Crosses every cable that a packet may take from `place`, which may be NULL, depth first. It is
 * inlined with the walker's functions, because the SA walks for each path that it answers.
 */
__attribute__((always_inline)) static inline void walk_routes(const struct route_walker *walker,
							      void *arg, const void *place)
{
	while (place) {
		struct next_hops hops = walker->exits(arg, place);

		if (!hops.count)
			return;
		for (unsigned i = 0; i + 1 < hops.count; i++)
			walk_branch(walker, arg, walker->cross(arg, place, hops.ports[i]));
		place = walker->cross(arg, place, hops.ports[hops.count - 1]);
	}
}

static inline void walk_branch(const struct route_walker *walker, void *arg, const void *place)
{
	walk_routes(walker, arg, place);
}
