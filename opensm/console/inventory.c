/* The listings of what the fabric is made of: nodes, ports and links. */
#include "console/commands.h"
#include "console/common/topology_rows.h"
#include "console/health.h"
#include "console/lookup.h"
#include "console/places.h"
#include "plan/graph.h"

/* Keeps the kind that "type" names, if it is given, in the call's cursor. */
static bool select_type(struct call *call)
{
	const char *type = call_string(call, "type");
	enum end_kind kind = END_HOST;

	/* "ca" is the word of OpenSM and the diagnostic tools. */
	if (type && g_ascii_strcasecmp(type, "ca") != 0 && !end_kind_parse(type, &kind))
		return call_fail(call, FAULT_USAGE,
				 "no node type '%s': use switch, host, router or helper", type);
	call->cursor = kind;
	return true;
}

static bool has_wanted_type(const struct call *call, const struct node *node)
{
	return !call_string(call, "type") || plan_end_kind(node) == call->cursor;
}

static void write_node(struct call *call, struct node *node)
{
	const struct port *first = NULL;
	unsigned linked = 0;

	if (!has_wanted_type(call, node))
		return;
	for_each_port (port, node) {
		if (port->end && (!first || (!first->end->reachable && port->end->reachable)))
			first = port;
		linked += port->peer != NULL;
	}

	const struct port *peer =
		first && !node->sw ? first->peer ?: fabric_last_place(call->sm->fabric, first) :
				     NULL;

	row_begin(call->out);
	row_text(call->out, "node", node->name);
	row_guid(call->out, "node_guid", node->guid);
	row_text(call->out, "type", end_kind_name(plan_end_kind(node)));
	row_text(call->out, "state",
		 !node->present	     ? "absent" :
		 node->read_failures ? "silent" :
				       "up");
	row_number(call->out, "ports", node->port_count);
	row_number(call->out, "linked", linked);
	if (first && first->end->own.lid)
		row_number(call->out, "lid", first->end->own.lid);
	if (peer)
		row_peer(call->out, peer);
	row_location(call->out, "location", call->sm, node->guid);
	row_end(call->out);
}

void show_nodes(struct call *call)
{
	if (select_type(call) && select_nodes(call))
		call_visit(call, write_node, NULL);
}

static void write_link_mode(struct call *call, const struct port *port)
{
	row_text(call->out, "mode", mode_label(port_mode(port)).text);
	row_number(call->out, "rate_mbps", link_nominal_mbps(port_mode(port)));
	row_number(call->out, "mtu", mtu_bytes(link_mtu(port)));
	row_number(call->out, "vls", vl_count(link_vls(port, call->sm->policy->max_vls)));
}

static void write_ports(struct call *call, struct node *node)
{
	bool problems = call_flag(call, "problems");

	if (!has_wanted_type(call, node))
		return;
	for_each_port (port, node) {
		if (!is_listed(call, port))
			continue;

		const struct end_port *end = port_owner(port)->end;
		enum health health = link_status(call->manager, port).health;

		if (problems && !health_is_problem(health))
			continue;
		row_begin(call->out);
		row_port(call->out, port);
		if (port->end)
			row_guid(call->out, "port_guid", port->end->own.guid);
		if (end && end->own.lid)
			row_number(call->out, "lid", end->own.lid);
		row_text(call->out, "state", port_state_name(port));
		row_text(call->out, "health", health_name(health));
		if (port->peer) {
			write_link_mode(call, port);
			row_peer(call->out, port->peer);
		}
		row_end(call->out);
	}
}

void show_ports(struct call *call)
{
	if (select_type(call) && select_nodes(call))
		call_visit(call, write_ports, NULL);
}

static void write_links(struct call *call, struct node *node)
{
	bool problems = call_flag(call, "problems");

	for_each_port (port, node) {
		const struct port *peer = port->peer;

		if (!is_listed(call, port) ||
		    (!starts_cable(port) && is_selected(call, peer->node->guid, peer->number)))
			continue;

		struct link_status link = link_status(call->manager, port);

		if (!health_is_problem(link.health) && (problems || !peer))
			continue;
		row_begin(call->out);
		row_port(call->out, port);
		if (peer) {
			row_peer(call->out, peer);
			write_link_mode(call, port);
		}
		row_text(call->out, "health", health_name(link.health));
		row_number(call->out, "drops", link.drops.in_day);
		row_number(call->out, "errors", link.physical_errors);
		row_end(call->out);
	}
}

void show_links(struct call *call)
{
	if (select_nodes(call))
		call_visit(call, write_links, NULL);
}
