/*
 * Finds the ports behind a switch's PortStateChange. SwitchPortStateTable shows the states of 128
 * ports in one Get, so only those that differ from the model need their PortInfo read.
 *
 * The table only spares reads: the model takes nothing from it. If those reads contradict it, or
 * no change is found, all ports are read, as on a switch without one.
 */
#include "apply/reconciler.h"
#include "discovery/private.h"
#include "model/cache.h"

static unsigned block_count(const struct node *node)
{
	return node->port_count / PORT_STATES_BLOCK_SIZE + 1;
}

static bool table_is_whole(const struct node *node)
{
	return cache_count_held(node->ports, ATTR_PORT_STATES) == block_count(node);
}

static bool table_differs(const struct port *port)
{
	const uint8_t *states = block_held(port_owner(port), ATTR_PORT_STATES,
					   port->number / PORT_STATES_BLOCK_SIZE);

	return port->number &&
	       wire_get(states, PORT_STATES_ENTRY(port->number)) != port_state(port);
}

/* A known link in Init is spared: the Sets and the probe that bring it up show any change. */
static void doubt_ports(struct node *node)
{
	for_each_port (port, node)
		port->stale |= !port->peer || port_state(port) != PORT_INIT;
}

/* Port 0's LID tells of a restart, and a link that is still in Init may have retrained. */
static bool table_can_spare(const struct port *port)
{
	return port->number && port_state(port) != PORT_INIT;
}

static void got_table(struct pass *pass, struct port *port0, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	if (reconcile_answer(pass, port0, request, reply) != VERDICT_SHOWN)
		doubt_ports(port0->node);
	else if (table_is_whole(port0->node))
		for_each_port (port, port0->node)
			port->stale |=
				table_differs(port) || (!port->peer && !table_can_spare(port));
	read_ended(pass, port0->node);
}

/* The cache keeps only a refusal, or a silence. Such a switch is not asked again. */
void port_states_read(struct pass *pass, struct node *node)
{
	unsigned spared = 0;

	for_each_port (port, node)
		spared += !port->stale && table_can_spare(port);
	node->scan->just_cleared = true;
	if (spared <= block_count(node) + 1 || !block_size(node->ports, ATTR_PORT_STATES, 0) ||
	    cache_has_tried(node->ports, ATTR_PORT_STATES)) {
		doubt_ports(node);
		return;
	}
	node->scan->reads += block_count(node);
	reconcile_read(pass, node->ports, ATTR_PORT_STATES, got_table);
}

bool port_states_misled(struct node *node)
{
	if (!node->scan->just_cleared)
		return false;

	bool misled = !node->scan->change_found;

	node->scan->just_cleared = node->scan->change_found = false;
	if (!table_is_whole(node))
		return false;
	for_each_port (port, node)
		misled |= table_differs(port);
	cache_forget(node->ports, ATTR_PORT_STATES);
	if (misled)
		doubt_ports(node);
	return misled;
}
