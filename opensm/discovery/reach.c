/* Directed routes, and who is on the fabric once a discovery has ended. */
#include "discovery/private.h"

/* An absent node is remembered for a day, or for a minute once there are too many. */
enum { ABSENCE_MS = 24 * 3600 * 1000, CROWDED_ABSENCE_MS = 60 * 1000, CROWDED_NODES = 1 << 17 };

static const struct event_type degraded_event = { "link_degraded", SEVERITY_WARNING, RATE_LIMITED };

void route_through(struct port *port, struct port *from)
{
	struct end_port *end = port->end, *via = from ? port_owner(from)->end : NULL;

	end->route.via = via ? &via->route : NULL;
	end->route.exit_port = via ? from->number : 0;
	end->hops = via ? via->hops + 1 : 0;
	end->reachable = true;
	end->cut_off = port->node->forgotten = false;
}

void find_routes(struct discovery *discovery)
{
	struct fabric *fabric = discovery->sm->fabric;
	g_autoptr(GPtrArray) frontier = g_ptr_array_new();

	discovery->routes_broken = false;
	for_each_node (node, fabric)
		for (unsigned number = 0; number <= (node->sw ? 0 : node->port_count); number++)
			if (node->ports[number].end)
				node->ports[number].end->reachable = false;
	route_through(fabric->self, NULL);
	g_ptr_array_add(frontier, fabric->self);

	for (guint i = 0; i < frontier->len; i++) {
		struct port *here = frontier->pdata[i];

		for_each_port (port, here->node) {
			if (!port->peer || port_reachable(port->peer) || port_owner(port) != here ||
			    here->end->hops >= SMP_MAX_HOPS)
				continue;
			route_through(port_owner(port->peer), port);
			if (port->peer->node->sw)
				g_ptr_array_add(frontier, port_owner(port->peer));
		}
	}
}

/* Whatever happens to a port while we cannot reach it, we find it as new when it returns. */
static void forget_port_link(struct discovery *discovery, struct port *port)
{
	sm_retire_port(discovery->sm, port);
	if (port->peer && port_reachable(port->peer))
		link_block(discovery, port->peer, BLOCK_TOO_FAR);
	if (port->peer && !port->node->sw)
		port->end->cut_off = true;
	if (port->peer && !port->peer->node->sw)
		port->peer->end->cut_off = true;
	fabric_unlink(discovery->sm->fabric, port);
	port_forget(port);
	wire_set(port->info, PI_STATE, PORT_DOWN);
	port->known = port->stale = port->peer_known = probe_of(port)->retrained = port->degraded =
		false;
	port->blocked = port->reported_block = BLOCK_NONE;
	probe_of(port)->tries = port->refusals = 0;
}

static void note_presence(struct discovery *discovery, struct node *node)
{
	bool present = false;

	for (unsigned number = 0; number <= (node->sw ? 0 : node->port_count); number++) {
		struct port *port = &node->ports[number];

		if (port->end && port->end->reachable)
			present = true;
		else if (port->end && !node->sw && (port->known || port->peer))
			forget_port_link(discovery, port);
	}
	node->present = present;
	if (present == node->was_present)
		return;
	node->was_present = present;
	discovery->sm->fabric->version++;
	if (node->sw)
		record_change(discovery, present ? SWITCH_CAME : SWITCH_LEFT, &node->ports[0]);
	node->scan->left_ms = loop_now_ms(discovery->sm->loop);
}

static void forget_switch_links(struct discovery *discovery, struct node *node)
{
	for_each_port (port, node)
		forget_port_link(discovery, port);
	node_forget(node);
	node->scan->may_have_twin = false;
	node->read_failures = node->write_failures = 0;
}

static void check_mode(struct sm *sm, struct port *port)
{
	struct link_mode mode = port_mode(port), best = link_best_mode(port);

	if (link_usable_mbps(mode) >= link_usable_mbps(best))
		return;
	port->degraded = port->peer->degraded = true;
	emit(sm->events, &degraded_event, port,
	     "link degraded: %s runs at %s, though both ends can run %s; check its cable",
	     link_label(port).text, mode_label(mode).text, mode_label(best).text);
}

static void note_ports(struct discovery *discovery, struct node *node)
{
	for_each_port (port, node) {
		probe_of(port)->tries = 0;
		probe_of(port)->answered = false;
		if (port->blocked && port->blocked != BLOCK_SILENT)
			discovery_report_block(discovery, port);
		if (port->link != LINK_FOUND)
			continue;
		link_set_state(port, LINK_REPORTED);
		/* The master may have activated a link before an observer finds it. */
		if ((port_state(port) == PORT_INIT || discovery->sm->config->observe) &&
		    !port->reported_block && !port->peer->reported_block)
			record_change(discovery, LINK_CAME_UP, port);
		check_mode(discovery->sm, port);
	}
	/* If all its links retrained, it may have restarted and lost its tables. */
	if (node->sw && node->scan->carried_traffic && !port_carries_traffic(&node->ports[0]))
		node_forget(node);
	if (node->sw)
		node->scan->carried_traffic = port_carries_traffic(&node->ports[0]);
}

static void forget_the_long_gone(struct sm *sm)
{
	GPtrArray *nodes = sm->fabric->nodes;
	uint64_t now_ms = loop_now_ms(sm->loop);
	uint64_t absence_ms = nodes->len > CROWDED_NODES ? CROWDED_ABSENCE_MS : ABSENCE_MS;

	for (guint i = nodes->len; i--;) {
		struct node *node = nodes->pdata[i];

		if (!node->present && !node->scan->requested && smp_queue_idle(&node->queue) &&
		    (node->forgotten ||
		     now_ms - node->scan->left_ms >
			     (node->scan->guid_reused ? CROWDED_ABSENCE_MS : absence_ms)))
			fabric_remove_node(sm->fabric, i);
	}
}

void update_presence(struct discovery *discovery)
{
	struct fabric *fabric = discovery->sm->fabric;

	for_each_node (node, fabric) {
		bool was_present = node->present;

		note_presence(discovery, node);
		if (node->sw && !node->present && (was_present || node->needs_setup))
			forget_switch_links(discovery, node);
	}
	for_each_node (node, fabric) {
		if (node->present && discovery->misdirected)
			node_distrust(node);
		if (node->present && node->needs_setup)
			note_ports(discovery, node);
		node->needs_setup &= node->present;
	}
	discovery->misdirected = false;
	forget_the_long_gone(discovery->sm);
}
