/* Assigns lanes to pairs of switches, by following every route through the order of each lane. */
#include "assign_lanes.h"

/* By switch, the lanes on which its route goes forward. All routes must be shortest ones. */
static void trace_lanes(const struct solution *solution, const struct cdg *cdg,
			const struct graph_end *end, const uint32_t *nearest, uint8_t *lanes)
{
	const struct network *net = cdg->net;

	lanes[end->sw] = (1U << cdg->lanes) - 1;
	for (uint32_t i = 1; i < net->size; i++) {
		const struct link *in =
			network_link(net, nearest[i], solution->tables[nearest[i]][end->lid]);
		const struct link *out =
			network_link(net, in->peer, solution->tables[in->peer][end->lid]);

		lanes[nearest[i]] = lanes[in->peer] & (out ? cdg_forward(cdg, in, out) : UINT8_MAX);
	}
}

/* By source switch, the lanes that suit all of the routes to a switch's hosts, and any of them. */
static void rate_lanes(const struct solution *solution, const struct cdg *cdg, uint32_t target,
		       uint8_t *all, uint8_t *any)
{
	const struct graph *graph = cdg->net->graph;
	uint32_t size = cdg->net->size;
	unsigned host_lid = 0; /* the last that was traced */
	g_autofree uint32_t *nearest = g_new0(uint32_t, size);
	g_autofree uint8_t *lanes = g_new0(uint8_t, size);

	sort_by_distance(solution->distances, size, target, nearest);
	memset(all, UINT8_MAX, size);
	for (int p = graph->switches[target].port_count; p >= 0; p--) {
		int32_t end = graph_port(graph, target, p)->end;

		if (end == GRAPH_NONE || (host_lid && !end_carries_data(&graph->ends[end])) ||
		    lids_go_alike(graph, solution->routes.tables, graph->ends[end].lid, host_lid))
			continue;
		trace_lanes(solution, cdg, &graph->ends[end], nearest, lanes);
		if (end_carries_data(&graph->ends[end]))
			host_lid = graph->ends[end].lid;
		for (uint32_t sw = 0; sw < size; sw++) {
			all[sw] &= lanes[sw];
			any[sw] |= lanes[sw];
		}
	}
}

/* `scatter` differs from pair to pair. */
static unsigned pick_lane(unsigned suitable, unsigned lanes, enum lane_preference preference,
			  unsigned scatter)
{
	unsigned first = preference == PREFER_NOT_FIRST ? 1 : 0;

	if (preference == PREFER_SPREAD || !suitable)
		first = scatter;
	g_assert(lanes);
	for (unsigned i = 0; i < lanes; i++)
		if (suitable >> (first + i) % lanes & 1)
			return (first + i) % lanes;
	return first % lanes;
}

void assign_lanes(struct solution *solution, const struct cdg *cdg, enum lane_preference preference)
{
	size_t size = cdg->net->size;
	g_autofree uint8_t *all = g_malloc(size * size);
	g_autofree uint8_t *any = g_malloc0(size * size);

	for (uint32_t target = 0; target < size; target++)
		rate_lanes(solution, cdg, target, all + target * size, any + target * size);
	for (size_t a = 0; a < size; a++) {
		for (size_t b = 0; b < a; b++) {
			size_t ab = a * size + b, ba = b * size + a;
			unsigned suitable = all[ab] & all[ba];

			suitable = suitable ?: (all[ab] & any[ba]) | (any[ab] & all[ba]);
			suitable = suitable ?: any[ab] & any[ba];
			suitable = suitable ?: any[ab] | any[ba];
			solution->pair_lanes[ab] = solution->pair_lanes[ba] =
				pick_lane(suitable, cdg->lanes, preference, a + b);
		}
	}
}
