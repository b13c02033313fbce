/*
 * Measures routes: the load on each link (the edge forwarding index), their length, and the
 * bandwidth of permutations (after the effective bisection bandwidth of Hoefler, Schneider and
 * Lumsdaine, "Multistage switches are not crossbars", 2008). Many flows advance together, hop by
 * hop, which is far quicker than a walk for each.
 */
#include "routing/quality.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "routing/adaptive.h"
#include "routing/parallel.h"

enum { SHIFTS = 200, SHIFT_STRIDE = 7919, RANDOM_FLOWS = 1000000 };
enum { ESTIMATE_ROUNDS = 50, ESTIMATE_FLOWS = 50000 };

struct host {
	int32_t sw;
	uint16_t lid;
};

struct survey {
	const struct graph *graph;
	const uint8_t *const *tables;
	struct quality *quality;
	struct host *hosts;
	bool roughly;
	const struct port_groups *groups; /* NULL for static routes */
};

static bool runs_jobs(const struct graph_end *end)
{
	return end->kind == END_HOST && !end->absent && end->sw != GRAPH_NONE;
}

static void list_hosts(struct survey *survey)
{
	const struct graph *graph = survey->graph;
	g_autoptr(GPtrArray) ends = g_ptr_array_sized_new(graph->end_count);

	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (runs_jobs(end))
			g_ptr_array_add(ends, end);
	g_ptr_array_sort(ends, compare_end_names);
	for (guint i = 0; i < ends->len; i++) {
		const struct graph_end *end = ends->pdata[i];

		survey->hosts[i] = (struct host){ end->sw, end->lid };
	}
	survey->quality->workers = ends->len;
}

static uint32_t exit_port(const struct survey *survey, int32_t sw, unsigned lid, uint32_t flow)
{
	return survey->graph->switches[sw].first_port +
	       next_hop_of_flow(next_hops(survey->tables[sw], lid), flow);
}

/* Hosts' flows on their way to one destination, all equally many hops from where they started. */
struct front {
	uint32_t *flows;	   /* by switch */
	uint32_t *switches, count; /* those that have some */
};

static struct front front_new(const struct graph *graph)
{
	return (struct front){ g_new0(uint32_t, graph->switch_count),
			       g_new0(uint32_t, graph->switch_count) };
}

static void front_clear(struct front *front)
{
	g_free(front->flows);
	g_free(front->switches);
}

static void front_add(struct front *front, uint32_t sw, uint32_t flows)
{
	if (!front->flows[sw])
		front->switches[front->count++] = sw;
	front->flows[sw] += flows;
}

static struct front list_sources(const struct graph *graph)
{
	struct front sources = front_new(graph);

	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (runs_jobs(end))
			front_add(&sources, end->sw, 1);
	return sources;
}

/* Moves a front one hop on, into `next`. Flows that meet then travel as one. */
static void advance(const struct survey *survey, const struct graph_end *to,
		    const struct front *front, struct front *next, uint64_t *load)
{
	while (next->count)
		next->flows[next->switches[--next->count]] = 0;
	for (uint32_t i = 0; i < front->count; i++) {
		int32_t sw = (int32_t)front->switches[i];

		if (sw == to->sw)
			continue;

		uint32_t port = exit_port(survey, sw, to->lid, to->lid);

		load[port] += front->flows[sw];
		front_add(next, survey->graph->ports[port].peer, front->flows[sw]);
	}
}

uint64_t *quality_loads(const struct graph *graph, const uint8_t *const *tables)
{
	const struct survey survey = { graph, tables };
	struct front sources = list_sources(graph),
		     fronts[] = { front_new(graph), front_new(graph) };
	uint64_t *load = g_new0(uint64_t, graph->port_count);

	for (const struct graph_end *to = graph->ends; to < graph->ends + graph->end_count; to++) {
		const struct front *front = &sources;

		for (unsigned hop = 0; runs_jobs(to) && front->count; front = &fronts[hop++ % 2])
			advance(&survey, to, front, &fronts[hop % 2], load);
	}
	front_clear(&sources);
	front_clear(&fronts[0]);
	front_clear(&fronts[1]);
	return load;
}

enum { SEARCH_BITS = 64 };

/*
 * The fewest hops between all hosts and those of up to 64 switches, summed. It is a breadth-first
 * search from all these sources at once, with a bit for each.
 */
static uint64_t fewest_hops(const struct graph *graph, const struct front *sources, uint32_t first)
{
	size_t size = graph->switch_count;
	g_autofree uint64_t *known = g_new0(uint64_t, size);
	g_autofree uint64_t *before = g_new(uint64_t, size);
	uint64_t sum = 0, found = 1;

	for (uint32_t i = first; i < MIN(first + SEARCH_BITS, sources->count); i++)
		known[sources->switches[i]] = 1ULL << (i - first);
	for (uint64_t hops = 1; found; hops++) {
		memcpy(before, known, size * sizeof(*known));
		found = 0;
		for (uint32_t sw = 0; sw < size; sw++) {
			for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
				if (graph_port(graph, sw, p)->peer != GRAPH_NONE)
					known[sw] |= before[graph_port(graph, sw, p)->peer];
			found |= known[sw] & ~before[sw];
			for_each_bit (bit, sources->flows[sw] ? known[sw] & ~before[sw] : 0)
				sum += hops * sources->flows[sw] *
				       sources->flows[sources->switches[first + bit]];
		}
	}
	return sum;
}

static void measure_links(const struct survey *survey)
{
	const struct graph *graph = survey->graph;
	struct quality *quality = survey->quality;
	struct front sources = list_sources(graph);
	uint64_t taken = 0, needed = 0;

	quality->load = quality_loads(graph, survey->tables);
	for (uint32_t port = 0; port < graph->port_count; port++) {
		taken += quality->load[port];
		quality->busiest_link =
			MAX(quality->busiest_link, quality_link_load(quality, graph, port));
	}
	for (uint32_t first = 0; first < sources.count; first += SEARCH_BITS)
		needed += fewest_hops(graph, &sources, first);
	quality->stretch = needed ? (double)taken / (double)needed : 1;
	front_clear(&sources);
}

/* One flow on one link. */
struct flow_hop {
	uint32_t flow, port;
};

/* Scratch space for one permutation after another. */
struct permutation {
	uint32_t *to; /* by host, which is also the number of its flow */
	float *worst; /* by flow: the most crowding that it meets */
	struct flow_hop *hops;
	size_t hop_count, room;
	float *slowness; /* by port: line rate over its rate */
	float *crowding; /* by port: flows times slowness */

	/* For adaptive routes. */
	float *shares; /* by switch: how much of the present flow has reached it */
	int32_t *reached;
	uint32_t reached_count;
	GRand *rand;
};

static void add_hop(const struct survey *survey, struct permutation *traffic, uint32_t flow,
		    int32_t sw)
{
	const struct host *to = &survey->hosts[traffic->to[flow]];

	if (sw != to->sw)
		traffic->hops[traffic->hop_count++] =
			(struct flow_hop){ flow, exit_port(survey, sw, to->lid, flow) };
}

/* All flows take a hop before any takes its next, so that waits for memory overlap. */
static void list_hops(const struct survey *survey, struct permutation *traffic)
{
	uint32_t count = survey->quality->workers;

	traffic->hop_count = 0;
	for (uint32_t flow = 0; flow < count; flow++)
		add_hop(survey, traffic, flow, survey->hosts[flow].sw);
	for (size_t i = 0; i < traffic->hop_count; i++) {
		if (traffic->hop_count == traffic->room)
			traffic->hops = g_renew(struct flow_hop, traffic->hops, traffic->room *= 2);
		add_hop(survey, traffic, traffic->hops[i].flow,
			survey->graph->ports[traffic->hops[i].port].peer);
	}
}

/* Adds the share of a flow that leaves a switch to each link that it may then take. */
static void spread(const struct survey *survey, struct permutation *traffic, int32_t sw,
		   const struct host *to, float share)
{
	uint8_t ports[UINT8_MAX];
	struct next_hops hops = group_hops(survey->groups, sw, to->lid, ports);

	for (unsigned i = 0; i < hops.count; i++) {
		uint32_t port = survey->graph->switches[sw].first_port + hops.ports[i];
		int32_t peer = survey->graph->ports[port].peer;

		traffic->crowding[port] += share / (float)hops.count * traffic->slowness[port];
		if (!traffic->shares[peer])
			traffic->reached[traffic->reached_count++] = peer;
		traffic->shares[peer] += share / (float)hops.count;
	}
}

/* All ways of a flow are equally long, so its shares have met before a switch has its turn. */
static void spread_flow(const struct survey *survey, struct permutation *traffic, uint32_t flow)
{
	const struct host *to = &survey->hosts[traffic->to[flow]];

	traffic->reached[0] = survey->hosts[flow].sw;
	traffic->reached_count = 1;
	traffic->shares[traffic->reached[0]] = 1;
	for (uint32_t i = 0; i < traffic->reached_count; i++) {
		int32_t sw = traffic->reached[i];

		if (sw != to->sw)
			spread(survey, traffic, sw, to, traffic->shares[sw]);
		traffic->shares[sw] = 0;
	}
}

/* The loads are exact. The rate of each flow's parts is sampled, by one way chosen at random. */
static double adaptive_bandwidth(const struct survey *survey, struct permutation *traffic)
{
	const struct graph *graph = survey->graph;
	uint32_t count = survey->quality->workers;
	uint8_t ports[UINT8_MAX];
	double sum = 0;

	memset(traffic->crowding, 0, graph->port_count * sizeof(*traffic->crowding));
	for (uint32_t flow = 0; flow < count; flow++)
		spread_flow(survey, traffic, flow);
	for (uint32_t flow = 0; flow < count; flow++) {
		const struct host *to = &survey->hosts[traffic->to[flow]];
		float worst = 1;

		for (int32_t sw = survey->hosts[flow].sw; sw != to->sw;) {
			uint32_t port =
				graph->switches[sw].first_port +
				next_hop_of_flow(group_hops(survey->groups, sw, to->lid, ports),
						 g_rand_int(traffic->rand));

			worst = MAX(worst, traffic->crowding[port]);
			sw = graph->ports[port].peer;
		}
		sum += 1.0 / worst;
	}
	return sum / count;
}

static double bandwidth(const struct survey *survey, struct permutation *traffic)
{
	if (survey->groups)
		return adaptive_bandwidth(survey, traffic);

	uint32_t count = survey->quality->workers;
	float *crowding = traffic->crowding, *worst = traffic->worst;
	double sum = 0;

	list_hops(survey, traffic);

	const struct flow_hop *first = traffic->hops, *end = first + traffic->hop_count;

	memset(crowding, 0, survey->graph->port_count * sizeof(*crowding));
	for (const struct flow_hop *hop = first; hop < end; hop++)
		crowding[hop->port] += traffic->slowness[hop->port];
	for (uint32_t flow = 0; flow < count; flow++)
		worst[flow] = 1;
	for (const struct flow_hop *hop = first; hop < end; hop++)
		worst[hop->flow] = MAX(worst[hop->flow], crowding[hop->port]);
	for (uint32_t flow = 0; flow < count; flow++)
		sum += 1.0 / worst[flow];
	return sum / count;
}

/* The permutations to try, where the full measure takes `rounds`. */
static uint32_t round_count(const struct survey *survey, uint32_t rounds)
{
	uint32_t few = CLAMP(ESTIMATE_FLOWS / survey->quality->workers, 1, ESTIMATE_ROUNDS);

	return survey->roughly ? few : rounds;
}

static void shift(const struct survey *survey, struct permutation *traffic, uint32_t round)
{
	uint32_t count = survey->quality->workers,
		 places = 1 + round * SHIFT_STRIDE % MAX(count - 1, 1);

	for (uint32_t i = 0; i < count; i++)
		traffic->to[i] = (i + places) % count;
}

static double shift_bandwidth(const struct survey *survey, struct permutation *traffic)
{
	uint32_t rounds = round_count(survey, SHIFTS);
	double sum = 0;

	for (uint32_t round = 0; round < rounds; round++) {
		shift(survey, traffic, round);
		sum += bandwidth(survey, traffic);
	}
	return sum / rounds;
}

static double random_bandwidth(const struct survey *survey, struct permutation *traffic)
{
	uint32_t count = survey->quality->workers;
	uint32_t rounds = round_count(survey, RANDOM_FLOWS / count);
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	double sum = 0;

	shift(survey, traffic, round_count(survey, SHIFTS) - 1); /* something to shuffle */
	for (uint32_t round = 0; round < rounds; round++) {
		for (uint32_t i = count - 1; i; i--) {
			uint32_t j = (uint64_t)g_rand_int(rand) * (i + 1) >> 32;
			uint32_t kept = traffic->to[i];

			traffic->to[i] = traffic->to[j];
			traffic->to[j] = kept;
		}
		sum += bandwidth(survey, traffic);
	}
	return sum / rounds;
}

enum { PATTERN_SHIFT, PATTERN_RANDOM, PATTERNS };

static void measure_traffic(void *context, uint32_t pattern)
{
	const struct survey *survey = context;
	const struct graph *graph = survey->graph;
	struct quality *quality = survey->quality;
	g_autofree uint32_t *to = g_new(uint32_t, quality->workers);
	g_autofree float *worst = g_new(float, quality->workers);
	g_autofree float *slowness = g_new0(float, graph->port_count);
	g_autofree float *crowding = g_new(float, graph->port_count);
	g_autofree float *shares = g_new0(float, graph->switch_count);
	g_autofree int32_t *reached = g_new(int32_t, graph->switch_count);
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct permutation traffic = {
		.to = to,
		.worst = worst,
		.hops = g_new(struct flow_hop, quality->workers),
		.room = quality->workers,
		.slowness = slowness,
		.crowding = crowding,
		.shares = shares,
		.reached = reached,
		.rand = rand,
	};

	for (uint32_t port = 0; port < graph->port_count; port++)
		if (graph->ports[port].peer != GRAPH_NONE)
			slowness[port] = (float)quality->line_rate_mbps /
					 (float)MAX(link_usable_mbps(graph->ports[port].mode), 1);
	if (pattern == PATTERN_SHIFT)
		quality->shift_bandwidth = shift_bandwidth(survey, &traffic);
	else
		quality->random_bandwidth = random_bandwidth(survey, &traffic);
	g_free(traffic.hops);
}

static struct quality *measure(const struct graph *graph, const uint8_t *const *tables,
			       bool roughly, const struct port_groups *groups)
{
	struct quality *quality = g_new0(struct quality, 1);
	g_autofree struct host *hosts = g_new(struct host, graph->end_count);
	struct survey survey = { graph, tables, quality, hosts, roughly, groups };

	for (uint32_t port = 0; port < graph->port_count; port++)
		if (graph->ports[port].peer != GRAPH_NONE)
			quality->line_rate_mbps = MAX(quality->line_rate_mbps,
						      link_usable_mbps(graph->ports[port].mode));
	list_hosts(&survey);
	measure_links(&survey);
	quality->shift_bandwidth = quality->random_bandwidth = 1;
	if (quality->workers > 1 && quality->busiest_link)
		parallel_for(PATTERNS, 4UL * (roughly ? ESTIMATE_FLOWS : RANDOM_FLOWS),
			     measure_traffic, &survey);
	return quality;
}

struct quality *quality_new(const struct graph *graph, const uint8_t *const *tables)
{
	return measure(graph, tables, false, NULL);
}

struct quality *quality_estimate(const struct graph *graph, const uint8_t *const *tables)
{
	return measure(graph, tables, true, NULL);
}

struct quality *quality_adaptive(const struct port_groups *groups)
{
	return measure(groups->graph, groups->tables, true, groups);
}

void quality_free(struct quality *quality)
{
	if (!quality)
		return;
	g_free(quality->load);
	g_free(quality);
}

uint64_t quality_link_load(const struct quality *quality, const struct graph *graph, uint32_t port)
{
	return quality->load[port] * quality->line_rate_mbps /
	       MAX(link_usable_mbps(graph->ports[port].mode), 1);
}
