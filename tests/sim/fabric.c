/* Building a modelled fabric, finding things in it, and freeing it. */
#include "fields.h"
#include "ib/guid.h"
#include "support/shapes.h"

enum { WATCHED_SWITCHES_MAX = 100, DEVICE_CONNECTX6 = 0x101b, DEVICE_QUANTUM = 0xd2f0 };
#define FIRST_GUID 0x0002c90300a00000ULL

struct sim *sim_new(uint64_t seed)
{
	struct sim *sim = g_new(struct sim, 1);

	*sim = (struct sim){
		.seed = seed,
		.nodes = g_ptr_array_new(),
		.switches = g_ptr_array_new(),
		.hosts = g_ptr_array_new(),
		.managers = g_ptr_array_new(),
		.conditions = { .late_ms = 500,
				.hop_us = 1,
				.service_us = 20,
				.vl15_buffers = 4,
				.work_us = 2000,
				.watch_loops = true },
		.inner = g_new0(struct sim_inner, 1),
	};
	sim->inner->last_guid = FIRST_GUID;
	sim->inner->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	clock_init(sim);
	return sim;
}

static void fill_defaults(struct sim *sim, struct sim_node_spec *spec)
{
	bool sw = spec->type == NODE_SWITCH;

	spec->type = spec->type ?: NODE_CA;
	spec->port_count = spec->port_count ?: sw ? 36 : 1;
	spec->guid = spec->guid ?: (sim->inner->last_guid += 0x100);
	if (!spec->mode.width)
		spec->mode = (struct link_mode){ 4, SPEED_HDR };
	spec->mtu = spec->mtu ?: MTU_4096;
	spec->vl_code = spec->vl_code ?: 4;
	spec->device_id = spec->device_id ?: sw ? DEVICE_QUANTUM : DEVICE_CONNECTX6;
	spec->partition_cap = spec->partition_cap ?: sw ? 8 : 128;
	spec->linear_cap = spec->linear_cap ?: LID_UNICAST_MAX + 1;
	spec->multicast_cap = spec->multicast_cap ?: 1024;
}

void node_blank(struct sim_node *node)
{
	g_clear_pointer(&node->lft, g_free);
	g_clear_pointer(&node->blocks, g_hash_table_destroy);
	node->lft_size = node->linear_top = node->multicast_top = node->lifetime = 0;
	node->port_state_change = node->top_written = false;
	node->boots++;
	nvidia_blank(node);
	for_each_port (port, node) {
		traps_clear(port);
		port_blank(port);
	}
}

struct sim_node *sim_add_node(struct sim *sim, const char *name, const struct sim_node_spec *spec)
{
	struct sim_node *node = g_new(struct sim_node, 1);

	*node = (struct sim_node){ .sim = sim, .spec = *spec };
	fill_defaults(sim, &node->spec);
	g_strlcpy(node->name, name, sizeof(node->name));
	node->ports = g_new0(struct sim_port, node->spec.port_count + 1);
	for_each_port (port, node) {
		port->node = node;
		port->number = port - node->ports;
		port->guid = is_external(port) ? 0 : node->spec.guid + port->number;
		port->best = node->spec.mode;
	}
	node_blank(node);

	GPtrArray *kind = is_switch(node) ? sim->switches : sim->hosts;

	node->index = kind->len;
	node->port_states =
		is_switch(node) && node->index % 2 ? PORT_STATES_SHOWN : PORT_STATES_LACKED;
	g_ptr_array_add(kind, node);
	g_ptr_array_add(sim->nodes, node);
	g_hash_table_insert(sim->inner->names, g_strdup(name), node);
	if (is_switch(node) && sim->switches->len == WATCHED_SWITCHES_MAX + 1)
		sim->conditions.watch_loops = false;
	return node;
}

struct sim_port *sim_add_host(struct sim_port *at, const char *name)
{
	struct sim_port *port = &sim_add(at->node->sim, name, .mode = at->best)->ports[1];

	sim_plug(port, at);
	return port;
}

static uint8_t vl_code_of(unsigned count)
{
	uint8_t code = VLS_CODE_MAX;

	while (code > 1 && vl_count(code) > count)
		code--;
	return code;
}

static void add_graph_switch(struct sim *sim, const struct graph *graph, uint32_t sw)
{
	int32_t own = graph_port(graph, sw, 0)->end;
	struct sim_node_spec spec = { .type = NODE_SWITCH,
				      .port_count = graph->switches[sw].port_count,
				      .guid = graph->switches[sw].guid };
	unsigned vls = 0;

	for (unsigned number = 1; number <= spec.port_count; number++) {
		const struct graph_port *port = graph_port(graph, sw, number);

		if (link_usable_mbps(port->mode) > link_usable_mbps(spec.mode))
			spec.mode = port->mode;
		spec.mtu = MAX(spec.mtu, port->mtu);
		vls = MAX(vls, port->vls);
	}
	spec.vl_code = vls ? vl_code_of(vls) : 0;
	sim_add_node(sim, own == GRAPH_NONE ? "switch" : graph->ends[own].name, &spec);
}

static struct sim_port *switch_port(struct sim *sim, uint32_t sw, unsigned number)
{
	return &((struct sim_node *)sim->switches->pdata[sw])->ports[number];
}

static void plug_at(struct sim_port *a, struct sim_port *b, struct link_mode mode)
{
	a->best = b->best = mode.width ? mode : a->best;
	sim_plug(a, b);
}

/* Ends that share a node GUID become the ports of one adapter. */
static void add_graph_hosts(struct sim *sim, const struct graph *graph)
{
	g_autoptr(GHashTable) port_counts = g_hash_table_new(guid_hash, g_int64_equal);
	g_autoptr(GHashTable) last_ports = g_hash_table_new(guid_hash, g_int64_equal);
	const struct graph_end *ends_end = graph->ends + graph->end_count;
	struct sim_port *unpaired = NULL;

	for (struct graph_end *end = graph->ends; end < ends_end; end++) {
		unsigned count =
			GPOINTER_TO_UINT(g_hash_table_lookup(port_counts, &end->node_guid));

		g_hash_table_insert(port_counts, &end->node_guid, GUINT_TO_POINTER(count + 1));
	}
	for (struct graph_end *end = graph->ends; end < ends_end; end++) {
		if (end->kind == END_SWITCH)
			continue;
		struct sim_port *port = g_hash_table_lookup(last_ports, &end->node_guid);

		if (!port)
			port = sim_add(sim, end->name,
				       .type = end->kind == END_ROUTER ? NODE_ROUTER : NODE_CA,
				       .port_count = GPOINTER_TO_UINT(
					       g_hash_table_lookup(port_counts, &end->node_guid)),
				       .guid = end->node_guid, .mode = end->mode, .mtu = end->mtu)
				       ->ports;
		g_hash_table_insert(last_ports, &end->node_guid, ++port);
		port->guid = end->guid;
		if (end->sw != GRAPH_NONE)
			plug_at(port, switch_port(sim, end->sw, end->sw_port), end->mode);
		else if (unpaired)
			plug_at(port, g_steal_pointer(&unpaired), end->mode);
		else
			unpaired = port;
	}
}

struct sim *sim_from_graph(const struct graph *graph, uint64_t seed)
{
	struct sim *sim = sim_new(seed);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		add_graph_switch(sim, graph, sw);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned number = 1; number <= graph->switches[sw].port_count; number++) {
			const struct graph_port *port = graph_port(graph, sw, number);

			if (port->peer > (int32_t)sw)
				plug_at(switch_port(sim, sw, number),
					switch_port(sim, port->peer, port->peer_port), port->mode);
		}
	add_graph_hosts(sim, graph);
	return sim;
}

struct sim *sim_from_shape(const char *name, uint64_t seed)
{
	const struct graph *graph = shape(name, .seed = (uint32_t)seed);
	struct sim *sim = sim_from_graph(graph, seed);

	graph_unref(graph);
	return sim;
}

static void port_free(struct sim_port *port)
{
	g_slist_free_full(g_steal_pointer(&port->vports), g_free);
	if (port->reports)
		g_array_unref(port->reports);
	if (!port->inner)
		return;
	client_free(port->inner->client);
	g_clear_pointer(&port->inner->sls, g_byte_array_unref);
	while (port->inner->endpoints)
		sim_close(port->inner->endpoints->data);
	traps_clear(port);
	g_clear_pointer(&port->inner, g_free);
}

void sim_free(struct sim *sim)
{
	sim->conditions.traps_lost = true;
	g_ptr_array_unref(sim->managers);
	for_each_node (node, sim->nodes) {
		for_each_port (port, node)
			port_free(port);
		node_blank(node);
		g_free(node->ports);
		g_free(node);
	}
	clock_finish(sim);
	g_ptr_array_unref(sim->nodes);
	g_ptr_array_unref(sim->switches);
	g_ptr_array_unref(sim->hosts);
	g_hash_table_destroy(sim->inner->names);
	g_free(sim->inner->flaw);
	g_free(sim->inner);
	g_free(sim->violation);
	g_free(sim);
}

struct sim_node *sim_node(struct sim *sim, const char *name)
{
	struct sim_node *node = g_hash_table_lookup(sim->inner->names, name);

	if (!node)
		g_error("the fabric has no node named %s", name);
	return node;
}

struct sim_port *sim_port(struct sim *sim, const char *name, unsigned number)
{
	struct sim_node *node = sim_node(sim, name);

	if (number > node->spec.port_count || !node->ports[number].node)
		g_error("%s has no port %u", name, number);
	return &node->ports[number];
}

struct sim_port *sim_host(struct sim *sim, unsigned index)
{
	if (index >= sim->hosts->len)
		g_error("the fabric has no host %u", index);
	return &((struct sim_node *)sim->hosts->pdata[index])->ports[1];
}

struct port_inner *inner_of(struct sim_port *port)
{
	if (!port->inner)
		port->inner = g_new0(struct port_inner, 1);
	return port->inner;
}

static void fill_block(const struct sim_port *port, unsigned attribute, uint32_t block,
		       uint8_t *data)
{
	if (attribute == IB_ATTR_PKEY_TBL && !block)
		data[0] = data[1] = 0xff;
	if (attribute == IB_ATTR_GUID_INFO && !block)
		put64(data, IB_GI_GUID0_F, port->guid);
	for (unsigned sl = 0; attribute == IB_ATTR_SLVL_TABLE && sl < SL_COUNT; sl++)
		data[sl / 2] |= sl % vl_count(port->node->spec.vl_code) << (sl % 2 ? 0 : 4);
}

uint8_t *sim_block(struct sim_port *port, unsigned attribute, uint32_t block)
{
	struct block {
		uint64_t key;
		uint8_t data[SMP_DATA_SIZE];
	} * found;
	struct sim_node *node = port->node;
	uint64_t key = (uint64_t)attribute << 40 | (uint64_t)port->number << 32 | block;

	if (!node->blocks)
		node->blocks = g_hash_table_new_full(guid_hash, g_int64_equal, g_free, NULL);
	found = g_hash_table_lookup(node->blocks, &key);
	if (!found) {
		found = g_new0(struct block, 1);
		found->key = key;
		fill_block(port, attribute, block, found->data);
		g_hash_table_add(node->blocks, found);
	}
	return found->data;
}

void violate(struct sim *sim, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	sim_log(sim, "VIOLATION: %s", text);
	if (!sim->violations++)
		sim->violation =
			g_strdup_printf("at %.6f s, %s", (double)sim_now_us(sim) / 1e6, text);
}
