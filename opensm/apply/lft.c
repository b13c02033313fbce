#include "apply/lft.h"

#include <string.h>

static const struct event_type refused_event = { "table_refused", SEVERITY_ERROR, RATE_LIMITED };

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

static bool holds(const struct switch_state *sw, unsigned block, const uint8_t *ports)
{
	size_t at = (size_t)block * LFT_BLOCK_SIZE;

	return at < sw->lft_size && !memcmp(sw->lft + at, ports, LFT_BLOCK_SIZE);
}

static void note_block(const struct goal *goal, struct switch_state *sw, unsigned block,
		       const uint8_t *ports)
{
	if (!holds(sw, block, ports))
		memcpy(switch_own_table(sw, graph_table_size(goal->graph)) +
			       (size_t)block * LFT_BLOCK_SIZE,
		       ports, LFT_BLOCK_SIZE);
}

void lft_share(const struct routes *routes, struct node *node)
{
	switch_share_table(node->sw, routes->tables[node->sw->index],
			   graph_table_size(routes->graph));
}

static void refused(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	struct switch_state *sw = port->node->sw;

	pass->incomplete = true;
	if (sw->adaptive == ADAPTIVE_ON || sw->adaptive == ADAPTIVE_BARS_LFT) {
		sw->adaptive = ADAPTIVE_BARS_LFT;
		return;
	}
	emit(pass->sm->events, &refused_event, port,
	     "%s did not take attribute 0x%02x, modifier %u (status 0x%04x)", port->node->name,
	     request->attribute, request->modifier, reply->status);
	port->node->write_failures += port->node->write_failures < UINT8_MAX;
	sm_notify(pass->sm, in_doubt, port->node);
}

/*
 * The first LID in use whose entry a switch has not taken, by its answer to the Set; 0 if none.
 * Any entry that leads out of no cable will do for "no route".
 */
static unsigned first_lost_route(const struct goal *goal, const struct node *node,
				 const struct smp_request *request, const uint8_t *answer)
{
	unsigned first = request->modifier * LFT_BLOCK_SIZE;

	if (!memcmp(request->data, answer, LFT_BLOCK_SIZE))
		return 0;
	for (unsigned i = !first; i < LFT_BLOCK_SIZE && first + i <= goal->graph->top_lid; i++)
		if (request->data[i] == NO_ROUTE ? answer[i] && answer[i] <= node->port_count :
						   answer[i] != request->data[i])
			return first + i;
	return 0;
}

static void got_block(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	const struct goal *goal = pass->arg;
	struct switch_state *sw = port->node->sw;
	bool is_set = request->method == METHOD_SET, ok = reply->outcome == MAD_OK;
	unsigned lost = ok && is_set ? first_lost_route(goal, port->node, request, reply->data) : 0;

	if (ok)
		note_block(goal, sw, request->modifier,
			   is_set && !lost ? request->data : reply->data);
	if (is_set && smp_queue_idle(&port->node->queue))
		lft_share(goal->routes, port->node);
	if (lost > wire_get(sw->info, SI_LINEAR_TOP)) { /* again, once the top has risen */
		node_request_setup(port->node);
		sm_notify(pass->sm, in_doubt, port->node);
	} else if (lost || reply->outcome == MAD_REFUSED) {
		refused(pass, port, request, reply);
	}
	if (reply->attempts)
		block_set_stale(sw, request->modifier, !ok || lost);
	sw->rewritten = true;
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
			pass_get(pass, &node->ports[0], ATTR_LFT, block, got_block);
		else
			note_block(goal, sw, block, no_routes);
	}
}

const uint8_t *lft_in_force(struct node *node, const struct graph *graph)
{
	bool known = next_stale(node->sw, 0, block_count(graph)) == block_count(graph);

	node->sw->lft_shared = true;
	return known || port_carries_traffic(&node->ports[0]) ? node->sw->lft : NULL;
}

static void write_block(struct pass *pass, struct node *node, unsigned block, const uint8_t *ports)
{
	if (block_is_stale(node->sw, block) || !holds(node->sw, block, ports))
		pass_set(pass, &node->ports[0], ATTR_LFT, block, ports, got_block);
}

void lft_write_wave(struct pass *pass, struct node *node)
{
	struct goal *goal = pass->arg;

	for (; goal->next_write < goal->wave->count; goal->next_write++) {
		const struct table_write *write = &goal->wave->writes[goal->next_write];

		if (write->sw != (uint32_t)node->sw->index)
			return;
		for (unsigned i = 0; i < write->block_count; i++)
			write_block(pass, node, write->block + i,
				    write->ports + (size_t)i * LFT_BLOCK_SIZE);
	}
}

static void top_set(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	uint8_t *info = port->node->sw->info;
	bool ok = reply->outcome == MAD_OK;

	switch_set_ended(port->node);
	wire_set(info, SI_LINEAR_TOP, ok ? wire_get(reply->data, SI_LINEAR_TOP) : TOP_UNKNOWN);
	if (ok)
		wire_set(info, SI_LIFETIME, wire_get(reply->data, SI_LIFETIME));
	if (wire_get(info, SI_LINEAR_TOP) == wire_get(request->data, SI_LINEAR_TOP))
		return;
	if (ok || reply->outcome == MAD_REFUSED)
		refused(pass, port, request, reply);
	else
		sm_notify(pass->sm, in_doubt, port->node);
}

static void set_top(struct pass *pass, struct node *node, unsigned top)
{
	uint8_t *info = node->sw->info, data[SMP_DATA_SIZE];

	if (wire_get(info, SI_LINEAR_TOP) == top &&
	    wire_get(info, SI_LIFETIME) == pass->sm->policy->packet_lifetime)
		return;
	switch_settings(node, data);
	wire_set(data, SI_LINEAR_TOP, top);
	wire_set(data, SI_LIFETIME, pass->sm->policy->packet_lifetime);
	switch_set_begins(node, data);
	pass_set(pass, &node->ports[0], ATTR_SWITCH_INFO, 0, data, top_set);
}

void lft_set_top(struct pass *pass, struct node *node)
{
	set_top(pass, node, ((const struct goal *)pass->arg)->graph->top_lid);
}

void lft_fill(struct pass *pass, struct node *node)
{
	const struct goal *goal = pass->arg;
	const uint8_t *table = goal->routes->tables[node->sw->index];
	unsigned end = block_count(goal->graph);

	for_each_stale_block (block, node->sw, end)
		write_block(pass, node, block, table + (size_t)block * LFT_BLOCK_SIZE);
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
		lft_fill(pass, node);
}
