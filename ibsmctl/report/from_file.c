/* Stands in for the daemon: the rows of `topology` for an ibnetdiscover file. */
#include "console/common/loads.h"
#include "plan/offline.h"
#include "snapshot.h"

static struct port_address address_of(const struct topology_node *node, unsigned number)
{
	const struct topology_port *port = &node->ports[number];

	if ((node->type == NODE_SWITCH) != !number)
		return (struct port_address){ 0 };
	return (struct port_address){ port->guid, port->lid, port->lmc, true };
}

static struct cable_end end_at(const struct topology_node *node, unsigned number)
{
	return (struct cable_end){ node->guid, number, address_of(node, number) };
}

/* A cable starts at its switch, if it has just one. */
static bool starts_here(const struct topology_node *node, unsigned port)
{
	const struct topology_node *peer = node->ports[port].peer;

	if (peer && (node->type == NODE_SWITCH) != (peer->type == NODE_SWITCH))
		return node->type == NODE_SWITCH;
	return topology_cable_starts(node, port);
}

static void add_rows(struct snapshot *snapshot, const struct topology_node *node)
{
	struct node_row row = {
		.guid = node->guid,
		.system_guid = node->system_guid,
		.name = node->name,
		.kind = topology_kind(node),
		.vendor_id = node->vendor_id,
		.device_id = node->device_id,
		.port_count = node->port_count,
		.enhanced_port0 = node->enhanced_port0,
		.address = address_of(node, 0),
	};

	snapshot_add_node(snapshot, row);
	for (unsigned p = 1; p <= node->port_count; p++) {
		const struct topology_port *port = &node->ports[p];

		if (starts_here(node, p))
			snapshot_add_cable(snapshot,
					   (struct cable_row){ end_at(node, p),
							       end_at(port->peer, port->peer_port),
							       port->mode, "ok" });
	}
}

static void add_loads(struct snapshot *snapshot, const struct routes *routes)
{
	struct loads *loads = loads_new(routes);

	json_object_set_new(snapshot->result, "engine", json_string(routes->engine));
	json_object_set_new(snapshot->result, "structure", json_string(routes->structure));
	for (guint i = 0; i < snapshot->nodes->len; i++)
		snapshot_node(snapshot, i)->level =
			loads_level(loads, snapshot_node(snapshot, i)->guid);
	for (guint i = 0; i < snapshot->cables->len; i++) {
		struct cable_row *row = &snapshot_cable(snapshot, i)->row;

		row->from.load = loads_of_port(loads, row->from.node_guid, row->from.port);
		row->to.load = loads_of_port(loads, row->to.node_guid, row->to.port);
	}
	loads_unref(loads);
}

/* This numbers `topology` afresh. The snapshot has its own copy, which keeps the file's LIDs. */
static bool route(struct snapshot *snapshot, struct topology *topology, GError **error)
{
	const struct routing_options options = { .max_lanes = routing_default_lanes(NULL) };
	const struct routing_request request = { plan_offline(topology, 0, error), &options };

	if (!request.graph)
		return false;

	const struct routes *routes = routes_compute(&request, error);

	graph_unref(request.graph);
	if (!routes)
		return false;
	add_loads(snapshot, routes);
	routes_unref(routes);
	return true;
}

struct snapshot *snapshot_of_file(const char *path, bool routed, GError **error)
{
	struct topology *topology = topology_load(path, error);

	if (!topology)
		return NULL;

	struct snapshot *snapshot = snapshot_new();

	snapshot->result = json_object();
	for (uint32_t i = 0; i < topology->node_count; i++)
		add_rows(snapshot, topology->nodes[i]);
	snapshot_index(snapshot);
	if (routed && !route(snapshot, topology, error))
		g_clear_pointer(&snapshot, snapshot_free);
	topology_free(topology);
	return snapshot;
}
