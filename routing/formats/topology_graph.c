/* From the description of a fabric to what routing needs: LIDs and a graph. */
#include <string.h>

#include "ib/guid.h"
#include "routing/topology.h"

enum { ASSUMED_MTU = MTU_4096, ASSUMED_VLS = 8 };

struct end_ref {
	struct topology_node *node;
	unsigned port;
	const struct topology_node *first_host; /* of its leaf, by name; NULL if that has none */
	const struct topology_node *leaf;
};

static struct topology_port *port_of(const struct end_ref *end)
{
	return &end->node->ports[end->port];
}

/* Every switch's port 0 and every other cabled port. */
static GArray *list_ends(const struct topology *topology)
{
	GArray *ends = g_array_new(false, false, sizeof(struct end_ref));

	for (uint32_t i = 0; i < topology->node_count; i++) {
		struct topology_node *node = topology->nodes[i];
		unsigned last = node->type == NODE_SWITCH ? 0 : node->port_count;

		for (unsigned p = 0; p <= last; p++) {
			struct end_ref end = { node, p, .leaf = p ? node->ports[p].peer : node };

			if (p ? end.leaf != NULL : node->type == NODE_SWITCH)
				g_array_append_val(ends, end);
		}
	}
	return ends;
}

static int name_order(const struct topology_node *a, const struct topology_node *b)
{
	if (a == b)
		return 0;
	if (!a || !b)
		return a ? -1 : 1;
	return strverscmp(a->name, b->name) ?: guid_order(a->guid, b->guid);
}

static int numbering_order(const void *first, const void *second)
{
	const struct end_ref *a = first, *b = second;
	bool a_switch = !a->port, b_switch = !b->port;

	if (a_switch != b_switch)
		return a_switch - b_switch;
	return (a_switch ? 0 : name_order(a->first_host, b->first_host)) ?:
		       name_order(a->node, b->node)			 ?:
		       (int)a->port - (int)b->port;
}

static void find_first_hosts(const struct topology *topology, GArray *ends)
{
	g_autofree const struct topology_node **first =
		g_new0(const struct topology_node *, topology->node_count);
	struct end_ref *all = (struct end_ref *)ends->data;

	for (guint e = 0; e < ends->len; e++) {
		const struct topology_node **known = &first[all[e].leaf->index];

		if (all[e].port && name_order(all[e].node, *known) < 0)
			*known = all[e].node;
	}
	for (guint e = 0; e < ends->len; e++)
		all[e].first_host = first[all[e].leaf->index];
}

bool topology_assign_lids(struct topology *topology, unsigned lmc, GError **error)
{
	g_autoptr(GArray) ends = list_ends(topology);
	unsigned next = 1U << lmc;

	find_first_hosts(topology, ends);
	g_array_sort(ends, numbering_order);
	for (guint e = 0; e < ends->len; e++) {
		const struct end_ref *end = &g_array_index(ends, struct end_ref, e);
		struct topology_port *port = port_of(end);

		port->lid = next;
		port->lmc = end->port ? lmc : 0;
		next += 1U << port->lmc;
	}
	if (next - 1 <= LID_UNICAST_MAX)
		return true;
	g_set_error(error, g_quark_from_static_string("dump"), 0,
		    "the fabric needs %u LIDs with LMC %u, and a subnet has %u", next - 1, lmc,
		    LID_UNICAST_MAX);
	return false;
}

/* Appends the switches that are cabled to `start`, and returns how many hosts they have. */
static unsigned explore(struct topology_node *start, bool *seen, GPtrArray *piece)
{
	unsigned hosts = 0;

	seen[start->index] = true;
	g_ptr_array_add(piece, start);
	for (guint at = 0; at < piece->len; at++) {
		const struct topology_node *node = piece->pdata[at];

		for (unsigned p = 1; p <= node->port_count; p++) {
			struct topology_node *peer = node->ports[p].peer;

			if (peer && peer->type != NODE_SWITCH) {
				hosts += topology_kind(peer) != END_HELPER;
			} else if (peer && !seen[peer->index]) {
				seen[peer->index] = true;
				g_ptr_array_add(piece, peer);
			}
		}
	}
	return hosts;
}

static int switch_order(const void *a, const void *b)
{
	return guid_order((*(struct topology_node *const *)a)->guid,
			  (*(struct topology_node *const *)b)->guid);
}

/* The switches of the piece with most hosts, in order of GUID. */
static GPtrArray *largest_piece(const struct topology *topology)
{
	g_autofree bool *seen = g_new0(bool, topology->node_count);
	GPtrArray *best = g_ptr_array_new();
	unsigned best_hosts = 0;

	for (uint32_t i = 0; i < topology->node_count; i++) {
		if (seen[i] || topology->nodes[i]->type != NODE_SWITCH)
			continue;

		GPtrArray *piece = g_ptr_array_new();
		unsigned hosts = explore(topology->nodes[i], seen, piece);
		bool better = hosts > best_hosts || (hosts == best_hosts && piece->len > best->len);

		g_ptr_array_unref(better ? best : piece);
		if (better) {
			best = piece;
			best_hosts = hosts;
		}
	}
	g_ptr_array_sort(best, switch_order);
	return best;
}

static int lid_order(const void *a, const void *b)
{
	return port_of(a)->lid - port_of(b)->lid;
}

/* The ends on the graph's switches or, with no switch, those of the first cable. */
static GArray *graph_ends(const struct topology *topology, const int32_t *switch_of, bool switched)
{
	GArray *ends = list_ends(topology);
	struct end_ref *all = (struct end_ref *)ends->data;
	guint kept = 0;

	for (guint e = 0; e < ends->len; e++) {
		bool pair = !e || (all[e].leaf == all[0].node &&
				   port_of(&all[e])->peer_port == all[0].port);

		if (switched ? switch_of[all[e].leaf->index] != GRAPH_NONE : pair)
			all[kept++] = all[e];
	}
	g_array_set_size(ends, kept);
	g_array_sort(ends, lid_order);
	return ends;
}

static void fill_end(struct graph_end *end, const struct end_ref *from, const int32_t *switch_of)
{
	const struct topology_port *port = port_of(from);
	const char *name_end;

	*end = (struct graph_end){
		.guid = port->guid,
		.node_guid = from->node->guid,
		.sw = switch_of[from->leaf->index],
		.lid = port->lid,
		.lmc = port->lmc,
		.sw_port = port->peer_port,
		.kind = topology_kind(from->node),
		.mode = from->port ? port->mode : (struct link_mode){ 4, SPEED_SDR },
		.mtu = ASSUMED_MTU,
	};
	g_strlcpy(end->name, from->node->name, sizeof(end->name));
	g_utf8_validate(end->name, -1, &name_end); /* the copy may end inside a character */
	end->name[name_end - end->name] = 0;
}

static void fill_ports(struct graph *graph, const struct topology_node *node,
		       const int32_t *switch_of)
{
	for (unsigned p = 0; p <= node->port_count; p++) {
		const struct topology_port *from = &node->ports[p];
		struct graph_port *port = graph_port(graph, switch_of[node->index], p);

		port->vls = ASSUMED_VLS;
		if (!from->peer || from->peer == node || from->peer->type != NODE_SWITCH)
			continue;
		port->peer = switch_of[from->peer->index];
		port->peer_port = from->peer_port;
		port->mode = from->mode;
		port->mtu = ASSUMED_MTU;
	}
}

const struct graph *topology_graph(const struct topology *topology)
{
	g_autoptr(GPtrArray) piece = largest_piece(topology);
	g_autofree int32_t *switch_of = g_new(int32_t, topology->node_count);
	struct topology_node **switches = (struct topology_node **)piece->pdata;
	uint32_t port_count = 0;

	for (uint32_t i = 0; i < topology->node_count; i++)
		switch_of[i] = GRAPH_NONE;
	for (guint s = 0; s < piece->len; s++) {
		switch_of[switches[s]->index] = (int32_t)s;
		port_count += switches[s]->port_count + 1;
	}

	g_autoptr(GArray) ends = graph_ends(topology, switch_of, piece->len);
	struct graph *graph = graph_new(piece->len, port_count, ends->len);

	for (uint32_t s = 0, first_port = 0; s < piece->len; s++) {
		graph->switches[s] = (struct graph_switch){
			.guid = switches[s]->guid,
			.first_port = first_port,
			.port_count = switches[s]->port_count,
		};
		fill_ports(graph, switches[s], switch_of);
		first_port += switches[s]->port_count + 1;
	}
	for (guint e = 0; e < ends->len; e++)
		fill_end(&graph->ends[e], &g_array_index(ends, struct end_ref, e), switch_of);
	graph_finalise(graph);
	return graph;
}
