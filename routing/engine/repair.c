/*
 * Every repair refers to a baseline: the routes from before every fault that persists. A fabric
 * that has only lost parts of the baseline is repaired. One with parts that the baseline lacked is
 * routed afresh, since no route would otherwise move onto the new capacity.
 */
#include "repair.h"

#include "general/lanes.h"
#include "tree/ranks.h"
#include "tree/updown.h"
#include "tree/updown_repair.h"

/* New hosts are added one by one until they exceed LATE_FEW plus 1/LATE_SHARE of the ports. */
enum { LATE_SHARE = 32, LATE_FEW = 4 };

struct repair {
	const struct graph *graph;
	const struct solution *previous, *baseline;
	struct graph_diff from_previous, from_baseline;
};

/* NULL if some switch is not in `from`. */
static uint32_t *ranks_of(const struct solution *from, const struct graph_diff *change,
			  uint32_t size)
{
	g_autofree uint32_t *ranks = g_new(uint32_t, size);

	for (uint32_t sw = 0; sw < size; sw++) {
		if (change->was[sw] == GRAPH_NONE)
			return NULL;
		ranks[sw] = from->distances->ranks[change->was[sw]];
	}
	return g_steal_pointer(&ranks);
}

/* The ranks stay as they are while they connect the fabric, and go back as cables return. */
static uint32_t *next_ranks(const struct repair *repair, const struct network *net,
			    const uint8_t *levels)
{
	g_autofree uint32_t *baseline =
		ranks_of(repair->baseline, &repair->from_baseline, net->size);
	g_autofree uint32_t *previous =
		ranks_of(repair->previous, &repair->from_previous, net->size);

	if (ranks_are_sound(net, baseline))
		return g_steal_pointer(&baseline);
	if (previous && !repair->from_previous.gained && ranks_are_sound(net, previous))
		return g_steal_pointer(&previous);
	return ranks_new(net, levels, baseline);
}

static struct solution *next_outline(const struct repair *repair, const struct network *net)
{
	const struct solution *baseline = repair->baseline;

	if (!repair->from_previous.lost && !repair->from_previous.gained)
		return updown_outline_like(repair->previous, net);
	if (!repair->from_baseline.lost)
		return updown_outline_like(baseline, net);

	uint8_t *levels = baseline->levels ? g_new(uint8_t, net->size) : NULL;

	for (uint32_t sw = 0; levels && sw < net->size; sw++)
		levels[sw] = baseline->levels[repair->from_baseline.was[sw]];

	uint32_t *ranks = next_ranks(repair, net, levels);

	return updown_outline(
		net, levels,
		distances_repair(net, ranks, baseline->distances, &repair->from_baseline));
}

static struct solution *repair_with_ranks(const struct repair *repair, const struct network *net,
					  bool foreign)
{
	struct solution *outline = next_outline(repair, net);

	outline->foreign = foreign;
	updown_repair(outline, net, repair->previous, &repair->from_previous,
		      &repair->from_baseline);
	return solution_verify(outline, repair->previous, NULL);
}

static struct solution *repair_up_down(const struct repair *repair, const struct network *net)
{
	/*
	 * Another manager's entries are kept if they verify, and otherwise made to obey the ranks.
	 */
	struct solution *solution =
		repair->previous->foreign ? repair_with_ranks(repair, net, true) : NULL;

	return solution ?: repair_with_ranks(repair, net, false);
}

static struct solution *reroute(const struct repair *repair)
{
	const struct solution *previous = repair->previous;
	struct network *net = network_new(repair->graph);
	struct solution *solution;

	if (!network_is_connected(net))
		solution = NULL;
	else if (previous->method == METHOD_UP_DOWN)
		solution = repair_up_down(repair, net);
	else if (repair->from_previous.gained)
		solution = lanes_repair(net, repair->baseline, &repair->from_baseline);
	else
		solution = lanes_repair(net, previous, &repair->from_previous);
	network_free(net);
	if (!solution)
		return NULL;
	if (repair->baseline != previous)
		solution_share(solution, repair->baseline->routes.tables, &repair->from_baseline,
			       true);
	solution->routes.moved =
		solution_share(solution, previous->routes.tables, &repair->from_previous, true);
	return solution->routes.verified ? solution : solution_verify(solution, previous, NULL);
}

static bool has_outgrown_baseline(const struct repair *repair)
{
	uint32_t late = repair->baseline->late_hosts + repair->from_baseline.new_hosts;

	return repair->from_baseline.gained ||
	       late > repair->graph->end_count / LATE_SHARE + LATE_FEW;
}

static struct solution *next_routes(const struct repair *repair)
{
	const struct solution *previous = repair->previous;

	if (graph_diff_is_empty(&repair->from_previous))
		return solution_verify(solution_copy(previous, repair->graph), previous, NULL);
	if (has_outgrown_baseline(repair))
		return NULL;
	if (!graph_diff_is_empty(&repair->from_baseline))
		return reroute(repair);

	struct solution *solution = solution_copy(repair->baseline, repair->graph);

	solution->routes.moved =
		solution_share(solution, previous->routes.tables, &repair->from_previous, true);
	return solution_verify(solution, repair->baseline, NULL);
}

struct solution *repair_routes(const struct solution *previous, const struct graph *graph)
{
	struct repair repair = { graph, previous, solution_baseline(previous) };

	graph_diff_init(&repair.from_previous, previous->routes.graph, graph);
	graph_diff_init(&repair.from_baseline, repair.baseline->routes.graph, graph);

	struct solution *solution = next_routes(&repair);

	if (solution)
		solution_inherit(solution, previous, &repair.from_baseline);
	graph_diff_clear(&repair.from_previous);
	graph_diff_clear(&repair.from_baseline);
	return solution;
}
