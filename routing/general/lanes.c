/*
 * Routes that exist already have their order read from their turns. The broken ones are then found
 * again inside that graph, whose order changes where it can to admit them.
 */
#include "lanes.h"

#include "router.h"
#include "routing/damage.h"
#include "spanning_tree.h"
#include "tree/ranks.h"

struct solution *lanes_outline(const struct network *net, unsigned lanes)
{
	struct solution *solution = solution_new(net->graph, METHOD_LANES);

	solution->distances = distances_new(net, NULL);
	solution->routes.lanes = lanes;
	solution->pair_lanes = g_malloc0_n(net->size, net->size);
	return solution;
}

static float hosts_at(const struct router *router)
{
	return end_carries_data(router->end) && router->lid == router->end->lid;
}

/* Adds the turns and the loads of all safe routes. Lists the LIDs that have others. */
static struct router *keep_routes(struct solution *solution, struct cdg *cdg, GArray *broken)
{
	const struct graph *graph = cdg->net->graph;
	struct router *router = router_new(solution, cdg);

	router->adds_turns = true;
	for (unsigned lid = 1; lid <= graph->top_lid; lid++) {
		if (lid_switch(graph, lid) == GRAPH_NONE)
			continue;
		if (!router_keep(router, lid))
			g_array_append_val(broken, lid);
		router_carry(router, hosts_at(router));
	}
	return router;
}

static bool repair_routes(struct router *router, const GArray *broken)
{
	for (guint i = 0; i < broken->len; i++) {
		router_keep(router, g_array_index(broken, unsigned, i));
		router_carry(router, -hosts_at(router));
		if (!router_complete(router))
			return false;
		router_carry(router, hosts_at(router));
	}
	return true;
}

/* On lane 0, and on the others too if it fits. */
static bool grow_tree(struct solution *solution, struct cdg *cdg, const bool *preferred)
{
	solution->upward =
		solution->escapes ? spanning_tree_grow(cdg, preferred, cdg->lanes) : NULL;
	if (!solution->upward)
		solution->upward = spanning_tree_grow(cdg, preferred, 1);
	solution->escapes = solution->upward && spanning_tree_add(cdg, solution->upward);
	return solution->upward;
}

struct solution *lanes_complete(struct solution *outline, const struct network *net, bool may_move)
{
	g_autofree uint32_t *ranks = outline->upward ? NULL : ranks_new(net, NULL, NULL);
	g_autofree bool *preferred = g_steal_pointer(&outline->upward) ?: ranks_upward(net, ranks);
	g_autoptr(GArray) broken = g_array_new(false, false, sizeof(unsigned));
	struct cdg *cdg = cdg_new(net, outline->routes.lanes);
	/* With no order yet, every turn counts as going forward. */
	struct router *router = keep_routes(outline, cdg, broken);
	bool sound = (may_move || !broken->len) && cdg_sort(cdg);
	bool done = sound && grow_tree(outline, cdg, preferred) && repair_routes(router, broken);

	if (sound && may_move && !done) {
		/* The routes leave no room: the tree goes first, and those in its way move. */
		cdg_forget_turns(cdg);
		g_free(outline->upward);
		outline->escapes = true;
		grow_tree(outline, cdg, preferred);
		router_free(router);
		router = keep_routes(outline, cdg, g_array_set_size(broken, 0));
		done = repair_routes(router, broken);
	}
	router_free(router);
	cdg_free(cdg);
	if (!done)
		g_clear_pointer(&outline, solution_unref);
	return outline;
}

/* The tables, lanes and spanning tree of `start`, as far as they apply. */
static struct solution *carry_over(const struct network *net, const struct solution *start,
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
	return solution;
}

/* A copy in which the cables that have just been excluded are still in use; NULL if none has. */
static struct graph *before_drains(const struct graph *graph, const struct graph_diff *change)
{
	struct graph *copy = NULL;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			const struct graph_port *old =
				graph_port(change->before, change->was[sw], p);

			if (port_is_usable(graph_port(graph, sw, p)) || !port_is_usable(old) ||
			    !port_kept_cable(graph_port(graph, sw, p), old, change->was))
				continue;
			copy = copy ?: graph_without(graph, NULL, 0);
			graph_port(copy, sw, p)->flags &= ~LINK_EXCLUDED;
		}
	return copy;
}

static void close_drained(struct network *net, struct solution *outline)
{
	const struct graph *graph = outline->routes.graph;

	for (uint32_t sw = 0; sw < net->size; sw++)
		for (uint32_t l = net->first_link[sw]; l < net->first_link[sw + 1]; l++)
			net->links[l].closing =
				!port_is_usable(graph_port(graph, sw, net->links[l].port));
}

/*
 * Traffic goes on over a drained cable until its routes have moved, so the new turns should have no
 * cycle with the old ones over it, nor with the old spanning tree. False if there are no such
 * routes.
 */
static bool drain(struct solution *outline, const struct graph *before)
{
	g_autoptr(GArray) broken = g_array_new(false, false, sizeof(unsigned));
	struct network *net = network_new(before);
	struct cdg *cdg = cdg_new(net, outline->routes.lanes);
	bool escapes = outline->escapes;

	router_free(keep_routes(outline, cdg, broken));

	bool done = cdg_sort(cdg);

	g_free(done ? spanning_tree_grow(cdg, outline->upward, escapes ? cdg->lanes : 1) : NULL);
	close_drained(net, outline);

	struct router *router = keep_routes(outline, cdg, g_array_set_size(broken, 0));

	outline->escapes = false; /* that tree may lead over the cable */
	done = done && repair_routes(router, broken);
	outline->escapes = escapes;
	router_free(router);
	cdg_free(cdg);
	network_free(net);
	return done;
}

struct solution *lanes_repair(const struct network *net, const struct solution *start,
			      const struct graph_diff *change)
{
	struct graph *before = before_drains(net->graph, change);
	struct solution *drained = before ? carry_over(net, start, change) : NULL;

	if (drained && drain(drained, before))
		drained = lanes_complete(drained, net, false);
	else
		g_clear_pointer(&drained, solution_unref);
	if (before)
		graph_unref(before);
	return drained ?: lanes_complete(carry_over(net, start, change), net, true);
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
