/* A graph's life, and the questions that several parts of routing ask of it. */
#include "routing/graph.h"

#include <glib.h>
#include <string.h>

#include "ib/guid.h"

enum { DEVICE_SHARP_NODE = 0xcf09 };

struct graph *graph_new(uint32_t switch_count, uint32_t port_count, uint32_t end_count)
{
	struct graph *graph = g_atomic_rc_box_new0(struct graph);

	graph->switches = g_new0(struct graph_switch, switch_count);
	graph->ports = g_new(struct graph_port, port_count);
	graph->ends = g_new0(struct graph_end, end_count);
	graph->switch_count = switch_count;
	graph->port_count = port_count;
	graph->end_count = end_count;
	for (uint32_t i = 0; i < port_count; i++)
		graph->ports[i] = (struct graph_port){ .peer = GRAPH_NONE, .end = GRAPH_NONE };
	return graph;
}

void graph_finalise(struct graph *graph)
{
	if (graph->end_count) {
		const struct graph_end *last = &graph->ends[graph->end_count - 1];

		graph->top_lid = last->lid + (1U << last->lmc) - 1;
	}
	if (graph->virtual_lid_count)
		graph->top_lid =
			MAX(graph->top_lid, graph->virtual_lids[graph->virtual_lid_count - 1].lid);
	graph->end_of_lid = g_new(int32_t, graph->top_lid + 1);
	for (unsigned lid = 0; lid <= graph->top_lid; lid++)
		graph->end_of_lid[lid] = GRAPH_NONE;

	for (uint32_t e = 0; e < graph->end_count; e++) {
		const struct graph_end *end = &graph->ends[e];

		for (unsigned i = 0; i < 1U << end->lmc; i++)
			graph->end_of_lid[end->lid + i] = (int32_t)e;
		if (end->sw == GRAPH_NONE)
			continue;

		struct graph_port *port = graph_port(graph, end->sw, end->sw_port);

		port->end = (int32_t)e;
		port->mode = end->mode;
		port->mtu = end->mtu;
	}
	for (uint32_t i = 0; i < graph->virtual_lid_count; i++)
		graph->end_of_lid[graph->virtual_lids[i].lid] =
			graph->end_of_lid[graph->virtual_lids[i].base];
}

struct graph *graph_copy(const struct graph *graph)
{
	struct graph *copy = g_atomic_rc_box_dup(sizeof(*graph), (struct graph *)graph);

	copy->switches = g_memdup2(graph->switches, graph->switch_count * sizeof(*graph->switches));
	copy->ports = g_memdup2(graph->ports, graph->port_count * sizeof(*graph->ports));
	copy->ends = g_memdup2(graph->ends, graph->end_count * sizeof(*graph->ends));
	copy->end_of_lid = g_memdup2(graph->end_of_lid, (graph->top_lid + 1UL) * sizeof(int32_t));
	copy->virtual_lids = g_memdup2(graph->virtual_lids,
				       graph->virtual_lid_count * sizeof(*graph->virtual_lids));
	return copy;
}

static int compare_switches(const void *a, const void *b)
{
	return guid_order(((const struct graph_switch *)a)->guid,
			  ((const struct graph_switch *)b)->guid);
}

static int compare_lids(const void *a, const void *b)
{
	return ((const struct graph_end *)a)->lid - ((const struct graph_end *)b)->lid;
}

struct graph *graph_sorted(const struct graph *draft)
{
	struct graph *graph = graph_new(draft->switch_count, draft->port_count, draft->end_count);
	g_autofree int32_t *places = g_new0(int32_t, draft->switch_count);

	memcpy(graph->switches, draft->switches, draft->switch_count * sizeof(*graph->switches));
	qsort(graph->switches, graph->switch_count, sizeof(*graph->switches), compare_switches);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		places[sw] = graph_find_switch(graph, draft->switches[sw].guid);
	for (uint32_t sw = 0, at = 0; sw < graph->switch_count; sw++) {
		const struct graph_port *from = &draft->ports[graph->switches[sw].first_port];

		graph->switches[sw].first_port = at;
		for (unsigned p = 0; p <= graph->switches[sw].port_count; p++, at++) {
			graph->ports[at] = from[p];
			graph->ports[at].end = GRAPH_NONE;
			if (from[p].peer != GRAPH_NONE)
				graph->ports[at].peer = places[from[p].peer];
		}
	}
	graph->end_count = 0;
	for (const struct graph_end *end = draft->ends; end < draft->ends + draft->end_count;
	     end++) {
		if (!end->lid)
			continue;
		graph->ends[graph->end_count] = *end;
		graph->ends[graph->end_count++].sw = places[end->sw];
	}
	if (graph->end_count)
		qsort(graph->ends, graph->end_count, sizeof(*graph->ends), compare_lids);
	graph->virtual_lid_count = draft->virtual_lid_count;
	graph->virtual_lids = g_memdup2(draft->virtual_lids,
					draft->virtual_lid_count * sizeof(*draft->virtual_lids));
	graph_finalise(graph);
	return graph;
}

const struct graph *graph_ref(const struct graph *graph)
{
	return g_atomic_rc_box_acquire((struct graph *)graph);
}

static void clear_graph(void *memory)
{
	struct graph *graph = memory;

	g_free(graph->switches);
	g_free(graph->ports);
	g_free(graph->ends);
	g_free(graph->end_of_lid);
	g_free(graph->virtual_lids);
}

void graph_unref(const struct graph *graph)
{
	if (graph)
		g_atomic_rc_box_release_full((struct graph *)graph, clear_graph);
}

static int compare_guid(const void *key, const void *member)
{
	return guid_order(*(const uint64_t *)key, ((const struct graph_switch *)member)->guid);
}

int32_t graph_find_switch(const struct graph *graph, uint64_t guid)
{
	if (!graph->switch_count)
		return GRAPH_NONE;

	const struct graph_switch *found =
		bsearch(&guid, graph->switches, graph->switch_count, sizeof(*found), compare_guid);

	return found ? (int32_t)(found - graph->switches) : GRAPH_NONE;
}

int32_t *graph_match_switches(const struct graph *graph, const struct graph *before)
{
	int32_t *was = g_new(int32_t, graph->switch_count + 1);

	for (uint32_t sw = 0, old = 0; sw < graph->switch_count; sw++) {
		const struct graph_switch *now = &graph->switches[sw];

		while (old < before->switch_count && before->switches[old].guid < now->guid)
			old++;

		bool same = old < before->switch_count && before->switches[old].guid == now->guid &&
			    before->switches[old].port_count == now->port_count;

		was[sw] = same ? (int32_t)old : GRAPH_NONE;
	}
	return was;
}

bool graph_has_senders(const struct graph *graph, uint32_t sw)
{
	for (unsigned number = 1; number <= graph->switches[sw].port_count; number++) {
		const struct graph_port *port = graph_port(graph, sw, number);

		if (port->end != GRAPH_NONE || port->flags & LINK_STRANGER)
			return true;
	}
	return false;
}

size_t next_difference(const uint8_t *a, const uint8_t *b, size_t block, size_t count)
{
	enum { LEAP_BLOCKS = 16 };

	if (a == b)
		return count;
	while (block + LEAP_BLOCKS <= count &&
	       !memcmp(a + block * LFT_BLOCK_SIZE, b + block * LFT_BLOCK_SIZE,
		       (size_t)LEAP_BLOCKS * LFT_BLOCK_SIZE))
		block += LEAP_BLOCKS;
	while (block < count &&
	       !memcmp(a + block * LFT_BLOCK_SIZE, b + block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE))
		block++;
	return block;
}

bool lids_go_alike(const struct graph *graph, const uint8_t *const *tables, unsigned a, unsigned b)
{
	const struct graph_end *one = lid_owner(graph, a), *other = lid_owner(graph, b);

	if (!one || !other || one->sw != other->sw)
		return false;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (tables[sw][a] != tables[sw][b] && (int32_t)sw != one->sw)
			return false;
	return true;
}

int compare_end_names(const void *a, const void *b)
{
	const struct graph_end *x = *(const struct graph_end *const *)a;
	const struct graph_end *y = *(const struct graph_end *const *)b;

	return strverscmp(x->name, y->name) ?: guid_order(x->guid, y->guid);
}

enum end_kind graph_adapter_kind(const char *description, unsigned device_id)
{
	bool sharp = device_id == DEVICE_SHARP_NODE || strstr(description, "Aggregation Node");

	return sharp ? END_HELPER : END_HOST;
}
