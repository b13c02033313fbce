/*
 * Local search. For one destination at a time, each switch that carries traffic to it moves to the
 * next hop that is cheapest for two traffic patterns. For random permutations the cost is the
 * number of pairs that share the route, leaving out those with the same destination, which never
 * send at the same time. For shift permutations it is known exactly which flows share a link. Last
 * rounds move routes off the busiest links only, first those that lose least by it.
 */
#include "balance.h"

#include <math.h>

/* The unit of cost is one flow that shares a link. */
#define LEAST_GAIN 0.001F
/* For each pair that a link has above the limit, in the first and the last round against peaks. */
#define FIRST_OVERLOAD_WEIGHT 0.1F
#define LAST_OVERLOAD_WEIGHT 100.0F

/* Limits on the effort. Entries are switches times compute nodes. */
enum { ENTRIES_MAX = 8000000, ROUNDS_MAX = 4, PEAK_ROUNDS_MIN = 2, PEAK_ROUNDS_MAX = 10 };
enum { ENTRIES_PER_PEAK_SEARCH = 200000 };

struct tuning {
	float shift_worth; /* of line rate in a shift */
	float shift_crowd; /* a flow is sure to slow down so many others on a link */
	float peak_share;  /* the busiest link is brought down to this share of its load, */
	unsigned unusual;  /* but not below the load that one link in so many exceeds */
	uint32_t entries_per_search; /* shared among the rounds */
	uint32_t entries_for_one_round;
	uint32_t shift_counts_max; /* links times compute nodes */
};

/*
 * A tree starts from D-mod-K, so a round gains little, and each route that leaves a peak disturbs
 * the pattern. Routes that one lane has lengthened have more choices, which cost random traffic
 * little.
 */
static const struct tuning on_tree = { 2, 2, 0.85F, 5, 50000, 50000, 2000000 };
static const struct tuning on_one_lane = { 3.25F, 12, 0.6F, 30, 200000, 1000000, 10000000 };
static const struct tuning elsewhere = { 1, 12, 0.6F, 30, 200000, 1000000, 10000000 };

/*
 * The flows on one link in one shift. The low byte counts them, modulo 256. The high byte sums
 * their destinations, which tells whether the next link has the same flows.
 */
typedef uint16_t crowd;

struct balancer {
	const struct network *net;
	const struct solution *solution;
	const struct cdg *cdg;
	const struct tuning *tuning;
	int32_t *load; /* by link: pairs of compute nodes */
	crowd *shifts; /* by link, then shift; NULL when not followed */
	float limit;   /* for a link's load times its cost */
	float overload_weight;
	float worth[UINT8_MAX + 1], penalty[UINT8_MAX + 1]; /* in a shift, by the flows met */
	uint32_t *first_compute, *compute_nodes; /* places in the order of names, by switch */

	/* The current destination; the arrays are by switch. */
	uint32_t host, target;
	uint16_t lid;
	const struct link **next;
	int32_t *flow;	/* the compute nodes whose route passes it */
	uint8_t *lanes; /* at least the lanes of the routes that pass it */

	/* The shifts in which the senders routed through the current switch send to it. */
	uint32_t *moving, moving_count;
	uint32_t *stack;
	uint8_t *most_met; /* for each, the most flows met on one link */
};

static size_t index_of(const struct balancer *search, const struct link *link)
{
	return link - search->net->links;
}

static void add_lanes(struct balancer *search, uint32_t sw, unsigned lanes)
{
	for (; sw != search->target && lanes & ~search->lanes[sw]; sw = search->next[sw]->peer)
		search->lanes[sw] |= lanes;
}

static void take_destination(struct balancer *search, uint32_t host)
{
	const struct network *net = search->net;
	const uint8_t *pair_lanes = search->solution->pair_lanes;

	search->host = host;
	search->target = net->hosts[host]->sw;
	search->lid = net->hosts[host]->lid;
	for (uint32_t sw = 0; sw < net->size; sw++) {
		search->next[sw] = network_link(net, sw, search->solution->tables[sw][search->lid]);
		search->flow[sw] = 0;
		search->lanes[sw] = 0;
	}
	for (uint32_t sw = 0; sw < net->size; sw++) {
		int32_t compute_nodes = (int32_t)net->compute_nodes[sw];

		for (uint32_t at = sw; compute_nodes && at != search->target;
		     at = search->next[at]->peer)
			search->flow[at] += compute_nodes;
		if (search->cdg)
			add_lanes(search, sw,
				  1U << pair_lanes[(size_t)search->target * net->size + sw]);
	}
}

static void list_own_shifts(struct balancer *search, uint32_t sw)
{
	for (uint32_t i = search->first_compute[sw]; i < search->first_compute[sw + 1]; i++) {
		uint32_t from = search->compute_nodes[i];

		search->moving[search->moving_count++] =
			search->host - from +
			(from > search->host ? search->net->compute_count : 0);
	}
}

static void list_moving_shifts(struct balancer *search, uint32_t from)
{
	const struct network *net = search->net;

	search->moving_count = 0;
	search->stack[0] = from;
	for (uint32_t depth = !!search->shifts; depth;) {
		uint32_t sw = search->stack[--depth];

		list_own_shifts(search, sw);
		if (search->flow[sw] == (int32_t)net->compute_nodes[sw])
			continue;
		for_each_link (link, net, sw)
			if (search->next[link->peer] == &net->links[link->back])
				search->stack[depth++] = link->peer;
	}
}

static crowd *shifts_on(const struct balancer *search, const struct link *link)
{
	return search->shifts + index_of(search, link) * search->net->compute_count;
}

static void add_shifts(const struct balancer *search, uint32_t sw, int sign)
{
	const uint32_t *moving = search->moving, count = search->moving_count;
	crowd change = sign * (crowd)(search->host << 8 | 1);

	for (const struct link *link = search->next[sw]; count && link;
	     link = search->next[link->peer]) {
		crowd *crowds = shifts_on(search, link);

		for (uint32_t i = 0; i < count; i++)
			crowds[moving[i]] += change;
	}
}

static void add_flow(struct balancer *search, uint32_t sw, int32_t flow)
{
	add_shifts(search, sw, flow < 0 ? -1 : 1);
	for (; sw != search->target; sw = search->next[sw]->peer) {
		search->flow[sw] += flow;
		search->load[index_of(search, search->next[sw])] += flow;
	}
}

/* The costs are for each flow that moves, and are taken with those flows off their route. */
static float random_cost(const struct balancer *search, const struct link *link, int32_t flow)
{
	float compute_nodes = (float)search->net->compute_count, pairs = 0;

	for (int32_t same = 0; link;
	     same = search->flow[link->peer], link = search->next[link->peer]) {
		int32_t load = search->load[index_of(search, link)];
		float excess = (float)(load + flow) * link->cost - search->limit;

		pairs += (float)(load - same) * link->cost + (link->cost - 1) * compute_nodes;
		pairs += excess > 0 ? search->overload_weight * excess : 0;
	}
	return pairs / compute_nodes;
}

/* The loss to the moving flows and to those that they meet. Flows met again at once count once. */
static float shift_cost(const struct balancer *search, const struct link *link)
{
	const uint32_t *moving = search->moving, count = search->moving_count;
	uint8_t *restrict most_met = memset(search->most_met, 0, count);
	float cost = 0;

	if (!count)
		return 0;
	for (const crowd *before = NULL; link; link = search->next[link->peer]) {
		const crowd *crowds = shifts_on(search, link);

		for (uint32_t i = 0; i < count; i++) {
			uint8_t met = crowds[moving[i]];
			bool is_new = !before || before[moving[i]] != crowds[moving[i]];

			most_met[i] = MAX(most_met[i], met);
			cost += search->penalty[is_new * met];
		}
		before = crowds;
	}
	for (uint32_t i = 0; i < count; i++)
		cost += search->worth[0] - search->worth[most_met[i]];
	return cost / (float)count;
}

static bool is_safe(const struct balancer *search, uint32_t sw, const struct link *first)
{
	const struct link *links = search->net->links;

	for (const struct link *in = first, *out; (out = search->next[in->peer]); in = out)
		if (in->peer == sw || search->lanes[sw] & ~cdg_forward(search->cdg, in, out))
			return false;
	for_each_link (link, search->net, sw)
		if (search->next[link->peer] == &links[link->back] &&
		    search->lanes[link->peer] &
			    ~cdg_forward(search->cdg, &links[link->back], first))
			return false;
	return true;
}

/* The other links that it may take. With lanes, any that is safe and leads no further away. */
static unsigned list_choices(const struct balancer *search, uint32_t sw,
			     const struct link **choices)
{
	const struct distances *distances = search->solution->distances;
	const uint16_t *keys = distance_row(distances, search->target);
	unsigned count = 0;

	for_each_link (link, search->net, sw)
		if (link != search->next[sw] &&
		    (search->cdg ? keys[link->peer] <= keys[sw] && is_safe(search, sw, link) :
				   leads_closer(distances, sw, link, search->target)))
			choices[count++] = link;
	return count;
}

static void improve_entry(struct balancer *search, uint32_t sw)
{
	const struct link *choices[PORT_LIMIT], *best = search->next[sw];
	unsigned count = list_choices(search, sw, choices);
	int32_t flow = search->flow[sw];

	if (!count)
		return;
	list_moving_shifts(search, sw);
	add_flow(search, sw, -flow);

	float least = random_cost(search, best, flow) + shift_cost(search, best) - LEAST_GAIN;

	for (unsigned i = 0; i < count; i++) {
		float cost = random_cost(search, choices[i], flow);

		cost += cost < least ? shift_cost(search, choices[i]) : 0;
		if (cost < least) {
			least = cost;
			best = choices[i];
		}
	}
	search->next[sw] = best;
	search->solution->tables[sw][search->lid] = best->port;
	add_flow(search, sw, flow);
	add_lanes(search, best->peer, search->lanes[sw]);
}

static bool is_over_limit(const struct balancer *search, const struct link *link)
{
	return (float)search->load[index_of(search, link)] * link->cost > search->limit;
}

static bool is_overloaded(const struct balancer *search, uint32_t sw)
{
	for (const struct link *link = search->next[sw]; link; link = search->next[link->peer])
		if (is_over_limit(search, link))
			return true;
	return false;
}

static void improve(struct balancer *search, bool all)
{
	for (uint32_t host = 0; host < search->net->compute_count; host++) {
		take_destination(search, host);
		for (uint32_t sw = 0; sw < search->net->size; sw++)
			if (search->flow[sw] && (all || is_overloaded(search, sw)))
				improve_entry(search, sw);
	}
}

static void count_loads(struct balancer *search)
{
	const struct network *net = search->net;

	for (uint32_t host = 0; host < net->compute_count; host++) {
		take_destination(search, host);
		for (uint32_t sw = 0; sw < net->size; sw++) {
			if (!search->flow[sw])
				continue;
			search->load[index_of(search, search->next[sw])] += search->flow[sw];
			search->moving_count = 0;
			if (search->shifts)
				list_own_shifts(search, sw);
			add_shifts(search, sw, 1);
		}
	}
}

static int compare_loads(const void *a, const void *b)
{
	float x = *(const float *)a, y = *(const float *)b;

	return (x > y) - (x < y);
}

/* Well below the busiest link, but above the usual ones. */
static float choose_limit(const struct balancer *search)
{
	uint32_t count = search->net->link_count;
	g_autofree float *loads = g_new0(float, count);

	for (uint32_t l = 0; l < count; l++)
		loads[l] = (float)search->load[l] * search->net->links[l].cost;
	qsort(loads, count, sizeof(*loads), compare_loads);
	return MAX(loads[count - 1] * search->tuning->peak_share,
		   loads[count - 1 - count / search->tuning->unusual]);
}

static bool has_overload(const struct balancer *search)
{
	for (uint32_t l = 0; l < search->net->link_count; l++)
		if (is_over_limit(search, &search->net->links[l]))
			return true;
	return false;
}

static void lower_peaks(struct balancer *search, uint64_t entries)
{
	unsigned rounds =
		CLAMP(ENTRIES_PER_PEAK_SEARCH / entries, PEAK_ROUNDS_MIN, PEAK_ROUNDS_MAX);
	float rise = powf(LAST_OVERLOAD_WEIGHT / FIRST_OVERLOAD_WEIGHT, 1 / (float)(rounds - 1));

	search->limit = choose_limit(search);
	search->overload_weight = FIRST_OVERLOAD_WEIGHT;
	for (unsigned round = 0; round < rounds && has_overload(search); round++) {
		improve(search, false);
		search->overload_weight *= rise;
	}
}

static void follow_shifts(struct balancer *search)
{
	const struct network *net = search->net;
	const struct tuning *tuning = search->tuning;

	search->shifts = g_new0(crowd, (size_t)net->link_count * net->compute_count);
	search->first_compute = g_new0(uint32_t, net->size + 1);
	search->compute_nodes = g_new0(uint32_t, net->compute_count);
	for (uint32_t sw = 0, sum = 0; sw <= net->size; sw++)
		search->first_compute[sw] = sum += net->compute_nodes[sw];
	for (uint32_t host = net->compute_count; host--;)
		search->compute_nodes[--search->first_compute[net->hosts[host]->sw]] = host;
	for (unsigned met = 0; met <= UINT8_MAX; met++) {
		search->worth[met] = tuning->shift_worth / (float)(met + 1);
		search->penalty[met] =
			search->worth[met] * MIN(1, (float)met / tuning->shift_crowd);
	}
}

static void run(struct balancer *search, uint64_t entries)
{
	const struct tuning *tuning = search->tuning;
	unsigned rounds = CLAMP(tuning->entries_per_search / entries,
				entries <= tuning->entries_for_one_round, ROUNDS_MAX);

	if ((uint64_t)search->net->link_count * search->net->compute_count <=
	    tuning->shift_counts_max)
		follow_shifts(search);
	count_loads(search);
	for (unsigned round = 0; round < rounds; round++)
		improve(search, true);
	lower_peaks(search, entries);
}

static const struct tuning *tuning_for(const struct solution *solution, const struct cdg *cdg)
{
	if (solution->levels)
		return &on_tree;
	return cdg && cdg->lanes == 1 ? &on_one_lane : &elsewhere;
}

void balance_tables(struct solution *solution, const struct network *net, const struct cdg *cdg)
{
	uint64_t entries = (uint64_t)net->size * net->compute_count;

	if (entries > ENTRIES_MAX || net->compute_count < 2 || !net->link_count)
		return;

	struct balancer search = {
		.net = net,
		.solution = solution,
		.cdg = cdg,
		.tuning = tuning_for(solution, cdg),
		.load = g_new0(int32_t, net->link_count),
		.limit = G_MAXFLOAT,
		.next = g_new0(const struct link *, net->size),
		.flow = g_new0(int32_t, net->size),
		.lanes = g_new0(uint8_t, net->size),
		.moving = g_new(uint32_t, net->compute_count),
		.stack = g_new(uint32_t, net->size),
		.most_met = g_new(uint8_t, net->compute_count),
	};

	run(&search, entries);
	g_free(search.load);
	g_free(search.shifts);
	g_free(search.first_compute);
	g_free(search.compute_nodes);
	g_free(search.next);
	g_free(search.flow);
	g_free(search.lanes);
	g_free(search.moving);
	g_free(search.stack);
	g_free(search.most_met);
}
