/*
 * Rip-up and reroute, as in the routing of circuit boards. A bundle that meets an overload is taken
 * off its path, and put on the cheapest among the shortest up/down ones. Costs are blurred by
 * noise, so that the search does not stay in the first solution that no single move improves.
 */
#include "reroute.h"

#include <float.h>
#include <math.h>

/* The effort is counted in cables looked at, so that the result does not depend on the machine. */
enum { EFFORT_LEAST = 200000, EFFORT_PER_DESTINATION = 5000, EFFORT_MOST = 40000000 };

/* Past the first switch, which has the choice that matters most, only so many others are tried. */
enum { LATER_TRIES = 2 };

/*
 * What overloads cost. Rings carry most of the bytes of training jobs, so they come first. A phase
 * of a butterfly is at half rate as soon as two of its flows meet, and slower still with three.
 * All-to-all has small bundles that fit into gaps, so it counts for little at first and much later.
 */
static const float RING_COST = 20000, SHARING_COST = 40, CROWDING_COST = 100;
static const float ALL_TO_ALL_FIRST_COST = 150, ALL_TO_ALL_LAST_COST = 15000;
static const float STEEPNESS = 100; /* a job is as slow as its worst cable, so spread an overload */
static const float NOISE = 2;	    /* a cable's cost is taken as up to so many times higher */

/* By switch, for the bundle in hand. */
struct way_on {
	uint32_t attempt; /* that the next two fields are for */
	float cost;
	uint8_t port;
	uint32_t bundles; /* others to this destination that pass here: they fix the entry */
};

struct rerouter {
	struct solution *solution;
	const struct network *net;
	struct traffic *traffic;
	uint32_t *
		*hops_at; /* by target, then switch: an index into `hops`, or 0 if not listed yet */
	GByteArray *hops; /* lists of next hops: their number, then their ports */
	struct way_on *ways;

	const struct graph_end *to;
	guint job;
	const struct bundle *bundle;
	float all_to_all_cost;
	uint32_t attempt, random;
	int64_t effort_left;
};

/* From 0 up to 1. */
static float next_random(struct rerouter *rerouter)
{
	rerouter->random = rerouter->random * 1664525 + 1013904223;
	return (float)(rerouter->random >> 16) / 65536;
}

static float overload(float load)
{
	float excess = load - 1 - LOAD_ROUNDING;

	return excess > 0 ? excess * (1 + STEEPNESS * excess) : 0;
}

/* Only a phase with no conflict at all runs at line rate, so the last few count most. */
static float conflict_cost(const struct rerouter *rerouter, guint job, unsigned phase)
{
	const struct job_load *load = &rerouter->traffic->jobs[job];
	float conflicts = (float)load->conflicts[phase] + 1;

	return SHARING_COST * load->weight / (conflicts * conflicts);
}

static float phase_cost(const struct rerouter *rerouter, uint32_t port, unsigned phase)
{
	struct phase_load others = rerouter->traffic->phase_loads[port][phase];
	float slowness = rerouter->traffic->loads[port].slowness;
	float after = (float)(others.flows + 1) * slowness;

	if (after <= 1)
		return 0;
	if (phase == RING_PHASE)
		return RING_COST * (overload(after) - overload(after - slowness));
	return conflict_cost(rerouter, rerouter->job, phase) +
	       (others.flows == 1 ? conflict_cost(rerouter, others.jobs, phase) : 0) +
	       CROWDING_COST * MAX(after - 2, 0);
}

/* What the bundle adds to the cost of a cable that it is not on. */
static float added_cost(const struct rerouter *rerouter, uint32_t port)
{
	const struct load *load = &rerouter->traffic->loads[port];
	float before = load->all_to_all * load->slowness;
	float after = before + rerouter->bundle->all_to_all * load->slowness;
	float cost = rerouter->all_to_all_cost * (overload(after) - overload(before));

	for_each_bit (phase, rerouter->bundle->phases)
		cost += phase_cost(rerouter, port, phase);
	return cost;
}

static uint32_t next_hops_at(struct rerouter *rerouter, uint32_t sw)
{
	uint32_t **at = &rerouter->hops_at[rerouter->to->sw];

	if (!*at)
		*at = g_new0(uint32_t, rerouter->net->size);
	if ((*at)[sw])
		return (*at)[sw];

	const struct link *links[PORT_LIMIT];
	uint8_t list[PORT_LIMIT];

	list[0] = list_next_hops(rerouter->solution->distances, rerouter->net, sw, rerouter->to->sw,
				 links);
	for (unsigned i = 0; i < list[0]; i++)
		list[i + 1] = links[i]->port;
	(*at)[sw] = rerouter->hops->len;
	g_byte_array_append(rerouter->hops, list, list[0] + 1);
	return (*at)[sw];
}

static float cheapest_way(struct rerouter *rerouter, uint32_t sw);

static void try_port(struct rerouter *rerouter, uint32_t sw, unsigned number)
{
	const struct graph *graph = rerouter->net->graph;
	uint32_t port = graph->switches[sw].first_port + number;
	struct way_on *way = &rerouter->ways[sw];
	float cost = added_cost(rerouter, port) * (1 + NOISE * next_random(rerouter));

	rerouter->effort_left--;
	if (cost < way->cost &&
	    (cost += cheapest_way(rerouter, graph->ports[port].peer)) < way->cost) {
		way->cost = cost;
		way->port = number;
	}
}

/* Fills in rerouter->ways from a switch on, and returns the cost from there. */
static float cheapest_way(struct rerouter *rerouter, uint32_t sw)
{
	struct way_on *way = &rerouter->ways[sw];

	if (sw == (uint32_t)rerouter->to->sw)
		return 0;
	if (way->attempt == rerouter->attempt)
		return way->cost;
	way->attempt = rerouter->attempt;
	way->cost = FLT_MAX;

	bool first = sw == rerouter->bundle->source;

	if (way->bundles || !first)
		try_port(rerouter, sw, rerouter->solution->tables[sw][rerouter->to->lid]);
	if (way->bundles || way->cost <= 0)
		return way->cost;

	uint32_t list = next_hops_at(rerouter, sw);
	unsigned count = rerouter->hops->data[list];
	unsigned tries = first ? count : MIN(count - (count == 1), LATER_TRIES);

	for (unsigned at = (unsigned)(next_random(rerouter) * (float)count);
	     tries-- && way->cost > 0; at = at + 1 < count ? at + 1 : 0)
		try_port(rerouter, sw, rerouter->hops->data[list + 1 + at]);
	return way->cost;
}

#define for_each_exit_of(port, rerouter, bundle)                                          \
	for_each_exit (port, (rerouter)->net->graph, (rerouter)->solution->routes.tables, \
		       (bundle)->source, (rerouter)->to)

static void count_bundle(struct rerouter *rerouter, const struct bundle *bundle, int sign)
{
	for_each_exit_of (port, rerouter, bundle)
		rerouter->ways[port_at].bundles += sign;
}

static void load_bundle(struct rerouter *rerouter, const struct bundle *bundle, int sign)
{
	for_each_exit_of (port, rerouter, bundle) {
		rerouter->ways[port_at].bundles += sign;
		load_change(rerouter->traffic, port, rerouter->job, bundle, sign);
	}
}

static bool meets_overload(struct rerouter *rerouter, const struct bundle *bundle)
{
	for_each_exit_of (port, rerouter, bundle) {
		const struct load *load = &rerouter->traffic->loads[port];

		rerouter->effort_left--;
		if (load->all_to_all * load->slowness > 1 + LOAD_ROUNDING)
			return true;
		for_each_bit (phase, bundle->phases)
			if ((float)rerouter->traffic->phase_loads[port][phase].flows *
				    load->slowness >
			    1)
				return true;
	}
	return false;
}

static void reroute(struct rerouter *rerouter, const struct bundle *bundle)
{
	const struct graph *graph = rerouter->net->graph;

	load_bundle(rerouter, bundle, -1);
	rerouter->bundle = bundle;
	rerouter->attempt++;
	cheapest_way(rerouter, bundle->source);
	for (uint32_t sw = bundle->source; sw != (uint32_t)rerouter->to->sw;
	     sw = graph_port(graph, sw, rerouter->ways[sw].port)->peer)
		solution_set_entry(rerouter->solution, sw, rerouter->to->lid,
				   rerouter->ways[sw].port);
	load_bundle(rerouter, bundle, 1);
}

/* Returns whether any bundle met an overload. */
static bool improve(struct rerouter *rerouter, const struct job_destination *destination)
{
	unsigned count = traffic_bundles(rerouter->traffic, destination->rail, destination->rank);
	const struct bundle *bundles = rerouter->traffic->bundles;
	bool any = false;

	rerouter->job = destination->rail->job;
	rerouter->to = destination->rail->ends[destination->rank];
	for (unsigned i = 0; i < count; i++) {
		if (!meets_overload(rerouter, &bundles[i]))
			continue;
		if (!any) {
			for (unsigned other = 0; other < count; other++)
				count_bundle(rerouter, &bundles[other], 1);
		}
		any = true;
		reroute(rerouter, &bundles[i]);
	}
	for (unsigned i = 0; any && i < count; i++)
		count_bundle(rerouter, &bundles[i], -1);
	return any;
}

void reroute_bundles(struct solution *solution, const struct network *net, struct traffic *traffic,
		     const GArray *destinations)
{
	int64_t effort = MIN(EFFORT_LEAST + (int64_t)EFFORT_PER_DESTINATION * destinations->len,
			     EFFORT_MOST);
	struct rerouter rerouter = {
		solution,
		net,
		traffic,
		.hops_at = g_new0(uint32_t *, net->size),
		.hops = g_byte_array_set_size(g_byte_array_new(), 1),
		.ways = g_new0(struct way_on, net->size),
		.effort_left = effort,
	};

	for (bool overloaded = true; overloaded;) {
		rerouter.all_to_all_cost =
			ALL_TO_ALL_LAST_COST * powf(ALL_TO_ALL_FIRST_COST / ALL_TO_ALL_LAST_COST,
						    (float)rerouter.effort_left / (float)effort);
		overloaded = false;
		for (guint i = 0; i < destinations->len && rerouter.effort_left > 0; i++)
			overloaded |= improve(
				&rerouter, &g_array_index(destinations, struct job_destination, i));
	}
	for (uint32_t sw = 0; sw < net->size; sw++)
		g_free(rerouter.hops_at[sw]);
	g_free(rerouter.hops_at);
	g_byte_array_unref(rerouter.hops);
	g_free(rerouter.ways);
}
