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

	transition->old_upward = carry_directions(graph, proof_subject(planned_on->proof));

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

bool trees_may_turn(const struct transition *transition, uint32_t from, uint32_t to)
{
	const struct graph *graph = transition->graph;
	const bool *upward = transition->old_upward;
	unsigned vls = transition->goal->vls;
	uint32_t in = far_port(graph, from / vls), out = to / vls;

	return upward && from % vls == 0 && to % vls == 0 && carries_multicast(graph, upward, in) &&
	       carries_multicast(graph, upward, out) && multicast_joins(graph, upward, in, out);
}
