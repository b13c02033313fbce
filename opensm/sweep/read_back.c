/*
 * It goes in rounds, each of which asks every switch about one port or one block of its table. So
 * no node has a long queue in front of a repair's SMPs.
 */
#include "sweep/read_back.h"

#include <string.h>

#include "apply/pkeys.h"
#include "plan/port_info.h"
#include "sweep/adaptive.h"
#include "sweep/light_sweep.h"
#include "sweep/state.h"

enum { AFTER_SWEEP_MS = 20 };

static const struct event_type done_event = { "read_back", SEVERITY_INFO };
static const struct event_type differs_event = { "read_back_differs", SEVERITY_WARNING };

struct read_back {
	struct sweeper *sweeper;
	struct timer *timer;
	struct pass *pass;
	bool with_ports;
	unsigned round;
	bool is_last; /* no switch has a port or block with a higher number */
	bool repeats; /* this round gave way to a sweep, or a switch did not answer it */
};

/* A switch that stays silent is left out in the end, and so does not hold up the rounds. */
static void note_switch_reply(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
	struct read_back *read_back = pass->creator;

	read_back->repeats |= reply->outcome == MAD_SILENT || reply->outcome == MAD_CANCELLED;
	if (reply->outcome == MAD_SILENT)
		sm_notify(pass->sm, node_suspected, port->node);
}

static void got_table(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	const struct read_back *read_back = pass->creator;

	note_switch_reply(pass, port, reply);
	if (pass->stopped || (reply->outcome == MAD_OK ?
				      !lft_contradicts(port->node, request->modifier, reply->data) :
				      reply->outcome != MAD_REFUSED))
		return;
	emit(pass->sm->events, &differs_event, port,
	     "%s does not show the routes that the last master recorded; reading the whole fabric",
	     port->node->name);
	takeover_distrust(read_back->sweeper);
}

static void got_pkeys(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	const struct read_back *read_back = pass->creator;
	unsigned block = (uint16_t)request->modifier;
	const uint8_t *held = block_held(port, ATTR_PKEY_TABLE, block);
	struct port *end = port->end ? port : port->peer;

	if (pass->stopped || !held || !end ||
	    (reply->outcome == MAD_OK && pkeys_same(port, block, reply->data, held)))
		return;
	port_doubt_pkeys(end);
	node_request_setup(end->node);
	sweeper_start_soon(read_back->sweeper);
}

static void got_port(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	const struct read_back *read_back = pass->creator;

	note_switch_reply(pass, port, reply);
	if (reply->outcome != MAD_OK ||
	    (wire_get(reply->data, PI_STATE) == port_state(port) &&
	     port_info_digest(reply->data) == port_info_digest(port->info)))
		return;
	port->stale = true;
	node_request_setup(port->node);
	sweeper_suspect(read_back->sweeper, port->node, CHECK_SWITCH);
}

static void read_pkeys(struct pass *pass, struct port *port)
{
	for (unsigned block = 0; block_held(port, ATTR_PKEY_TABLE, block); block++)
		pass_get(pass, port, ATTR_PKEY_TABLE, block_modifier(port, ATTR_PKEY_TABLE, block),
			 got_pkeys);
}

static void read_port(struct pass *pass, struct port *port, bool with_info)
{
	struct port *end = port->end ? port : port->peer;

	if (with_info && port->number)
		pass_get(pass, port, ATTR_PORT_INFO, port_modifier(port), got_port);
	if (!end || !end->end || !end->end->reachable)
		return;
	if (with_info)
		pass_get(pass, end, ATTR_NODE_DESCRIPTION, 0, light_sweep_compare_description);
	read_pkeys(pass, end);
	if (end != port)
		read_pkeys(pass, port);
}

static void visit(struct pass *pass, struct node *node)
{
	struct read_back *read_back = pass->creator;
	unsigned round = read_back->round;

	read_back->repeats |= read_back->sweeper->status.busy;
	if (!node->sw || read_back->repeats)
		return;

	unsigned top = MIN(wire_get(node->sw->info, SI_LINEAR_TOP), LID_UNICAST_MAX);

	read_back->is_last &= round >= MAX(node->port_count, top / LFT_BLOCK_SIZE);
	if (round <= node->port_count)
		read_port(pass, &node->ports[round], read_back->with_ports);
	if (round <= top / LFT_BLOCK_SIZE && lft_held(node->ports, round))
		pass_get(pass, node->ports, ATTR_LFT, round, got_table);
}

static void round_ended(struct pass *pass)
{
	struct read_back *read_back = pass->creator;

	if (pass->stopped)
		return;
	if (read_back->repeats || !read_back->is_last) {
		read_back->round += !read_back->repeats;
		timer_start(read_back->timer, read_back->repeats ? AFTER_SWEEP_MS : 0);
		return;
	}
	read_back->sweeper->status.reading_back = false;
	emit(pass->sm->events, &done_event, NULL,
	     "the switches' tables have been read back, and are as the last master recorded");
	if (!read_back->sweeper->status.busy && !read_back->sweeper->retry_ms)
		adaptive_resume(read_back->sweeper);
}

static void start_round(void *arg)
{
	struct read_back *read_back = arg;
	struct sweeper *sweeper = read_back->sweeper;

	if (read_back->pass || sweeper->status.busy || !discovery_connected(sweeper->discovery)) {
		timer_start(read_back->timer, AFTER_SWEEP_MS);
		return;
	}

	g_autoptr(GPtrArray) nodes = fabric_present_nodes(sweeper->sm->fabric);
	struct pass *pass = pass_start(sweeper->sm, nodes, visit, round_ended, sweeper);

	pass->creator = read_back;
	pass->patient = pass->few_at_a_time = true;
	pass_keep(&read_back->pass, pass);
	read_back->is_last = true;
	read_back->repeats = false;
}

void read_back_start(struct read_back *read_back, bool with_ports)
{
	read_back->sweeper->status.reading_back = true;
	read_back->with_ports = with_ports;
	read_back->round = 0;
	timer_start(read_back->timer, AFTER_SWEEP_MS);
}

void read_back_stop(struct read_back *read_back)
{
	read_back->sweeper->status.reading_back = false;
	timer_stop(read_back->timer);
	if (read_back->pass)
		pass_stop(read_back->pass);
}

struct read_back *read_back_new(struct sweeper *sweeper)
{
	struct read_back *read_back = g_new0(struct read_back, 1);

	read_back->sweeper = sweeper;
	read_back->timer = timer_new(sweeper->sm->loop, start_round, read_back);
	return read_back;
}

void read_back_free(struct read_back *read_back)
{
	timer_free(read_back->timer);
	g_free(read_back);
}
