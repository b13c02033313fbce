#include "apply/inherited_trees.h"

#include <string.h>

#include "apply/goal.h"
#include "apply/mft_state.h"

/* mft.c looks after the switches of the published routes. */
static bool is_ours(const struct sm *sm, const struct node *node)
{
	return sm->serving && graph_find_switch(sm->routes->graph, node->guid) != GRAPH_NONE;
}

/* It has been routed since it last started. Retraining its links does not empty its tables. */
static bool may_hold_trees(struct node *node)
{
	if (wire_get(node->sw->info, SI_LINEAR_TOP))
		return true;
	for_each_port (port, node)
		if (port->number && port_state(port) == PORT_ACTIVE)
			return true;
	return false;
}

bool inherited_trees_exist(const struct sm *sm, const GPtrArray *switches)
{
	for (guint i = 0; i < switches->len; i++)
		if (!is_ours(sm, switches->pdata[i]) && may_hold_trees(switches->pdata[i]))
			return true;
	return false;
}

bool inherited_trees_grow(struct inherited_trees *trees, const struct graph *graph)
{
	struct multicast_tables *tables = &trees->tables;
	size_t size = (size_t)tables->blocks * graph->port_count;

	if (tables->blocks && (!trees->goes_on || tables->blocks == MFT_BLOCKS_MAX))
		return false;
	tables->mlids = g_renew(uint32_t, tables->mlids, size + graph->port_count);
	memset(tables->mlids + size, 0, graph->port_count * sizeof(*tables->mlids));
	tables->blocks++;
	trees->goes_on = false;
	return true;
}

void inherited_trees_clear(struct inherited_trees *trees)
{
	g_free(trees->tables.mlids);
	*trees = (struct inherited_trees){ 0 };
}

/* By port number: the MLIDs of a block that a switch sends out of it. */
static uint32_t *mlids_of(const struct goal *goal, const struct node *node, unsigned block)
{
	return goal->trees.tables.mlids + (size_t)block * goal->graph->port_count +
	       goal->graph->switches[node->sw->index].first_port;
}

/* A table that a switch refuses to show is taken as empty. */
static void got_block(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	struct goal *goal = pass->arg;
	uint32_t *mlids = mlids_of(goal, port->node, request->modifier % MFT_BLOCKS_MAX);
	unsigned first = (request->modifier >> MFT_POSITION_SHIFT) * MASK_PORTS;
	uint16_t masks[MFT_BLOCK_SIZE];

	if (reply->outcome != MAD_OK)
		return;
	mft_decode(reply->data, masks);
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		for_each_bit (bit, masks[i])
			if (first + bit <= port->node->port_count) {
				mlids[first + bit] |= 1U << i;
				goal->trees.goes_on = true;
			}
}

void inherited_trees_read(struct pass *pass, struct node *node)
{
	struct goal *goal = pass->arg;
	unsigned block = goal->trees.tables.blocks - 1, index = block * MFT_BLOCK_SIZE;
	unsigned top = port_can(&node->ports[0], CAP_MULTICAST_TOP) ?
			       wire_get(node->sw->info, SI_MULTICAST_TOP) :
			       0;

	if (is_ours(pass->sm, node) || index >= wire_get(node->sw->info, SI_MULTICAST_CAP) ||
	    (top && top < LID_MULTICAST_MIN + index))
		return;
	goal->trees.goes_on |= top >= LID_MULTICAST_MIN + index + MFT_BLOCK_SIZE;
	for (unsigned position = 0; position <= node->port_count / MASK_PORTS; position++)
		pass_get(pass, &node->ports[0], ATTR_MFT, position << MFT_POSITION_SHIFT | block,
			 got_block);
}

/* A switch that refuses must not keep the subnet down. mft.c tries again, and reports it. */
static void block_cut(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	pass->incomplete |= reply->outcome != MAD_OK && reply->outcome != MAD_REFUSED;
}

/* A tree that led into one of ours would make turns that were never checked for credit loops. */
static bool is_barred(const struct pass *pass, const struct port *port)
{
	const struct goal *goal = pass->arg;
	uint32_t first = goal->graph->switches[port->node->sw->index].first_port;

	return (goal->trees.barred && goal->trees.barred[first + port->number]) ||
	       (port_is_trunk(port) && is_ours(pass->sm, port->peer->node));
}

static void cut_block(struct pass *pass, struct node *node, unsigned block, unsigned position)
{
	const struct goal *goal = pass->arg;
	const uint32_t *mlids = mlids_of(goal, node, block);
	unsigned first = position * MASK_PORTS;
	uint16_t masks[MFT_BLOCK_SIZE] = { 0 };
	uint8_t data[SMP_DATA_SIZE];
	bool changes = false;

	for (unsigned p = first; p < first + MASK_PORTS && p <= node->port_count; p++) {
		bool barred = mlids[p] && is_barred(pass, &node->ports[p]);

		changes |= barred;
		for_each_bit (i, barred ? 0 : mlids[p])
			masks[i] |= 1U << (p - first);
	}
	if (!changes)
		return;
	mft_encode(masks, data);
	pass_set(pass, &node->ports[0], ATTR_MFT, position << MFT_POSITION_SHIFT | block, data,
		 block_cut);
}

void inherited_trees_cut(struct pass *pass, struct node *node)
{
	const struct goal *goal = pass->arg;

	for (unsigned block = 0; block < goal->trees.tables.blocks; block++)
		for (unsigned position = 0; position <= node->port_count / MASK_PORTS; position++)
			cut_block(pass, node, block, position);
}
