#include "model/fabric.h"

#include <string.h>

#include "model/cache.h"

struct fabric *fabric_new(void)
{
	struct fabric *fabric = g_new0(struct fabric, 1);

	fabric->nodes = g_ptr_array_new();
	fabric->by_guid = g_hash_table_new(guid_hash, g_int64_equal);
	fabric->caches = cache_pool_new();
	endpoints_init(fabric);
	return fabric;
}

static void free_node(struct node *node)
{
	node_forget(node);
	for_each_port (port, node)
		g_free(port->end);
	g_clear_pointer(&node->flaps, g_ptr_array_unref);
	g_free(node->scan);
	g_free(node->sw);
	g_free(node->name);
	g_free(node);
}

void fabric_free(struct fabric *fabric)
{
	for_each_node (node, fabric)
		free_node(node);
	g_ptr_array_unref(fabric->nodes);
	g_hash_table_unref(fabric->by_guid);
	g_hash_table_unref(fabric->caches);
	endpoints_clear(fabric);
	g_free(fabric);
}

struct node *fabric_node(const struct fabric *fabric, uint64_t node_guid)
{
	return g_hash_table_lookup(fabric->by_guid, &node_guid);
}

GPtrArray *fabric_present_nodes(const struct fabric *fabric)
{
	GPtrArray *nodes = g_ptr_array_new();

	for_each_node (node, fabric)
		if (node->present)
			g_ptr_array_add(nodes, node);
	return nodes;
}

struct port *fabric_place(const struct fabric *fabric, uint64_t node_guid, unsigned number)
{
	struct node *node = fabric_node(fabric, node_guid);

	return node && number <= node->port_count ? &node->ports[number] : NULL;
}

struct port *fabric_last_place(const struct fabric *fabric, const struct port *port)
{
	const struct end_port *end = port->end;

	return end ? fabric_place(fabric, end->last_switch_guid, end->last_switch_port) : NULL;
}

struct node *fabric_add_node(struct fabric *fabric, const uint8_t *node_info)
{
	unsigned port_count = wire_get(node_info, NI_PORT_COUNT);
	struct node *node = g_malloc0(sizeof(*node) + (port_count + 1) * sizeof(struct port));

	memcpy(node->info, node_info, NODE_INFO_SIZE);
	node->guid = wire_get(node_info, NI_NODE_GUID);
	node->name = g_strdup_printf("0x%016" PRIx64, node->guid);
	node->type = wire_get(node_info, NI_TYPE);
	node->port_count = port_count;
	if (node->type == NODE_SWITCH) {
		node->sw = g_new0(struct switch_state, 1);
		switch_forget_table(node->sw);
	}
	for (unsigned number = 0; number <= port_count; number++) {
		node->ports[number].node = node;
		node->ports[number].number = number;
		node->ports[number].mode.width = 1;
	}
	g_ptr_array_add(fabric->nodes, node);
	g_hash_table_insert(fabric->by_guid, &node->guid, node);
	return node;
}

void fabric_remove_node(struct fabric *fabric, guint index)
{
	struct node *node = g_ptr_array_steal_index_fast(fabric->nodes, index);

	for_each_port (port, node) {
		fabric_unlink(fabric, port);
		if (port->end)
			endpoints_detach(fabric, port);
	}
	g_hash_table_remove(fabric->by_guid, &node->guid);
	free_node(node);
	fabric->version++;
}

void fabric_name_port(struct fabric *fabric, struct port *port, uint64_t port_guid)
{
	if (!port->end)
		port->end = g_new0(struct end_port, 1);
	else if (port->end->own.guid != port_guid)
		endpoints_detach(fabric, port);
	endpoints_attach(fabric, port, port_guid);
}

static void remember_place(struct port *port)
{
	if (!port->node->sw && port->end) {
		port->end->last_switch_guid = port->peer->node->guid;
		port->end->last_switch_port = port->peer->number;
		port->end->routes_released = false;
	}
}

void link_set_state(struct port *port, enum link_state state)
{
	port->link = port->peer->link = state;
}

void end_port_set_state(struct port *port, enum end_port_state state)
{
	struct end_port *end = port->end;

	end->state = state == END_PORT_OUT_OF_SERVICE ? state : MAX(end->state, state);
	end->own.in_service = end->state >= END_PORT_IN_SERVICE;
}

void fabric_link(struct fabric *fabric, struct port *a, struct port *b)
{
	if (a->peer == b)
		return;
	fabric_unlink(fabric, a);
	fabric_unlink(fabric, b);
	a->peer = b;
	b->peer = a;
	link_set_state(a, LINK_FOUND);
	remember_place(a);
	remember_place(b);
	fabric->version++;
}

void fabric_unlink(struct fabric *fabric, struct port *port)
{
	if (!port->peer)
		return;

	struct port *ends[] = { port, port->peer };

	link_set_state(port, LINK_NONE);
	for (int i = 0; i < 2; i++) {
		ends[i]->peer = NULL;
		ends[i]->peer_known = ends[i]->found_peer = false;
		node_request_setup(ends[i]->node);
	}
	fabric->version++;
}

static void port_distrust(struct port *port)
{
	port->accepted = 0;
	port->vendor_known = false;
	if (port->end)
		port->end->virtualization = (struct virtualization){ 0 };
	cache_clear(port);
}

void port_forget(struct port *port)
{
	port_distrust(port);
	if (port->end)
		port->end->reorders_known = false;
	g_clear_pointer(&port->pkeys, g_free);
	node_request_setup(port->node);
}

void node_forget(struct node *node)
{
	for_each_port (port, node)
		port_forget(port);
	if (!node->sw)
		return;
	node->sw->adaptive = ADAPTIVE_OFF;
	adaptive_forget(&node->sw->ar);
	switch_forget_table(node->sw);
	g_clear_pointer(&node->sw->mft, g_free);
}

void node_distrust(struct node *node)
{
	for_each_port (port, node)
		port_distrust(port);
	node_request_setup(node);
	if (!node->sw)
		return;
	g_clear_pointer(&node->sw->mft, g_free);
	adaptive_forget(&node->sw->ar);
	node->sw->adaptive = node->sw->adaptive ? ADAPTIVE_FOREIGN : ADAPTIVE_OFF;
	memset(node->sw->stale_blocks, 0xff, sizeof(node->sw->stale_blocks));
}
