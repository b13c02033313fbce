/*
 * Each engine first fills the tables as if credit loops did not exist, and gives each lane an order
 * of the links that suits such routes. Pairs of switches then pick their lanes, and the routes that
 * fit none are moved.
 */
#include "lanes.h"

#include "assign_lanes.h"
#include "break_cycles.h"
#include "common/balance.h"
#include "dor.h"
#include "spanning_tree.h"
#include "tree/fill.h"
#include "tree/ranks.h"

struct solution *lanes_outline(const struct network *net, unsigned lanes)
{
	struct solution *solution = solution_new(net->graph, METHOD_LANES);

	solution->distances = distances_new(net, NULL);
	solution->routes.lanes = lanes;
	solution->pair_lanes = g_malloc0_n(net->size, net->size);
	return solution;
}

static struct solution *finish(struct solution *solution, struct cdg *cdg, bool success)
{
	cdg_free(cdg);
	if (success)
		return solution;
	solution_unref(solution);
	return NULL;
}

/* What differs between the engines, once they have filled the tables and ordered the lanes. */
struct recipe {
	const bool *preferred; /* for the spanning tree */
	enum lane_preference preference;
	enum break_strategy strategy;
};

static bool make_safe(struct solution *solution, struct cdg *cdg, struct recipe recipe,
		      struct lanes_terms terms)
{
	size_t pairs = (size_t)cdg->net->size * cdg->net->size;

	/* A spanning tree on all lanes changes their orders, so it precedes the assignment. */
	if (terms.escapes)
		solution->upward = spanning_tree_grow(cdg, recipe.preferred, cdg->lanes);
	assign_lanes(solution, cdg, recipe.preference);
	if (!terms.escapes)
		solution->upward = spanning_tree_grow(cdg, recipe.preferred, 1);
	g_assert(solution->upward); /* a tree alone has no cycle */
	fill_further_lids(cdg->net, solution->distances, NULL, solution->tables);
	if (terms.fixed)
		fixed_lanes_apply(terms.fixed, solution);

	struct cycle_breaker *breaker = cycle_breaker_new(solution, cdg);
	bool acyclic = break_cycles(breaker, terms.escapes ? BREAK_BY_ESCAPE : recipe.strategy,
				    terms.fixed);
	uint8_t highest = terms.fixed ? terms.fixed->lanes - 1 : 0;

	cycle_breaker_free(breaker);
	for (size_t pair = 0; pair < pairs; pair++)
		highest = MAX(highest, solution->pair_lanes[pair]);
	solution->routes.lanes = highest + 1;
	solution->escapes = terms.escapes;
	return acyclic;
}

struct solution *lanes_route_grid(const struct network *net, const struct grid *grid,
				  struct lanes_terms terms)
{
	bool perfect = grid->whole && !terms.fixed;
	struct solution *solution = lanes_outline(net, terms.lanes);
	struct cdg *cdg = cdg_new(net, perfect ? dor_lanes_needed(grid) : terms.lanes);
	g_autofree bool *preferred = dor_spanning_tree(grid, net);
	/* Routes over the cable that closes a ring must stay off the spanning tree's lane. */
	enum lane_preference preference =
		dor_lanes_needed(grid) > 1 ? PREFER_NOT_FIRST : PREFER_LOWEST;

	solution_own_tables(solution, NULL);
	dor_fill(grid, net, solution->distances, solution->tables);
	dor_order_lanes(grid, cdg);

	bool acyclic = make_safe(solution, cdg,
				 (struct recipe){ preferred, preference, BREAK_BY_REORDER }, terms);

	if (acyclic && !(perfect && network_is_uniform(net)))
		balance_tables(solution, net, cdg);
	return finish(solution, cdg, acyclic);
}

/*
 * Roots and ties go by GUID, which scatters them as well as any rule and leaves the lanes much the
 * same when cables come and go.
 */
static uint32_t *rank_lane(const struct cdg *cdg, const struct distances *distances, unsigned lane)
{
	uint32_t size = cdg->net->size, root = lane * size / cdg->lanes;
	g_autofree uint32_t *prior = g_new(uint32_t, size);

	for (uint32_t sw = 0; sw < size; sw++)
		prior[sw] = distance_hops(distances, root, sw) * size +
			    (lane % 2 ? size + sw - root : size + root - sw) % size;
	return ranks_new(cdg->net, NULL, prior);
}

/*
 * Each lane goes up and down around a root of its own. Returns the ports that the spanning tree
 * should prefer.
 */
static bool *order_lanes_up_and_down(struct cdg *cdg, const struct distances *distances)
{
	const struct network *net = cdg->net;
	g_autofree uint64_t *keys = g_new0(uint64_t, net->link_count + 1);
	bool *preferred = NULL;

	for (unsigned lane = 0; lane < cdg->lanes; lane++) {
		g_autofree uint32_t *ranks = rank_lane(cdg, distances, lane);

		for (uint32_t sw = 0; sw < net->size; sw++)
			for_each_link (link, net, sw)
				keys[link - net->links] = ranks[link->peer] < ranks[sw] ?
								  net->size - ranks[sw] :
								  net->size + ranks[sw];
		cdg_order_by(cdg, lane, keys);
		preferred = preferred ?: ranks_upward(net, ranks);
	}
	return preferred;
}

struct solution *lanes_route_any(const struct network *net, struct lanes_terms terms)
{
	struct solution *solution = lanes_outline(net, terms.lanes);
	struct cdg *cdg = cdg_new(net, terms.lanes);
	g_autofree bool *preferred = order_lanes_up_and_down(cdg, solution->distances);

	fill_tables(net, solution->distances, NULL, solution->tables);
	balance_tables(solution, net, NULL);

	bool acyclic = make_safe(
		solution, cdg, (struct recipe){ preferred, PREFER_SPREAD, BREAK_BY_DETOUR }, terms);

	if (acyclic)
		balance_tables(solution, net, cdg);
	return finish(solution, cdg, acyclic);
}

struct solution *lanes_complete(struct solution *outline, const struct network *net, bool may_move)
{
	g_autofree uint32_t *ranks = outline->upward ? NULL : ranks_new(net, NULL, NULL);
	g_autofree bool *preferred = g_steal_pointer(&outline->upward) ?: ranks_upward(net, ranks);
	struct cdg *cdg = cdg_new(net, outline->routes.lanes);
	/* With no order yet, every turn counts as going forward. */
	struct cycle_breaker *breaker = cycle_breaker_new(outline, cdg);
	unsigned tree_lanes = outline->escapes ? cdg->lanes : 1;
	bool sound = (may_move || cycle_breaker_is_done(breaker)) && cdg_sort(cdg);

	outline->upward = sound ? spanning_tree_grow(cdg, preferred, tree_lanes) : NULL;
	if (sound && may_move && !outline->upward) {
		/* The routes leave no room for a tree: it goes first, and those in its way move. */
		cycle_breaker_free(breaker);
		cdg_forget_turns(cdg);
		outline->upward = spanning_tree_grow(cdg, preferred, tree_lanes);
		breaker = cycle_breaker_new(outline, cdg);
	}

	enum break_strategy strategy =
		outline->escapes ? BREAK_BY_ESCAPE_IN_REPAIR : BREAK_IN_REPAIR;
	bool acyclic = outline->upward && break_cycles(breaker, strategy, NULL);

	cycle_breaker_free(breaker);
	return finish(outline, cdg, acyclic);
}

struct solution *lanes_repair(const struct network *net, const struct solution *start,
			      const struct graph_diff *change)
{
	const struct graph *graph = net->graph;
	struct solution *solution = lanes_outline(net, start->routes.lanes);
	g_autofree struct fixed_lanes *fixed = fixed_lanes_of(start, graph);

	fixed_lanes_apply(fixed, solution);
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

		spanning_tree_flag(graph, solution->upward, sw,
				   spanning_tree_port(change->before, start->upward, was));
	}
	return lanes_complete(solution, net, true);
}

struct solution *lanes_keep_fixed(const struct network *net, const struct solution *plain,
				  const struct fixed_lanes *fixed)
{
	struct solution *solution = lanes_outline(net, fixed->lanes);

	fixed_lanes_apply(fixed, solution);
	solution_own_tables(solution, plain->routes.tables);
	solution_explain(solution, plain->engine, plain->structure, plain->reason);
	solution->foreign = plain->foreign;
	solution->upward = g_memdup2(plain->upward, net->graph->port_count * sizeof(bool));
	return lanes_complete(solution, net, false);
}
