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

struct known_lanes *known_lanes_new(const uint64_t *guids, size_t count)
{
	struct known_lanes *known = g_atomic_rc_box_alloc0(sizeof(*known) + count * sizeof(*guids) +
							   known_pair(count, 0));

	known->count = count;
	known->of_pair = (uint8_t *)(known->guids + count);
	memcpy(known->guids, guids, count * sizeof(*guids));
	return known;
}

static int32_t find_known(const struct known_lanes *known, uint64_t guid)
{
	const uint64_t *found =
		known ? bsearch(&guid, known->guids, known->count, sizeof(guid), guid_compare) :
			NULL;

	return found ? (int32_t)(found - known->guids) : GRAPH_NONE;
}

/* Those of the graph and those known, in order. NULL if the known ones are all. */
static GArray *list_guids(const struct graph *graph, const struct known_lanes *known)
{
	g_autoptr(GArray) guids = g_array_new(false, false, sizeof(uint64_t));

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (find_known(known, graph->switches[sw].guid) == GRAPH_NONE)
			g_array_append_val(guids, graph->switches[sw].guid);
	if (!guids->len)
		return NULL;

	/* Replaced switches pile up, so the absent are forgotten once they outnumber the others. */
	bool forget = known && known->count + guids->len > 2UL * graph->switch_count;

	for (size_t i = 0; known && i < known->count; i++)
		if (!forget || graph_find_switch(graph, known->guids[i]) != GRAPH_NONE)
			g_array_append_val(guids, known->guids[i]);
	g_array_sort(guids, guid_compare);
	return g_steal_pointer(&guids);
}

static struct known_lanes *merge(const GArray *guids, const struct routes *routes,
				 const struct known_lanes *before)
{
	struct known_lanes *known = known_lanes_new((uint64_t *)guids->data, guids->len);
	g_autofree int32_t *now = g_new0(int32_t, known->count);
	g_autofree int32_t *was = g_new0(int32_t, known->count);

	for (size_t a = 0; a < known->count; a++) {
		now[a] = graph_find_switch(routes->graph, known->guids[a]);
		was[a] = find_known(before, known->guids[a]);
		for (size_t b = 0; b < a; b++) {
			uint8_t *lane = &known->of_pair[known_pair(a, b)];

			if (now[a] != GRAPH_NONE && now[b] != GRAPH_NONE)
				*lane = routes_lane(routes, now[a], now[b]);
			else if (before && was[a] != GRAPH_NONE && was[b] != GRAPH_NONE)
				*lane = before->of_pair[known_pair(was[a], was[b])];
			else
				*lane = NOT_FIXED;
		}
	}
	return known;
}

void known_lanes_update(struct solution *solution, struct known_lanes *before)
{
	if (solution->routes.lanes == 1 || solution->known_lanes)
		return;

	g_autoptr(GArray) guids = list_guids(solution->routes.graph, before);

	/* Two switches may meet for the first time, though each is known. */
	if (!guids && memchr(before->of_pair, NOT_FIXED, known_pair(before->count, 0)))
		guids = g_array_append_vals(g_array_new(false, false, sizeof(uint64_t)),
					    before->guids, before->count);
	solution->known_lanes =
		guids ? merge(guids, &solution->routes, before) : g_atomic_rc_box_acquire(before);
}

void fixed_lanes_add(struct fixed_lanes *fixed, const struct known_lanes *known,
		     const struct graph *graph)
{
	size_t size = graph->switch_count;
	g_autofree int32_t *was = g_new0(int32_t, size);

	for (size_t a = 0; a < size; a++) {
		was[a] = find_known(known, graph->switches[a].guid);
		for (size_t b = 0; was[a] != GRAPH_NONE && b <= a; b++) {
			if (was[b] == GRAPH_NONE)
				continue;

			uint8_t lane = a == b ? 0 : known->of_pair[known_pair(was[a], was[b])];

			if (lane < fixed->lanes)
				fixed->of_pair[a * size + b] = fixed->of_pair[b * size + a] = lane;
		}
	}
}

struct fixed_lanes *fixed_lanes_of(const struct solution *solution, const struct graph *graph)
{
	struct fixed_lanes *fixed = fixed_lanes_new(graph, solution->routes.lanes);

	fixed->unknown_sls = solution->unknown_sls;
	/* A repair keeps its baseline's lanes, and has no switch that the baseline lacks. */
	fix_lanes(fixed, &solution_baseline(solution)->routes, graph);
	if (solution->known_lanes)
		fixed_lanes_add(fixed, solution->known_lanes, graph);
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
