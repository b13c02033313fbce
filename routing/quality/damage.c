/* Derives the graph that is left when cables or switches fail. */
#include "routing/damage.h"

#include <glib.h>

struct damage {
	const struct graph *graph;
	bool *dead;	/* by port of the graph; port 0 stands for its switch */
	int32_t *part;	/* by switch: the first switch of its connected part, or GRAPH_NONE */
	int32_t *index; /* by switch: its place in the new graph, or GRAPH_NONE */
};

static bool *dead_at(const struct damage *damage, uint32_t sw, unsigned port)
{
	return &damage->dead[damage->graph->switches[sw].first_port + port];
}

static bool cable_survives(const struct damage *damage, uint32_t sw, unsigned number)
{
	const struct graph_port *port = graph_port(damage->graph, sw, number);

	return port->peer != GRAPH_NONE && !*dead_at(damage, sw, number) &&
	       !*dead_at(damage, port->peer, port->peer_port) && !*dead_at(damage, port->peer, 0);
}

/* Marks all that `first` reaches. Returns the part's worth: hosts count, then switches. */
static uint64_t mark_part(struct damage *damage, int32_t first, int32_t *queue)
{
	const struct graph *graph = damage->graph;
	uint64_t hosts = 0;
	uint32_t size = 0;

	queue[size++] = damage->part[first] = first;
	for (uint32_t head = 0; head < size; head++) {
		int32_t sw = queue[head];

		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			const struct graph_port *port = graph_port(graph, sw, p);

			if (port->end != GRAPH_NONE && !*dead_at(damage, sw, p))
				hosts += graph->ends[port->end].kind != END_HELPER;
			if (!cable_survives(damage, sw, p) || port->flags & LINK_EXCLUDED ||
			    damage->part[port->peer] != GRAPH_NONE)
				continue;
			damage->part[port->peer] = first;
			queue[size++] = port->peer;
		}
	}
	return hosts << 32 | size;
}

static int32_t best_part(struct damage *damage)
{
	uint32_t count = damage->graph->switch_count;
	g_autofree int32_t *queue = g_new(int32_t, count);
	int32_t best = GRAPH_NONE;
	uint64_t best_worth = 0;

	for (uint32_t sw = 0; sw < count; sw++)
		damage->part[sw] = GRAPH_NONE;
	for (uint32_t sw = 0; sw < count; sw++) {
		if (damage->part[sw] != GRAPH_NONE || *dead_at(damage, sw, 0))
			continue;

		uint64_t worth = mark_part(damage, (int32_t)sw, queue);

		if (worth > best_worth) {
			best_worth = worth;
			best = (int32_t)sw;
		}
	}
	return best;
}

static void copy_switches(const struct damage *damage, struct graph *copy)
{
	const struct graph *graph = damage->graph;

	copy->port_count = 0;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		int32_t index = damage->index[sw];

		if (index == GRAPH_NONE)
			continue;
		copy->switches[index] = graph->switches[sw];
		copy->switches[index].first_port = copy->port_count;
		copy->port_count += graph->switches[sw].port_count + 1;
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			struct graph_port port = *graph_port(graph, sw, p);

			if (!cable_survives(damage, sw, p) ||
			    damage->index[port.peer] == GRAPH_NONE)
				continue;
			port.peer = damage->index[port.peer];
			*graph_port(copy, index, p) = port;
		}
	}
}

static void copy_ends(const struct damage *damage, struct graph *copy)
{
	copy->end_count = 0;
	for (uint32_t e = 0; e < damage->graph->end_count; e++) {
		struct graph_end end = damage->graph->ends[e];

		if (end.sw != GRAPH_NONE) {
			if (damage->index[end.sw] == GRAPH_NONE ||
			    *dead_at(damage, end.sw, end.sw_port))
				continue;
			end.sw = damage->index[end.sw];
		}
		copy->ends[copy->end_count++] = end;
	}
}

struct graph *graph_without(const struct graph *graph, const struct graph_place *lost, size_t count)
{
	g_autofree bool *dead = g_new0(bool, graph->port_count);
	g_autofree int32_t *part = g_new(int32_t, graph->switch_count);
	g_autofree int32_t *index = g_new(int32_t, graph->switch_count);
	struct damage damage = { graph, dead, part, index };
	int32_t kept = 0;

	for (size_t i = 0; i < count; i++)
		*dead_at(&damage, lost[i].sw, lost[i].port) = true;

	int32_t best = best_part(&damage);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		index[sw] = best != GRAPH_NONE && part[sw] == best ? kept++ : GRAPH_NONE;

	struct graph *copy = graph_new(kept, graph->port_count, graph->end_count);

	copy_switches(&damage, copy);
	copy_ends(&damage, copy);
	graph_finalise(copy);
	return copy;
}
