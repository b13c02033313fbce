/* Compares two forwardings, to spare the verifier what it has passed before. */
#include "suspects.h"

#include <string.h>

#include "turns.h"

static bool same_bytes(const void *a, const void *b, size_t size)
{
	return a == b || (a && b && !memcmp(a, b, size));
}

static bool comparable(const struct forwarding *before, const struct forwarding *now)
{
	const struct graph *old = before->graph, *graph = now->graph;
	size_t count = graph->switch_count;

	if (old->switch_count != count || old->port_count != graph->port_count ||
	    graph_table_size(old) != graph_table_size(graph) || before->lanes != now->lanes ||
	    before->adapters_only != now->adapters_only || !before->upward != !now->upward)
		return false;
	for (uint32_t sw = 0; sw < count; sw++)
		if (old->switches[sw].first_port != graph->switches[sw].first_port ||
		    old->switches[sw].port_count != graph->switches[sw].port_count)
			return false;
	return same_bytes(before->pair_lanes, now->pair_lanes, count * count);
}

static bool *blocks_of(const struct graph *graph, const struct suspects *suspects, uint32_t sw)
{
	return &suspects->blocks[sw * (graph_table_size(graph) / LFT_BLOCK_SIZE)];
}

/* A changed entry makes new turns with the next switch, and with those that send to it. */
static void compare_table(const struct forwarding *before, const struct forwarding *now,
			  const struct suspects *suspects, uint32_t sw)
{
	const struct graph *graph = now->graph;
	const uint8_t *old = before->tables[sw], *table = now->tables[sw];
	size_t count = graph_table_size(graph) / LFT_BLOCK_SIZE;

	for_each_difference (block, old, table, count) {
		blocks_of(graph, suspects, sw)[block] = true;
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			int32_t peer = graph_port(graph, sw, p)->peer;

			if (peer != GRAPH_NONE)
				blocks_of(graph, suspects, peer)[block] = true;
		}
	}
}

static bool same_cable(const struct graph_port *a, const struct graph_port *b)
{
	return a->peer == b->peer && a->peer_port == b->peer_port && a->vls == b->vls &&
	       !((a->flags ^ b->flags) & LINK_SHUNNED);
}

static void compare_ports(const struct forwarding *before, const struct forwarding *now,
			  const struct suspects *suspects, uint32_t sw)
{
	const struct graph *graph = now->graph;
	uint32_t first = graph->switches[sw].first_port;

	for (uint32_t port = first + 1; port <= first + graph->switches[sw].port_count; port++) {
		const struct graph_port *old = &before->graph->ports[port],
					*at = &graph->ports[port];
		bool recabled =
			(old->peer != GRAPH_NONE || at->peer != GRAPH_NONE) && !same_cable(old, at);
		bool new_sender =
			now->adapters_only && ((old->end == GRAPH_NONE && at->end != GRAPH_NONE) ||
					       at->flags & ~old->flags & LINK_STRANGER);

		if (recabled || new_sender)
			memset(blocks_of(graph, suspects, sw), true,
			       graph_table_size(graph) / LFT_BLOCK_SIZE);
		if (!recabled && (!now->upward || before->upward[port] == now->upward[port]))
			continue;
		suspects->switches[sw] = true;
		if (at->peer != GRAPH_NONE)
			suspects->switches[at->peer] = true;
	}
}

static bool same_end(const struct graph_end *a, const struct graph_end *b)
{
	return a && b ? a->sw == b->sw && a->sw_port == b->sw_port && a->kind == b->kind : a == b;
}

bool find_suspects(const struct forwarding *before, const struct forwarding *now,
		   const struct suspects *suspects)
{
	const struct graph *graph = now->graph;

	if (!comparable(before, now))
		return false;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		compare_table(before, now, suspects, sw);
		compare_ports(before, now, suspects, sw);
	}
	for (unsigned lid = 0; lid < graph_table_size(graph); lid++) {
		if (same_end(lid_owner(before->graph, lid), lid_owner(graph, lid)))
			continue;
		for (uint32_t sw = 0; sw < graph->switch_count; sw++)
			blocks_of(graph, suspects, sw)[lid / LFT_BLOCK_SIZE] = true;
		lid |= LFT_BLOCK_SIZE - 1;
	}
	return true;
}
