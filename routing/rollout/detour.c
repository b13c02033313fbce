/*
 * Both trees hang from the root of the second. In step k, the switches at depth k of the second
 * tree take their parent there. Order the switches above that depth by it, and the others after
 * them by their depth in the first tree: the trees before and after the step both go up and down in
 * that order, so their turns have no cycle together.
 */
#include "detour.h"

#include "routing/damage.h"

/* Routes over one tree. */
struct stop {
	uint8_t **tables;
	bool *upward;
	struct verified *verified;
};

struct detour {
	const struct forwarding *target;
	struct graph *graph; /* the target's, with excluded cables in use: they still forward */
	uint8_t *old_parents, *parents, *last_parents; /* by switch: a port, or 0 at the root */
	uint32_t *depths;			       /* by switch, in the last tree */
	uint32_t count;				       /* of stops so far */
	struct stop stops[2];
};

static const struct graph_port *parent_cable(const struct graph *graph, const uint8_t *parents,
					     uint32_t sw)
{
	return parents[sw] ? graph_port(graph, sw, parents[sw]) : NULL;
}

/* One tree out of those that `upward` allows. */
static uint8_t *pick_parents(const struct graph *graph, const bool *upward)
{
	uint8_t *parents = g_new0(uint8_t, graph->switch_count);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned p = graph->switches[sw].port_count; p; p--)
			if (upward[graph->switches[sw].first_port + p])
				parents[sw] = p;
	return parents;
}

static void hang_from(const struct graph *graph, uint8_t *parents, uint32_t root)
{
	uint8_t port = 0;

	for (int32_t sw = (int32_t)root; sw != GRAPH_NONE;) {
		const struct graph_port *up = parent_cable(graph, parents, sw);

		parents[sw] = port;
		port = up ? up->peer_port : 0;
		sw = up ? up->peer : GRAPH_NONE;
	}
}

/* Then the two graphs number their switches and ports alike. */
static bool has_all_of(const struct graph *graph, const struct graph *old)
{
	g_autofree int32_t *was = graph_match_switches(graph, old);

	if (graph->switch_count != old->switch_count)
		return false;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (was[sw] == GRAPH_NONE)
			return false;
	for (uint32_t port = 0; port < graph->port_count; port++)
		if (port_is_usable(&old->ports[port]) &&
		    !port_kept_cable(&graph->ports[port], &old->ports[port], was))
			return false;
	return true;
}

struct detour *detour_new(const struct forwarding *old, const struct forwarding *target)
{
	if (!old->upward || !target->upward || !has_all_of(target->graph, old->graph))
		return NULL;

	struct detour *detour = g_new0(struct detour, 1);
	struct graph *graph = detour->graph = graph_without(target->graph, NULL, 0);

	for (uint32_t port = 0; port < graph->port_count; port++)
		graph->ports[port].flags &= ~LINK_EXCLUDED;
	detour->target = target;
	detour->old_parents = pick_parents(graph, old->upward);
	detour->parents = g_memdup2(detour->old_parents, graph->switch_count);
	detour->last_parents = pick_parents(graph, target->upward);
	detour->depths = g_new0(uint32_t, graph->switch_count);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		const struct graph_port *up = parent_cable(graph, detour->last_parents, sw);

		if (!up)
			hang_from(graph, detour->parents, sw);
		for (; up; up = parent_cable(graph, detour->last_parents, up->peer))
			detour->depths[sw]++;
	}
	return detour;
}

static void clear_stop(struct stop *stop)
{
	verified_free(stop->verified);
	g_strfreev((char **)stop->tables);
	g_free(stop->upward);
	*stop = (struct stop){ 0 };
}

void detour_free(struct detour *detour)
{
	clear_stop(&detour->stops[0]);
	clear_stop(&detour->stops[1]);
	graph_unref(detour->graph);
	g_free(detour->old_parents);
	g_free(detour->parents);
	g_free(detour->last_parents);
	g_free(detour->depths);
	g_free(detour);
}

bool *detour_lasting(const struct detour *detour)
{
	const struct graph *graph = detour->graph;
	bool *lasting = g_new0(bool, graph->port_count);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		uint8_t port = detour->old_parents[sw];

		if (port && port == detour->parents[sw] && port == detour->last_parents[sw])
			lasting[graph->switches[sw].first_port + port] = true;
	}
	return lasting;
}

/* Everything goes up, but what lies below. */
static void fill_stop(struct stop *stop, const struct graph *graph, const uint8_t *parents)
{
	stop->tables = g_new0(uint8_t *, graph->switch_count + 1);
	stop->upward = g_new0(bool, graph->port_count);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		stop->tables[sw] = g_malloc(graph_table_size(graph));
		for (unsigned lid = 0; lid < graph_table_size(graph); lid++)
			stop->tables[sw][lid] = lid_owner(graph, lid) ? parents[sw] : NO_ROUTE;
		stop->upward[graph->switches[sw].first_port + parents[sw]] = parents[sw];
	}
	for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
		const struct graph_end *end = lid_owner(graph, lid);

		if (!end)
			continue;
		stop->tables[end->sw][lid] = end->sw_port;
		for (const struct graph_port *up = parent_cable(graph, parents, end->sw); up;
		     up = parent_cable(graph, parents, up->peer))
			stop->tables[up->peer][lid] = up->peer_port;
	}
}

/* Changes the next level that differs. False if none does. */
static bool change_level(struct detour *detour)
{
	uint32_t count = detour->graph->switch_count, depth = UINT32_MAX;

	for (uint32_t sw = 0; sw < count; sw++)
		if (detour->parents[sw] != detour->last_parents[sw])
			depth = MIN(depth, detour->depths[sw]);
	for (uint32_t sw = 0; sw < count; sw++)
		if (detour->depths[sw] == depth)
			detour->parents[sw] = detour->last_parents[sw];
	return depth != UINT32_MAX;
}

const struct verified *detour_next(struct detour *detour)
{
	bool first = !detour->count;
	struct stop *stop = &detour->stops[detour->count++ % 2];

	if (!first && !change_level(detour))
		return NULL;
	clear_stop(stop);
	fill_stop(stop, detour->graph, detour->parents);

	struct forwarding forwarding = {
		.graph = detour->graph,
		.tables = (const uint8_t *const *)stop->tables,
		.lanes = first ? detour->target->lanes : 1,
		.pair_lanes = first ? detour->target->pair_lanes : NULL,
		.upward = stop->upward,
	};

	stop->verified = verify_forwarding(&forwarding, NULL, NULL);
	g_assert(stop->verified); /* a tree has no cycle */
	return stop->verified;
}
