/* Cables and power: how links come and go. */
#include "fields.h"

enum { RESET_AFTER_US = 200, TRAINING_US = 10000 };

struct retraining {
	struct timer timer;
	struct sim_port *port;
};

static void change_state(struct sim_port *port, unsigned state)
{
	port->state = state;
	port_link_reset(port);
	vports_restart(port);
	if (is_switch(port->node) && !port->node->off) {
		port->node->port_state_change = true;
		sim_trap(port, TRAP_LINK_CHANGE);
	}
}

/* Both those that a port has made and those that others have made to it. */
static void end_connections(struct sim_port *port)
{
	if (!port->inner || !port->inner->sls)
		return;
	g_clear_pointer(&port->inner->sls, g_byte_array_unref);
	for_each_node (host, port->node->sim->hosts)
		for_each_port (other, host)
			for (unsigned lid = port->lid; owns_lid(port, lid); lid++)
				if (connection_sl(other, lid) != NO_SL)
					other->inner->sls->data[lid] = NO_SL;
}

void sim_end_connections(struct sim *sim)
{
	for_each_node (host, sim->hosts)
		for_each_port (port, host)
			end_connections(port);
}

static void drop_link(struct sim_port *port)
{
	if (!has_link(port))
		return;
	struct sim_port *ends[] = { port, port->peer };

	for (unsigned i = 0; i < 2; i++) {
		ends[i]->disturbed = true;
		end_connections(ends[i]);
		sim_count(ends[i], IB_PC_LINK_DOWNED_F, 1);
		change_state(ends[i], PORT_DOWN);
	}
}

static struct link_mode slower(struct link_mode mode, struct link_mode limit)
{
	if (limit.width)
		mode = (struct link_mode){ MIN(mode.width, limit.width),
					   MIN(mode.speed, limit.speed) };
	return mode;
}

static void train(struct sim_port *port)
{
	struct sim_port *peer = port->peer;

	if (!peer || has_link(port) || port->node->off || peer->node->off || port->disabled ||
	    peer->disabled)
		return;
	port->mode = peer->mode = slower(slower(port->best, peer->best), port->cable_limit);
	change_state(port, PORT_INIT);
	change_state(peer, PORT_INIT);
}

static void end_training(void *arg)
{
	struct retraining *retraining = arg;

	train(retraining->port);
	g_free(retraining);
}

static void begin_training(void *arg)
{
	struct retraining *retraining = arg;

	drop_link(retraining->port);
	retraining->timer.expired = end_training;
	timer_start_us(&retraining->timer, TRAINING_US);
}

/* Not at once, so that the reply to the Set that asked for it still gets out. */
void link_retrain_soon(struct sim_port *port)
{
	struct retraining *retraining = g_new(struct retraining, 1);

	*retraining = (struct retraining){
		{ port->node->sim->loop, begin_training, retraining, .heads_block = true }, port
	};
	timer_start_us(&retraining->timer, RESET_AFTER_US);
}

void sim_plug(struct sim_port *a, struct sim_port *b)
{
	if (a == b || a->peer || b->peer || !a->number || !b->number)
		g_error("cannot cable %s port %u to %s port %u", a->node->name, a->number,
			b->node->name, b->number);
	if (a->node->sim->managers->len)
		sim_log(a->node->sim, "FAULT: plug %s port %u to %s port %u", a->node->name,
			a->number, b->node->name, b->number);
	a->peer = a->last_peer = b;
	b->peer = b->last_peer = a;
	train(a);
}

void sim_unplug(struct sim_port *port)
{
	struct sim_port *peer = port->peer;

	if (!peer)
		g_error("%s port %u has no cable", port->node->name, port->number);
	sim_log(port->node->sim, "FAULT: unplug %s port %u from %s port %u", port->node->name,
		port->number, peer->node->name, peer->number);
	drop_link(port);
	port->peer = peer->peer = NULL;
	port->cable_limit = peer->cable_limit = (struct link_mode){ 0 };
}

void sim_replug(struct sim_port *port)
{
	sim_plug(port, port->last_peer);
}

void sim_degrade(struct sim_port *port, struct link_mode limit)
{
	sim_log(port->node->sim, "FAULT: retrain %s port %u", port->node->name, port->number);
	drop_link(port);
	port->cable_limit = port->peer->cable_limit = limit;
	train(port);
}

void sim_power(struct sim_node *node, bool on)
{
	if (node->off != on)
		return;
	sim_log(node->sim, "FAULT: switch %s %s", node->name, on ? "on" : "off");
	node->off = !on;
	for_each_port (port, node) {
		port->disturbed = true;
		(on ? train : drop_link)(port);
	}
	if (!on)
		node_blank(node);
}

void sim_reboot(struct sim_node *node)
{
	sim_power(node, false);
	sim_power(node, true);
}

void sim_rename(struct sim_node *node, const char *name)
{
	g_strlcpy(node->name, name, sizeof(node->name));
	g_hash_table_insert(node->sim->inner->names, g_strdup(name), node);
	for_each_port (port, node)
		if (!is_external(port))
			trap_local_change(port, CHANGED_DESCRIPTION);
}
