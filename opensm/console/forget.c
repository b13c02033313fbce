/* The `forget` command: a node or a cable that is gone for good is no longer missed. */
#include "console/commands.h"
#include "console/common/words.h"
#include "console/health.h"
#include "console/lookup.h"
#include "sweep/sweeper.h"

static void forget_place(struct call *call, struct port *port, struct event_place place)
{
	drains_forget(call->sm, place);
	emit_at(call->sm->events, &forgotten, (struct event_place[2]){ place }, "forgotten: %s%s",
		place.port ? "the cable at " : "",
		place.port ? port_label(port).text : port->node->name);
}

static void forget_node(struct call *call, struct node *node)
{
	for_each_port (port, node) {
		struct event_place peer = history_drops(call->manager->history, port).peer;
		struct port *far = fabric_place(call->sm->fabric, peer.node_guid, peer.port);

		if (far && !far->peer) {
			flaps_forget(call->sm, far);
			drains_forget(call->sm, peer);
		}
	}
	forget_place(call, node->ports, (struct event_place){ node->guid });
}

/* An adapter that is gone goes with its cable. */
static void forget_cable(struct call *call, struct port *port)
{
	struct event_place peer = history_drops(call->manager->history, port).peer;
	struct port *far = fabric_place(call->sm->fabric, peer.node_guid, peer.port);

	flaps_forget(call->sm, port);
	if (far && !far->node->sw && !far->node->present)
		forget_node(call, far->node);
	if (far && !far->peer) {
		flaps_forget(call->sm, far);
		drains_forget(call->sm, peer);
	}
	forget_place(call, port, (struct event_place){ port->node->guid, port->number });
}

static void forget_if_gone(struct call *call, struct node *node)
{
	bool is_cable = call->port && (node->present || node->sw);

	if (is_cable ? call->port > node->port_count || node->ports[call->port].peer :
		       node->present)
		return;
	if (is_cable)
		forget_cable(call, &node->ports[call->port]);
	else
		forget_node(call, node);
	call->cursor++;
}

static void report(struct call *call)
{
	if (call->cursor)
		await_sweep(call, "forgot %s",
			    count_text(call->cursor, call->port ? "cable" : "node", "s").text);
	else
		call_fail(call, FAULT_REFUSED, "only what is gone can be forgotten, and '%s' %s",
			  call_string(call, "node"),
			  call->port ? "has a link there" : "is on the fabric");
}

void do_forget(struct call *call)
{
	if (!select_nodes(call))
		return;
	events_sum_up(call->sm->events);
	call_visit(call, forget_if_gone, report);
}
