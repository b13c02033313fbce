/* Puts up/down routes together: ranks, distances, stripes, and a search for a better balance. */
#include "updown.h"

#include "fill.h"
#include "ranks.h"
#include "refine.h"

struct solution *updown_outline(const struct net *net, uint8_t *levels, struct reach *reach)
{
	struct solution *solution = solution_new(net->graph, METHOD_UP_DOWN);

	solution->levels = levels;
	solution->reach = reach;
	solution->upward = ranks_upward(net, reach->ranks);
	return solution;
}

struct solution *updown_outline_afresh(const struct net *net, uint8_t *levels)
{
	return updown_outline(net, levels, reach_new(net, ranks_new(net, levels, NULL)));
}

struct solution *updown_outline_like(const struct solution *other, const struct net *net)
{
	return updown_outline(net, g_memdup2(other->levels, net->size), reach_ref(other->reach));
}

void updown_fill(struct solution *solution, const struct net *net)
{
	struct planes *planes = solution->levels ? planes_new(net, solution->levels) : NULL;

	if (fill_tables(net, solution->reach, planes, solution->tables) || !net_is_even(net))
		refine_tables(solution, net, NULL);
	fill_further_lids(net, solution->reach, planes, solution->tables);
	if (planes)
		planes_free(planes);
}
