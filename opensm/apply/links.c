#include "apply/links.h"

#include "apply/disabled.h"
#include "apply/port_info.h"
#include "apply/ports.h"
#include "plan/pkeys.h"

static const struct event_type fence_refused_event = { "port_refused", SEVERITY_WARNING,
						       RATE_LIMITED };

/* Nothing goes Active without its address, or before its partitions are in force. */
static bool is_ready(const struct sm *sm, const struct port *port)
{
	return port_is_writable(port) &&
	       (!port->end ||
		(wire_get(port->info, PI_LID) == port->end->own.lid && pkeys_loaded(sm, port)));
}

static bool link_is_ready(const struct sm *sm, const struct port *port)
{
	return port_has_link(port) && !link_stays_down(sm, port) && is_ready(sm, port) &&
	       (!port->peer || is_ready(sm, port->peer));
}

/* Routing knows nothing of a loopback cable, so it waits with the hosts until no route uses it. */
bool port_joins_switches(const struct port *port)
{
	return port_is_trunk(port) && port->peer->node != port->node;
}

static void arm(struct pass *pass, struct node *node, bool trunks)
{
	for_each_port (port, node)
		if (port_state(port) == PORT_INIT && port_joins_switches(port) == trunks &&
		    link_is_ready(pass->sm, port))
			port_write(pass, port, PORT_ARMED,
				   port->end && port_can(port, CAP_CLIENT_REREGISTER));
}

static void confirmed(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	if (reply->outcome == MAD_CANCELLED || !port->peer)
		return;
	if (reply->outcome == MAD_OK &&
	    wire_get(reply->data, NI_NODE_GUID) == port->peer->node->guid &&
	    wire_get(reply->data, NI_LOCAL_PORT) == port->peer->number) {
		link_set_state(port, LINK_CONFIRMED);
		return;
	}
	port->peer_known = false;
	port->refusals++;
	port_doubt(pass, port);
}

/* The end that did not find a link confirms it. That also shows a duplicate switch GUID. */
static bool confirms(const struct sm *sm, const struct port *port)
{
	const struct port *peer = port->peer;

	if (!port_is_trunk(port))
		return port->node->sw || (!peer->node->sw && port == sm->fabric->self);
	if (port->found_peer != peer->found_peer)
		return peer->found_peer;
	return (guid_order(port->node->guid, peer->node->guid) ?: port->number - peer->number) < 0;
}

static void still_addressed(struct pass *pass, struct port *port, const struct smp_request *request,
			    const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK && wire_get(reply->data, PI_LID) == port->end->own.lid)
		return;
	port_doubt(pass, port);
	pass_stop(pass);
}

/* A restart before its ports were armed shows in none of them, but has wiped its tables. */
static void confirm_switch(struct pass *pass, struct node *node)
{
	for_each_port (port, node)
		if (port_joins_switches(port) && port_state(port) == PORT_ARMED) {
			pass_get(pass, node->ports, ATTR_PORT_INFO, port_modifier(node->ports),
				 still_addressed);
			return;
		}
}

void links_confirm(struct pass *pass, struct node *node)
{
	confirm_switch(pass, node);
	for_each_port (port, node) {
		if (!port->peer || port->link == LINK_CONFIRMED || !confirms(pass->sm, port) ||
		    MIN(port_state(port), port_state(port->peer)) != PORT_ARMED)
			continue;
		if (port_owner(port)->end->hops < SMP_MAX_HOPS)
			pass_probe(pass, port, confirmed);
		else
			link_set_state(port, LINK_CONFIRMED);
	}
}

static void activate(struct pass *pass, struct node *node, bool trunks)
{
	for_each_port (port, node) {
		if (port_state(port) != PORT_ARMED || port_joins_switches(port) != trunks ||
		    (port->number && port->link != LINK_CONFIRMED) ||
		    !link_is_ready(pass->sm, port))
			continue;
		/* Its first request to the SA may overtake the reply. */
		if (port->end)
			end_port_set_state(port, END_PORT_IN_SERVICE);
		port_write(pass, port, PORT_ACTIVE, false);
	}
}

void trunks_arm(struct pass *pass, struct node *node)
{
	arm(pass, node, true);
}

void trunks_activate(struct pass *pass, struct node *node)
{
	activate(pass, node, true);
}

void hosts_arm(struct pass *pass, struct node *node)
{
	arm(pass, node, false);
}

void hosts_activate(struct pass *pass, struct node *node)
{
	activate(pass, node, false);
}

static void fenced(struct pass *pass, struct port *port, const struct smp_request *request,
		   const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK)
		port->left_running = false;
	else if (reply->outcome == MAD_REFUSED)
		emit(pass->sm->events, &fence_refused_event, port,
		     "%s will not take its link down, so the switch that is left out behind it may still forward; pull that cable",
		     port_label(port).text);
}

/* A blocked port hides a switch if the table sends LIDs there that we reach another way. */
static bool hides_a_switch(const struct fabric *fabric, const struct port *port)
{
	const struct switch_state *sw = port->node->sw;

	for (unsigned lid = 1; port->blocked && lid < sw->lft_size; lid++)
		if (sw->lft[lid] == port->number && fabric_port_at(fabric, lid) &&
		    port_reachable(fabric_port_at(fabric, lid)))
			return true;
	return false;
}

void trunks_fence(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		port->left_running = !port->peer && port_state(port) > PORT_INIT &&
				     (port->left_running || hides_a_switch(pass->sm->fabric, port));
		if (port->left_running)
			port_set_physical(pass, port, PHYS_NO_CHANGE, fenced);
	}
}
