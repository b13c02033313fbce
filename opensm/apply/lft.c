#include "apply/lft.h"

#include <string.h>

#include "apply/adaptive_tables.h"

static unsigned block_count(const struct graph *graph)
{
	return graph_table_size(graph) / LFT_BLOCK_SIZE;
}

/* The first stale block from `block` on, or `end`. */
static unsigned next_stale(const struct switch_state *sw, unsigned block, unsigned end)
{
	while (block < end && !block_is_stale(sw, block))
		block = sw->stale_blocks[block / 64] ? block + 1 : (block | 63) + 1;
	return MIN(block, end);
}

#define for_each_stale_block(block, sw, end)                           \
	for (unsigned block = next_stale(sw, 0, end); (block) < (end); \
	     (block) = next_stale(sw, (block) + 1, end))

const uint8_t *lft_held(const struct port *port, unsigned block)
{
	const struct switch_state *sw = port->node->sw;

	return block_is_stale(sw, block) ? NULL : sw->lft + (size_t)block * LFT_BLOCK_SIZE;
}

static void note_block(const struct goal *goal, struct switch_state *sw, unsigned block,
		       const uint8_t *ports)
{
	size_t at = (size_t)block * LFT_BLOCK_SIZE;

	if (at >= sw->lft_size)
		switch_own_table(sw, graph_table_size(goal->graph));
	if (memcmp(sw->lft + at, ports, LFT_BLOCK_SIZE) != 0)
		memcpy(switch_own_table(sw, sw->lft_size) + at, ports, LFT_BLOCK_SIZE);
}

void lft_share(const struct routes *routes, struct node *node)
{
	switch_share_table(node->sw, routes->tables[node->sw->index],
			   graph_table_size(routes->graph));
}

/* Adaptive routing may be the reason, and the next sweep stops that first. */
static void suspect_adaptive(struct answer *answer)
{
	struct switch_state *sw = answer->port->node->sw;

	if ((answer->verdict != VERDICT_IGNORED && answer->verdict != VERDICT_REFUSED) ||
	    sw->adaptive == ADAPTIVE_OFF || sw->adaptive == ADAPTIVE_STUCK)
		return;
	sw->adaptive = ADAPTIVE_TO_STOP;
	sw->ar.rigid = true;
	answer->refusal = REFUSAL_EXCUSED;
	answer->pass->incomplete = true;
}

/*
 * The first LID up to `top` for which a switch shows another entry than expected; 0 if none. Any
 * entry that leads out of no cable will do for "no route".
 */
static unsigned first_lost_route(const struct node *node, unsigned block, const uint8_t *expected,
				 const uint8_t *shown, unsigned top)
{
	unsigned first = block * LFT_BLOCK_SIZE;

	for (unsigned i = !first; i < LFT_BLOCK_SIZE && first + i <= top; i++)
		if (shown[i] != expected[i] &&
		    (expected[i] != NO_ROUTE || (shown[i] && shown[i] <= node->port_count)))
			return first + i;
	return 0;
}

bool lft_contradicts(const struct node *node, unsigned block, const uint8_t *shown)
{
	const uint8_t *held = lft_held(node->ports, block);

	return held &&
	       first_lost_route(node, block, held, shown, wire_get(node->sw->info, SI_LINEAR_TOP));
}

void lft_answered(struct answer *answer)
{
	const struct goal *goal = answer->pass->arg;
	struct node *node = answer->port->node;
	unsigned lost = answer->verdict == VERDICT_IGNORED ?
				first_lost_route(node, answer->block, answer->sent, answer->shown,
						 goal->graph->top_lid) :
				0;

	if (answer->verdict == VERDICT_IGNORED && !lost) {
		answer->verdict = VERDICT_TAKEN;
		answer->held = answer->sent;
	}
	if (answer->held)
		note_block(goal, node->sw, answer->block, answer->held);
	if (answer->is_set && smp_queue_idle(&node->queue))
		lft_share(goal->routes, node);
	if (lost > wire_get(node->sw->info, SI_LINEAR_TOP)) { /* again, once the top has risen */
		answer->refusal = REFUSAL_EXCUSED;
		node_request_setup(node);
		sm_notify(answer->pass->sm, node_suspected, node);
	} else {
		suspect_adaptive(answer);
	}
	if (answer->verdict != VERDICT_UNSENT)
		block_set_stale(node->sw, answer->block, !answer->held || lost);
	node->sw->rewritten = true;
}

void lft_read(struct pass *pass, struct node *node)
{
	const struct goal *goal = pass->arg;
	struct switch_state *sw = node->sw;
	unsigned end = block_count(goal->graph), top = wire_get(sw->info, SI_LINEAR_TOP);
	unsigned capacity = wire_get(sw->info, SI_LINEAR_CAP);
	uint8_t no_routes[LFT_BLOCK_SIZE];

	if (!port_carries_traffic(&node->ports[0]))
		return;
	memset(no_routes, NO_ROUTE, sizeof(no_routes));
	for_each_stale_block (block, sw, end) {
		/* What lies above the top forwards nothing. */
		if (top && block * LFT_BLOCK_SIZE <= top && block * LFT_BLOCK_SIZE < capacity)
			reconcile_get(pass, node->ports, ATTR_LFT, block, NULL);
		else
			note_block(goal, sw, block, no_routes);
	}
}

bool lft_is_known(const struct node *node, const struct graph *graph)
{
	return next_stale(node->sw, 0, block_count(graph)) == block_count(graph);
}

const uint8_t *lft_in_force(struct node *node, const struct graph *graph)
{
	node->sw->lft_shared = true;
	return lft_is_known(node, graph) || port_carries_traffic(&node->ports[0]) ? node->sw->lft :
										    NULL;
}

void lft_write_wave(struct pass *pass, struct node *node)
{
	struct goal *goal = pass->arg;

	for (; goal->next_write < goal->wave->count; goal->next_write++) {
		const struct table_write *write = &goal->wave->writes[goal->next_write];

		if (write->sw != (uint32_t)node->sw->index)
			return;
		for (unsigned i = 0; i < write->block_count; i++) {
			const uint8_t *ports = write->ports + (size_t)i * LFT_BLOCK_SIZE;

			reconcile_write(pass, node->ports, ATTR_LFT, write->block + i, ports);
			adaptive_follow_lft(pass, node, write->block + i, ports);
		}
	}
}

bool lft_top_took(const struct port *port, unsigned block, const uint8_t *sent, const uint8_t *now)
{
	return wire_get(sent, SI_LINEAR_TOP) == wire_get(now, SI_LINEAR_TOP);
}

bool lft_top_same(const struct port *port, unsigned block, const uint8_t *wanted,
		  const uint8_t *held)
{
	return lft_top_took(port, block, wanted, held) &&
	       wire_get(wanted, SI_LIFETIME) == wire_get(held, SI_LIFETIME);
}

void lft_top_answered(struct answer *answer)
{
	struct node *node = answer->port->node;
	const uint8_t *shown = answer->shown;

	switch_set_ended(node);
	wire_set(node->sw->info, SI_LINEAR_TOP,
		 shown ? wire_get(shown, SI_LINEAR_TOP) : TOP_UNKNOWN);
	if (shown)
		wire_set(node->sw->info, SI_LIFETIME, wire_get(shown, SI_LIFETIME));
	else if (answer->verdict != VERDICT_REFUSED)
		sm_notify(answer->pass->sm, node_suspected, node);
	suspect_adaptive(answer);
}

static void set_top(struct pass *pass, struct node *node, unsigned top)
{
	uint8_t data[SMP_DATA_SIZE];

	switch_settings(node, data);
	wire_set(data, SI_LINEAR_TOP, top);
	wire_set(data, SI_LIFETIME, pass->sm->policy->packet_lifetime);
	if (reconcile_write(pass, node->ports, LINEAR_TOP, 0, data))
		switch_set_begins(node, data);
}

void lft_set_top(struct pass *pass, struct node *node)
{
	set_top(pass, node, ((const struct goal *)pass->arg)->graph->top_lid);
}

void lft_plan_unknown(struct desired *desired, struct port *port)
{
	if (port->number)
		return;

	const struct switch_state *sw = port->node->sw;
	const uint8_t *table = desired->routes->tables[sw->index];
	unsigned end = block_count(desired->routes->graph);

	for_each_stale_block (block, sw, end)
		desired->want(desired, port, block, table + (size_t)block * LFT_BLOCK_SIZE);
}

void lft_set_idle_top(struct pass *pass, struct node *node)
{
	const struct graph *graph = ((const struct goal *)pass->arg)->graph;
	unsigned top = wire_get(node->sw->info, SI_LINEAR_TOP);

	if (top >= wire_get(node->sw->info, SI_LINEAR_CAP)) /* as a fresh switch may show */
		top = 0;
	if (!port_carries_traffic(&node->ports[0]))
		set_top(pass, node, CLAMP(top, graph->top_lid, graph_table_size(graph) - 1));
}

void lft_fill_idle(struct pass *pass, struct node *node)
{
	if (!port_carries_traffic(&node->ports[0]))
		reconcile_routes(pass, node);
}
