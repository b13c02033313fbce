/*
 * The old graph is relabelled, and keeps its shape: switches get new GUIDs, a switch's ports change
 * places, and ends get new LIDs. The same is then done to the tables, which changes no path.
 */
#include "replacement.h"

#include "general/fixed_lanes.h"

struct relabelling {
	const struct graph *old, *now;
	struct graph *draft; /* a copy of the old graph, numbered like it */
	int32_t *was;	     /* by switch now: the old one that it is or replaces, or GRAPH_NONE */
	bool *present;	     /* by old switch: some switch now is it or replaces it */
	uint8_t *old_ports;  /* by port of the draft: the number that it had */
	bool changed;
};

/* The end of the old graph that is the same port as this one. */
static const struct graph_end *same_end(const struct graph *other, const struct graph_end *end)
{
	const struct graph_end *owner = lid_owner(other, end->lid);

	return owner && owner->guid == end->guid ? owner : NULL;
}

/* The old switch at this end of whatever is plugged into a port, or GRAPH_NONE. */
static int32_t old_switch_at(const struct relabelling *map, const struct graph_port *port)
{
	if (port->peer != GRAPH_NONE && map->was[port->peer] != GRAPH_NONE)
		return graph_port(map->old, map->was[port->peer], port->peer_port)->peer;

	const struct graph_end *end =
		port->end == GRAPH_NONE ? NULL : same_end(map->old, &map->now->ends[port->end]);

	return end ? end->sw : GRAPH_NONE;
}

static bool replaces_a_switch(struct relabelling *map, uint32_t sw)
{
	const struct graph_switch *new = &map->now->switches[sw];

	for (unsigned p = 1; p <= new->port_count; p++) {
		int32_t old = old_switch_at(map, graph_port(map->now, sw, p));

		if (old == GRAPH_NONE || map->present[old] ||
		    map->old->switches[old].port_count != new->port_count ||
		    graph_find_switch(map->now, map->old->switches[old].guid) != GRAPH_NONE ||
		    graph_find_switch(map->old, new->guid) != GRAPH_NONE)
			continue;
		map->was[sw] = old;
		map->draft->switches[old].guid = new->guid;
		return map->present[old] = map->changed = true;
	}
	return false;
}

/* A switch that is recognised identifies its neighbours. */
static void match_switches(struct relabelling *map)
{
	for (uint32_t sw = 0; sw < map->now->switch_count; sw++)
		if (map->was[sw] != GRAPH_NONE)
			map->present[map->was[sw]] = true;
	for (bool more = true; more;) {
		more = false;
		for (uint32_t sw = 0; sw < map->now->switch_count; sw++)
			more |= map->was[sw] == GRAPH_NONE && replaces_a_switch(map, sw);
	}
}

static void swap_ports(struct relabelling *map, uint32_t sw, unsigned a, unsigned b)
{
	struct graph *draft = map->draft;
	uint8_t *old_ports = map->old_ports + draft->switches[sw].first_port;
	const struct {
		struct graph_port port;
		uint8_t old_number, number;
	} moves[] = { { *graph_port(draft, sw, a), old_ports[a], b },
		      { *graph_port(draft, sw, b), old_ports[b], a } };

	for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
		const struct graph_port *port = &moves[i].port;

		*graph_port(draft, sw, moves[i].number) = *port;
		old_ports[moves[i].number] = moves[i].old_number;
		if (port->peer != GRAPH_NONE)
			graph_port(draft, port->peer, port->peer_port)->peer_port = moves[i].number;
		if (port->end != GRAPH_NONE)
			draft->ends[port->end].sw_port = moves[i].number;
	}
	map->changed |= a != b;
}

static bool is_replaced(const struct relabelling *map, uint32_t sw)
{
	return map->now->switches[sw].guid != map->old->switches[map->was[sw]].guid;
}

/*
 * A cable that is new takes the place of one between the same switches that is gone. A replaced
 * switch's cables are told by their far ends, which have stayed.
 */
static void match_cable(struct relabelling *map, uint32_t sw, unsigned number)
{
	const struct graph_port *port = graph_port(map->now, sw, number);
	int32_t here = map->was[sw];

	if (port->peer == GRAPH_NONE || map->was[port->peer] == GRAPH_NONE ||
	    (is_replaced(map, port->peer) && !is_replaced(map, sw)) ||
	    port_kept_cable(port, graph_port(map->draft, here, number), map->was))
		return;

	unsigned best = 0;

	for (unsigned p = 1; p <= map->now->switches[sw].port_count; p++) {
		const struct graph_port *old = graph_port(map->draft, here, p);

		/* Of parallel cables, the one that shares an end with it. */
		if (old->peer == map->was[port->peer] &&
		    !port_kept_cable(graph_port(map->now, sw, p), old, map->was) &&
		    (!best || old->peer_port == port->peer_port))
			best = p;
	}
	if (!best)
		return;
	swap_ports(map, map->was[port->peer], graph_port(map->draft, here, best)->peer_port,
		   port->peer_port);
	swap_ports(map, here, best, number);
}

static bool is_on_old_switch(const struct relabelling *map, const struct graph_end *end)
{
	return end->sw != GRAPH_NONE && map->was[end->sw] != GRAPH_NONE;
}

static void follow_moved_end(struct relabelling *map, const struct graph_end *end)
{
	const struct graph_end *old = same_end(map->draft, end);

	if (old && old->sw == map->was[end->sw] && old->sw_port != end->sw_port)
		swap_ports(map, old->sw, old->sw_port, end->sw_port);
}

/* An end whose LID now belongs to its successor or to another's gets LID 0, and is left out. */
static void replace_end(struct relabelling *map, const struct graph_end *end)
{
	int32_t sw = map->was[end->sw], at = graph_port(map->draft, sw, end->sw_port)->end;

	if (at == GRAPH_NONE || map->old->ends[at].lmc != end->lmc ||
	    map->old->ends[at].lid == end->lid || same_end(map->now, &map->old->ends[at]))
		return;
	for (unsigned i = 0; i < 1U << end->lmc; i++) {
		const struct graph_end *holder = lid_owner(map->old, end->lid + i);
		struct graph_end *rival =
			holder ? &map->draft->ends[holder - map->old->ends] : NULL;

		if (rival && rival->lid == holder->lid)
			rival->lid = 0;
	}
	map->draft->ends[at] = *end;
	map->draft->ends[at].sw = sw;
	map->changed = true;
}

static void match_ports(struct relabelling *map)
{
	const struct graph *now = map->now;

	for (uint32_t sw = 0; sw < map->old->switch_count; sw++)
		for (unsigned p = 0; p <= map->old->switches[sw].port_count; p++)
			map->old_ports[map->old->switches[sw].first_port + p] = p;
	for (uint32_t sw = 0; sw < now->switch_count; sw++)
		for (unsigned p = 1;
		     map->was[sw] != GRAPH_NONE && p <= now->switches[sw].port_count; p++)
			match_cable(map, sw, p);
	for (uint32_t e = 0; e < now->end_count; e++)
		if (is_on_old_switch(map, &now->ends[e]))
			follow_moved_end(map, &now->ends[e]);
	for (uint32_t e = 0; e < now->end_count; e++)
		if (is_on_old_switch(map, &now->ends[e]))
			replace_end(map, &now->ends[e]);
}

static int32_t find_in(const struct graph *graph, const struct graph *draft, int32_t sw)
{
	return graph_find_switch(graph, draft->switches[sw].guid);
}

/* By LID of the relabelled graph: the LID whose routes it gets, or 0. */
static uint16_t *list_old_lids(const struct relabelling *map, const struct graph *graph)
{
	uint16_t *old_lids = g_new0(uint16_t, graph_table_size(graph));

	for (uint32_t e = 0; e < map->old->end_count; e++)
		for (unsigned i = 0; map->draft->ends[e].lid && i < 1U << map->old->ends[e].lmc;
		     i++)
			old_lids[map->draft->ends[e].lid + i] = map->old->ends[e].lid + i;
	return old_lids;
}

static void relabel_switch(const struct relabelling *map, const struct solution *old,
			   uint32_t old_sw, const uint16_t *old_lids, struct solution *solution)
{
	const struct graph *graph = solution->routes.graph;
	int32_t sw = find_in(graph, map->draft, (int32_t)old_sw);
	uint32_t old_first = map->old->switches[old_sw].first_port;
	uint8_t *table = solution->tables[sw] = shared_table_new(graph, NULL, 0);
	uint8_t ports[PORT_LIMIT];

	memset(ports, NO_ROUTE, sizeof(ports));
	for (unsigned p = 0; p <= graph->switches[sw].port_count; p++) {
		unsigned old_port = map->old_ports[old_first + p];

		ports[old_port] = p;
		solution->upward[graph->switches[sw].first_port + p] =
			old->upward[old_first + old_port];
	}
	for (unsigned lid = 1; lid <= graph->top_lid; lid++)
		table[lid] = ports[old->tables[old_sw][old_lids[lid]]];
}

static struct solution *relabel(const struct relabelling *map, const struct solution *old)
{
	struct graph *graph = graph_sorted(map->draft);
	struct solution *solution = solution_new(graph, old->method);
	struct network *net = network_new(graph);
	size_t size = net->size;
	g_autofree uint16_t *old_lids = list_old_lids(map, graph);
	g_autofree int32_t *places = g_new(int32_t, size);
	uint32_t *ranks = old->distances->ranks ? g_new(uint32_t, size) : NULL;

	solution->upward = g_new0(bool, graph->port_count);
	solution->levels = g_memdup2(old->levels, size);
	solution->routes.pair_lanes = solution->pair_lanes =
		g_memdup2(old->pair_lanes, size * size);
	solution->off_rank = old->off_rank ? g_new0(bool, graph_table_size(graph)) : NULL;
	for (uint32_t sw = 0; sw < size; sw++)
		places[sw] = find_in(graph, map->draft, (int32_t)sw);
	for (uint32_t sw = 0; sw < size; sw++) {
		relabel_switch(map, old, sw, old_lids, solution);
		if (ranks)
			ranks[places[sw]] = old->distances->ranks[sw];
		if (old->levels)
			solution->levels[places[sw]] = old->levels[sw];
		for (uint32_t to = 0; old->pair_lanes && to < size; to++)
			solution->pair_lanes[places[sw] * size + places[to]] =
				old->pair_lanes[sw * size + to];
	}
	for (unsigned lid = 1; old->off_rank && lid <= graph->top_lid; lid++)
		solution->off_rank[lid] = old->off_rank[old_lids[lid]];
	solution->distances = distances_new(net, ranks);
	solution->routes.lanes = old->routes.lanes;
	solution->routes.drift = old->routes.drift;
	solution->foreign = old->foreign;
	solution->escapes = old->escapes;
	solution_inherit(solution, old);
	network_free(net);
	graph_unref(graph);
	return solution;
}

/* A successor may have had lanes of its own before, or have running hosts that hold any SL. */
static bool keeps_lanes(const struct solution *solution, const struct solution *previous,
			const struct graph *graph)
{
	if (previous->routes.lanes == 1)
		return true;

	g_autofree struct fixed_lanes *given = fixed_lanes_of(previous, graph);
	g_autofree struct fixed_lanes *inherited = fixed_lanes_of(solution, graph);

	for (size_t pair = 0; pair < (size_t)graph->switch_count * graph->switch_count; pair++)
		if (given->of_pair[pair] != NOT_FIXED &&
		    given->of_pair[pair] != inherited->of_pair[pair])
			return false;
	return !has_unknown_sls(given, graph);
}

struct solution *with_replacements(const struct solution *previous, const struct graph *graph)
{
	const struct solution *old = solution_baseline(previous);
	const struct graph *before = old->routes.graph;
	g_autofree int32_t *was = graph_match_switches(graph, before);
	g_autofree bool *present = g_new0(bool, before->switch_count + 1);
	g_autofree uint8_t *old_ports = g_new(uint8_t, before->port_count + 1);
	struct relabelling map = { before, graph, graph_copy(before), was, present, old_ports };

	map.draft->virtual_lid_count = 0; /* the repair that follows puts them back */
	match_switches(&map);
	match_ports(&map);

	struct solution *solution = map.changed ? relabel(&map, old) : NULL;

	if (solution && !keeps_lanes(solution, previous, graph))
		g_clear_pointer(&solution, solution_unref);
	graph_unref(map.draft);
	return solution;
}
