/*
 * Gathers an MLID's masks and members for multicast_plan(), and hands out the result. That visits
 * every switch, so a change of routes is first narrowed to the MLIDs that it touches.
 */
#include "apply/mft_plan.h"
#include "glib_extras.h"
#include "model/vport.h"

#include <string.h>

struct planner {
	const struct sm *sm;
	struct node **nodes; /* by switch; NULL if the model has dropped it */
	struct tree_switch *tree;
	uint32_t *wanting;
};

static struct node *switch_node(const struct sm *sm, uint32_t sw)
{
	struct node *node = fabric_node(sm->fabric, sm->routes->graph->switches[sw].guid);

	return node && node->sw ? node : NULL;
}

static struct mft_cell *cell_for(const struct planner *planner, uint32_t sw, unsigned index,
				 unsigned position)
{
	const struct node *node = planner->nodes[sw];

	return node ? mft_cell(node, index / MFT_BLOCK_SIZE, position) : NULL;
}

static const struct graph_end *find_end(const struct sm *sm, uint64_t port_guid)
{
	const struct graph *graph = sm->routes->graph;
	const struct endpoint *base = fabric_base_endpoint(sm->fabric, port_guid);

	if (!base || base->lid > graph->top_lid || graph->end_of_lid[base->lid] == GRAPH_NONE)
		return NULL;

	const struct graph_end *end = &graph->ends[graph->end_of_lid[base->lid]];

	return end->guid == base->port_guid && end->sw != GRAPH_NONE ? end : NULL;
}

static void add_member(void *arg, uint16_t mlid, uint64_t port_guid, enum mlid_role role)
{
	const struct planner *planner = arg;
	const struct graph_end *end = find_end(planner->sm, port_guid);

	if (!end) {
		mlids_add(planner->wanting, mlid - LID_MULTICAST_MIN);
		return;
	}
	planner->tree[end->sw].has_member = true;
	if (role == MLID_RECEIVES)
		port_set_add(&planner->tree[end->sw].wanted, end->sw_port);
}

static void load(const struct planner *planner, uint32_t sw, unsigned index, bool inheriting)
{
	struct tree_switch *part = memset(&planner->tree[sw], 0, sizeof(*part));
	const struct mft_cell *cell;

	for (unsigned position = 0; (cell = cell_for(planner, sw, index, position)); position++) {
		uint16_t held = part->held.masks[position] = cell->held[index % MFT_BLOCK_SIZE];

		if (!inheriting || !held)
			continue;
		part->has_member = true;
		part->wanted.masks[position] = held & mft_end_ports(planner->nodes[sw], position);
	}
}

static void store(const struct planner *planner, uint32_t sw, unsigned index)
{
	struct mft_cell *cell;

	for (unsigned position = 0; (cell = cell_for(planner, sw, index, position)); position++) {
		uint16_t wanted = planner->tree[sw].wanted.masks[position];
		uint16_t barred = planner->nodes[sw]->sw->mft->barred.masks[position];

		cell->wanted[index % MFT_BLOCK_SIZE] = wanted & ~barred;
		if (wanted & barred)
			mlids_add(planner->wanting, index);
	}
}

void mft_plan(const struct sm *sm, const struct groups *groups, const uint32_t *mlids,
	      unsigned blocks, bool inheriting, uint32_t *wanting)
{
	const struct graph *graph = sm->routes->graph;
	g_autofree struct node **nodes = g_new(struct node *, graph->switch_count);
	g_autofree struct tree_switch *tree = g_new(struct tree_switch, graph->switch_count);
	struct planner planner = { sm, nodes, tree, wanting };

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		nodes[sw] = switch_node(sm, sw);
	for (unsigned index = 0; index < blocks * MFT_BLOCK_SIZE; index++) {
		unsigned mlid = LID_MULTICAST_MIN + index;

		if (!mlids_has(mlids, index))
			continue;
		for (uint32_t sw = 0; sw < graph->switch_count; sw++)
			load(&planner, sw, index, inheriting);
		if (mlid <= groups_top_mlid(groups))
			groups_each_port(groups, mlid, add_member, &planner);
		multicast_plan(verified_forwarding(sm->routes->verified), mlid, tree);
		for (uint32_t sw = 0; sw < graph->switch_count; sw++)
			store(&planner, sw, index);
	}
}

static bool has_other_receiver(const struct node *node, unsigned index, unsigned port)
{
	const struct mft_cell *cell;

	for (unsigned position = 0; (cell = mft_cell(node, index / MFT_BLOCK_SIZE, position));
	     position++) {
		unsigned own = position == port / MASK_PORTS ? 1U << port % MASK_PORTS : 0;

		if (cell->wanted[index % MFT_BLOCK_SIZE] & mft_end_ports(node, position) & ~own)
			return true;
	}
	return false;
}

/* One MLID, as mft_patch() changes it. */
struct patcher {
	const struct sm *sm;
	unsigned index;
	GArray *patched;
};

static unsigned count_wanted(const struct patcher *patcher, int32_t sw)
{
	const struct node *node = switch_node(patcher->sm, sw);
	const struct mft_cell *cell;
	unsigned count = 0;

	for (unsigned position = 0;
	     node && (cell = mft_cell(node, patcher->index / MFT_BLOCK_SIZE, position)); position++)
		count += __builtin_popcount(cell->wanted[patcher->index % MFT_BLOCK_SIZE]);
	return count;
}

static bool is_in_tree(void *patcher, int32_t sw)
{
	return count_wanted(patcher, sw);
}

static bool patch_port(const struct patcher *patcher, int32_t sw, unsigned port, bool forwards)
{
	struct node *node = switch_node(patcher->sm, sw);
	unsigned index = patcher->index, bit = 1U << port % MASK_PORTS;
	struct mft_cell *cell =
		node ? mft_cell(node, index / MFT_BLOCK_SIZE, port / MASK_PORTS) : NULL;

	if (!cell || !cell->known || port_set_has(&node->sw->mft->barred, port))
		return false;
	cell->wanted[index % MFT_BLOCK_SIZE] &= ~bit;
	cell->wanted[index % MFT_BLOCK_SIZE] |= forwards ? bit : 0;
	if (!node->sw->mft->patched)
		g_array_append_val(patcher->patched, node->guid);
	node->sw->mft->patched = true;
	return true;
}

/*
 * Brings a tree's packets to a switch. One that forwards on two ports gets them from every member
 * already, so a branch from there changes no other cable.
 */
static bool extend_tree(struct patcher *patcher, int32_t sw)
{
	if (is_in_tree(patcher, sw))
		return count_wanted(patcher, sw) > 1;

	g_autoptr(GArray) ends =
		multicast_branch(verified_forwarding(patcher->sm->routes->verified),
				 LID_MULTICAST_MIN + patcher->index, sw, is_in_tree, patcher);

	if (!ends || count_wanted(patcher, g_array_index(ends, struct branch_end, 0).sw) < 2)
		return false;
	for_each_element (struct branch_end, end, ends)
		if (!patch_port(patcher, end->sw, end->port, true))
			return false;
	return true;
}

bool mft_patch(const struct sm *sm, unsigned index, uint64_t port_guid, bool receives, bool whole,
	       GArray *patched)
{
	struct patcher patcher = { sm, index, patched };
	const struct graph_end *end = find_end(sm, port_guid);
	const struct node *node = end ? switch_node(sm, end->sw) : NULL;

	if (!node ||
	    !(mft_end_ports(node, end->sw_port / MASK_PORTS) >> end->sw_port % MASK_PORTS & 1))
		return false;
	/* Only the plan knows whether another endpoint of the port still receives. */
	if (!receives && port_vport_after(sm->fabric, fabric_port(sm->fabric, end->guid), 0))
		return false;
	return (has_other_receiver(node, index, end->sw_port) ||
		(receives && whole && extend_tree(&patcher, end->sw))) &&
	       patch_port(&patcher, end->sw, end->sw_port, receives);
}

static bool find_users(const struct node *node, unsigned port, uint32_t *mlids)
{
	const struct mft_cell *cell;
	bool found = false;

	for (unsigned i = 0; (cell = mft_cell(node, i / MFT_BLOCK_SIZE, port / MASK_PORTS)); i++) {
		unsigned mask = cell->held[i % MFT_BLOCK_SIZE] | cell->wanted[i % MFT_BLOCK_SIZE];

		if (cell->known && !(mask >> port % MASK_PORTS & 1))
			continue;
		mlids_add(mlids, i);
		found = true;
	}
	return found;
}

/* What a port is to a tree. Without padding, for memcmp(). */
struct purpose {
	uint64_t far_guid;
	uint32_t far_port;
	uint16_t leads_up, leads_down;
};

static struct purpose purpose_of(const struct routes *routes, uint32_t sw, unsigned number)
{
	const struct graph *graph = routes->graph;
	const struct graph_port *port = graph_port(graph, sw, number);
	const bool *upward = verified_forwarding(routes->verified)->upward;

	if (port->peer == GRAPH_NONE)
		return (struct purpose){ port->end == GRAPH_NONE ? 0 :
								   graph->ends[port->end].guid };

	const struct graph_switch *peer = &graph->switches[port->peer];

	return (struct purpose){ peer->guid, port->peer_port, upward[port - graph->ports],
				 upward[peer->first_port + port->peer_port] };
}

void mft_find_affected(const struct sm *sm, const struct routes *before, uint32_t *mlids)
{
	const struct graph *graph = sm->routes->graph;

	for (uint32_t sw = 0; before != sm->routes && sw < graph->switch_count; sw++) {
		const struct node *node = switch_node(sm, sw);
		int32_t was = graph_find_switch(before->graph, graph->switches[sw].guid);

		if (was == GRAPH_NONE || !node)
			continue;

		unsigned count = MIN(graph->switches[sw].port_count,
				     before->graph->switches[was].port_count);

		for (unsigned p = 1; p <= count; p++) {
			struct purpose then = purpose_of(before, was, p),
				       now = purpose_of(sm->routes, sw, p);

			if (memcmp(&then, &now, sizeof(now)) != 0)
				find_users(node, p, mlids);
		}
	}
}

static bool is_rewired(const struct graph *graph, const struct port *port)
{
	if (!port_is_trunk(port))
		return false;

	int32_t sw = graph_find_switch(graph, port->node->guid);

	if (port->number > graph->switches[sw].port_count)
		return true;

	const struct graph_port *routed = graph_port(graph, sw, port->number);

	return routed->peer == GRAPH_NONE || routed->peer_port != port->peer->number ||
	       graph->switches[routed->peer].guid != port->peer->node->guid;
}

bool mft_bar_rewired(struct node *node, const struct graph *graph, unsigned blocks, uint32_t *mlids)
{
	bool found = false;

	for (unsigned p = 1; p <= node->port_count; p++)
		if (is_rewired(graph, &node->ports[p]))
			found |= mft_bar_port(node, p, blocks, mlids);
	return found;
}

bool mft_bar_port(struct node *node, unsigned port, unsigned blocks, uint32_t *mlids)
{
	port_set_add(&mft_cover(node, blocks)->barred, port);
	return find_users(node, port, mlids);
}
