/*
 * Every repair is measured against its home: the routes from before any fault that is still there.
 * A fabric that has lost parts of its home is mended. One that has parts which its home lacked has
 * outgrown it, and starts afresh, since no route would otherwise move onto the new capacity.
 */
#include "repair.h"

#include "lanes.h"
#include "mend.h"
#include "ranks.h"
#include "updown.h"

/* Hosts are fitted in one by one until they are more than one in this many ports, and a few. */
enum { LATE_SHARE = 32, LATE_FEW = 4 };

struct repair {
	const struct graph *graph;
	const struct solution *previous, *home;
	struct change from_previous, from_home;
};

/* Of the same switches, cables and LIDs. */
static struct solution *copy_of(const struct solution *from, const struct graph *graph)
{
	struct solution *copy = solution_new(graph, from->method);
	size_t size = graph->switch_count;

	for (uint32_t sw = 0; sw < size; sw++)
		copy->tables[sw] = shared_table_ref(from->tables[sw]);
	copy->routes.lanes = from->routes.lanes;
	copy->foreign = from->foreign;
	copy->escapes = from->escapes;
	copy->reach = reach_ref(from->reach);
	copy->upward = g_memdup2(from->upward, graph->port_count * sizeof(bool));
	copy->levels = g_memdup2(from->levels, size);
	copy->strays = g_memdup2(from->strays, graph_table_size(graph) * sizeof(bool));
	copy->pair_lanes = g_memdup2(from->pair_lanes, size * size);
	return copy;
}

/* NULL if some switch is not in `from`. */
static uint32_t *ranks_of(const struct solution *from, const struct change *change, uint32_t size)
{
	g_autofree uint32_t *ranks = g_new(uint32_t, size);

	for (uint32_t sw = 0; sw < size; sw++) {
		if (change->was[sw] == GRAPH_NONE)
			return NULL;
		ranks[sw] = from->reach->ranks[change->was[sw]];
	}
	return g_steal_pointer(&ranks);
}

/* The turns stay as they are while they connect the fabric, and go back as cables return. */
static uint32_t *next_ranks(const struct repair *repair, const struct net *net,
			    const uint8_t *levels)
{
	g_autofree uint32_t *home = ranks_of(repair->home, &repair->from_home, net->size);
	g_autofree uint32_t *previous =
		ranks_of(repair->previous, &repair->from_previous, net->size);

	if (ranks_are_sound(net, home))
		return g_steal_pointer(&home);
	if (previous && !repair->from_previous.gained && ranks_are_sound(net, previous))
		return g_steal_pointer(&previous);
	return ranks_new(net, levels, home);
}

static struct solution *next_outline(const struct repair *repair, const struct net *net)
{
	const struct solution *home = repair->home;

	if (!repair->from_previous.lost && !repair->from_previous.gained)
		return updown_outline_like(repair->previous, net);
	if (!repair->from_home.lost)
		return updown_outline_like(home, net);

	uint8_t *levels = home->levels ? g_new(uint8_t, net->size) : NULL;

	for (uint32_t sw = 0; levels && sw < net->size; sw++)
		levels[sw] = home->levels[repair->from_home.was[sw]];

	uint32_t *ranks = next_ranks(repair, net, levels);

	return updown_outline(net, levels,
			      reach_repair(net, ranks, home->reach, &repair->from_home));
}

static struct solution *mend(const struct repair *repair, const struct net *net, bool foreign)
{
	struct solution *outline = next_outline(repair, net);

	outline->foreign = foreign;
	mend_repair(outline, net, repair->previous, &repair->from_previous, &repair->from_home);
	return solution_verify(outline, repair->previous, NULL);
}

static struct solution *mend_up_down(const struct repair *repair, const struct net *net)
{
	/* Another manager's entries are kept while they pass, and otherwise made to follow the
	 * ranks. */
	struct solution *solution = repair->previous->foreign ? mend(repair, net, true) : NULL;

	return solution ?: mend(repair, net, false);
}

static struct solution *reroute(const struct repair *repair)
{
	const struct solution *previous = repair->previous;
	struct net *net = net_new(repair->graph);
	struct solution *solution;

	if (!net_is_connected(net))
		solution = NULL;
	else if (previous->method == METHOD_UP_DOWN)
		solution = mend_up_down(repair, net);
	else if (repair->from_previous.gained)
		solution = lanes_repair(net, repair->home, &repair->from_home);
	else
		solution = lanes_repair(net, previous, &repair->from_previous);
	net_free(net);
	if (!solution)
		return NULL;
	if (repair->home != previous)
		solution_share(solution, repair->home->routes.tables, &repair->from_home, true);
	solution->routes.moved =
		solution_share(solution, previous->routes.tables, &repair->from_previous, true);
	return solution->routes.proof ? solution : solution_verify(solution, previous, NULL);
}

static bool has_outgrown_home(const struct repair *repair)
{
	uint32_t late = repair->home->late_hosts + repair->from_home.new_hosts;

	return repair->from_home.gained || late > repair->graph->end_count / LATE_SHARE + LATE_FEW;
}

static struct solution *next_routes(const struct repair *repair)
{
	const struct solution *previous = repair->previous;

	if (change_is_none(&repair->from_previous))
		return solution_verify(copy_of(previous, repair->graph), previous, NULL);
	if (has_outgrown_home(repair))
		return NULL;
	if (!change_is_none(&repair->from_home))
		return reroute(repair);

	struct solution *solution = copy_of(repair->home, repair->graph);

	solution->routes.moved =
		solution_share(solution, previous->routes.tables, &repair->from_previous, true);
	return solution_verify(solution, repair->home, NULL);
}

struct solution *repair_routes(const struct solution *previous, const struct graph *graph)
{
	struct repair repair = { graph, previous, solution_home(previous) };

	change_init(&repair.from_previous, previous->routes.graph, graph);
	change_init(&repair.from_home, repair.home->routes.graph, graph);

	struct solution *solution = next_routes(&repair);

	if (solution)
		solution_inherit(solution, previous, &repair.from_home);
	change_clear(&repair.from_previous);
	change_clear(&repair.from_home);
	return solution;
}
