/*
 * Each engine first fills the tables as if credit loops did not exist, and gives each lane an order
 * of the links that suits such routes. Pairs of switches then pick their lanes, and the routes that
 * fit none are moved.
 */
#include "lanes.h"

#include "backbone.h"
#include "deal.h"
#include "dor.h"
#include "fill.h"
#include "ranks.h"
#include "refine.h"
#include "settle.h"

struct solution *lanes_outline(const struct net *net, unsigned lanes)
{
	struct solution *solution = solution_new(net->graph, METHOD_LANES);

	solution->reach = reach_new(net, NULL);
	solution->routes.lanes = lanes;
	solution->pair_lanes = g_malloc0_n(net->size, net->size);
	return solution;
}

static struct solution *finish(struct solution *solution, struct dag *dag, bool success)
{
	dag_free(dag);
	if (success)
		return solution;
	solution_unref(solution);
	return NULL;
}

/* What differs between the engines, once they have filled the tables and ordered the lanes. */
struct recipe {
	const bool *wishes; /* for the backbone */
	enum deal_taste taste;
	enum settle_manner manner;
};

static bool make_safe(struct solution *solution, struct dag *dag, struct recipe recipe,
		      struct lanes_terms terms)
{
	size_t pairs = (size_t)dag->net->size * dag->net->size;

	/* A backbone on all lanes changes their orders, which the pairs must know when they pick.
	 */
	if (terms.escapes)
		solution->upward = backbone_grow(dag, recipe.wishes, dag->lanes);
	deal_lanes(solution, dag, recipe.taste);
	if (!terms.escapes)
		solution->upward = backbone_grow(dag, recipe.wishes, 1);
	g_assert(solution->upward); /* a tree alone has no cycle */
	fill_further_lids(dag->net, solution->reach, NULL, solution->tables);
	if (terms.pins)
		pins_apply(terms.pins, solution);

	struct settlement *settlement = settle_begin(solution, dag);
	bool settled = settle_rest(settlement, terms.escapes ? SETTLE_ESCAPING : recipe.manner,
				   terms.pins);
	uint8_t highest = terms.pins ? terms.pins->lanes - 1 : 0;

	settle_end(settlement);
	for (size_t pair = 0; pair < pairs; pair++)
		highest = MAX(highest, solution->pair_lanes[pair]);
	solution->routes.lanes = highest + 1;
	solution->escapes = terms.escapes;
	return settled;
}

struct solution *lanes_route_grid(const struct net *net, const struct grid *grid,
				  struct lanes_terms terms)
{
	bool perfect = grid->whole && !terms.pins;
	struct solution *solution = lanes_outline(net, terms.lanes);
	struct dag *dag = dag_new(net, perfect ? dor_lanes_needed(grid) : terms.lanes);
	g_autofree bool *wishes = dor_backbone_wishes(grid, net);
	/* Routes that use the cable that closes a ring must stay off the lane of the backbone. */
	enum deal_taste taste = dor_lanes_needed(grid) > 1 ? DEAL_SPARE_FIRST : DEAL_LOWEST;

	solution_own_tables(solution, NULL);
	dor_fill(grid, net, solution->reach, solution->tables);
	dor_order_lanes(grid, dag);

	bool settled =
		make_safe(solution, dag, (struct recipe){ wishes, taste, SETTLE_KEEPING }, terms);

	if (settled && !(perfect && net_is_even(net)))
		refine_tables(solution, net, dag);
	return finish(solution, dag, settled);
}

/*
 * Roots and ties go by GUID, which scatters them as well as any rule and leaves the lanes much the
 * same when cables come and go.
 */
static uint32_t *rank_lane(const struct dag *dag, const struct reach *reach, unsigned lane)
{
	uint32_t size = dag->net->size, root = lane * size / dag->lanes;
	g_autofree uint32_t *prior = g_new(uint32_t, size);

	for (uint32_t sw = 0; sw < size; sw++)
		prior[sw] = reach_hops(reach, root, sw) * size +
			    (lane % 2 ? size + sw - root : size + root - sw) % size;
	return ranks_new(dag->net, NULL, prior);
}

/* Each lane goes up and down around a root of its own. Returns the wishes for the backbone. */
static bool *order_lanes_up_and_down(struct dag *dag, const struct reach *reach)
{
	const struct net *net = dag->net;
	g_autofree uint64_t *keys = g_new0(uint64_t, net->link_count + 1);
	bool *wishes = NULL;

	for (unsigned lane = 0; lane < dag->lanes; lane++) {
		g_autofree uint32_t *ranks = rank_lane(dag, reach, lane);

		for (uint32_t sw = 0; sw < net->size; sw++)
			for_each_link (link, net, sw)
				keys[link - net->links] = ranks[link->peer] < ranks[sw] ?
								  net->size - ranks[sw] :
								  net->size + ranks[sw];
		dag_order_by(dag, lane, keys);
		wishes = wishes ?: ranks_upward(net, ranks);
	}
	return wishes;
}

struct solution *lanes_route_any(const struct net *net, struct lanes_terms terms)
{
	struct solution *solution = lanes_outline(net, terms.lanes);
	struct dag *dag = dag_new(net, terms.lanes);
	g_autofree bool *wishes = order_lanes_up_and_down(dag, solution->reach);

	fill_tables(net, solution->reach, NULL, solution->tables);
	refine_tables(solution, net, NULL);

	bool settled = make_safe(solution, dag,
				 (struct recipe){ wishes, DEAL_SPREAD, SETTLE_THRIFTY }, terms);

	if (settled)
		refine_tables(solution, net, dag);
	return finish(solution, dag, settled);
}

struct solution *lanes_complete(struct solution *outline, const struct net *net, bool may_move)
{
	g_autofree uint32_t *ranks = outline->upward ? NULL : ranks_new(net, NULL, NULL);
	g_autofree bool *wishes = g_steal_pointer(&outline->upward) ?: ranks_upward(net, ranks);
	struct dag *dag = dag_new(net, outline->routes.lanes);
	/* With no order yet, every turn counts as going forward. */
	struct settlement *settlement = settle_begin(outline, dag);
	unsigned backbone_lanes = outline->escapes ? dag->lanes : 1;
	bool sound = (may_move || settle_is_complete(settlement)) && dag_sort(dag);

	outline->upward = sound ? backbone_grow(dag, wishes, backbone_lanes) : NULL;
	if (sound && may_move && !outline->upward) {
		/* The routes leave no room for a tree: it goes first, and those in its way move. */
		settle_end(settlement);
		dag_forget_turns(dag);
		outline->upward = backbone_grow(dag, wishes, backbone_lanes);
		settlement = settle_begin(outline, dag);
	}

	enum settle_manner manner = outline->escapes ? SETTLE_ESCAPING_REPAIR : SETTLE_REPAIR;
	bool settled = outline->upward && settle_rest(settlement, manner, NULL);

	settle_end(settlement);
	return finish(outline, dag, settled);
}

struct solution *lanes_repair(const struct net *net, const struct solution *start,
			      const struct change *change)
{
	const struct graph *graph = net->graph;
	struct solution *solution = lanes_outline(net, start->routes.lanes);
	g_autofree struct pins *pins = pins_of(start, graph);

	pins_apply(pins, solution);
	solution->foreign = start->foreign;
	solution->escapes = start->escapes;
	solution->upward = g_new0(bool, graph->port_count);
	for (size_t sw = 0; sw < net->size; sw++) {
		int32_t was = change->was[sw];

		solution->tables[sw] =
			shared_table_new(graph, start->tables[was], change->before->top_lid + 1);
		for (unsigned lid = 0; !change->same_lids && lid < graph_table_size(graph); lid++)
			if (change->new_lids[lid])
				solution->tables[sw][lid] = NO_ROUTE;

		backbone_flag(graph, solution->upward, sw,
			      backbone_port(change->before, start->upward, was));
	}
	return lanes_complete(solution, net, true);
}

struct solution *lanes_carry(const struct net *net, const struct solution *plain,
			     const struct pins *pins)
{
	struct solution *solution = lanes_outline(net, pins->lanes);

	pins_apply(pins, solution);
	solution_own_tables(solution, plain->routes.tables);
	solution_explain(solution, plain->engine, plain->structure, plain->reason);
	solution->foreign = plain->foreign;
	solution->upward = g_memdup2(plain->upward, net->graph->port_count * sizeof(bool));
	return lanes_complete(solution, net, false);
}
