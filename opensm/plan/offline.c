#include "plan/offline.h"

#include <string.h>

#include "plan/graph.h"
#include "plan/lids.h"

enum { ASSUMED_MTU = MTU_4096, ASSUMED_VLS_CODE = 4 /* 8 VLs */ };

/* As discovery would find a port that is running. */
static void model_port(struct fabric *fabric, struct port *port, const struct topology_port *from)
{
	wire_set(port->info, PI_STATE, PORT_ACTIVE);
	wire_set(port->info, PI_MTU_CAP, ASSUMED_MTU);
	wire_set(port->info, PI_NEIGHBOR_MTU, ASSUMED_MTU);
	wire_set(port->info, PI_VL_CAP, ASSUMED_VLS_CODE);
	wire_set(port->info, PI_OPERATIONAL_VLS, ASSUMED_VLS_CODE);
	port->mode = port->number ? from->mode : (struct link_mode){ 4, SPEED_SDR };
	wire_set(port->info, PI_LID, from->lid);
	port->known = true;
	if (port == port_owner(port)) {
		fabric_name_port(fabric, port, from->guid);
		port->end->reachable = true;
	}
}

/* Nodes keep their indexes. A cable is plugged in when its second end is added. */
static void model_node(struct fabric *fabric, const struct topology_node *from)
{
	uint8_t info[NODE_INFO_SIZE] = {};

	wire_set(info, NI_TYPE, from->type);
	wire_set(info, NI_PORT_COUNT, from->port_count);
	wire_set(info, NI_NODE_GUID, from->guid);
	wire_set(info, NI_DEVICE_ID, from->device_id);

	struct node *node = fabric_add_node(fabric, info);

	g_free(node->name);
	node->name = g_strdup(from->name);
	memcpy(node->description, from->name, strnlen(from->name, NODE_DESCRIPTION_SIZE));
	node->present = true;
	for_each_port (port, node) {
		const struct topology_port *at = &from->ports[port->number];

		if (at->peer || !port->number)
			model_port(fabric, port, at);
		if (at->peer && at->peer->index <= from->index) {
			struct node *peer = fabric->nodes->pdata[at->peer->index];

			fabric_link(fabric, port, &peer->ports[at->peer_port]);
		}
	}
}

/* Lists the switches that are cabled to `start` and marks them absent. Counts their hosts. */
static unsigned take_piece(struct node *start, GPtrArray *piece)
{
	unsigned hosts = 0;

	start->present = false;
	g_ptr_array_add(piece, start);
	for (guint at = 0; at < piece->len; at++)
		for_each_port (port, (struct node *)piece->pdata[at]) {
			struct node *peer = port->peer ? port->peer->node : NULL;

			if (peer && !peer->sw) {
				hosts += plan_end_kind(peer) != END_HELPER;
			} else if (peer && peer->present) {
				peer->present = false;
				g_ptr_array_add(piece, peer);
			}
		}
	return hosts;
}

/* Of the switches, leaves present those of the piece with most hosts. False if there are none. */
static bool keep_largest_piece(struct fabric *fabric)
{
	g_autoptr(GPtrArray) best = g_ptr_array_new();
	unsigned best_hosts = 0;

	for_each_node (node, fabric) {
		if (!node->sw || !node->present)
			continue;

		GPtrArray *piece = g_ptr_array_new();
		unsigned hosts = take_piece(node, piece);
		bool better = hosts > best_hosts || (hosts == best_hosts && piece->len > best->len);

		g_ptr_array_unref(better ? best : piece);
		if (better) {
			best = piece;
			best_hosts = hosts;
		}
	}
	for (guint i = 0; i < best->len; i++)
		((struct node *)best->pdata[i])->present = true;
	return best->len;
}

/* Only the largest piece stays reachable or, with no switch, the ends of the first cable. */
static void cut_off_other_pieces(struct fabric *fabric)
{
	bool switched = keep_largest_piece(fabric);
	const struct port *first = NULL;

	for_each_node (node, fabric)
		for_each_port (port, node) {
			if (!port->end)
				continue;

			const struct node *leaf = port->peer ? port->peer->node : node;

			first = first ?: port;
			port->end->reachable = switched ? leaf->sw && leaf->present :
							  port == first || port->peer == first;
		}
}

/* Returns how many LIDs it takes. Ranges are aligned, so switches fill the gap below the first. */
static unsigned copy_lids(const struct fabric *fabric, struct topology *topology, unsigned lmc)
{
	unsigned hosts = 0, switches = 0;

	for (uint32_t i = 0; i < topology->node_count; i++)
		for_each_port (port, (struct node *)fabric->nodes->pdata[i]) {
			const struct endpoint *own = port_endpoint(port);

			if (!own)
				continue;
			topology->nodes[i]->ports[port->number].lid = own->lid;
			topology->nodes[i]->ports[port->number].lmc = own->lmc;
			*(port->number ? &hosts : &switches) += 1;
		}
	return (hosts << lmc) + MAX(switches, (1U << lmc) - 1);
}

static void ignore_move(struct sm *sm, const struct port *port, unsigned old_lid, bool afresh)
{
}

const struct graph *plan_offline(struct topology *topology, unsigned lmc, GError **error)
{
	const struct policy policy = { .lmc = lmc };
	struct sm sm = { .fabric = fabric_new(), .ledger = ledger_new(), .policy = &policy };
	const struct graph *graph = NULL;

	for (uint32_t i = 0; i < topology->node_count; i++)
		model_node(sm.fabric, topology->nodes[i]);

	unsigned left_without =
		lids_assign(&sm, sm.fabric->nodes, !topology->keeps_lids, ignore_move, NULL);
	unsigned needed = copy_lids(sm.fabric, topology, lmc);

	if (left_without) {
		g_set_error(error, SM_ERROR, 0,
			    "the fabric needs %u LIDs with LMC %u, and a subnet has %u", needed,
			    lmc, LID_UNICAST_MAX);
	} else {
		cut_off_other_pieces(sm.fabric);

		g_autoptr(GPtrArray) switches = plan_switches(sm.fabric);

		graph = plan_graph(&sm, switches);
	}
	ledger_free(sm.ledger);
	fabric_free(sm.fabric);
	return graph;
}
