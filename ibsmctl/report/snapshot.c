#include "snapshot.h"

#include "../daemon.h"
#include "console/common/naming.h"
#include "ib/guid.h"

enum { TEXT_BLOCK_BYTES = 64 * 1024 };

struct snapshot *snapshot_new(void)
{
	struct snapshot *snapshot = g_new(struct snapshot, 1);

	*snapshot = (struct snapshot){
		.topology = topology_new(),
		.nodes = g_array_new(false, false, sizeof(struct node_row)),
		.cables = g_array_new(false, false, sizeof(struct cable)),
		.texts = g_string_chunk_new(TEXT_BLOCK_BYTES),
	};
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	g_string_chunk_free(snapshot->texts);
	g_array_unref(snapshot->cables);
	g_array_unref(snapshot->nodes);
	topology_free(snapshot->topology);
	json_decref(snapshot->result);
	g_free(snapshot);
}

void snapshot_add_node(struct snapshot *snapshot, struct node_row row)
{
	row.name = g_string_chunk_insert(snapshot->texts, row.name);
	if (row.location)
		row.location = g_string_chunk_insert(snapshot->texts, row.location);
	g_array_append_val(snapshot->nodes, row);
}

void snapshot_add_cable(struct snapshot *snapshot, struct cable_row row)
{
	row.health = g_string_chunk_insert_const(snapshot->texts, row.health);
	g_array_append_vals(snapshot->cables, &(struct cable){ row }, 1);
}

static void set_address(struct topology_port *port, struct port_address address)
{
	port->guid = address.guid;
	port->lid = address.lid;
	port->lmc = address.lmc;
}

static bool place_node(struct topology *topology, const struct node_row *row)
{
	enum node_type type = row->kind == END_SWITCH ? NODE_SWITCH :
			      row->kind == END_ROUTER ? NODE_ROUTER :
							NODE_CA;
	struct topology_node *node =
		topology_add(topology, type, row->guid, row->port_count, row->name);

	if (!node)
		return false;
	node->system_guid = row->system_guid;
	node->vendor_id = row->vendor_id;
	node->device_id = row->device_id;
	node->enhanced_port0 = row->enhanced_port0;
	set_address(&node->ports[0], row->address);
	return true;
}

static bool is_free(const struct topology_node *node, unsigned port)
{
	return node && port && port <= node->port_count && !node->ports[port].peer;
}

/* The fabric may change while the daemon lists it, so a cable can lack an end or share one. */
static bool place_cable(struct topology *topology, struct cable *cable)
{
	const struct cable_row *row = &cable->row;
	struct topology_node *from = topology_find(topology, row->from.node_guid);
	struct topology_node *to = topology_find(topology, row->to.node_guid);

	if (!is_free(from, row->from.port) || !is_free(to, row->to.port))
		return false;
	topology_link(from, row->from.port, to, row->to.port, row->mode);
	set_address(&from->ports[row->from.port], row->from.address);
	set_address(&to->ports[row->to.port], row->to.address);
	cable->from = from;
	cable->to = to;
	return true;
}

static int node_order(const void *first, const void *second)
{
	const struct node_row *a = first, *b = second;

	return strverscmp(a->name, b->name) ?: guid_order(a->guid, b->guid);
}

static int cable_order(const void *first, const void *second)
{
	const struct cable *a = first, *b = second;

	return (int)(a->from->index - b->from->index) ?: a->row.from.port - b->row.from.port;
}

void snapshot_index(struct snapshot *snapshot)
{
	guint nodes = 0, cables = 0;

	g_array_sort(snapshot->nodes, node_order);
	for (guint i = 0; i < snapshot->nodes->len; i++)
		if (place_node(snapshot->topology, snapshot_node(snapshot, i)))
			*snapshot_node(snapshot, nodes++) = *snapshot_node(snapshot, i);
	g_array_set_size(snapshot->nodes, nodes);

	for (guint i = 0; i < snapshot->cables->len; i++)
		if (place_cable(snapshot->topology, snapshot_cable(snapshot, i)))
			*snapshot_cable(snapshot, cables++) = *snapshot_cable(snapshot, i);
	g_array_set_size(snapshot->cables, cables);
	g_array_sort(snapshot->cables, cable_order);
}

static void take_row(void *snapshot, char *line, size_t length)
{
	struct fields row;
	struct node_row node;
	struct cable_row cable;

	fields_split(&row, line);
	if (read_cable_row(&row, &cable))
		snapshot_add_cable(snapshot, cable);
	else if (read_node_row(&row, &node))
		snapshot_add_node(snapshot, node);
}

struct snapshot *snapshot_of_daemon(const struct cli *cli, GError **error)
{
	json_auto_t *request = json_pack("{ss}", "command", "topology");
	struct snapshot *snapshot = snapshot_new();

	snapshot->result = daemon_call(cli, request, take_row, snapshot, error);
	if (snapshot->result)
		snapshot_index(snapshot);
	else
		g_clear_pointer(&snapshot, snapshot_free);
	return snapshot;
}

unsigned snapshot_level(const struct snapshot *snapshot, const struct topology_node *node)
{
	return node->type == NODE_SWITCH ? MAX(snapshot_node(snapshot, node->index)->level, 1) : 0;
}

char *short_name(const struct topology_node *node)
{
	if (node->type == NODE_SWITCH)
		return system_name(node->name) ?: g_strdup(node->name);
	return g_strndup(node->name, strcspn(node->name, " "));
}
