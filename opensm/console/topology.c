/* The `topology` command: every node and cable, with all that a drawing or a dump of it needs. */
#include "console/commands.h"
#include "console/common/topology_rows.h"
#include "console/health.h"
#include "console/load_cache.h"
#include "plan/graph.h"
#include "sweep/sweeper.h"

static struct port_address address_of(const struct port *port)
{
	const struct end_port *end = port->end;

	return end ? (struct port_address){ end->own.guid, end->own.lid, end->own.lmc, true } :
		     (struct port_address){ 0 };
}

static struct cable_end end_at(const struct loads *loads, const struct port *port)
{
	return (struct cable_end){ port->node->guid, port->number, address_of(port),
				   port_is_trunk(port) ?
					   loads_of_port(loads, port->node->guid, port->number) :
					   0 };
}

static void write_cable(struct call *call, const struct port *port)
{
	enum health health = link_status(call->manager, port).health;
	struct cable_row row = {
		.from = end_at(call->state, port),
		.to = end_at(call->state, port->peer),
		.mode = port_mode(port),
		.health = health == HEALTH_INACTIVE ? "down" : health_name(health),
	};

	write_cable_row(call->out, &row);
}

static void write_node(struct call *call, struct node *node)
{
	if (!node->present)
		return;

	struct node_row row = {
		.guid = node->guid,
		.system_guid = wire_get(node->info, NI_SYSTEM_GUID),
		.name = node->name,
		.location = sm_location_of(call->sm, node->guid),
		.kind = plan_end_kind(node),
		.vendor_id = wire_get(node->info, NI_VENDOR_ID),
		.device_id = wire_get(node->info, NI_DEVICE_ID),
		.port_count = node->port_count,
	};

	if (node->sw) {
		row.address = address_of(&node->ports[0]);
		row.enhanced_port0 = wire_get(node->sw->info, SI_ENHANCED_PORT0);
		row.level = loads_level(call->state, node->guid);
		row.drained = drain_is_set(call->sm, &node->ports[0]);
	}
	write_node_row(call->out, &row);
	for_each_port (port, node)
		if (port->peer && port->peer->node->present && starts_cable(port))
			write_cable(call, port);
}

static void list_topology(struct call *call)
{
	const struct routes *routes = call->sm->routes;
	const struct port *self = call->sm->fabric->self;

	call->result =
		json_pack("{so ss ss}", "manager_guid", json_guid(self ? self->node->guid : 0),
			  "engine", routes ? routes->engine : "none", "structure",
			  routes ? routes->structure : "not routed yet");
	call_visit(call, write_node, NULL);
}

void show_topology(struct call *call)
{
	await_loads(call, list_topology);
}
