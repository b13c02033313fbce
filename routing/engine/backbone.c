/* Grows the tree from its root; a switch whose wish cannot be met joins wherever it can. */
#include "backbone.h"

struct growth {
	struct dag *dag;
	bool *in_tree; /* by link */
	bool *joined;  /* by switch */
	uint32_t *queue, count;
	bool *upward;
	unsigned lanes;
};

static bool join(struct growth *growth, const struct link *down)
{
	const struct net *net = growth->dag->net;
	const struct link *up = &net->links[down->back];
	bool safe = true;

	if (growth->joined[down->peer])
		return false;
	for_each_link (other, net, up->peer)
		for (unsigned lane = 0; growth->in_tree[other - net->links] && lane < growth->lanes;
		     lane++)
			safe = safe && dag_add(growth->dag, lane, up, other, true) &&
			       dag_add(growth->dag, lane, &net->links[other->back], down, true);
	if (!dag_settle(growth->dag, safe))
		return false;
	growth->in_tree[down->back] = growth->in_tree[up->back] = true;
	growth->upward[net->graph->switches[down->peer].first_port + up->port] = true;
	growth->joined[down->peer] = true;
	growth->queue[growth->count++] = down->peer;
	return true;
}

/* Those that have lost their wish come first, so that the switches behind them can keep theirs. */
static bool join_any(struct growth *growth, const uint8_t *wishes)
{
	const struct net *net = growth->dag->net;

	for (int picky = true; picky >= 0; picky--)
		for (uint32_t i = 0; i < growth->count; i++)
			for_each_link (link, net, growth->queue[i])
				if (!(picky && net_link(net, link->peer, wishes[link->peer])) &&
				    join(growth, link))
					return true;
	return false;
}

bool *backbone_grow(struct dag *dag, const bool *wished, unsigned lanes)
{
	const struct net *net = dag->net;
	g_autofree bool *in_tree = g_new0(bool, net->link_count + 1);
	g_autofree bool *joined = g_new0(bool, net->size);
	g_autofree uint32_t *queue = g_new0(uint32_t, net->size);
	g_autofree bool *upward = g_new0(bool, net->graph->port_count);
	struct growth growth = { dag, in_tree, joined, queue, 1, upward, lanes };
	g_autofree uint8_t *wishes = g_new0(uint8_t, net->size);

	for (uint32_t sw = net->size; sw--;) {
		wishes[sw] = backbone_port(net->graph, wished, sw);
		queue[0] = wishes[sw] ? queue[0] : sw;
	}
	joined[queue[0]] = true;
	for (uint32_t i = 0; growth.count < net->size; i++) {
		if (i == growth.count && !join_any(&growth, wishes))
			return NULL;
		for_each_link (link, net, queue[i])
			if (net->links[link->back].port == wishes[link->peer])
				join(&growth, link);
	}
	return g_steal_pointer(&upward);
}

uint8_t backbone_port(const struct graph *graph, const bool *upward, uint32_t sw)
{
	const bool *flags = upward + graph->switches[sw].first_port;
	const bool *found = memchr(flags, true, graph->switches[sw].port_count + 1);

	return found ? found - flags : 0;
}

void backbone_flag(const struct graph *graph, bool *upward, uint32_t sw, unsigned port)
{
	if (port && port <= graph->switches[sw].port_count)
		upward[graph->switches[sw].first_port + port] = true;
}
