/*
 * Any two leaves of a pod and two of its spines form a square, so each cable of a fat tree lies on
 * many squares. One that lies on fewer than the other cables at both of its ends is suspect. The
 * levels are found without the suspects, and then say which of them are odd.
 */
#include "odd_cables.h"

#include "levels.h"
#include "routing/tiers.h"

/* A tree has at most one in this many of its other cables out of line with the levels. */
enum { MISFIT_SHARE = 16 };

enum { ODD_FLAGS = LINK_ODD | LINK_EXCLUDED };

static struct graph_port *far_end(const struct graph *graph, const struct graph_port *port)
{
	return graph_port(graph, port->peer, port->peer_port);
}

static void set_odd(struct graph *graph, struct graph_port *port, bool odd)
{
	port->flags = odd ? port->flags | ODD_FLAGS : port->flags & ~ODD_FLAGS;
	far_end(graph, port)->flags = port->flags;
}

#define for_each_odd_port(port, graph)                            \
	for (struct graph_port *port = (graph)->ports;            \
	     port < (graph)->ports + (graph)->port_count; port++) \
		if (port->flags & LINK_ODD)

static bool has_odd_cables(const struct graph *graph)
{
	for_each_odd_port (port, graph)
		return true;
	return false;
}

static struct graph *copy_with_none_odd(const struct graph *graph)
{
	struct graph *copy = graph_copy(graph);

	for_each_odd_port (port, copy)
		set_odd(copy, port, false);
	return copy;
}

/* Adjacency lists with parallel cables counted once. */
struct neighbours {
	uint32_t *first, *list;
};

#define for_each_neighbour(it, all, sw)                         \
	for (const uint32_t *it = (all).list + (all).first[sw]; \
	     it < (all).list + (all).first[(sw) + 1]; it++)

/* By link: the cycles of four switches that it lies on. */
static uint32_t *count_squares(const struct network *net)
{
	uint32_t *squares = g_new0(uint32_t, net->link_count + 1);
	g_autofree uint32_t *ways = g_new(uint32_t, net->size); /* of two hops, by their end */
	g_autofree uint32_t *first = g_new0(uint32_t, net->size + 1);
	g_autofree uint32_t *list = g_new0(uint32_t, net->link_count + 1);
	struct neighbours neighbours = { first, list };

	for (uint32_t sw = 0; sw < net->size; sw++) {
		first[sw + 1] = first[sw];
		for_each_link (link, net, sw)
			if (!network_is_parallel(net, sw, link))
				list[first[sw + 1]++] = link->peer;
	}
	for (uint32_t sw = 0; sw < net->size; sw++) {
		memset(ways, 0, net->size * sizeof(*ways));
		for_each_neighbour (near, neighbours, sw)
			for_each_neighbour (far, neighbours, *near)
				ways[*far]++;
		ways[sw] = 1;
		for_each_link (link, net, sw) {
			uint32_t count = 0;

			if (link->peer < sw)
				continue;
			for_each_neighbour (far, neighbours, link->peer)
				count += ways[*far] - 1;
			squares[link - net->links] = squares[link->back] = count;
		}
	}
	return squares;
}

/* Returns whether there are any. */
static bool mark_suspects(struct graph *graph)
{
	struct network *net = network_new(graph);
	g_autofree uint32_t *squares = count_squares(net);
	g_autofree float *limits = g_new0(float, net->size); /* three quarters of the mean */
	bool any = false;

	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			limits[sw] += 0.75F * (float)squares[link - net->links] /
				      (float)network_degree(net, sw);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		for_each_link (link, net, sw) {
			if ((float)squares[link - net->links] >=
			    MIN(limits[sw], limits[link->peer]))
				continue;
			set_odd(graph, graph_port(graph, sw, link->port), true);
			any = true;
		}
	}
	network_free(net);
	return any;
}

/* By switch: the first of those that the usable cables connect it to. */
static uint32_t *find_parts(const struct graph *graph)
{
	uint32_t *parts = g_new0(uint32_t, graph->switch_count);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->switch_count);
	g_autofree bool *seen = g_new0(bool, graph->switch_count);

	for (uint32_t first = 0, head = 0, tail = 0; first < graph->switch_count; first++) {
		if (!seen[first])
			queue[tail++] = first;
		for (seen[first] = true; head < tail; head++) {
			parts[queue[head]] = first;
			for (unsigned p = 1; p <= graph->switches[queue[head]].port_count; p++) {
				const struct graph_port *port = graph_port(graph, queue[head], p);

				if (port_is_usable(port) && !seen[port->peer]) {
					seen[port->peer] = true;
					queue[tail++] = port->peer;
				}
			}
		}
	}
	return parts;
}

static bool has_hosts(const struct graph *graph, uint32_t sw)
{
	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
		if (carries_host(graph, graph_port(graph, sw, p)))
			return true;
	return false;
}

static bool joins_hosts(const struct graph *graph, const struct graph_port *port)
{
	return has_hosts(graph, port->peer) && has_hosts(graph, far_end(graph, port)->peer);
}

/*
 * Cables that hold the fabric together, like those between the groups of a dragonfly+, are not odd.
 * Those that join switches with hosts come last.
 */
static void clear_needed(struct graph *graph)
{
	for (int last = 0; last <= 1; last++) {
		g_autofree uint32_t *parts = find_parts(graph);

		for_each_odd_port (port, graph)
			if (parts[port->peer] != parts[far_end(graph, port)->peer] &&
			    (last || !joins_hosts(graph, port)))
				set_odd(graph, port, false);
	}
}

static bool is_built_in_levels(const struct network *net, const uint8_t *levels)
{
	uint32_t misfits = 0, top = 0;

	for (uint32_t sw = 0; sw < net->size; sw++)
		top = MAX(top, levels[sw]);
	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			misfits += abs(levels[sw] - levels[link->peer]) != 1 &&
				   MIN(levels[sw], levels[link->peer]) != top;
	return misfits * MISFIT_SHARE <= net->link_count;
}

static unsigned count_neighbours(const struct network *net, const uint8_t *levels, uint32_t sw,
				 int step)
{
	unsigned count = 0;

	for_each_link (link, net, sw)
		count += levels[link->peer] == levels[sw] + step &&
			 !network_is_parallel(net, sw, link);
	return count;
}

/* Whether `upper` is a spine of another pod: none of the switches below it is a sibling of `lower`.
 */
static bool is_of_another_pod(const struct network *net, const uint8_t *levels, uint32_t lower,
			      uint32_t upper)
{
	g_autofree bool *near = g_new0(bool, net->size);
	unsigned shared_parents = 0;

	for_each_link (link, net, lower) {
		if (levels[link->peer] <= levels[lower] || network_is_parallel(net, lower, link))
			continue;
		shared_parents += count_neighbours(net, levels, link->peer, -1) > 1;
		for_each_link (next, net, link->peer)
			near[next->peer] |= levels[next->peer] == levels[lower];
	}
	for_each_link (link, net, upper)
		if (near[link->peer])
			return false;
	return shared_parents > 1 && count_neighbours(net, levels, upper, -1) > 1 &&
	       count_neighbours(net, levels, upper, 1);
}

/* Whether the spines of a level are cabled to each other, as in a dragonfly+. */
static bool has_cross_cables(const struct network *net, const uint8_t *levels, unsigned level)
{
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (levels[sw] == level && count_neighbours(net, levels, sw, 0))
			return true;
	return false;
}

static bool is_odd(const struct network *net, const uint8_t *levels, const struct graph_port *port)
{
	uint32_t a = port->peer, b = far_end(net->graph, port)->peer;

	if ((levels[a] + levels[b]) % 2)
		return levels[a] < levels[b] ? is_of_another_pod(net, levels, a, b) :
					       is_of_another_pod(net, levels, b, a);
	if (!levels[a] || levels[a] != levels[b])
		return true;
	/* Hosts on two spines have no better way to each other. */
	return !joins_hosts(net->graph, port) && !has_cross_cables(net, levels, levels[a]);
}

/* A switch with as many odd cables as others was meant to be cabled so. */
static void clear_intended(struct graph *graph)
{
	g_autofree int *lead = g_new0(int, graph->switch_count); /* of the others over the odd */

	for (struct graph_port *port = graph->ports; port < graph->ports + graph->port_count;
	     port++)
		if (port->peer != GRAPH_NONE)
			lead[port->peer] += port->flags & LINK_ODD ? -1 : 1;
	for_each_odd_port (port, graph)
		if (lead[port->peer] <= 0)
			set_odd(graph, port, false);
}

static void judge_suspects(struct graph *graph, const struct routing_options *options)
{
	struct network *net = network_new(graph);

	network_list_hosts(net, options);

	g_autofree uint8_t *levels =
		network_is_connected(net) ? levels_find(net, options->root_guids) : NULL;
	bool tree = levels && is_built_in_levels(net, levels);

	for_each_odd_port (port, graph)
		set_odd(graph, port, tree && is_odd(net, levels, port));
	network_free(net);
	clear_intended(graph);
}

/* Takes the copy. */
static const struct graph *if_different(struct graph *copy, const struct graph *graph)
{
	if (has_odd_cables(copy) || has_odd_cables(graph))
		return copy;
	graph_unref(copy);
	return graph_ref(graph);
}

const struct graph *odd_cables_find(const struct graph *graph,
				    const struct routing_options *options)
{
	struct graph *copy = copy_with_none_odd(graph);

	if (graph->switch_count && mark_suspects(copy)) {
		clear_needed(copy);
		judge_suspects(copy, options);
	}
	return if_different(copy, graph);
}

const struct graph *odd_cables_keep(const struct graph *graph, const struct graph *before)
{
	if (!has_odd_cables(before) && !has_odd_cables(graph))
		return graph_ref(graph);

	struct graph *copy = copy_with_none_odd(graph);
	g_autofree int32_t *was = graph_match_switches(graph, before);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		for (unsigned p = 1; was[sw] != GRAPH_NONE && p <= graph->switches[sw].port_count;
		     p++) {
			const struct graph_port *old = graph_port(before, was[sw], p);
			struct graph_port *port = graph_port(copy, sw, p);

			if (old->flags & LINK_ODD && port_is_usable(port) &&
			    port_kept_cable(port, old, was))
				set_odd(copy, port, true);
		}
	}
	clear_needed(copy);
	return copy;
}
