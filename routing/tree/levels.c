/*
 * Finds the levels of a tree as it was really built. Switches full of hosts are leaves, and the
 * distance from them gives the rest. That puts a leaf with few hosts or none above its spines,
 * so such switches are told from real top switches and moved down.
 */
#include "levels.h"

/*
 * A tree has at most one in this many of its compute nodes above the leaves. The free ports of an
 * empty leaf count as compute nodes that are switched off.
 */
enum { STRAY_SHARE = 4 };

/* A sure leaf has more than 1/FAIR_SHARE of the compute nodes of a typical leaf. */
enum { FAIR_SHARE = 3 };

/* The likelier leaf first: it has more compute nodes, or else fewer cables to switches. */
static int compare_leaves(const void *a, const void *b, void *context)
{
	const struct network *net = context;
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return (int)net->compute_nodes[y] - (int)net->compute_nodes[x]		 ?:
		       (int)network_degree(net, x) - (int)network_degree(net, y) ?:
										   (int)x - (int)y;
}

/* Sure leaves have a fair number of hosts, and no neighbour that is a fuller leaf. */
static void mark_sure_leaves(const struct network *net, uint32_t *level)
{
	g_autofree uint32_t *order = g_new(uint32_t, net->size);
	uint64_t squares = 0;

	for (uint32_t sw = 0; sw < net->size; sw++) {
		order[sw] = sw;
		squares += (uint64_t)net->compute_nodes[sw] * net->compute_nodes[sw];
	}
	qsort_r(order, net->size, sizeof(*order), compare_leaves, (void *)net);

	uint64_t usual = squares / MAX(net->compute_count, 1);

	for (uint32_t i = 0; i < net->size; i++) {
		uint32_t sw = order[i];
		bool leaf = !i || (net->compute_nodes[sw] &&
				   (uint64_t)net->compute_nodes[sw] * FAIR_SHARE > usual);

		for_each_link (link, net, sw)
			leaf = leaf && level[link->peer];
		if (leaf)
			level[sw] = 0;
	}
}

/*
 * A real upper switch joins switches that have no lower neighbour in common. If over two thirds of
 * its lower neighbours share one, it belongs on that one's level: it is an empty leaf, not a top.
 */
static bool is_sibling_below(const struct network *net, const uint32_t *level, uint32_t sw,
			     uint32_t *shared)
{
	unsigned neighbours = 0, most = 0;

	memset(shared, 0, net->size * sizeof(*shared));
	for_each_link (link, net, sw) {
		if (network_is_parallel(net, sw, link) || level[link->peer] + 1 != level[sw])
			continue;
		neighbours++;
		for_each_link (next, net, link->peer) {
			if (level[next->peer] + 2 != level[sw] ||
			    network_is_parallel(net, link->peer, next))
				continue;
			shared[next->peer]++;
			most = MAX(most, shared[next->peer]);
		}
	}
	return most * 3 > neighbours * 2;
}

/* Moves down the switches that only look high because they have no hosts, as in an empty pod. */
static void lower_false_tops(const struct network *net, uint32_t *level)
{
	g_autofree uint32_t *shared = g_new(uint32_t, net->size);
	g_autofree uint32_t *lowered = g_memdup2(level, net->size * sizeof(*level));

	for (uint32_t at = 2; at < 2 * LEVELS_MAX; at++) {
		for (uint32_t sw = 0; sw < net->size; sw++) {
			uint32_t above = 0;

			if (level[sw] != at)
				continue;
			for_each_link (link, net, sw)
				if (level[link->peer] < at)
					above = MAX(above, lowered[link->peer]);
			if (above + 1 < at)
				lowered[sw] = above ? above - 1 : 1;
			else if (is_sibling_below(net, level, sw, shared))
				lowered[sw] = at - 2;
		}
	}
	memcpy(level, lowered, net->size * sizeof(*level));
}

static bool mark_roots(const struct network *net, const GArray *roots, uint32_t *depth)
{
	bool any = false;

	for (unsigned i = 0; roots && i < roots->len; i++) {
		int32_t sw = graph_find_switch(net->graph, g_array_index(roots, uint64_t, i));

		if (sw != GRAPH_NONE) {
			depth[sw] = 0;
			any = true;
		}
	}
	return any;
}

static void count_down_from_roots(const struct network *net, uint32_t *level)
{
	uint32_t deepest = 0;

	network_search(net, level);
	for (uint32_t sw = 0; sw < net->size; sw++)
		deepest = MAX(deepest, level[sw]);
	deepest = MIN(deepest, LEVELS_MAX - 1);
	for (uint32_t sw = 0; sw < net->size; sw++)
		level[sw] = deepest - MIN(level[sw], deepest);
}

static unsigned free_ports(const struct graph *graph, uint32_t sw)
{
	unsigned count = 0;

	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
		count += graph_port(graph, sw, p)->peer == GRAPH_NONE &&
			 graph_port(graph, sw, p)->end == GRAPH_NONE;
	return count;
}

static bool count_up_from_leaves(const struct network *net, uint32_t *level)
{
	uint32_t above_leaves = 0, expected = net->compute_count;

	mark_sure_leaves(net, level);
	network_search(net, level);
	lower_false_tops(net, level);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		if (level[sw] >= LEVELS_MAX)
			return false;
		above_leaves += level[sw] ? net->compute_nodes[sw] : 0;
		if (!level[sw] && !net->compute_nodes[sw])
			expected += free_ports(net->graph, sw);
	}
	return above_leaves * STRAY_SHARE <= expected;
}

uint8_t *levels_find(const struct network *net, const GArray *roots)
{
	g_autofree uint32_t *level = g_new0(uint32_t, net->size);

	for (uint32_t sw = 0; sw < net->size; sw++)
		level[sw] = UNREACHED;
	if (mark_roots(net, roots, level))
		count_down_from_roots(net, level);
	else if (!count_up_from_leaves(net, level))
		return NULL;

	uint8_t *levels = g_new(uint8_t, net->size);

	for (uint32_t sw = 0; sw < net->size; sw++)
		levels[sw] = level[sw];
	return levels;
}

char *levels_describe(const struct network *net, const uint8_t *levels)
{
	unsigned top = 0, tops = 0, lateral = 0;

	if (net->size == 1)
		return g_strdup("single switch");
	for (uint32_t sw = 0; sw < net->size; sw++)
		top = MAX(top, levels[sw]);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		if (levels[sw] != top)
			continue;
		tops++;
		for_each_link (link, net, sw)
			lateral += levels[link->peer] == top;
	}

	/* Spines cabled to each other make a dragonfly+ only if the leaves need those cables. */
	unsigned leaves = net->size - tops, widest = 0;

	for (uint32_t sw = 0; sw < net->size; sw++) {
		unsigned below = 0;

		for_each_link (link, net, sw)
			below += !levels[link->peer] && !network_is_parallel(net, sw, link);
		widest = MAX(widest, below);
	}
	if (top == 1 && lateral >= tops && widest < leaves)
		return g_strdup("dragonfly+");
	return g_strdup_printf("fat tree of %u levels", top + 1);
}
