/*
 * Local search. For one destination at a time, each switch that carries traffic to it moves to the
 * choice that serves two kinds of traffic best. In random permutations that is the route with the
 * fewest pairs on it, those with the same destination aside: they never flow at the same time. In
 * shifts it is known exactly which flows meet. Last, routes are taken off the busiest links alone.
 */
#include "refine.h"

/* Costs are counted in flows met. This is what line rate in a shift is worth in that unit. */
#define SHIFT_WORTH 1.25F
/* A flow is sure to slow down the others on a link only when they are about this many. */
#define SHIFT_CROWD 12.0F
#define OVERLOAD_WEIGHT 100.0F
#define LEAST_GAIN 0.001F
/* A round brings the busiest link down to this share of its load, but not below the usual one. */
#define PEAK_SHARE 0.75F
enum { UNUSUAL_SHARE = 30, STRIPED_UNUSUAL_SHARE = 5 }; /* one link in so many is above that */

/* The effort, by entries (switches times workers) or by workers. */
enum {
	ENTRIES_MAX = 8000000,
	ENTRIES_PER_SEARCH = 50000, /* shared among the rounds */
	ROUNDS_MAX = 4,
	PEAK_ROUNDS = 2,
	/* With no stripes to start from, a round is worth more. */
	UNSTRIPED_ENTRIES_MAX = 1000000,
	SHIFT_WORKERS_MAX = 2048,
	STRIPED_SHIFT_WORKERS_MAX = 200,
};

struct search {
	const struct net *net;
	const struct solution *solution;
	const struct dag *dag;
	int32_t *load;	 /* by link: pairs of workers */
	uint8_t *shifts; /* by link, then shift: flows, modulo 256; NULL when not followed */
	float limit;	 /* for a link's load times its cost */
	float worth[UINT8_MAX + 1], harm[UINT8_MAX + 1]; /* in a shift, by the flows met */
	uint32_t *first_worker, *workers; /* places in the order of names, by switch */

	/* The destination in hand; the rest is by switch. */
	uint32_t host, target;
	uint16_t lid;
	const struct link **next;
	int32_t *flow;	/* the workers whose route passes it */
	uint8_t *lanes; /* at least the lanes of the routes that pass it */

	/* The shifts in which the workers behind the switch in hand send to that destination. */
	uint32_t *moving, moving_count;
	uint32_t *stack;
	uint8_t *crowds; /* for each, the most flows met on one link */
};

static size_t index_of(const struct search *search, const struct link *link)
{
	return link - search->net->links;
}

static void add_lanes(struct search *search, uint32_t sw, unsigned lanes)
{
	for (; sw != search->target && lanes & ~search->lanes[sw]; sw = search->next[sw]->peer)
		search->lanes[sw] |= lanes;
}

static void take_destination(struct search *search, uint32_t host)
{
	const struct net *net = search->net;
	const uint8_t *pair_lanes = search->solution->pair_lanes;

	search->host = host;
	search->target = net->hosts[host]->sw;
	search->lid = net->hosts[host]->lid;
	for (uint32_t sw = 0; sw < net->size; sw++) {
		search->next[sw] = net_link(net, sw, search->solution->tables[sw][search->lid]);
		search->flow[sw] = 0;
		search->lanes[sw] = 0;
	}
	for (uint32_t sw = 0; sw < net->size; sw++) {
		int32_t workers = (int32_t)net->workers[sw];

		for (uint32_t at = sw; workers && at != search->target; at = search->next[at]->peer)
			search->flow[at] += workers;
		if (search->dag)
			add_lanes(search, sw,
				  1U << pair_lanes[(size_t)search->target * net->size + sw]);
	}
}

static void list_own_shifts(struct search *search, uint32_t sw)
{
	for (uint32_t i = search->first_worker[sw]; i < search->first_worker[sw + 1]; i++) {
		uint32_t from = search->workers[i];

		search->moving[search->moving_count++] =
			search->host - from + (from > search->host ? search->net->worker_count : 0);
	}
}

static void list_moving_shifts(struct search *search, uint32_t from)
{
	const struct net *net = search->net;

	search->moving_count = 0;
	search->stack[0] = from;
	for (uint32_t depth = !!search->shifts; depth;) {
		uint32_t sw = search->stack[--depth];

		list_own_shifts(search, sw);
		if (search->flow[sw] == (int32_t)net->workers[sw])
			continue;
		for_each_link (link, net, sw)
			if (search->next[link->peer] == &net->links[link->back])
				search->stack[depth++] = link->peer;
	}
}

static uint8_t *shifts_on(const struct search *search, const struct link *link)
{
	return search->shifts + index_of(search, link) * search->net->worker_count;
}

static void add_shifts(const struct search *search, uint32_t sw, int sign)
{
	const uint32_t *moving = search->moving, count = search->moving_count;

	for (const struct link *link = search->next[sw]; count && link;
	     link = search->next[link->peer]) {
		uint8_t *flows = shifts_on(search, link);

		for (uint32_t i = 0; i < count; i++)
			flows[moving[i]] += sign;
	}
}

static void add_flow(struct search *search, uint32_t sw, int32_t flow)
{
	add_shifts(search, sw, flow < 0 ? -1 : 1);
	for (; sw != search->target; sw = search->next[sw]->peer) {
		search->flow[sw] += flow;
		search->load[index_of(search, search->next[sw])] += flow;
	}
}

/* The costs are for each flow that moves, and are taken with those flows off their route. */
static float random_cost(const struct search *search, const struct link *link, int32_t flow)
{
	float workers = (float)search->net->worker_count, pairs = 0;

	for (int32_t same = 0; link;
	     same = search->flow[link->peer], link = search->next[link->peer]) {
		int32_t load = search->load[index_of(search, link)];
		float excess = (float)(load + flow) * link->cost - search->limit;

		pairs += (float)(load - same) * link->cost + (link->cost - 1) * workers;
		pairs += excess > 0 ? OVERLOAD_WEIGHT * excess : 0;
	}
	return pairs / workers;
}

static float shift_cost(const struct search *search, const struct link *link)
{
	const uint32_t *moving = search->moving, count = search->moving_count;
	uint8_t *restrict crowds = memset(search->crowds, 0, count);
	float cost = 0;

	if (!count)
		return 0;
	for (; link; link = search->next[link->peer]) {
		const uint8_t *flows = shifts_on(search, link);

		for (uint32_t i = 0; i < count; i++) {
			crowds[i] = MAX(crowds[i], flows[moving[i]]);
			cost += search->harm[flows[moving[i]]];
		}
	}
	for (uint32_t i = 0; i < count; i++)
		cost += search->worth[0] - search->worth[crowds[i]];
	return cost / (float)count;
}

static bool is_safe(const struct search *search, uint32_t sw, const struct link *first)
{
	const struct link *links = search->net->links;

	for (const struct link *in = first, *out; (out = search->next[in->peer]); in = out)
		if (in->peer == sw || search->lanes[sw] & ~dag_forward(search->dag, in, out))
			return false;
	for_each_link (link, search->net, sw)
		if (search->next[link->peer] == &links[link->back] &&
		    search->lanes[link->peer] &
			    ~dag_forward(search->dag, &links[link->back], first))
			return false;
	return true;
}

/* The other links that it may take. With lanes, any that is safe and leads no further away. */
static unsigned list_choices(const struct search *search, uint32_t sw, const struct link **choices)
{
	const struct reach *reach = search->solution->reach;
	const uint16_t *keys = reach_row(reach, search->target);
	unsigned count = 0;

	for_each_link (link, search->net, sw)
		if (link != search->next[sw] &&
		    (search->dag ? keys[link->peer] <= keys[sw] && is_safe(search, sw, link) :
				   reach_leads(reach, sw, link, search->target)))
			choices[count++] = link;
	return count;
}

static void improve_entry(struct search *search, uint32_t sw)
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

static bool is_overloaded(const struct search *search, uint32_t sw)
{
	for (const struct link *link = search->next[sw]; link; link = search->next[link->peer])
		if ((float)search->load[index_of(search, link)] * link->cost > search->limit)
			return true;
	return false;
}

static void improve(struct search *search, bool all)
{
	for (uint32_t host = 0; host < search->net->worker_count; host++) {
		take_destination(search, host);
		for (uint32_t sw = 0; sw < search->net->size; sw++)
			if (search->flow[sw] && (all || is_overloaded(search, sw)))
				improve_entry(search, sw);
	}
}

static void count_loads(struct search *search)
{
	const struct net *net = search->net;

	for (uint32_t host = 0; host < net->worker_count; host++) {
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

/* Well below the busiest link, but above the usual ones. False if no link stands out. */
static bool set_limit(struct search *search)
{
	uint32_t count = search->net->link_count;
	uint32_t unusual_share = search->solution->levels ? STRIPED_UNUSUAL_SHARE : UNUSUAL_SHARE;
	g_autofree float *loads = g_new0(float, count);

	for (uint32_t l = 0; l < count; l++)
		loads[l] = (float)search->load[l] * search->net->links[l].cost;
	qsort(loads, count, sizeof(*loads), compare_loads);

	float usual = loads[count - 1 - count / unusual_share];

	search->limit = MAX(loads[count - 1] * PEAK_SHARE, usual);
	return search->limit < loads[count - 1];
}

static void follow_shifts(struct search *search)
{
	const struct net *net = search->net;

	search->shifts = g_malloc0_n(net->link_count, net->worker_count);
	search->first_worker = g_new0(uint32_t, net->size + 1);
	search->workers = g_new0(uint32_t, net->worker_count);
	for (uint32_t sw = 0, sum = 0; sw <= net->size; sw++)
		search->first_worker[sw] = sum += net->workers[sw];
	for (uint32_t host = net->worker_count; host--;)
		search->workers[--search->first_worker[net->hosts[host]->sw]] = host;
	for (unsigned met = 0; met <= UINT8_MAX; met++) {
		search->worth[met] = SHIFT_WORTH / (float)(met + 1);
		search->harm[met] = search->worth[met] * MIN(1, (float)met / SHIFT_CROWD);
	}
}

static void run(struct search *search, uint64_t entries)
{
	bool striped = search->solution->levels;
	unsigned rounds = MIN(ROUNDS_MAX, ENTRIES_PER_SEARCH / entries);

	if (!striped && entries <= UNSTRIPED_ENTRIES_MAX)
		rounds = MAX(rounds, 1);
	if (rounds &&
	    search->net->worker_count <= (striped ? STRIPED_SHIFT_WORKERS_MAX : SHIFT_WORKERS_MAX))
		follow_shifts(search);
	count_loads(search);
	for (unsigned round = 0; round < rounds; round++)
		improve(search, true);
	/* Until lanes are settled, routes are still to move. */
	if (!search->dag && search->solution->method == METHOD_LANES)
		return;
	for (unsigned round = 0; round < PEAK_ROUNDS && set_limit(search); round++)
		improve(search, false);
}

void refine_tables(struct solution *solution, const struct net *net, const struct dag *dag)
{
	uint64_t entries = (uint64_t)net->size * net->worker_count;

	if (entries > ENTRIES_MAX || net->worker_count < 2 || !net->link_count)
		return;

	struct search search = {
		.net = net,
		.solution = solution,
		.dag = dag,
		.load = g_new0(int32_t, net->link_count),
		.limit = G_MAXFLOAT,
		.next = g_new0(const struct link *, net->size),
		.flow = g_new0(int32_t, net->size),
		.lanes = g_new0(uint8_t, net->size),
		.moving = g_new(uint32_t, net->worker_count),
		.stack = g_new(uint32_t, net->size),
		.crowds = g_new(uint8_t, net->worker_count),
	};

	run(&search, entries);
	g_free(search.load);
	g_free(search.shifts);
	g_free(search.first_worker);
	g_free(search.workers);
	g_free(search.next);
	g_free(search.flow);
	g_free(search.lanes);
	g_free(search.moving);
	g_free(search.stack);
	g_free(search.crowds);
}
