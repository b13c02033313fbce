/* Carries lanes from one graph to another. */
#include "fixed_lanes.h"

static size_t count_pairs(const struct graph *graph)
{
	return (size_t)graph->switch_count * graph->switch_count;
}

struct fixed_lanes *fixed_lanes_new(const struct graph *graph, unsigned lanes)
{
	struct fixed_lanes *fixed = g_malloc(sizeof(*fixed) + count_pairs(graph));

	fixed->lanes = lanes;
	fixed->unknown_sls = false;
	memset(fixed->of_pair, NOT_FIXED, count_pairs(graph));
	return fixed;
}

static void fix_lanes(struct fixed_lanes *fixed, const struct routes *routes,
		      const struct graph *graph)
{
	size_t size = graph->switch_count;
	g_autofree int32_t *was = graph_match_switches(graph, routes->graph);

	for (size_t a = 0; a < size; a++)
		for (size_t b = 0; was[a] != GRAPH_NONE && b < size; b++)
			if (was[b] != GRAPH_NONE)
				fixed->of_pair[a * size + b] = routes_lane(routes, was[a], was[b]);
}

struct fixed_lanes *fixed_lanes_of(const struct solution *solution, const struct graph *graph)
{
	struct fixed_lanes *fixed = fixed_lanes_new(graph, solution->routes.lanes);

	fixed->unknown_sls = solution->unknown_sls;
	/* A repair keeps its baseline's lanes, and has no switch that the baseline lacks. */
	fix_lanes(fixed, &solution_baseline(solution)->routes, graph);
	return fixed;
}

bool has_unknown_sls(const struct fixed_lanes *fixed, const struct graph *graph)
{
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end_carries_data(end) && !end->absent && end->sw != GRAPH_NONE &&
		    !(graph_port(graph, end->sw, end->sw_port)->flags & LINK_PENDING) &&
		    fixed->of_pair[end->sw * (graph->switch_count + 1UL)] == NOT_FIXED)
			return true;
	return fixed->unknown_sls;
}

void fixed_lanes_apply(const struct fixed_lanes *fixed, struct solution *solution)
{
	for (size_t pair = 0; pair < count_pairs(solution->routes.graph); pair++)
		if (fixed->of_pair[pair] != NOT_FIXED)
			solution->pair_lanes[pair] = fixed->of_pair[pair];
}
