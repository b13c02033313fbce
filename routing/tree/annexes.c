#include "annexes.h"

enum step { UP, DOWN, OUTSIDE_TREE };

/* A set of switches that grows along links. */
struct region {
	const struct network *net;
	const uint8_t *levels;
	const bool *in_tree;
	bool *holds;	/* by switch */
	uint32_t *list; /* of those that it holds */
	uint32_t count;
};

static void add(struct region *region, uint32_t sw)
{
	if (!region->holds[sw])
		region->list[region->count++] = sw;
	region->holds[sw] = true;
}

static void restart(struct region *region, uint32_t sw)
{
	while (region->count)
		region->holds[region->list[--region->count]] = false;
	add(region, sw);
}

static void grow(struct region *region, enum step step)
{
	for (uint32_t i = 0; i < region->count; i++) {
		for_each_link (link, region->net, region->list[i]) {
			int rise = region->levels[link->peer] - region->levels[region->list[i]];

			if (step == UP ? rise > 0 :
					 (step == DOWN ? rise < 0 : !region->in_tree[link->peer]))
				add(region, link->peer);
		}
	}
}

static uint32_t compute_nodes_from(const struct region *region, uint32_t first)
{
	uint32_t sum = 0;

	for (uint32_t i = first; i < region->count; i++)
		sum += region->net->compute_nodes[region->list[i]];
	return sum;
}

/*
 * The tree is what the leaf reaches by climbing and descending. A part of the rest that lies above
 * most of the tree's compute nodes is a spine to which this leaf has lost its cable.
 */
bool *annexes_find(const struct network *net, const uint8_t *levels, uint32_t leaf)
{
	g_autofree bool *holds = g_new0(bool, net->size);
	g_autofree uint32_t *list = g_new0(uint32_t, net->size);
	struct region region = { net, levels, NULL, holds, list };
	bool *annexed = g_new0(bool, net->size);

	add(&region, leaf);
	grow(&region, UP);
	grow(&region, DOWN);

	g_autofree bool *in_tree = g_memdup2(holds, net->size * sizeof(*holds));
	g_autofree bool *judged = g_memdup2(holds, net->size * sizeof(*holds));
	uint32_t tree_nodes = compute_nodes_from(&region, 0);

	region.in_tree = in_tree;
	for (uint32_t sw = 0; sw < net->size; sw++) {
		if (judged[sw] || !net->compute_nodes[sw])
			continue;
		restart(&region, sw);
		grow(&region, OUTSIDE_TREE);

		uint32_t own = region.count;

		grow(&region, DOWN);

		uint32_t below = compute_nodes_from(&region, own);

		for (uint32_t i = 0; i < own; i++) {
			judged[list[i]] = true;
			annexed[list[i]] = below && 2 * below <= tree_nodes;
		}
	}
	return annexed;
}
