/*
 * Rip-up and reroute, as in the routing of circuit boards. A bundle that meets an overload is taken
 * off its path, and put on the cheapest among the shortest up/down ones. Ties fall at random, so
 * the search wanders between equally good solutions until a way down opens (min-conflicts).
 */
#include "reroute.h"

#include <float.h>

/* The effort is counted in cables looked at, so that the result does not depend on the machine. */
static const int EFFORT_LEAST = 200000, EFFORT_PER_DESTINATION = 16000, EFFORT_MOST = 40000000;

/* What an overload of one flow costs. Rings carry most of the bytes of training jobs. */
static const float RING_COST = 256, ALL_TO_ALL_COST = 64, BIT_DECAY = 0.5F, LIMIT = 1, SQ = 1,
		   BUT = 1;

/* By switch, for the bundle in hand. */
struct way_on {
	uint32_t attempt; /* that the next two fields are for */
	float cost;
	uint8_t port;
	uint32_t bundles; /* others to this destination that pass here: they fix the entry */
};

struct search {
	struct solution *solution;
	const struct network *net;
	struct traffic *traffic;
	uint32_t *
		*hops_at; /* by target, then switch: an index into `hops`, or 0 if not listed yet */
	GByteArray *hops; /* lists of next hops: their number, then their ports */
	struct way_on *ways;
	float phase_costs[PHASES];

	const struct graph_end *to;
	const struct bundle *bundle;
	uint32_t attempt, random;
	int64_t effort_left;
};

static float overload(float load)
{
	return load > 1 ? (load - 1) * (1 + SQ * (load - 1)) : 0;
}

/* What the bundle adds to the cost of a cable that it is not on. */
static float added_cost(const struct search *search, const struct load *load)
{
	float before = load->all_to_all * load->slowness * LIMIT;
	float after = before + search->bundle->all_to_all * load->slowness * LIMIT;
	float cost = ALL_TO_ALL_COST * (overload(after - 1e-3F) - overload(before - 1e-3F));

	for_each_bit (phase, search->bundle->phases) {
		before = (float)load->flows[phase] * load->slowness;
		cost += search->phase_costs[phase] *
			(overload(before + load->slowness) - overload(before));
	}
	return cost;
}

static uint32_t next_hops_at(struct search *search, uint32_t sw)
{
	uint32_t **at = &search->hops_at[search->to->sw];

	if (!*at)
		*at = g_new0(uint32_t, search->net->size);
	if ((*at)[sw])
		return (*at)[sw];

	const struct link *links[PORT_LIMIT];
	uint8_t list[PORT_LIMIT];

	list[0] =
		list_next_hops(search->solution->distances, search->net, sw, search->to->sw, links);
	for (unsigned i = 0; i < list[0]; i++)
		list[i + 1] = links[i]->port;
	(*at)[sw] = search->hops->len;
	g_byte_array_append(search->hops, list, list[0] + 1);
	return (*at)[sw];
}

static float cheapest_way(struct search *search, uint32_t sw);

static void try_port(struct search *search, uint32_t sw, unsigned number)
{
	const struct graph *graph = search->net->graph;
	uint32_t port = graph->switches[sw].first_port + number;
	struct way_on *way = &search->ways[sw];
	float cost = added_cost(search, &search->traffic->loads[port]);

	search->effort_left--;
	if (cost < way->cost &&
	    (cost += cheapest_way(search, graph->ports[port].peer)) < way->cost) {
		way->cost = cost;
		way->port = number;
	}
}

/* Fills in search->ways from a switch on, and returns the cost from there. */
static float cheapest_way(struct search *search, uint32_t sw)
{
	struct way_on *way = &search->ways[sw];

	if (sw == (uint32_t)search->to->sw)
		return 0;
	if (way->attempt == search->attempt)
		return way->cost;
	way->attempt = search->attempt;
	way->cost = FLT_MAX;
	if (way->bundles) {
		try_port(search, sw, search->solution->tables[sw][search->to->lid]);
		return way->cost;
	}

	uint32_t list = next_hops_at(search, sw);
	unsigned count = search->hops->data[list];

	search->random = search->random * 1664525 + 1013904223;
	for (unsigned i = 0, at = (search->random >> 16) * count >> 16; i < count && way->cost > 0;
	     i++) {
		try_port(search, sw, search->hops->data[list + 1 + at]);
		at = at + 1 < count ? at + 1 : 0;
	}
	return way->cost;
}

#define for_each_exit_of(port, search, bundle)                                        \
	for_each_exit (port, (search)->net->graph, (search)->solution->routes.tables, \
		       (bundle)->source, (search)->to)

static void count_bundle(struct search *search, const struct bundle *bundle, int sign)
{
	for_each_exit_of (port, search, bundle)
		search->ways[port_at].bundles += sign;
}

static void load_bundle(struct search *search, const struct bundle *bundle, int sign)
{
	for_each_exit_of (port, search, bundle) {
		search->ways[port_at].bundles += sign;
		load_change(&search->traffic->loads[port], bundle, sign);
	}
}

static bool meets_overload(struct search *search, const struct bundle *bundle)
{
	for_each_exit_of (port, search, bundle) {
		const struct load *load = &search->traffic->loads[port];

		search->effort_left--;
		if (load->all_to_all * load->slowness * LIMIT > 1.001F)
			return true;
		for_each_bit (phase, bundle->phases)
			if ((float)load->flows[phase] * load->slowness > 1)
				return true;
	}
	return false;
}

static void reroute(struct search *search, const struct bundle *bundle)
{
	const struct graph *graph = search->net->graph;

	load_bundle(search, bundle, -1);
	search->bundle = bundle;
	search->attempt++;
	cheapest_way(search, bundle->source);
	for (uint32_t sw = bundle->source; sw != (uint32_t)search->to->sw;
	     sw = graph_port(graph, sw, search->ways[sw].port)->peer)
		solution_set_entry(search->solution, sw, search->to->lid, search->ways[sw].port);
	load_bundle(search, bundle, 1);
}

/*
 * A phase is slow if any two of its flows meet, so it pays to clear some phases wholly. Those of
 * the low bits come first: they have the fewest flows between switches.
 */
static void weigh_phases(struct search *search, const struct rail *rail)
{
	for (unsigned phase = 0; phase < BUTTERFLY_PHASES; phase++)
		search->phase_costs[phase] =
			phase % rail->bits ? search->phase_costs[phase - 1] * BIT_DECAY : BUT;
	search->phase_costs[RING_PHASE] = RING_COST;
}

/* Returns whether any bundle met an overload. */
static bool improve(struct search *search, const struct destination *destination)
{
	unsigned count = traffic_bundles(search->traffic, destination->rail, destination->rank);
	const struct bundle *bundles = search->traffic->bundles;
	bool any = false;

	search->to = destination->rail->ends[destination->rank];
	for (unsigned i = 0; i < count; i++) {
		if (!meets_overload(search, &bundles[i]))
			continue;
		if (!any) {
			weigh_phases(search, destination->rail);
			for (unsigned other = 0; other < count; other++)
				count_bundle(search, &bundles[other], 1);
		}
		any = true;
		reroute(search, &bundles[i]);
	}
	for (unsigned i = 0; any && i < count; i++)
		count_bundle(search, &bundles[i], -1);
	return any;
}

void reroute_bundles(struct solution *solution, const struct network *net, struct traffic *traffic,
		     const GArray *destinations)
{
	struct search search = {
		solution,
		net,
		traffic,
		.hops_at = g_new0(uint32_t *, net->size),
		.hops = g_byte_array_set_size(g_byte_array_new(), 1),
		.ways = g_new0(struct way_on, net->size),
		.effort_left =
			MIN(EFFORT_LEAST + (int64_t)EFFORT_PER_DESTINATION * destinations->len,
			    EFFORT_MOST),
	};

	for (bool overloaded = true; overloaded;) {
		overloaded = false;
		for (guint i = 0; i < destinations->len && search.effort_left > 0; i++)
			overloaded |= improve(&search,
					      &g_array_index(destinations, struct destination, i));
	}
	for (uint32_t sw = 0; sw < net->size; sw++)
		g_free(search.hops_at[sw]);
	g_free(search.hops_at);
	g_byte_array_unref(search.hops);
	g_free(search.ways);
}
