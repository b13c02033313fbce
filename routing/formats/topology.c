/* Building and changing the description of a fabric. */
#include "routing/topology.h"

#include <string.h>

#include "ib/guid.h"

struct topology *topology_new(void)
{
	struct topology *topology = g_new0(struct topology, 1);

	topology->by_guid = g_hash_table_new(guid_hash, g_int64_equal);
	return topology;
}

void topology_free(struct topology *topology)
{
	if (!topology)
		return;
	for (uint32_t i = 0; i < topology->node_count; i++) {
		g_free(topology->nodes[i]->name);
		g_free(topology->nodes[i]->ports);
		g_free(topology->nodes[i]);
	}
	g_hash_table_unref(topology->by_guid);
	g_free(topology->nodes);
	g_free(topology);
}

static char *clean_name(const char *bytes)
{
	char *name = g_utf8_make_valid(bytes, -1);

	for (char *at = name, *next; *at; at = next) {
		next = g_utf8_next_char(at);
		if (g_unichar_iscntrl(g_utf8_get_char(at)))
			memset(at, '?', next - at);
	}
	return g_strstrip(name);
}

struct topology_node *topology_add(struct topology *topology, enum node_type type, uint64_t guid,
				   unsigned port_count, const char *name)
{
	uint32_t index = topology->node_count;

	if (topology_find(topology, guid))
		return NULL;

	struct topology_node *node = g_new(struct topology_node, 1);

	*node = (struct topology_node){
		.guid = guid,
		.name = clean_name(name),
		.index = index,
		.type = type,
		.port_count = port_count,
		.ports = g_new0(struct topology_port, port_count + 1),
	};
	if (type == NODE_SWITCH)
		node->ports[0].guid = guid;
	if (!(index & (index - 1))) /* the array doubles at each power of two */
		topology->nodes = g_renew(struct topology_node *, topology->nodes, 2 * index + 1);
	topology->nodes[topology->node_count++] = node;
	topology->port_count += port_count;
	g_hash_table_insert(topology->by_guid, &node->guid, node);
	return node;
}

void topology_widen(struct topology *topology, struct topology_node *node, unsigned port)
{
	if (port <= node->port_count)
		return;

	unsigned added = port - node->port_count;

	node->ports = g_renew(struct topology_port, node->ports, port + 1);
	memset(&node->ports[node->port_count + 1], 0, added * sizeof(*node->ports));
	node->port_count = port;
	topology->port_count += added;
}

struct topology_node *topology_find(const struct topology *topology, uint64_t node_guid)
{
	return g_hash_table_lookup(topology->by_guid, &node_guid);
}

void topology_link(struct topology_node *a, unsigned a_port, struct topology_node *b,
		   unsigned b_port, struct link_mode mode)
{
	a->ports[a_port].peer = b;
	a->ports[a_port].peer_port = b_port;
	b->ports[b_port].peer = a;
	b->ports[b_port].peer_port = a_port;
	a->ports[a_port].mode = b->ports[b_port].mode = mode;
}

enum end_kind topology_kind(const struct topology_node *node)
{
	if (node->type == NODE_CA)
		return graph_adapter_kind(node->name, node->device_id);
	return node->type == NODE_SWITCH ? END_SWITCH : END_ROUTER;
}
