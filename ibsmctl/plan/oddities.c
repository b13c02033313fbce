/* Cabling that is probably not what its owner meant. */
#include <stdlib.h>

#include "model/fabric.h"
#include "places.h"
#include "plan.h"

enum { WIDTH_MAX = 12, PORTS_MAX = 255 };

/* What most of the fabric is like. */
struct norms {
	const struct forecast *forecast;
	struct link_mode modes[2];	/* of cables to hosts, and between switches */
	uint8_t uplinks[UINT8_MAX + 1]; /* by level */
};

/* Each returns the place and what is odd about it, or NULL. */
typedef char *node_test_fn(const struct norms *norms, const struct topology_node *node, int32_t sw);
typedef char *cable_test_fn(const struct norms *norms, struct place cable);

static bool is_trunk(struct place cable)
{
	return cable.node->type == NODE_SWITCH &&
	       cable.node->ports[cable.port].peer->type == NODE_SWITCH;
}

static struct link_mode usual_mode(const struct graph *graph, bool trunks)
{
	unsigned counts[WIDTH_MAX + 1][SPEED_COUNT] = { 0 };
	struct link_mode usual = { 0 };

	for (const struct graph_port *port = graph->ports; port < graph->ports + graph->port_count;
	     port++)
		if ((trunks ? port->peer != GRAPH_NONE : carries_host(graph, port)) &&
		    ++counts[port->mode.width][port->mode.speed] > counts[usual.width][usual.speed])
			usual = port->mode;
	return usual;
}

static unsigned usual_uplinks(const struct forecast *forecast, unsigned level)
{
	unsigned counts[PORTS_MAX + 1] = { 0 }, usual = 0;

	for (uint32_t sw = 0; sw < forecast->graph->switch_count; sw++)
		if (forecast->levels[sw] == level)
			counts[forecast_fan(forecast, sw).up]++;
	for (unsigned uplinks = 0; uplinks <= PORTS_MAX; uplinks++)
		usual = counts[uplinks] >= counts[usual] ? uplinks : usual;
	return usual;
}

static bool is_routed(const struct graph *graph, const struct topology_node *node, unsigned port)
{
	unsigned lid = node->ports[port].lid;

	return lid && lid <= graph->top_lid && graph->end_of_lid[lid] != GRAPH_NONE &&
	       graph->ends[graph->end_of_lid[lid]].node_guid == node->guid;
}

static char *unconnected(const struct norms *norms, const struct topology_node *node, int32_t sw)
{
	for (unsigned p = 0; p <= node->port_count; p++)
		if (is_routed(norms->forecast->graph, node, p))
			return NULL;
	return g_strdup(node->name);
}

static char *single_cable(const struct norms *norms, const struct topology_node *node, int32_t sw)
{
	const struct graph *graph = norms->forecast->graph;
	unsigned trunks = 0, port = 0;

	if (sw == GRAPH_NONE || !forecast_fan(norms->forecast, sw).hosts)
		return NULL;
	for (unsigned p = 1; p <= node->port_count; p++) {
		if (graph_port(graph, sw, p)->peer != GRAPH_NONE) {
			trunks++;
			port = p;
		}
	}
	return trunks == 1 ? place_label((struct place){ node, port }) : NULL;
}

static char *missing_uplinks(const struct norms *norms, const struct topology_node *node,
			     int32_t sw)
{
	if (sw == GRAPH_NONE)
		return NULL;

	unsigned has = forecast_fan(norms->forecast, sw).up;
	unsigned usual = norms->uplinks[norms->forecast->levels[sw]];

	return has < usual ? g_strdup_printf("%s: %u, not %u", node->name, has, usual) : NULL;
}

static bool in_tree(const struct norms *norms, int32_t sw)
{
	return sw != GRAPH_NONE && norms->forecast->routes->levels;
}

static char *uneven_uplinks(const struct norms *norms, const struct topology_node *node, int32_t sw)
{
	const struct forecast *forecast = norms->forecast;
	unsigned fewest = PORTS_MAX, most = 0;

	for (unsigned p = 1; in_tree(norms, sw) && p <= node->port_count; p++) {
		int32_t peer = graph_port(forecast->graph, sw, p)->peer;
		unsigned cables = 0;

		if (peer == GRAPH_NONE || forecast->levels[peer] <= forecast->levels[sw])
			continue;
		for (unsigned other = 1; other <= node->port_count; other++)
			cables += node->ports[other].peer == node->ports[p].peer;
		fewest = MIN(fewest, cables);
		most = MAX(most, cables);
	}
	return fewest < most ?
		       g_strdup_printf("%s: %u to %u cables each", node->name, fewest, most) :
		       NULL;
}

static char *high_hosts(const struct norms *norms, const struct topology_node *node, int32_t sw)
{
	if (!in_tree(norms, sw) || norms->forecast->levels[sw] == 1)
		return NULL;

	unsigned hosts = forecast_fan(norms->forecast, sw).hosts;

	return hosts ? g_strdup_printf("%s: %u on level %u", node->name, hosts,
				       norms->forecast->levels[sw]) :
		       NULL;
}

static char *empty_leaf(const struct norms *norms, const struct topology_node *node, int32_t sw)
{
	bool empty = in_tree(norms, sw) && !forecast_fan(norms->forecast, sw).down_mbps;

	return empty ? g_strdup(node->name) : NULL;
}

static char *slow_cable(const struct norms *norms, struct place cable)
{
	struct link_mode mode = cable.node->ports[cable.port].mode;
	struct link_mode usual = norms->modes[is_trunk(cable)];

	if (link_nominal_mbps(mode) >= link_nominal_mbps(usual))
		return NULL;

	g_autofree char *label = place_label(cable);

	return g_strdup_printf("%s: %s, not %s", label, mode_label(mode).text,
			       mode_label(usual).text);
}

static char *loopback(const struct norms *norms, struct place cable)
{
	return cable.node->ports[cable.port].peer == cable.node ? place_label(cable) : NULL;
}

static char *odd_cable(const struct norms *norms, struct place cable)
{
	const struct graph *graph = norms->forecast->routes->graph;
	int32_t sw = graph_find_switch(graph, cable.node->guid);

	return sw != GRAPH_NONE && graph_port(graph, sw, cable.port)->flags & LINK_ODD ?
		       place_label(cable) :
		       NULL;
}

static char *cross_cable(const struct norms *norms, struct place cable)
{
	const struct forecast *forecast = norms->forecast;
	int32_t sw = graph_find_switch(forecast->graph, cable.node->guid);
	int32_t peer =
		in_tree(norms, sw) ? graph_port(forecast->graph, sw, cable.port)->peer : GRAPH_NONE;

	if (peer == GRAPH_NONE || abs(forecast->levels[peer] - forecast->levels[sw]) == 1)
		return NULL;
	return place_label(cable);
}

/* Worst first. */
static const struct oddity {
	const char *kind, *what;
	node_test_fn *node_test;
	cable_test_fn *cable_test;
} oddities[] = {
	{ "unconnected", "Nodes that are not connected to the rest, and left out", unconnected },
	{ "odd_cable", "Cables that do not fit the tree, and carry no routes", NULL, odd_cable },
	{ "slow_cable", "Cables that are slower than most of their kind", NULL, slow_cable },
	{ "single_cable", "Switches whose hosts hang on one cable", single_cable },
	{ "missing_uplinks", "Switches with fewer uplinks than most on their level",
	  missing_uplinks },
	{ "uneven_uplinks", "Switches with more cables to some parents than to others",
	  uneven_uplinks },
	{ "cross_cable", "Cables that stay on a level or skip one", NULL, cross_cable },
	{ "loopback", "Cables from a node to itself", NULL, loopback },
	{ "high_hosts", "Switches above the leaves that have hosts", high_hosts },
	{ "empty_leaf", "Switches with nothing below them", empty_leaf },
};

static void keep(GPtrArray *places, char *place)
{
	if (place)
		g_ptr_array_add(places, place);
}

static json_t *find_places(const struct norms *norms, const struct oddity *oddity)
{
	const struct topology *topology = norms->forecast->topology;
	g_autoptr(GPtrArray) places = g_ptr_array_new();
	json_t *list = json_array();

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct topology_node *node = topology->nodes[i];
		int32_t sw = graph_find_switch(norms->forecast->graph, node->guid);

		if (oddity->node_test)
			keep(places, oddity->node_test(norms, node, sw));
		for (unsigned p = 1; oddity->cable_test && p <= node->port_count; p++)
			if (topology_cable_starts(node, p))
				keep(places, oddity->cable_test(norms, (struct place){ node, p }));
	}
	g_ptr_array_sort(places, natural_order);
	for (guint i = 0; i < places->len; i++)
		append_string(list, places->pdata[i]);
	return list;
}

json_t *find_oddities(const struct forecast *forecast)
{
	struct norms norms = {
		.forecast = forecast,
		.modes = { usual_mode(forecast->graph, false), usual_mode(forecast->graph, true) },
	};
	json_t *found = json_array();

	for (unsigned level = 1; level <= forecast->top_level; level++)
		norms.uplinks[level] = usual_uplinks(forecast, level);
	for (size_t i = 0; i < G_N_ELEMENTS(oddities); i++) {
		json_auto_t *places = find_places(&norms, &oddities[i]);

		if (json_array_size(places))
			json_array_append_new(found, json_pack("{ss ss sO}", "kind",
							       oddities[i].kind, "what",
							       oddities[i].what, "places", places));
	}
	return found;
}
