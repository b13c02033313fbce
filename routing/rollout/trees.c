/*
 * Multicast trees are planned anew only once the unicast tables are written, so the old trees are
 * in force during the whole rollout, and every stage must leave room for their turns.
 */
#include "transition.h"

/* The `upward` flags of older routes, for those of their cables that the graph still has. */
static bool *carry_directions(const struct graph *graph, const struct forwarding *old)
{
	g_autofree int32_t *was = graph_match_switches(graph, old->graph);
	bool *upward = g_new0(bool, graph->port_count);

	for (uint32_t sw = 0; old->upward && sw < graph->switch_count; sw++) {
		for (unsigned p = 1; was[sw] != GRAPH_NONE && p <= graph->switches[sw].port_count;
		     p++) {
			const struct graph_port *now = graph_port(graph, sw, p);
			const struct graph_port *then = graph_port(old->graph, was[sw], p);

			upward[now - graph->ports] = old->upward[then - old->graph->ports] &&
						     port_kept_cable(now, then, was);
		}
	}
	return upward;
}

/* By port, at both ends: the old trees' cables that the target turns round or leaves out; or NULL.
 */
static bool *find_redirected(const struct transition *transition)
{
	const struct graph *graph = transition->graph;
	const bool *wanted = transition->target->upward;
	bool *redirected = NULL;

	for (uint32_t port = 0; port < graph->port_count; port++) {
		if (!transition->old_upward[port] || (wanted && wanted[port]))
			continue;
		redirected = redirected ?: g_new0(bool, graph->port_count);
		redirected[port] = redirected[far_port(graph, port)] = true;
	}
	return redirected;
}

bool *admit_trees(struct transition *transition, const struct routes *planned_on)
{
	const struct graph *graph = transition->graph;

	transition->old_upward = carry_directions(graph, verified_forwarding(planned_on->verified));

	/* Over the other cables, an old tree makes only turns that the target allows too. */
	g_autofree bool *redirected = find_redirected(transition);

	if (!redirected)
		return NULL;
	turns_copy(&transition->widened, transition->goal);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (memchr(redirected + graph->switches[sw].first_port, true,
			   graph->switches[sw].port_count + 1))
			turns_add_multicast(&transition->widened, transition->old_upward, sw);

	g_autoptr(GArray) cycle = turns_rank(&transition->widened);

	if (!cycle) {
		transition->goal = &transition->widened;
		return NULL;
	}
	for (uint32_t port = 0; port < graph->port_count; port++)
		transition->old_upward[port] &= !redirected[port];
	return g_steal_pointer(&redirected);
}

/* Adds the turns of one block of MLIDs that keep off the `barred` cables, which may be NULL. */
static void add_tree_turns(struct turns *turns, const uint32_t *mlids, const bool *barred)
{
	const struct graph *graph = turns->graph;

	for (uint32_t in = 0; in < graph->port_count; in++) {
		if (!mlids[in] || graph->ports[in].peer == GRAPH_NONE || (barred && barred[in]))
			continue;

		const struct graph_switch *next = &graph->switches[graph->ports[in].peer];

		for (uint32_t out = next->first_port + 1;
		     out <= next->first_port + next->port_count; out++)
			if (mlids[in] & mlids[out] && graph->ports[out].peer != GRAPH_NONE &&
			    out != far_port(graph, in) && !(barred && barred[out]))
				turns_add(turns, in * turns->vls, out * turns->vls);
	}
}

static void add_trees(struct turns *turns, const struct multicast_tables *trees, const bool *barred)
{
	for (size_t block = 0; block < trees->blocks; block++)
		add_tree_turns(turns, trees->mlids + block * turns->graph->port_count, barred);
}

/* The target's turns have no cycle, so each cycle has one that only a tree makes. */
static unsigned spare_the_target(void *goal, uint32_t from, uint32_t to)
{
	return turns_have(goal, from, to);
}

/* Bars the cables into which a tree turns, where the goal has no room for that turn. */
static void bar_left_out(const struct transition *transition, bool *barred)
{
	const struct turns *made = &transition->inherited;

	for (uint32_t from = 0; from < made->channel_count; from++)
		for_each_turn (to, made, from)
			if (!turns_have(transition->goal, from, to))
				barred[to / made->vls] =
					barred[far_port(made->graph, to / made->vls)] = true;
}

static void note_inherited(struct transition *transition, const struct multicast_tables *trees,
			   const bool *barred)
{
	turns_clear(&transition->inherited);
	turns_init(&transition->inherited, transition->graph, transition->goal->vls);
	add_trees(&transition->inherited, trees, barred);
}

void admit_inherited_trees(struct transition *transition, const struct multicast_tables *trees,
			   bool **barred)
{
	struct turns both;

	turns_copy(&both, transition->goal);
	add_trees(&both, trees, *barred);

	bool fit = turns_rank_at_a_price(&both, spare_the_target, (void *)transition->goal) ==
		   UINT_MAX;

	turns_clear(&transition->widened);
	transition->widened = both;
	transition->goal = &transition->widened;
	note_inherited(transition, trees, *barred);
	if (fit)
		return;
	*barred = *barred ?: g_new0(bool, transition->graph->port_count);
	bar_left_out(transition, *barred);
	note_inherited(transition, trees, *barred);
}

bool trees_may_turn(const struct transition *transition, uint32_t from, uint32_t to)
{
	const struct graph *graph = transition->graph;
	const bool *upward = transition->old_upward;
	unsigned vls = transition->goal->vls;
	uint32_t in = far_port(graph, from / vls), out = to / vls;

	if (transition->inherited.rows && turns_have(&transition->inherited, from, to))
		return true;
	return upward && from % vls == 0 && to % vls == 0 && carries_multicast(graph, upward, in) &&
	       carries_multicast(graph, upward, out) && multicast_joins(graph, upward, in, out);
}
