/* Puts up/down routes together: ranks, distances, D-mod-K, and a search for a better balance. */
#include "updown.h"

#include "common/balance.h"
#include "fill.h"
#include "ranks.h"

struct solution *updown_outline(const struct network *net, uint8_t *levels,
				struct distances *distances)
{
	struct solution *solution = solution_new(net->graph, METHOD_UP_DOWN);

	solution->levels = levels;
	solution->distances = distances;
	solution->upward = ranks_upward(net, distances->ranks);
	return solution;
}

struct solution *updown_outline_afresh(const struct network *net, uint8_t *levels)
{
	return updown_outline(net, levels, distances_new(net, ranks_new(net, levels, NULL)));
}

struct solution *updown_outline_like(const struct solution *other, const struct network *net)
{
	return updown_outline(net, g_memdup2(other->levels, net->size),
			      distances_ref(other->distances));
}

struct solution *updown_fill(struct solution *solution, const struct network *net)
{
	struct spine_groups *groups =
		solution->levels ? spine_groups_new(net, solution->levels) : NULL;

	if (fill_tables(net, solution->distances, groups, solution->tables) ||
	    !network_is_uniform(net))
		balance_tables(solution, net, NULL);
	fill_further_lids(net, solution->distances, groups, solution->tables);
	if (groups)
		spine_groups_free(groups);
	return solution;
}
