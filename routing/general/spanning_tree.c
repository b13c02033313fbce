/*
 * Grows the tree from its root; a switch that cannot use its preferred port joins wherever it can.
 */
#include "spanning_tree.h"

struct growth {
	struct cdg *cdg;
	bool *in_tree; /* by link */
	bool *joined;  /* by switch */
	uint32_t *queue, count;
	bool *upward;
	unsigned lanes;
};

static bool join(struct growth *growth, const struct link *down)
{
	const struct network *net = growth->cdg->net;
	const struct link *up = &net->links[down->back];
	bool safe = true;

	if (growth->joined[down->peer])
		return false;
	for_each_link (other, net, up->peer)
		for (unsigned lane = 0; growth->in_tree[other - net->links] && lane < growth->lanes;
		     lane++)
			safe = safe && cdg_add(growth->cdg, lane, up, other, true) &&
			       cdg_add(growth->cdg, lane, &net->links[other->back], down, true);
	if (!cdg_end_trial(growth->cdg, safe))
		return false;
	growth->in_tree[down->back] = growth->in_tree[up->back] = true;
	growth->upward[net->graph->switches[down->peer].first_port + up->port] = true;
	growth->joined[down->peer] = true;
	growth->queue[growth->count++] = down->peer;
	return true;
}

/* Switches whose preferred cable is gone come first, so that those behind them can keep theirs. */
static bool join_any(struct growth *growth, const uint8_t *preferred)
{
	const struct network *net = growth->cdg->net;

	for (int picky = true; picky >= 0; picky--)
		for (uint32_t i = 0; i < growth->count; i++)
			for_each_link (link, net, growth->queue[i])
				if (!(picky &&
				      network_link(net, link->peer, preferred[link->peer])) &&
				    join(growth, link))
					return true;
	return false;
}

/* The switch at which most of the preferred ways end. They may have loops. */
static uint32_t find_root(const struct network *net, const uint8_t *preferred)
{
	g_autofree uint32_t *ways = g_new0(uint32_t, net->size);
	uint32_t root = 0;

	for (uint32_t first = 0; first < net->size; first++) {
		const struct link *link;
		uint32_t sw = first;

		for (uint32_t hops = 0;
		     hops < net->size && (link = network_link(net, sw, preferred[sw])); hops++)
			sw = link->peer;
		if (++ways[sw] > ways[root])
			root = sw;
	}
	return root;
}

bool *spanning_tree_grow(struct cdg *cdg, const bool *preferred_flags, unsigned lanes)
{
	const struct network *net = cdg->net;
	g_autofree bool *in_tree = g_new0(bool, net->link_count + 1);
	g_autofree bool *joined = g_new0(bool, net->size);
	g_autofree uint32_t *queue = g_new0(uint32_t, net->size);
	g_autofree bool *upward = g_new0(bool, net->graph->port_count);
	struct growth growth = { cdg, in_tree, joined, queue, 1, upward, lanes };
	g_autofree uint8_t *preferred = g_new0(uint8_t, net->size);

	for (uint32_t sw = net->size; sw--;) {
		preferred[sw] = spanning_tree_port(net->graph, preferred_flags, sw);
	}
	queue[0] = find_root(net, preferred);
	joined[queue[0]] = true;
	for (uint32_t i = 0; growth.count < net->size; i++) {
		if (i == growth.count && !join_any(&growth, preferred))
			return NULL;
		for_each_link (link, net, queue[i])
			if (net->links[link->back].port == preferred[link->peer])
				join(&growth, link);
	}
	return g_steal_pointer(&upward);
}

static bool is_in_tree(const struct network *net, const bool *upward, const struct link *link)
{
	const struct link *back = &net->links[link->back];

	return upward[net->graph->switches[back->peer].first_port + link->port] ||
	       upward[net->graph->switches[link->peer].first_port + back->port];
}

bool spanning_tree_add(struct cdg *cdg, const bool *upward)
{
	const struct network *net = cdg->net;

	for (const struct link *in = net->links; in < net->links + net->link_count; in++) {
		if (!is_in_tree(net, upward, in))
			continue;
		for_each_link (out, net, in->peer) {
			if (out == &net->links[in->back] || !is_in_tree(net, upward, out))
				continue;
			for (unsigned lane = 0; lane < cdg->lanes; lane++)
				if (!cdg_add(cdg, lane, in, out, true))
					return cdg_end_trial(cdg, false);
		}
	}
	return cdg_end_trial(cdg, true);
}

uint8_t spanning_tree_port(const struct graph *graph, const bool *upward, uint32_t sw)
{
	const bool *flags = upward + graph->switches[sw].first_port;
	const bool *found = memchr(flags, true, graph->switches[sw].port_count + 1);

	return found ? found - flags : 0;
}

void spanning_tree_flag(const struct graph *graph, bool *upward, uint32_t sw, unsigned port)
{
	if (port && port <= graph->switches[sw].port_count)
		upward[graph->switches[sw].first_port + port] = true;
}

/* Lists the links from a switch to the root, and returns how many. */
static uint32_t climb(const struct network *net, const bool *upward, uint32_t sw,
		      const struct link **path)
{
	uint32_t count = 0;

	while ((path[count] = network_link(net, sw, spanning_tree_port(net->graph, upward, sw))))
		sw = path[count++]->peer;
	return count;
}

uint32_t spanning_tree_path(const struct network *net, const bool *upward, uint32_t from,
			    uint32_t to, const struct link **path)
{
	const struct link **back = path + net->size;
	uint32_t up = climb(net, upward, from, path), down = climb(net, upward, to, back);

	for (; up && down && path[up - 1] == back[down - 1]; up--)
		down--;
	while (down--)
		path[up++] = &net->links[back[down]->back];
	return up;
}
