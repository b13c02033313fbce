/* Compares two graphs in time proportional to their ports. */
#include "graph_diff.h"

static bool same_cable(const struct graph_diff *change, const struct graph_port *old,
		       const struct graph_port *port)
{
	return port_is_usable(old) && port_kept_cable(port, old, change->was) &&
	       port->vls == old->vls && port->mode.width == old->mode.width &&
	       port->mode.speed == old->mode.speed;
}

static void compare_cables(struct graph_diff *change, const struct graph *now, uint32_t sw)
{
	const struct graph_port *old = graph_port(change->before, change->was[sw], 0);
	const struct graph_port *port = graph_port(now, sw, 0);

	for (unsigned p = 1; p <= now->switches[sw].port_count; p++) {
		if (port_is_usable(&port[p]) && !same_cable(change, &old[p], &port[p]))
			change->gained = change->rewired[sw] = true;
		else if (!port_is_usable(&port[p]) && port_is_usable(&old[p]))
			change->lost = change->rewired[sw] = true;
	}
}

static bool same_place(const struct graph_diff *change, const struct graph_end *old,
		       const struct graph_end *end)
{
	if (!old || !end)
		return old == end;
	if (old->sw == GRAPH_NONE || end->sw == GRAPH_NONE)
		return old->sw == end->sw;
	return change->was[end->sw] == old->sw && end->sw_port == old->sw_port;
}

void graph_diff_init(struct graph_diff *change, const struct graph *before, const struct graph *now)
{
	*change = (struct graph_diff){
		.before = before,
		.was = graph_match_switches(now, before),
		.rewired = g_new0(bool, now->switch_count + 1),
		.new_lids = g_new0(bool, graph_table_size(now)),
		.lost_lids = before->top_lid > now->top_lid,
		.same_lids = before->top_lid == now->top_lid,
	};

	uint32_t matched = 0;

	for (uint32_t sw = 0; sw < now->switch_count; sw++) {
		matched += change->was[sw] != GRAPH_NONE;
		if (change->was[sw] == GRAPH_NONE)
			change->gained = change->rewired[sw] = true;
		else
			compare_cables(change, now, sw);
	}
	change->lost |= matched < before->switch_count;
	for (unsigned lid = 0; lid < graph_table_size(now); lid++) {
		const struct graph_end *end = lid_owner(now, lid);

		if (same_place(change, lid_owner(before, lid), end))
			continue;
		change->new_lids[lid] = true;
		change->same_lids = false;
		change->lost_lids |= !end;
		change->new_hosts += end && end->lid == lid && end_carries_data(end);
	}
}

void graph_diff_clear(struct graph_diff *change)
{
	g_free(change->was);
	g_free(change->rewired);
	g_free(change->new_lids);
}
