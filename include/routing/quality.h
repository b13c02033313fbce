/*
 * How good a set of routes is for the traffic of jobs. Only hosts that are present count,
 * by their base LIDs, in natural order of name (h2 before h10). Line rate is that of the fastest
 * cable between switches. The tables must have passed the verifier.
 */
#pragma once

#include "routing/graph.h"

struct port_groups;

struct quality {
	uint32_t workers;      /* the hosts that count */
	uint64_t *load;	       /* by port of the graph: pairs that leave by it for another switch */
	uint64_t busiest_link; /* the highest quality_link_load() */
	double stretch;	       /* hops taken over hops needed */

	/* Mean share of line rate for a flow, where n flows on a link get 1/n of it each. */
	double shift_bandwidth;	 /* over 200 shifts */
	double random_bandwidth; /* over random permutations, a million flows in all */

	uint32_t line_rate_mbps;
};

struct quality *quality_new(const struct graph *graph, const uint8_t *const *tables);
/* The same, with bandwidths from about 50,000 flows: enough to compare two sets of tables. */
struct quality *quality_estimate(const struct graph *graph, const uint8_t *const *tables);
/*
 * Only the bandwidths, if every switch spreads each flow evenly over the ports of its group. Each
 * part of a flow then counts as a flow does under static routes.
 */
struct quality *quality_adaptive(const struct port_groups *groups);
void quality_free(struct quality *quality);

/* Only quality->load, which is far quicker. For g_free(). */
uint64_t *quality_loads(const struct graph *graph, const uint8_t *const *tables);

/* The load of graph.ports[port], scaled so that a cable of half the line rate counts double. */
uint64_t quality_link_load(const struct quality *quality, const struct graph *graph, uint32_t port);
