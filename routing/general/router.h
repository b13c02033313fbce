/*
 * Routes one LID at a time inside the channel dependency graph: the cheapest way from each switch
 * that goes forward in the order of its lane, where a link's price rises with its load.
 */
#pragma once

#include "common/cdg.h"
#include "common/solution.h"

/* Each gives way only to those after it. */
enum hop_state { HOP_UNSEEN, HOP_OPEN, HOP_ROUTED, HOP_PINNED, HOP_ESCAPED };

/* A switch's route to the current LID. */
struct hop {
	const struct link *next; /* NULL at the target and while there is no route */
	uint64_t descents;	 /* a byte for each lane: the turns that go against its order */
	float cost, offer;
	uint8_t state;
	uint8_t added; /* the lanes on which its turns are in the graph */
};

struct router {
	struct solution *solution;
	const struct network *net;
	struct cdg *cdg;

	/* The price of a turn against the order; 0 forbids it. Such routes are only a draft. */
	float descent_price;
	/* The price of each lane that a route does not suit, since others may have to follow it. */
	float lane_price;
	/* For repairs: every turn taken is added to the graph, whose order changes to admit it. */
	bool adds_turns;

	float *senders;			 /* by switch */
	float *load, *surcharge, *price; /* by link */
	float usual_load, usual_hops;	 /* if shortest routes spread all pairs of hosts evenly */

	const struct graph_end *end;
	unsigned lid;
	struct hop *hops;	  /* by switch */
	uint32_t *upstream_first; /* all switches, as router_carry() left them */
	struct router_scratch *scratch;
};

struct router *router_new(struct solution *solution, struct cdg *cdg);
void router_free(struct router *router);

/* Turns to a LID, with no routes yet. */
void router_begin(struct router *router, unsigned lid);
/* Likewise, with its routes as the tables have them, which must not loop. */
void router_read(struct router *router, unsigned lid);
/* Likewise for tables that may hold anything: keeps the safe routes. True if that is all. */
bool router_keep(struct router *router, unsigned lid);
/*
 * Routes the switches that have no route, which may move others, and writes the tables. Fails only
 * if the spanning tree is not on every lane.
 */
bool router_complete(struct router *router);

/* Adds the traffic for so many hosts at the LID to the loads. They may be negative. */
void router_carry(struct router *router, float hosts);
void router_surcharge(struct router *router, uint32_t link, float surcharge);

static inline unsigned descents_on(uint64_t descents, unsigned lane)
{
	return descents >> 8 * lane & UINT8_MAX;
}

/* Adds a turn's. A count stops at 128. */
static inline uint64_t descents_add(uint64_t descents, const struct cdg *cdg, const struct link *in,
				    const struct link *out)
{
	const uint32_t *from = cdg->order[in - cdg->net->links];
	const uint32_t *to = cdg->order[out - cdg->net->links];

	descents -= descents >> 7 & 0x0101010101010101;
	for (unsigned lane = 0; lane < cdg->lanes; lane++)
		descents += (uint64_t)(from[lane] > to[lane]) << 8 * lane;
	return descents;
}

static inline uint8_t *pair_lane(const struct solution *solution, uint32_t a, uint32_t b)
{
	return &solution->pair_lanes[(size_t)a * solution->routes.graph->switch_count + b];
}
