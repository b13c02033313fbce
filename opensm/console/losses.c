/*
 * The `losses` command: the nodes and cables that `topology` leaves out because they are gone. Its
 * "digest" changes with the reply to `topology`, so that the page need not keep fetching that.
 */
#include "console/commands.h"
#include "console/common/topology_rows.h"
#include "console/health.h"
#include "console/places.h"
#include "plan/graph.h"
#include "sweep/sweeper.h"

static void write_absent_node(struct call *call, const struct node *node)
{
	row_begin(call->out);
	row_text(call->out, "kind", "node");
	row_guid(call->out, "guid", node->guid);
	row_text(call->out, "name", node->name);
	row_text(call->out, "type", end_kind_name(plan_end_kind(node)));
	if (sm_location_of(call->sm, node->guid))
		row_foreign_text(call->out, "location", sm_location_of(call->sm, node->guid));
	row_flag(call->out, "drained", node->sw && drain_is_set(call->sm, &node->ports[0]));
	row_end(call->out);
}

/* The far end is NULL if it is not known. */
static void write_cable(struct call *call, const struct port *port, const struct port *far,
			const char *health)
{
	row_begin(call->out);
	row_text(call->out, "kind", "cable");
	row_guid(call->out, "from_guid", port->node->guid);
	row_number(call->out, "from_port", port->number);
	if (far) {
		row_guid(call->out, "to_guid", far->node->guid);
		row_number(call->out, "to_port", far->number);
	}
	if (far && far->end) {
		row_guid(call->out, "to_port_guid", far->end->own.guid);
		row_number(call->out, "to_lid", far->end->own.lid);
		row_number(call->out, "to_lmc", far->end->own.lmc);
	}
	row_text(call->out, "health", health);
	row_end(call->out);
}

static bool is_drained(const struct sm *sm, const struct port *port)
{
	return port->node->sw && (drain_is_set(sm, port) || drain_is_set(sm, port_owner(port)));
}

/* Unlike cable_is_lost(), this takes in drained cables, and those that went with their switch. */
static void write_loose_port(struct call *call, const struct port *port,
			     const struct link_status *link)
{
	const struct fabric *fabric = call->sm->fabric;
	const struct history *history = call->manager->history;
	struct drops drops = history_drops(history, port);
	const struct port *far = fabric_place(fabric, drops.peer.node_guid, drops.peer.port);
	const struct port *place = port->end ? fabric_last_place(fabric, port) : NULL;
	bool moved = far && far->peer;
	bool drained =
		far && far->node->sw && (is_drained(call->sm, port) || is_drained(call->sm, far));

	if (port->node->present && (link->health <= HEALTH_UNUSABLE || link->disabled))
		write_cable(call, port, moved ? NULL : far, health_name(link->health));
	else if (drops.recent && !moved && port->node->present && reports_cable(port, far))
		write_cable(call, port, far, drained ? "drained" : "down");
	else if (place && !port->node->present && !place->node->present &&
		 history_drops(history, port_owner(place)).recent)
		write_cable(call, place, port, "down"); /* cut off with its switch */
}

static void visit_node(struct call *call, struct node *node)
{
	if (!node->present && plan_end_kind(node) == END_HELPER)
		return; /* it is part of a switch */
	if (!node->present)
		write_absent_node(call, node);
	call->cursor += g_str_hash(sm_location_of(call->sm, node->guid) ?: "") * node->guid;
	for_each_port (port, node) {
		uint64_t state = port->end ? port->end->own.lid : 0;

		if (port->number && starts_cable(port)) {
			struct link_status link = link_status(call->manager, port);

			state |= link.health << 16 | (uint64_t)link_nominal_mbps(port_mode(port))
							     << 20;
			if (!port->peer)
				write_loose_port(call, port, &link);
		} else if (!port->number) {
			state |= drain_is_set(call->sm, port) << 16;
		}
		call->cursor += state * (place_digest(node->guid, port->number) * 2ULL + 1);
	}
}

static void conclude(struct call *call)
{
	g_autofree char *digest = g_strdup_printf(
		"%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%d", call->cursor, call->sm->fabric->version,
		sweeper_status(call->manager->sweeper)->routes_moved, call->sm->routes != NULL);

	call->result = json_pack("{ss ss}", "digest", digest, "state", own_state_name(call->sm));
}

void show_losses(struct call *call)
{
	call_visit(call, visit_node, conclude);
}
