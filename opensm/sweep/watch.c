#include <string.h>

#include "apply/reconciler.h"
#include "plan/lids.h"
#include "sweep/watch_private.h"

enum { TICK_MS = 50, REST_MS = 500, OUTSTANDING_MAX = 128 };

/* Of the sweep interval, what a round takes. The rest is for reading the change that it finds. */
enum { ROUND_PERCENT = 90 };

/* Of observe_rate, what each round may use while nothing changes. */
static const unsigned rate_percent[] = {
	[ROUND_CABLES] = 60, [ROUND_ENDS] = 5, [ROUND_TABLES] = 5
};

static const struct event_type slow_event = { "observer_slow", SEVERITY_WARNING };

static void note_change(struct watch *watch)
{
	watch->changed = watch->status.reading = true;
	watch->status.current = false;
	watch->hurry = watch->hurry ?: HURRY_DUE;
}

/* A cable is polled from its end that is nearer to us, so that the poll does not cross it. */
static bool is_polled_end(const struct port *port)
{
	if (!port_is_trunk(port))
		return port->number;

	unsigned hops = port_owner(port)->end->hops, far_hops = port_owner(port->peer)->end->hops;

	return hops != far_hops ? hops < far_hops : port->node->guid <= port->peer->node->guid;
}

static bool link_differs(const struct port *port, const uint8_t *info)
{
	static const wire_field modes[] = { PI_WIDTH_ACTIVE, PI_SPEED_ACTIVE, PI_SPEED_EXT_ACTIVE,
					    PI_SPEED_EXT2_ACTIVE };
	bool differs = wire_get(info, PI_STATE) != port_state(port);

	if (port_state(port) == PORT_DOWN)
		return wire_get(info, PI_STATE) > PORT_DOWN ||
		       (wire_get(info, PI_PHYS_STATE) == PHYS_DISABLED) !=
			       (wire_get(port->info, PI_PHYS_STATE) == PHYS_DISABLED);
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		differs |= wire_get(info, modes[i]) != wire_get(port->info, modes[i]);
	return differs;
}

/* Has the next discovery read both ends of a cable, and ask who is at the far one. */
static void suspect_cable(struct watch *watch, struct port *port)
{
	struct port *ends[] = { port, port->peer };

	port->peer_known = port->blocked;
	for (int i = 0; i < 2 && ends[i]; i++) {
		ends[i]->stale = true;
		sweeper_suspect(watch->sweeper, ends[i]->node, 0);
	}
}

static void compare_port(struct watch *watch, struct port *port, const uint8_t *info)
{
	if (port->number && link_differs(port, info))
		suspect_cable(watch, port);
	if (port->end && (port_address_differs(port, info) ||
			  wire_get(info, PI_CAPABILITIES) != wire_get(port->info, PI_CAPABILITIES)))
		sweeper_suspect(watch->sweeper, port->node, CHECK_OWN_PORTS);
}

/* A switch drops what lies above its LinearFDBTop, whatever the entry says. */
static void take_block(struct watch *watch, struct switch_state *sw, unsigned block,
		       const uint8_t *shown)
{
	size_t at = (size_t)block * LFT_BLOCK_SIZE;
	uint8_t ports[LFT_BLOCK_SIZE];

	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		ports[i] =
			shown && at + i <= wire_get(sw->info, SI_LINEAR_TOP) ? shown[i] : NO_ROUTE;
	if (!block_is_stale(sw, block) && !memcmp(sw->lft + at, ports, LFT_BLOCK_SIZE))
		return;

	size_t size = (watch->sm->fabric->top_lid / LFT_BLOCK_SIZE + 1UL) * LFT_BLOCK_SIZE;

	memcpy(switch_own_table(sw, MAX(size, at + LFT_BLOCK_SIZE)) + at, ports, LFT_BLOCK_SIZE);
	block_set_stale(sw, block, false);
	note_change(watch);
}

static void compare(struct watch *watch, struct port *port, const struct smp_request *request,
		    const uint8_t *data)
{
	struct node *node = port->node;

	switch (request->attribute) {
	case ATTR_PORT_INFO:
		compare_port(watch, port, data);
		break;
	case ATTR_NODE_INFO:
		if (port->peer && (wire_get(data, NI_NODE_GUID) != port->peer->node->guid ||
				   wire_get(data, NI_LOCAL_PORT) != port->peer->number))
			suspect_cable(watch, port);
		break;
	case ATTR_NODE_DESCRIPTION:
		if (memcmp(data, node->description, NODE_DESCRIPTION_SIZE) != 0)
			sweeper_suspect(watch->sweeper, node, CHECK_DESCRIPTION);
		break;
	case ATTR_SWITCH_INFO:
		if (!node->sw ||
		    wire_get(data, SI_LINEAR_TOP) == wire_get(node->sw->info, SI_LINEAR_TOP))
			break;
		sweeper_suspect(watch->sweeper, node, CHECK_SWITCH | CHECK_OWN_PORTS);
		note_change(watch);
		break;
	default:
		if (node->sw)
			take_block(watch, node->sw, request->modifier, data);
	}
}

static void proceed(struct watch *watch);

/* A poll is sent once. After silence, a discovery finds out with all its patience. */
static void polled(struct pass *pass, struct port *port, const struct smp_request *request,
		   const struct smp_reply *reply)
{
	struct watch *watch = pass->arg;
	struct node *node = port->node;

	watch->rounds[request->tag].outstanding--;
	if (reply->outcome == MAD_OK && port_reachable(port)) {
		compare(watch, port, request, reply->data);
	} else if (reply->outcome == MAD_SILENT && port_reachable(port)) {
		if (request->beyond || (!node->sw && port->peer))
			suspect_cable(watch, request->beyond ? port : port->peer);
		else
			sweeper_suspect(watch->sweeper, node, CHECK_IDENTITY);
		if (node->sw && !request->beyond && !watch->sweeper->status.busy)
			smp_flush(watch->sm->mad, &node->queue);
	}
	/* Discovery reads the ports of a switch that was only slow, in the polls' stead. */
	if (reply->outcome != MAD_OK && reply->outcome != MAD_REFUSED && port_reachable(port) &&
	    request->tag == ROUND_CABLES) {
		port->stale = true;
		sweeper_suspect(watch->sweeper, node, 0);
	}
	proceed(watch);
}

static struct pass *open_pass(struct watch *watch)
{
	if (!watch->pass)
		pass_keep(&watch->pass, pass_start(watch->sm, NULL, NULL, NULL, watch))->patient =
			true;
	return watch->pass;
}

static void send_poll(struct watch *watch, enum round_kind kind, struct port *port,
		      uint16_t attribute, uint32_t modifier)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = attribute,
				       .modifier = modifier,
				       .beyond = attribute == ATTR_NODE_INFO ? port->number : 0,
				       .attempts = attribute == ATTR_LFT ? 0 : 1,
				       .tag = kind };

	watch->rounds[kind].outstanding++;
	pass_send(open_pass(watch), port, &request, polled);
}

static void visit_cables(struct watch *watch, struct node *node)
{
	send_poll(watch, ROUND_CABLES, node->ports, ATTR_SWITCH_INFO, 0);
	for_each_port (port, node) {
		struct port *far = port->peer;

		if (!is_polled_end(port))
			continue;
		send_poll(watch, ROUND_CABLES, port, ATTR_PORT_INFO, port_modifier(port));
		/* It may have been read while the master was halfway through activating the link.
		 */
		if (far && port_state(far) != port_state(port) && port_reachable(far))
			send_poll(watch, ROUND_CABLES, far, ATTR_PORT_INFO, port_modifier(far));
	}
}

/* Cables that were swapped between two polls are Active both times. */
static void visit_ends(struct watch *watch, struct node *node)
{
	for_each_port (port, node) {
		if (port_is_trunk(port) && is_polled_end(port))
			send_poll(watch, ROUND_ENDS, port, ATTR_NODE_INFO, 0);
		if (!port->end || !port->end->reachable)
			continue;
		send_poll(watch, ROUND_ENDS, port, ATTR_PORT_INFO, port_modifier(port));
		send_poll(watch, ROUND_ENDS, port, ATTR_NODE_DESCRIPTION, 0);
		if (port != watch->sm->fabric->self)
			continue;
		port_doubt_pkeys(port); /* for the counters' queries */
		reconcile_read(open_pass(watch), port, ATTR_PKEY_TABLE, NULL);
	}
}

static void visit_block(struct watch *watch, struct node *node, unsigned block)
{
	unsigned first = block * LFT_BLOCK_SIZE;

	if (first <= wire_get(node->sw->info, SI_LINEAR_TOP) &&
	    first < wire_get(node->sw->info, SI_LINEAR_CAP))
		send_poll(watch, ROUND_TABLES, node->ports, ATTR_LFT, block);
	else
		take_block(watch, node->sw, block, NULL);
}

/* The SMPs of one visit, with the engine's check of who is there. */
static unsigned visit_cost(enum round_kind kind, const struct node *node)
{
	unsigned cost = 2;

	for_each_port (port, node) {
		if (kind == ROUND_CABLES)
			cost += is_polled_end(port);
		else if (kind == ROUND_ENDS)
			cost += port->end || (port_is_trunk(port) && is_polled_end(port));
	}
	return cost;
}

static void tell_pace(struct watch *watch, enum round_kind kind, uint64_t span_ms)
{
	const struct config *config = watch->sm->config;
	struct watch_status *status = &watch->status;
	uint64_t promised_ms = config->sweep_interval_ms ? span_ms * 100 / ROUND_PERCENT : 0;

	status->spans_ms[kind] = promised_ms;
	if (kind != ROUND_CABLES)
		return;

	bool slow = promised_ms > config->sweep_interval_ms;

	if (slow && !watch->told_of_rate)
		emit(watch->sm->events, &slow_event, NULL,
		     "at %u SMPs a second, a cable's change can go unnoticed for %.1f s, which is longer than sweep_interval; raise observe_rate",
		     config->observe_rate, (double)promised_ms / 1000);
	watch->told_of_rate = slow;
}

static void begin_round(struct watch *watch, enum round_kind kind, bool hurried)
{
	const struct sm *sm = watch->sm;
	struct round *round = &watch->rounds[kind];
	unsigned visits = kind == ROUND_TABLES ? sm->fabric->top_lid / LFT_BLOCK_SIZE + 1 : 1;
	uint64_t cost = 0;

	g_array_set_size(round->nodes, 0);
	for_each_node (node, sm->fabric) {
		if (!node->present || (!node->sw && kind != ROUND_ENDS))
			continue;
		g_array_append_val(round->nodes, node->guid);
		cost += (uint64_t)visits * visit_cost(kind, node);
	}

	uint64_t span_ms = MAX((uint64_t)sm->config->sweep_interval_ms * ROUND_PERCENT / 100,
			       cost * 1000 * 100 / sm->config->observe_rate / rate_percent[kind]);

	tell_pace(watch, kind, span_ms);
	round->next = 0;
	round->count = (uint64_t)round->nodes->len * visits;
	round->began_ms = loop_now_ms(sm->loop);
	round->span_ms = hurried ? 0 : span_ms;
	round->hurried = hurried;
}

static bool is_hurrying(const struct round *round)
{
	return round->hurried && (round->next < round->count || round->outstanding);
}

/* Makes the next visit if it is due. The switches take turns, block by block, to spare each. */
static bool advance(struct watch *watch, enum round_kind kind)
{
	struct round *round = &watch->rounds[kind];
	uint64_t passed_ms = loop_now_ms(watch->sm->loop) - round->began_ms;

	if (round->next == round->count) {
		if (passed_ms >= round->span_ms && !is_hurrying(round) &&
		    watch->sm->config->sweep_interval_ms)
			begin_round(watch, kind, false);
		return false;
	}
	if (passed_ms < round->span_ms * round->next / round->count)
		return false;

	uint64_t guid = g_array_index(round->nodes, uint64_t, round->next % round->nodes->len);
	struct node *node = fabric_node(watch->sm->fabric, guid);
	unsigned block = round->next++ / round->nodes->len;

	if (!node || !node->present || (!node->sw && kind != ROUND_ENDS))
		return true;
	if (kind == ROUND_CABLES)
		visit_cables(watch, node);
	else if (kind == ROUND_ENDS)
		visit_ends(watch, node);
	else
		visit_block(watch, node, block);
	return true;
}

static void follow_hurry(struct watch *watch)
{
	bool reading = false;

	if (watch->hurry == HURRY_DUE && loop_now_ms(watch->sm->loop) >= watch->rested_ms) {
		watch->hurry = HURRY_READING;
		watch->changed = false;
		for (enum round_kind kind = 0; kind < ROUND_KINDS; kind++)
			begin_round(watch, kind, true);
	}
	for (enum round_kind kind = 0; kind < ROUND_KINDS; kind++)
		reading |= is_hurrying(&watch->rounds[kind]);
	if (watch->hurry != HURRY_READING || reading)
		return;
	watch->hurry = HURRY_AUDITING;
	watch_audit(watch);
}

void watch_end_hurry(struct watch *watch)
{
	watch->hurry = watch->changed ? HURRY_DUE : HURRY_NONE;
	watch->status.reading = watch->changed;
	watch->rested_ms = loop_now_ms(watch->sm->loop) + REST_MS;
}

/* Polls wait while a discovery runs, since the directed routes are then in doubt. */
static void proceed(struct watch *watch)
{
	const struct sweeper *sweeper = watch->sweeper;

	if (sweeper->halted || sweeper->status.busy || !discovery_connected(sweeper->discovery) ||
	    discovery_has_requests(sweeper->discovery))
		return;
	follow_hurry(watch);
	for (bool more = true;
	     more && (!watch->pass || watch->pass->outstanding < OUTSTANDING_MAX);)
		more = advance(watch, ROUND_CABLES) + advance(watch, ROUND_ENDS) +
		       advance(watch, ROUND_TABLES);
}

static void tick(void *arg)
{
	struct watch *watch = arg;

	timer_start(watch->timer, TICK_MS);
	proceed(watch);
}

void watch_note_discovery(struct watch *watch)
{
	struct sm *sm = watch->sm;

	/* Twice, since a port may have been given the LID that a later one has given up. */
	lids_observe(sm, sm->fabric->nodes);
	lids_observe(sm, sm->fabric->nodes);
	for_each_end_port (port, sm->fabric->nodes) {
		port->node->needs_setup = false;
		if (end_port_is_usable(port))
			end_port_set_state(port, END_PORT_IN_SERVICE);
		else
			sm_retire_port(sm, port);
	}
	if (watch->version != sm->fabric->version ||
	    watch->full_sweeps != watch->sweeper->status.full_sweeps)
		note_change(watch);
	watch->version = sm->fabric->version;
	watch->full_sweeps = watch->sweeper->status.full_sweeps;
}

const struct watch_status *sweeper_watch_status(const struct sweeper *sweeper)
{
	return sweeper->watch ? &sweeper->watch->status : NULL;
}

struct watch *watch_new(struct sweeper *sweeper)
{
	struct watch *watch = g_new0(struct watch, 1);

	watch->sweeper = sweeper;
	watch->sm = sweeper->sm;
	watch->status.reading = true;
	watch->timer = timer_new(sweeper->sm->loop, tick, watch);
	for (enum round_kind kind = 0; kind < ROUND_KINDS; kind++)
		watch->rounds[kind].nodes = g_array_new(false, false, sizeof(uint64_t));
	timer_start(watch->timer, TICK_MS);
	return watch;
}

void watch_free(struct watch *watch)
{
	for (enum round_kind kind = 0; kind < ROUND_KINDS; kind++)
		g_array_unref(watch->rounds[kind].nodes);
	audit_free((struct audit *)watch->status.audit);
	g_free(watch->status.obstacle);
	timer_free(watch->timer);
	g_free(watch);
}
