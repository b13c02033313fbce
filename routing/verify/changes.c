/* Compares two forwardings, so that the verifier can skip what it has passed before. */
#include "changes.h"

#include <string.h>

struct comparison {
	const struct forwarding *before, *now;
	const int32_t *was;
	const struct changes *changes;
	size_t block_count;
};

/* False for a new switch too: its paths' lanes have not been checked. */
static bool same_lanes(const struct comparison *c)
{
	size_t count = c->now->graph->switch_count, old_count = c->before->graph->switch_count;

	if (c->before->lanes != c->now->lanes || !c->before->pair_lanes != !c->now->pair_lanes)
		return false;
	for (size_t a = 0; c->now->pair_lanes && a < count; a++)
		for (size_t b = 0; b < count; b++)
			if (c->was[a] == GRAPH_NONE || c->was[b] == GRAPH_NONE ||
			    c->now->pair_lanes[a * count + b] !=
				    c->before->pair_lanes[c->was[a] * old_count + c->was[b]])
				return false;
	return true;
}

static bool comparable(const struct comparison *c)
{
	return graph_table_size(c->before->graph) == graph_table_size(c->now->graph) &&
	       c->before->adapters_only == c->now->adapters_only &&
	       !c->before->upward == !c->now->upward && same_lanes(c);
}

static bool *blocks_of(const struct comparison *c, uint32_t sw)
{
	return &c->changes->blocks[sw * c->block_count];
}

/* A changed entry makes new turns with the next switch, and with those that send to it. */
static void compare_table(const struct comparison *c, uint32_t sw)
{
	const struct graph *graph = c->now->graph;

	for_each_difference (block, c->before->tables[c->was[sw]], c->now->tables[sw],
			     c->block_count) {
		blocks_of(c, sw)[block] = true;
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			int32_t peer = graph_port(graph, sw, p)->peer;

			if (peer != GRAPH_NONE)
				blocks_of(c, peer)[block] = true;
		}
	}
}

static bool same_cable(const struct comparison *c, const struct graph_port *old,
		       const struct graph_port *port)
{
	if (old->peer == GRAPH_NONE && port->peer == GRAPH_NONE)
		return true;
	return port_kept_cable(port, old, c->was) && old->vls == port->vls &&
	       !((old->flags ^ port->flags) & LINK_EXCLUDED);
}

static void compare_ports(const struct comparison *c, uint32_t sw)
{
	const struct graph *graph = c->now->graph, *old_graph = c->before->graph;

	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
		const struct graph_port *old = graph_port(old_graph, c->was[sw], p);
		const struct graph_port *port = graph_port(graph, sw, p);
		bool recabled = !same_cable(c, old, port);
		bool new_sender = (old->end == GRAPH_NONE && port->end != GRAPH_NONE) ||
				  port->flags & ~old->flags & LINK_STRANGER;
		bool turned = c->now->upward && c->now->upward[port - graph->ports] !=
							c->before->upward[old - old_graph->ports];

		if (recabled || (new_sender && c->now->adapters_only))
			memset(blocks_of(c, sw), true, c->block_count);
		if (!recabled && !turned)
			continue;
		c->changes->switches[sw] = true;
		if (port->peer != GRAPH_NONE)
			c->changes->switches[port->peer] = true;
	}
}

static bool same_end(const struct comparison *c, unsigned lid)
{
	const struct graph_end *old = lid_owner(c->before->graph, lid);
	const struct graph_end *end = lid_owner(c->now->graph, lid);

	if (!old || !end)
		return old == end;
	return old->sw != GRAPH_NONE && end->sw != GRAPH_NONE && c->was[end->sw] == old->sw &&
	       old->sw_port == end->sw_port && old->kind == end->kind;
}

bool mark_changes(const struct forwarding *before, const struct forwarding *now, const int32_t *was,
		  const struct changes *changes)
{
	const struct graph *graph = now->graph;
	const struct comparison c = { before, now, was, changes,
				      graph_table_size(graph) / LFT_BLOCK_SIZE };

	if (!comparable(&c))
		return false;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		if (was[sw] == GRAPH_NONE) {
			memset(blocks_of(&c, sw), true, c.block_count);
			changes->switches[sw] = true;
			continue;
		}
		compare_table(&c, sw);
		compare_ports(&c, sw);
	}
	for (unsigned lid = 0; lid < graph_table_size(graph); lid++) {
		if (same_end(&c, lid))
			continue;
		for (uint32_t sw = 0; sw < graph->switch_count; sw++)
			blocks_of(&c, sw)[lid / LFT_BLOCK_SIZE] = true;
		lid |= LFT_BLOCK_SIZE - 1; /* on to the next block */
	}
	return true;
}
