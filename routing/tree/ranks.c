/*
 * Ranks the switches by a best-first search from one of them.
 *
 * On a tree the search starts at a leaf, not at a spine. After each switch it ranks everything
 * above that switch; otherwise it takes the highest switch next to those ranked. All lower-ranked
 * neighbours of a top switch then lie in one subtree, so every route that climbs the tree and
 * descends is allowed. Routes between spines, which must descend and climb again, turn at the first
 * leaf. Annexes come last, so that their routes may turn at every leaf that they hang on.
 */
#include "ranks.h"

#include "annexes.h"
#include "levels.h"

enum mark { UNSEEN, SEEN, SEEN_FROM_BELOW, TAKEN };

struct search {
	const uint8_t *levels;
	const uint32_t *prior;
	GTree *frontier; /* of switches, by urgency */
	uint64_t *priority;
	uint8_t *marks;
	uint32_t seen;
	bool *annexed; /* by switch; may be NULL */
};

static int compare_priority(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static void offer(struct search *search, uint32_t sw, enum mark mark)
{
	if (search->marks[sw] >= mark)
		return;
	if (search->marks[sw] != UNSEEN)
		g_tree_remove(search->frontier, &search->priority[sw]);

	unsigned level = search->levels ? search->levels[sw] : 0;
	uint64_t class = mark == SEEN_FROM_BELOW ? level : 2 * LEVELS_MAX - level;

	if (search->annexed && search->annexed[sw])
		class += 2 * LEVELS_MAX + 1;
	search->marks[sw] = mark;
	search->priority[sw] = class << 32 | (search->prior ? search->prior[sw] : search->seen++);
	g_tree_insert(search->frontier, &search->priority[sw], NULL);
}

struct cone {
	const struct network *net;
	const uint8_t *levels;
	uint32_t *cables_up, *visitor, *queue; /* by switch */
};

/* Counts the uplinks of a switch and of all switches that it can climb to. */
static uint32_t cables_above(const struct cone *cone, uint32_t from)
{
	uint32_t count = 1, cables = 0;

	cone->queue[0] = from;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sw = cone->queue[i];

		cables += cone->cables_up[sw];
		for_each_link (link, cone->net, sw) {
			if (!cone->cables_up[link->peer] ||
			    cone->levels[link->peer] <= cone->levels[sw] ||
			    cone->visitor[link->peer] == from + 1)
				continue;
			cone->visitor[link->peer] = from + 1;
			cone->queue[count++] = link->peer;
		}
	}
	return cables;
}

struct leaf {
	uint32_t sw, cables;
};

static int compare_cabling(const void *a, const void *b)
{
	const struct leaf *x = a, *y = b;

	return (x->cables < y->cables) - (x->cables > y->cables) ?: (int)x->sw - (int)y->sw;
}

/* Finds the annexes too, as seen from a leaf that is cabled as most are. */
static uint32_t best_cabled_leaf(const struct network *net, const uint8_t *levels, bool **annexed)
{
	g_autofree uint32_t *cables_up = g_new0(uint32_t, net->size);
	g_autofree uint32_t *visitor = g_new0(uint32_t, net->size);
	g_autofree uint32_t *queue = g_new(uint32_t, net->size);
	g_autofree struct leaf *leaves = g_new0(struct leaf, net->size);
	struct cone cone = { net, levels, cables_up, visitor, queue };
	uint32_t count = 0, best = 0;

	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			cables_up[sw] += levels[link->peer] > levels[sw];
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (!levels[sw])
			leaves[count++] = (struct leaf){ sw, cables_above(&cone, sw) };
	qsort(leaves, count, sizeof(*leaves), compare_cabling);
	*annexed = annexes_find(net, levels, leaves[count / 2].sw);
	while ((*annexed)[leaves[best].sw])
		best++;
	return leaves[best].sw;
}

static uint32_t best_cabled_switch(const struct network *net)
{
	uint32_t best = 0;

	for (uint32_t sw = 0; sw < net->size; sw++)
		if (network_degree(net, sw) > network_degree(net, best))
			best = sw;
	return best;
}

static uint32_t first_switch(const struct network *net, struct search *search)
{
	const uint8_t *levels = search->levels;
	const uint32_t *prior = search->prior;
	uint32_t best = 0;

	if (!prior)
		return levels ? best_cabled_leaf(net, levels, &search->annexed) :
				best_cabled_switch(net);
	for (uint32_t sw = 1; sw < net->size; sw++) {
		int lower = levels ? levels[best] - levels[sw] : 0;

		if (lower > 0 || (!lower && prior[sw] < prior[best]))
			best = sw;
	}
	return best;
}

uint32_t *ranks_new(const struct network *net, const uint8_t *levels, const uint32_t *prior)
{
	g_autoptr(GTree) frontier = g_tree_new(compare_priority);
	g_autofree uint64_t *priority = g_new(uint64_t, net->size);
	g_autofree uint8_t *marks = g_new0(uint8_t, net->size);
	struct search search = { levels, prior, frontier, priority, marks };
	uint32_t *ranks = g_new0(uint32_t, net->size);

	offer(&search, first_switch(net, &search), SEEN);
	for (uint32_t rank = 0; g_tree_nnodes(frontier); rank++) {
		uint64_t *next = g_tree_node_key(g_tree_node_first(frontier));
		uint32_t sw = next - priority;

		g_tree_remove(frontier, next);
		marks[sw] = TAKEN;
		ranks[sw] = rank;
		for_each_link (link, net, sw)
			offer(&search, link->peer,
			      levels && levels[link->peer] > levels[sw] ? SEEN_FROM_BELOW : SEEN);
	}
	g_free(search.annexed);
	return ranks;
}

bool ranks_are_sound(const struct network *net, const uint32_t *ranks)
{
	unsigned firsts = 0;

	for (uint32_t sw = 0; sw < net->size; sw++) {
		bool first = true;

		for_each_link (link, net, sw)
			first &= ranks[link->peer] > ranks[sw];
		firsts += first;
	}
	return firsts == 1;
}

bool *ranks_upward(const struct network *net, const uint32_t *ranks)
{
	bool *upward = g_new0(bool, net->graph->port_count);

	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			upward[net->graph->switches[sw].first_port + link->port] =
				ranks[link->peer] < ranks[sw];
	return upward;
}
