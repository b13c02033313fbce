#include "plan/graph.h"

#include "plan/lids.h"

static int by_guid(const void *a, const void *b)
{
	return guid_order((*(struct node *const *)a)->guid, (*(struct node *const *)b)->guid);
}

GPtrArray *plan_switches(const struct fabric *fabric)
{
	GPtrArray *switches = g_ptr_array_new();

	for_each_node (node, fabric)
		if (node->present && node->sw)
			g_ptr_array_add(switches, node);
	g_ptr_array_sort(switches, by_guid);
	for (guint i = 0; i < switches->len; i++)
		((struct node *)switches->pdata[i])->sw->index = (int32_t)i;
	return switches;
}

enum end_kind plan_end_kind(const struct node *node)
{
	char description[NODE_DESCRIPTION_SIZE + 1] = "";

	if (node->type != NODE_CA)
		return node->sw ? END_SWITCH : END_ROUTER;
	memcpy(description, node->description, NODE_DESCRIPTION_SIZE);
	return graph_adapter_kind(description, wire_get(node->info, NI_DEVICE_ID));
}

static struct graph_port describe_link(const struct sm *sm, const struct port *port)
{
	const struct port *peer = port->peer;
	struct link_mode near = port_mode(port), far = port_mode(peer);
	bool pending = port_state(port) != PORT_ACTIVE && port_state(peer) != PORT_ACTIVE;
	bool far_first = link_usable_mbps(far) != link_usable_mbps(near) ?
				 link_usable_mbps(far) < link_usable_mbps(near) :
				 far.width < near.width;

	return (struct graph_port){
		.peer = peer->node->sw ? peer->node->sw->index : GRAPH_NONE,
		.end = GRAPH_NONE,
		.peer_port = peer->number,
		.flags = (port->excluded ? LINK_EXCLUDED : 0) | (pending ? LINK_PENDING : 0),
		.mode = far_first ? far : near,
		.mtu = link_mtu(port),
		.vls = vl_count(link_vls(port, sm->policy->max_vls)),
	};
}

/* Cables lead all over the model, and waiting for memory is most of the time taken here. */
static void prefetch_peers(const struct node *node)
{
	for_each_port (port, node) {
		if (port->peer) {
			__builtin_prefetch(port->peer);
			__builtin_prefetch(&port->peer->mode);
		}
	}
}

/* A cable between switches is entered at both ends, from the one that comes first. */
static void add_cables(const struct sm *sm, struct graph *graph, const struct node *node)
{
	int32_t here = node->sw->index;

	for_each_port (port, node) {
		const struct port *peer = port->peer;

		if (!peer && port->number && port_state(port) == PORT_ACTIVE)
			graph_port(graph, here, port->number)->flags = LINK_STRANGER;
		if (!peer || (peer->node->sw && peer->node->sw->index <= here))
			continue;

		struct graph_port link = describe_link(sm, port);

		*graph_port(graph, here, port->number) = link;
		if (!peer->node->sw)
			continue;
		link.peer = here;
		link.peer_port = port->number;
		*graph_port(graph, peer->node->sw->index, peer->number) = link;
	}
}

static void add_switches(const struct sm *sm, struct graph *graph, const GPtrArray *switches)
{
	uint32_t first_port = 0;

	for (guint i = 0; i < switches->len; i++) {
		const struct node *node = switches->pdata[i];

		graph->switches[i] =
			(struct graph_switch){ node->guid, first_port, node->port_count };
		first_port += node->port_count + 1;
	}
	for (guint i = 0; i < switches->len; i++) {
		if (i + 1 < switches->len)
			prefetch_peers(switches->pdata[i + 1]);
		add_cables(sm, graph, switches->pdata[i]);
	}
}

/* The switch port that an end port is on, or was on and may return to. */
static struct port *attachment(const struct fabric *fabric, struct port *port)
{
	const struct end_port *end = port->end;

	if (end->reachable)
		return port->node->sw ? port : port->peer;
	if (port->node->sw || end->routes_released)
		return NULL;

	struct port *last = fabric_last_place(fabric, port);

	if (!last || !last->node->sw || !last->node->present || last->peer ||
	    port_state(last) != PORT_DOWN)
		return NULL;
	/* Only the last host to have left the port. */
	return last->last_peer == place_digest(port->node->guid, port->number) ? last : NULL;
}

static struct graph_end describe_end(const struct port *port, const struct port *on)
{
	const char *whole;
	struct graph_end end = {
		.guid = port_endpoint(port)->guid,
		.node_guid = port->node->guid,
		.sw = on && on->node->sw ? on->node->sw->index : GRAPH_NONE,
		.lid = port_endpoint(port)->lid,
		.lmc = port_endpoint(port)->lmc,
		.sw_port = on ? on->number : 0,
		.kind = plan_end_kind(port->node),
		.absent = !port->end->reachable,
		.mode = port_mode(port),
		.mtu = link_mtu(port),
	};

	g_utf8_validate_len(port->node->name, strnlen(port->node->name, sizeof(end.name) - 1),
			    &whole);
	memcpy(end.name, port->node->name, whole - port->node->name); /* never half a character */
	return end;
}

/* Whether the routes lead to an endpoint that has a LID. A guest's lead to its port. */
static bool is_routed(const struct fabric *fabric, const struct endpoint *endpoint, unsigned limit)
{
	const struct endpoint *own = port_endpoint(endpoint->port);

	if (endpoint != own && (!own || !own->lid || endpoint->lid > limit))
		return false;
	return port_reachable(own->port) || (own->lid <= limit && attachment(fabric, own->port));
}

const struct graph *plan_graph(const struct sm *sm, const GPtrArray *switches)
{
	const struct fabric *fabric = sm->fabric;
	g_autoptr(GPtrArray) attached = g_ptr_array_new();
	GArray *guests = g_array_new(false, false, sizeof(struct virtual_lid));
	unsigned limit = lids_limit(fabric, NULL);
	uint32_t port_count = 0;

	for (guint i = 0; i < switches->len; i++)
		port_count += ((const struct node *)switches->pdata[i])->port_count + 1;
	for (unsigned lid = 1; lid <= fabric->top_lid; lid++) {
		const struct endpoint *endpoint = fabric->by_lid[lid];

		if (!endpoint || endpoint->lid != lid || !is_routed(fabric, endpoint, limit))
			continue;
		if (endpoint->kind == ENDPOINT_OWN)
			g_ptr_array_add(attached, endpoint->port);
		else
			g_array_append_vals(
				guests,
				&(struct virtual_lid){ lid, port_endpoint(endpoint->port)->lid },
				1);
	}

	struct graph *graph = graph_new(switches->len, port_count, attached->len);

	add_switches(sm, graph, switches);
	for (guint i = 0; i < attached->len; i++)
		graph->ends[i] =
			describe_end(attached->pdata[i], attachment(fabric, attached->pdata[i]));
	graph->virtual_lid_count = guests->len;
	graph->virtual_lids = (struct virtual_lid *)g_array_free(guests, false);
	graph_finalise(graph);
	return graph;
}
