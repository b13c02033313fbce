/* Follows every packet, notes which channel waits for which, and searches those for a cycle. */
#include "oracle.h"

#include <string.h>

enum { VLS = 8 };

struct court {
	const struct trial *trial;
	const struct graph *graph;
	struct verdict verdict;
	GArray **waits; /* by port * VLS + VL: the channels that it waits for, or NULL */
	uint8_t *colours;
};

static void add_wait(struct court *court, uint32_t from, uint32_t to)
{
	GArray **list = &court->waits[from];

	if (!*list)
		*list = g_array_new(false, false, sizeof(uint32_t));
	for (guint i = 0; i < (*list)->len; i++)
		if (g_array_index(*list, uint32_t, i) == to)
			return;
	g_array_append_val(*list, to);
}

static bool cycle_from(struct court *court, uint32_t channel)
{
	enum { FRESH, ON_PATH, DONE };
	const GArray *list = court->waits[channel];

	if (court->colours[channel] != FRESH)
		return court->colours[channel] == ON_PATH;
	court->colours[channel] = ON_PATH;
	for (guint i = 0; list && i < list->len; i++)
		if (cycle_from(court, g_array_index(list, uint32_t, i)))
			return true;
	court->colours[channel] = DONE;
	return false;
}

static bool has_adapter(const struct graph *graph, uint32_t sw)
{
	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
		if (graph_port(graph, sw, p)->end != GRAPH_NONE)
			return true;
	return false;
}

/* The VL of a packet, or GRAPH_NONE if it does not count for credit loops. */
static int vl_of(const struct forwarding *forwarding, uint32_t sw, const struct graph_end *end)
{
	const struct graph *graph = forwarding->graph;
	unsigned lane = 0;

	if (forwarding->adapters_only &&
	    (!end || end->kind == END_SWITCH || !has_adapter(graph, sw)))
		return GRAPH_NONE;
	if (forwarding->pair_lanes && !end)
		return GRAPH_NONE;
	if (forwarding->pair_lanes)
		lane = forwarding->pair_lanes[sw * graph->switch_count + end->sw];
	return (int)lane;
}

static bool send_packet(struct court *court, uint32_t sw, unsigned lid, const struct graph_end *end)
{
	const struct forwarding *forwarding = &court->trial->forwarding;
	const struct graph *graph = court->graph;
	int vl = vl_of(forwarding, sw, end);
	uint32_t before = 0;

	for (uint32_t hops = 0; hops <= graph->switch_count; hops++) {
		unsigned out = forwarding->tables[sw] ? forwarding->tables[sw][lid] : NO_ROUTE;

		if (out > graph->switches[sw].port_count)
			return false;

		const struct graph_port *port = graph_port(graph, sw, out);
		uint32_t channel = (port - graph->ports) * VLS + vl;

		if (port->peer == GRAPH_NONE)
			return end && port->end == end - graph->ends;
		if (court->trial->pending_drops && port->flags & LINK_PENDING)
			return false;
		court->verdict.bad_cable |= port->flags & LINK_EXCLUDED || vl >= port->vls;
		if (hops && vl != GRAPH_NONE)
			add_wait(court, before, channel);
		before = channel;
		sw = port->peer;
	}
	court->verdict.forwarding_loop = true;
	return false;
}

static void add_tree(struct court *court, const struct tree_switch *tree)
{
	const struct graph *graph = court->graph;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			const struct graph_port *in = graph_port(graph, sw, p);

			if (in->peer == GRAPH_NONE || !port_set_has(&tree[sw].wanted, p) ||
			    (court->trial->pending_drops && in->flags & LINK_PENDING))
				continue;
			court->verdict.bad_cable |= in->flags & LINK_EXCLUDED;
			for (unsigned out = 1; out <= graph->switches[in->peer].port_count; out++)
				if (out != in->peer_port &&
				    port_set_has(&tree[in->peer].wanted, out))
					add_wait(court, (in - graph->ports) * VLS,
						 (graph->switches[in->peer].first_port + out) *
							 VLS);
		}
}

struct verdict judge(const struct trial *trial)
{
	const struct graph *graph = trial->forwarding.graph;
	size_t size = graph_table_size(graph), channels = (size_t)graph->port_count * VLS;
	g_autofree GArray **waits = g_new0(GArray *, channels);
	g_autofree uint8_t *colours = g_new0(uint8_t, channels);
	struct court court = { trial, graph, .waits = waits, .colours = colours };

	for (unsigned lid = 0; lid < size; lid++) {
		int32_t e = lid <= graph->top_lid ? graph->end_of_lid[lid] : GRAPH_NONE;
		const struct graph_end *end = e == GRAPH_NONE ? NULL : &graph->ends[e];

		for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
			bool arrives = send_packet(&court, sw, lid, end);

			court.verdict.broken += end && !arrives;
			if (trial->arrives)
				trial->arrives[sw * size + lid] = arrives;
		}
	}
	if (trial->tree)
		add_tree(&court, trial->tree);
	for (uint32_t channel = 0; channel < channels && !court.verdict.credit_loop; channel++)
		court.verdict.credit_loop = waits[channel] && cycle_from(&court, channel);
	for (uint32_t channel = 0; channel < channels; channel++)
		if (waits[channel])
			g_array_unref(waits[channel]);
	return court.verdict;
}

struct copy copy_tables(const struct graph *graph, const struct forwarding *routes)
{
	size_t size = graph_table_size(graph);
	uint8_t **tables = g_new0(uint8_t *, graph->switch_count);

	for (uint32_t sw = 0; routes && sw < graph->switch_count; sw++) {
		int32_t old = graph_find_switch(routes->graph, graph->switches[sw].guid);

		if (old == GRAPH_NONE)
			continue;
		tables[sw] = memset(g_malloc(size), NO_ROUTE, size);
		memcpy(tables[sw], routes->tables[old], MIN(size, graph_table_size(routes->graph)));
	}
	return (struct copy){ { graph, (const uint8_t *const *)tables, .lanes = 1 }, tables };
}

void copy_free(struct copy *copy)
{
	for (uint32_t sw = 0; sw < copy->forwarding.graph->switch_count; sw++)
		g_free(copy->tables[sw]);
	g_free(copy->tables);
}
