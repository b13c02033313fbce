/*
 * Routes are free of credit loops if they go forward in an order of the links, one for each lane.
 * The orders and the routes are found together. Draft routes may turn against the order at a price;
 * the order then moves to suit the turns that carry most, pairs of switches move to the lane that
 * suits them, and the price goes up. The final routes keep to the order.
 */
#include "search.h"

#include "channel_order.h"
#include "common/balance.h"
#include "dor.h"
#include "lanes.h"
#include "router.h"
#include "spanning_tree.h"

/* The effort, in links times searches, for the drafts and again for the final routes. */
enum { EFFORT = 6000000, ROUNDS_MIN = 3, ROUNDS_MAX = 8 };

/* Prices are in the router's unit, in which an ordinary hop costs about 2. */
#define LEAST_RISE 8.0F /* in the price of a descent, from the first draft to the last */
#define NEIGHBOUR_SURCHARGE 0.6F
#define OFF_DIMENSION_SURCHARGE 1.0F
#define PROHIBITIVE_SURCHARGE 100.0F
/* The share of a draft's traffic that still counts a round later. */
#define MEMORY 0.5F
/* With a link at so many times the usual load, a grid may be too damaged for dimension order. */
#define BOTTLENECK 4.0F
/* So may a grid of up to this many switches, where a second try costs little. */
enum { SMALL_GRID = 100 };

/*
 * The longer the routes, the harder it is to mend one that does not fit, so two prices go with the
 * square of the usual hops. A grid starts with a good order, which should change only at faults.
 */
static const struct temper {
	float first_descent_price, lane_price;
	float descent_weight; /* in the choice of the order, where a turn that goes forward has 1 */
} on_grid = { 0.15F, 0.025F, 1.5F }, elsewhere = { 0.12F, 0.04F, 3 };

/* The base LIDs at one switch, those of hosts first and in the order of their names. */
struct target {
	uint32_t sw;
	uint16_t *lids;
	unsigned count, hosts;
	unsigned own; /* so many have routes of their own, which the others copy */
};

struct search {
	const struct network *net;
	const struct dor *dor;
	const struct fixed_lanes *fixed;
	struct solution *solution;
	struct cdg *cdg;
	struct router *router;
	struct target *targets; /* by switch */
	uint32_t *sequence;	/* the switches, in the order of their hosts' names */
	uint32_t target_count;
	bool symmetric; /* a whole, uniform grid with lanes for its rings */
	float *wanted;	/* by lane, then turn: the drafts' traffic */
};

static const struct temper *temper_of(const struct search *s)
{
	return s->dor->grid ? &on_grid : &elsewhere;
}

static size_t turn_count(const struct search *s)
{
	return s->cdg->first_turn[s->net->link_count];
}

/* How many times the effort allows a search from every switch. */
static unsigned affordable(const struct network *net)
{
	return EFFORT / ((uint64_t)net->size * net->link_count + 1);
}

static void list_end(struct search *s, const struct graph_end *end, uint32_t *listed)
{
	struct target *target = &s->targets[end->sw];

	if (!target->count) {
		s->sequence[(*listed)++] = target->sw = end->sw;
		target->lids = g_new(uint16_t, s->net->graph->switches[end->sw].port_count + 1);
	}
	target->lids[target->count++] = end->lid;
	target->hosts += end_carries_data(end);
}

/* Returns how many switches have a LID. */
static uint32_t list_targets(struct search *s)
{
	const struct graph *graph = s->net->graph;
	uint32_t listed = 0;

	for (uint32_t h = 0; h < s->net->host_count; h++)
		list_end(s, s->net->hosts[h], &listed);
	for (uint32_t port = 0; port < graph->port_count; port++)
		if (graph->ports[port].end != GRAPH_NONE &&
		    !end_carries_data(&graph->ends[graph->ports[port].end]))
			list_end(s, &graph->ends[graph->ports[port].end], &listed);
	return listed;
}

static void copy_routes(const struct search *s, unsigned from, unsigned to)
{
	const struct graph_end *end = lid_owner(s->net->graph, to);

	for (uint32_t sw = 0; sw < s->net->size; sw++)
		s->solution->tables[sw][to] = s->solution->tables[sw][from];
	s->solution->tables[end->sw][to] = end->sw_port;
}

static unsigned hosts_sharing(const struct target *target, unsigned i)
{
	return (target->hosts + target->own - 1 - i) / target->own;
}

static void carry_target(const struct search *s, const struct target *target, float sign)
{
	for (unsigned i = 0; i < target->own; i++) {
		router_read(s->router, target->lids[i]);
		router_carry(s->router, sign * (float)hosts_sharing(target, i));
	}
}

static uint64_t table_descents(const struct search *s, uint32_t from, unsigned lid)
{
	uint8_t *const *tables = s->solution->tables;
	const struct link *in = network_link(s->net, from, tables[from][lid]), *out;
	uint64_t descents = 0;

	for (; in && (out = network_link(s->net, in->peer, tables[in->peer][lid])); in = out)
		descents = descents_add(descents, s->cdg, in, out);
	return descents;
}

static void count_descents(const struct search *s, uint32_t from, uint32_t to, unsigned *counts)
{
	for (unsigned i = 0; i < s->targets[to].own; i++) {
		uint64_t descents = table_descents(s, from, s->targets[to].lids[i]);

		for (unsigned lane = 0; lane < s->cdg->lanes; lane++)
			counts[lane] += descents_on(descents, lane);
	}
}

/* A pair that may takes the lane on which its routes there and back descend least. */
static void choose_lane(const struct search *s, uint32_t a, uint32_t b)
{
	unsigned counts[ROUTES_MAX_LANES] = { 0 }, first = *pair_lane(s->solution, a, b);
	unsigned best = first;

	if (s->fixed && s->fixed->of_pair[(size_t)a * s->net->size + b] != NOT_FIXED)
		return;
	count_descents(s, a, b, counts);
	count_descents(s, b, a, counts);
	for (unsigned i = 1; i < s->cdg->lanes; i++)
		if (counts[(first + i) % s->cdg->lanes] < counts[best])
			best = (first + i) % s->cdg->lanes;
	*pair_lane(s->solution, a, b) = *pair_lane(s->solution, b, a) = best;
}

/* A switch with no hosts counts a little, so that its routes stay short. */
static float at_least_a_little(float hosts)
{
	return MAX(hosts, 0.1F);
}

static void note_turns(const struct search *s, float hosts)
{
	const struct router *router = s->router;
	size_t lanes = s->cdg->lanes;
	g_autofree float *flows = g_new0(float, lanes * s->net->size);

	for (uint32_t i = 0; i < s->net->size; i++) {
		size_t sw = router->upstream_first[i];
		const struct link *in = router->hops[sw].next;
		const struct link *out = in ? router->hops[in->peer].next : NULL;

		if (!out)
			continue;

		size_t turn = cdg_turn(s->cdg, in, out) - s->cdg->used;
		unsigned forward = cdg_forward(s->cdg, in, out);

		flows[sw * lanes + *pair_lane(s->solution, router->end->sw, sw)] +=
			at_least_a_little(router->senders[sw]) * at_least_a_little(hosts);
		for (size_t lane = 0; lane < lanes; lane++) {
			float flow = flows[sw * lanes + lane];

			if (flow <= 0)
				continue;
			s->wanted[lane * turn_count(s) + turn] +=
				forward >> lane & 1 ? flow : flow * temper_of(s)->descent_weight;
			flows[in->peer * lanes + lane] += flow;
		}
	}
}

/*
 * Steers the next few LIDs away from this one's routes. Neighbouring hosts receive from
 * neighbouring hosts in a shift, and the LIDs of one port should differ.
 */
static void steer_away(struct router *router, float surcharge, float fading)
{
	const struct network *net = router->net;

	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw) {
			uint32_t l = link - net->links;
			float left =
				router->surcharge[l] > 0.01F ? router->surcharge[l] * fading : 0;

			router_surcharge(router, l,
					 left + (link == router->hops[sw].next ? surcharge : 0));
		}
}

/* The symmetry of dimension order serves shifts better than any balance of loads. */
static void steer_by_dimension(const struct search *s, uint32_t target)
{
	const struct grid *grid = s->dor->grid;
	float surcharge = s->symmetric ? PROHIBITIVE_SURCHARGE : OFF_DIMENSION_SURCHARGE;

	for (uint32_t sw = 0; sw < s->net->size; sw++) {
		int heading = dor_heading(grid, sw, target);

		for (uint32_t l = s->net->first_link[sw]; l < s->net->first_link[sw + 1]; l++)
			router_surcharge(s->router, l,
					 grid->headings[l] == heading ? 0 : surcharge);
	}
}

/* Routes a switch's LIDs anew, up to `most` of them by a search of their own. */
static bool route_target(const struct search *s, struct target *target, unsigned most)
{
	struct router *router = s->router;

	carry_target(s, target, -1);
	if (s->dor->grid)
		steer_by_dimension(s, target->sw);
	target->own = CLAMP(target->hosts, 1, most);
	for (unsigned i = 0; i < target->own; i++) {
		router_begin(router, target->lids[i]);
		if (!router_complete(router))
			return false;
		router_carry(router, (float)hosts_sharing(target, i));
		if (!s->dor->grid && most > 1)
			steer_away(router, NEIGHBOUR_SURCHARGE, 1 - 1 / (float)MAX(target->own, 2));
		if (s->wanted)
			note_turns(s, (float)hosts_sharing(target, i));
	}
	return true;
}

static bool route_all(const struct search *s, unsigned most)
{
	for (uint32_t i = 0; i < s->target_count; i++)
		if (!route_target(s, &s->targets[s->sequence[i]], most))
			return false;
	return true;
}

static void negotiate(struct search *s)
{
	unsigned rounds = CLAMP(affordable(s->net), ROUNDS_MIN, ROUNDS_MAX);
	size_t count = turn_count(s) * s->cdg->lanes;
	float scale = s->router->usual_hops * s->router->usual_hops;
	float first = temper_of(s)->first_descent_price * scale;
	float rise = MAX(LEAST_RISE, first);

	s->router->lane_price = s->cdg->lanes > 1 ? temper_of(s)->lane_price * scale : 0;
	s->wanted = g_new0(float, count + 1);
	for (unsigned round = 0; round < rounds; round++) {
		float stage = (float)round / (float)(rounds - 1);

		s->router->descent_price = first + rise * stage * stage;
		route_all(s, s->dor->grid ? 1 : MAX(affordable(s->net) / rounds, 1));
		for (unsigned lane = 0; lane < s->cdg->lanes; lane++)
			order_by_sifting(s->cdg, lane, s->wanted + lane * turn_count(s));
		for (uint32_t a = 0; s->cdg->lanes > 1 && a < s->net->size; a++)
			for (uint32_t b = 0; b < a; b++)
				choose_lane(s, a, b);
		for (size_t i = 0; i < count; i++)
			s->wanted[i] *= MEMORY;
	}
	s->router->descent_price = 0;
	g_clear_pointer(&s->wanted, g_free);
}

/* False if some route fits nowhere. */
static bool route_in_order(const struct search *s)
{
	if (!route_all(s, MAX(affordable(s->net), 1)))
		return false;
	for (const struct target *t = s->targets; t < s->targets + s->net->size; t++)
		for (unsigned i = t->own; i < t->count; i++)
			copy_routes(s, t->lids[i % t->own], t->lids[i]);
	for (const struct graph_end *end = s->net->graph->ends;
	     end < s->net->graph->ends + s->net->graph->end_count; end++)
		for (unsigned i = 1; end->sw != GRAPH_NONE && i < 1U << end->lmc; i++)
			copy_routes(s, end->lid, end->lid + i);
	return true;
}

/* With LMC, each LID of a port is steered away from those before it. */
static void route_further_lids(const struct search *s, const struct graph_end *end)
{
	router_read(s->router, end->lid);
	for (unsigned lid = end->lid + 1; lid < end->lid + (1U << end->lmc); lid++) {
		steer_away(s->router, 1, lid == end->lid + 1U ? 0 : 1);
		router_begin(s->router, lid);
		if (!router_complete(s->router))
			copy_routes(s, lid - 1, lid);
	}
}

/* Sets the first orders and lanes, and grows the spanning tree. */
static void begin(struct search *s, const struct dor *dor)
{
	struct solution *solution = s->solution;
	g_autofree bool *preferred =
		dor->grid ? dor_order(dor, s->cdg) : order_up_and_down(s->cdg, solution->distances);

	solution->escapes = dor->escapes || dor->lanes == 1;
	solution->upward = spanning_tree_grow(s->cdg, preferred, dor->escapes ? dor->lanes : 1);
	g_assert(solution->upward); /* a tree alone has no cycle */
	solution_own_tables(solution, NULL);
	for (uint32_t a = 0; a < s->net->size; a++) {
		for (uint32_t b = 0; dor->lanes > 1 && b < a; b++)
			*pair_lane(solution, a, b) = *pair_lane(solution, b, a) =
				dor->grid ? dor_lane(dor, a, b) : (a + b) % dor->lanes;
	}
	if (s->fixed)
		fixed_lanes_apply(s->fixed, solution);
}

static void finish(const struct search *s)
{
	uint8_t highest = s->fixed ? s->fixed->lanes - 1 : 0;

	if (!s->symmetric)
		balance_tables(s->solution, s->net, s->cdg);
	for (uint32_t h = 0; h < s->net->host_count; h++)
		if (s->net->hosts[h]->lmc)
			route_further_lids(s, s->net->hosts[h]);
	for (size_t pair = 0; pair < (size_t)s->net->size * s->net->size; pair++)
		highest = MAX(highest, s->solution->pair_lanes[pair]);
	s->solution->routes.lanes = highest + 1;
}

static float find_peak(const struct router *router)
{
	float peak = 0;

	for (uint32_t l = 0; l < router->net->link_count; l++)
		peak = MAX(peak, router->load[l] * router->net->links[l].cost);
	return peak / router->usual_load;
}

/*
 * With no escapes the first orders must do as they are, or the result is NULL. `peak` is set to
 * the busiest link's load over the usual one.
 */
static struct solution *attempt(const struct network *net, const struct dor *dor,
				const struct fixed_lanes *fixed, float *peak)
{
	g_autofree struct target *targets = g_new0(struct target, net->size);
	g_autofree uint32_t *sequence = g_new0(uint32_t, net->size);
	struct search s = { net,
			    dor,
			    fixed,
			    lanes_outline(net, dor->lanes),
			    cdg_new(net, dor->lanes),
			    .targets = targets,
			    .sequence = sequence };

	s.symmetric = !dor->escapes && network_is_uniform(net) &&
		      (dor->lanes > 1 || dor_lanes_needed(dor->grid) == 1);
	s.target_count = list_targets(&s);
	begin(&s, dor);
	s.router = router_new(s.solution, s.cdg);
	if (dor->escapes)
		negotiate(&s);
	if (route_in_order(&s))
		finish(&s);
	else
		g_clear_pointer(&s.solution, solution_unref);
	for (uint32_t sw = 0; sw < net->size; sw++)
		g_free(targets[sw].lids);
	*peak = find_peak(s.router);
	router_free(s.router);
	cdg_free(s.cdg);
	return s.solution;
}

/* Takes both. Dimension order gets the benefit of a doubt, as it is kinder to shifts. */
static struct solution *better_of(struct solution *by_dimension, struct solution *other)
{
	bool worse = solution_is_worse(by_dimension, other, (struct tolerance){ 0.93, 0.9, 2 });

	solution_unref(worse ? by_dimension : other);
	return worse ? other : by_dimension;
}

struct solution *search_routes(const struct network *net, const struct grid *grid, unsigned lanes,
			       const struct fixed_lanes *fixed)
{
	struct solution *solution = NULL;
	float peak;

	if (grid && grid->whole) {
		unsigned enough = MAX(MIN(lanes, dor_lanes_needed(grid)), fixed ? fixed->lanes : 1);

		solution = attempt(net, &(struct dor){ grid, enough, false }, fixed, &peak);
	}
	if (solution)
		return solution;
	solution = attempt(net, &(struct dor){ grid, lanes, true }, fixed, &peak);
	if (!grid || (peak < BOTTLENECK && net->size > SMALL_GRID))
		return solution;
	return better_of(solution, attempt(net, &(struct dor){ NULL, lanes, true }, fixed, &peak));
}
