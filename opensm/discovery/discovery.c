/* The passes of a discovery. */
#include "discovery/private.h"

/* Requests that arrive later than this wait for the next discovery, so that a storm cannot hold
 * one. */
enum { PASSES_OPEN_TO_REQUESTS = 12 };
enum { QUICK_TIMEOUT_MS = 20 };
enum { REFUSALS_TOLERATED = 3, WRITE_FAILURES_TOLERATED = 6 };

static const struct event_type blocked_event = { "node_blocked", SEVERITY_ERROR, RATE_LIMITED };

static void next_pass(struct discovery *discovery);

void discover_node(struct discovery *discovery, struct node *node, unsigned checks)
{
	if (!(node->scan->checks & CHECK_QUEUED))
		g_ptr_array_add(discovery->queued, node);
	if (!node->sw)
		checks &= ~(CHECK_SWITCH | CHECK_CLEAR);
	if (checks & (CHECK_OWN_PORTS | CHECK_CABLES)) {
		for_each_port (port, node) {
			port->stale |= port->end || (node->sw && checks & CHECK_CABLES);
			if (checks & CHECK_CABLES && !port->blocked)
				port->peer_known = false;
		}
		checks = (checks & ~(CHECK_OWN_PORTS | CHECK_CABLES)) | CHECK_STALE;
	}
	node->scan->checks |= checks | CHECK_QUEUED;
}

void discover_port(struct discovery *discovery, struct port *port)
{
	port->stale = true;
	discover_node(discovery, port->node, CHECK_STALE);
}

void discover_near_fault(struct discovery *discovery, struct port *port)
{
	discover_port(discovery, port);
	if (port->node->sw)
		discover_node(discovery, port->node, CHECK_IDENTITY);
}

void record_change(struct discovery *discovery, enum change_kind kind, const struct port *port)
{
	if (!discovery->has_run)
		return;
	/* A port that is down, or has retrained, no longer shows how its link ran. */
	struct link_mode mode = port_mode(kind == LINK_WENT_DOWN ? port->peer : port);

	if (!port->node->sw && port->peer)
		port = port->peer;

	struct change change = { .kind = kind,
				 .what = g_strdup(link_label(port).text),
				 .mode = mode };

	event_places(port, change.places);
	discovery->changed(discovery->arg, &change);
}

void discovery_request(struct discovery *discovery, struct node *node, enum check checks)
{
	if (!node->scan->requested)
		g_ptr_array_add(discovery->requested, node);
	node->scan->requested |= checks | CHECK_STALE;
}

void discovery_request_all(struct discovery *discovery, enum check checks)
{
	for_each_node (node, discovery->sm->fabric)
		if (node->present && (node->sw || checks != CHECK_SWITCH))
			discovery_request(discovery, node, checks);
}

bool discovery_has_requests(const struct discovery *discovery)
{
	return discovery->requested->len;
}

bool discovery_will_read(const struct node *node)
{
	return node->scan->requested;
}

bool discovery_connected(const struct discovery *discovery)
{
	return discovery->has_run && !discovery->own_link_down;
}

void discovery_report_block(struct discovery *discovery, struct port *port)
{
	if (port->reported_block == port->blocked)
		return;
	port->reported_block = port->blocked;
	emit(discovery->sm->events, &blocked_event, port, "left out: the node behind %s %s",
	     port_label(port).text, block_reason(port->blocked));
}

void discovery_unblock(struct discovery *discovery, struct port *port)
{
	probe_of(port)->tries = 1; /* past the quick try */
	port->blocked = BLOCK_NONE;
	port->peer_known = false;
	port->stale = true;
	discovery_request(discovery, port->node, 0);
}

void discovery_leave_out(struct discovery *discovery, struct node *node, enum port_block why)
{
	if (node == discovery->sm->fabric->self->node)
		return;
	emit(discovery->sm->events, &blocked_event, &node->ports[0], "left out: %s %s", node->name,
	     block_reason(why));
	for_each_port (port, node)
		if (port->peer)
			link_block(discovery, port->peer, why);
}

/* What keeps failing to take its settings is left out, so that the rest can come up. */
static void block_if_refusing(struct discovery *discovery, struct node *node)
{
	bool hopeless = node->write_failures >= WRITE_FAILURES_TOLERATED;

	for_each_port (port, node) {
		if (port->refusals < REFUSALS_TOLERATED)
			continue;
		port->refusals = 0;
		if (!port->number)
			hopeless = true;
		else if (port->peer && port != discovery->sm->fabric->self &&
			 port->peer != discovery->sm->fabric->self)
			link_block(discovery, port->peer, BLOCK_REFUSES);
	}
	if (!hopeless)
		return;
	node->write_failures = 0;
	discovery_leave_out(discovery, node, BLOCK_REFUSES);
}

static void take_requests(struct discovery *discovery)
{
	for (guint i = 0; i < discovery->requested->len; i++) {
		struct node *node = discovery->requested->pdata[i];

		discover_node(discovery, node, node->scan->requested);
		node->scan->requested = 0;
		block_if_refusing(discovery, node);
	}
	g_ptr_array_set_size(discovery->requested, 0);
}

void try_quickly(const struct discovery *discovery, struct smp_request *request, unsigned attempts)
{
	if (discovery->sm->serving && discovery->quick_ms < discovery->sm->config->mad.timeout_ms) {
		request->attempts = attempts;
		request->timeout_ms = discovery->quick_ms;
	}
}

struct port *way_in(const struct fabric *fabric, struct node *node)
{
	if (node == fabric->self->node)
		return fabric->self;
	for_each_port (port, node)
		if (port->end && port->end->reachable)
			return port;
	return NULL;
}

/* A node waits while something on the way to it is still to be read. */
static bool way_is_clear(const struct port *port)
{
	const struct node *node = port->node;

	for (port = port_upstream(port); port; port = port_upstream(port_owner(port)))
		if (port->node != node && port->node->scan->checks & ~CHECK_QUEUED)
			return false;
	return true;
}

static void pass_ended(struct pass *pass)
{
	struct discovery *discovery = pass->arg;

	/* Wait longer: on a slow fabric each quick try would fail, and put nodes in doubt. */
	if (discovery->was_too_quick)
		discovery->quick_ms = MIN(discovery->quick_ms * 4, UINT16_MAX);
	discovery->was_too_quick = false;
	next_pass(discovery);
}

static void start_pass(struct discovery *discovery, GPtrArray *nodes)
{
	pass_start(discovery->sm, nodes, read_node, pass_ended, discovery)->patient = true;
}

/* Takes out of the queue the nodes that can be read now. Unreachable ones keep their checks. */
static GPtrArray *choose_nodes(struct discovery *discovery)
{
	GPtrArray *queued = discovery->queued, *chosen = g_ptr_array_new();
	struct node *own = discovery->sm->fabric->self->node;
	guint kept = 0;

	for_each_pointer (struct node, node, queued) {
		struct port *port = way_in(discovery->sm->fabric, node);

		if (port && way_is_clear(port) && (node == own || !discovery->own_link_down))
			g_ptr_array_add(chosen, node);
		else
			queued->pdata[kept++] = node;
	}
	g_ptr_array_set_size(queued, (gint)kept);
	for_each_pointer (struct node, node, chosen) {
		node->scan->checks &= ~CHECK_QUEUED;
		node->scan->next_pass = false;
		node->present = true;
		for_each_port (port, node)
			probe_of(port)->next_pass = false;
	}
	return chosen;
}

static void end_discovery(struct discovery *discovery)
{
	/* While our own link is down, what is left to be read stays queued. */
	if (discovery->sm->fabric->self && !discovery->own_link_down) {
		for (guint i = 0; i < discovery->queued->len; i++)
			((struct node *)discovery->queued->pdata[i])->scan->checks = 0;
		g_ptr_array_set_size(discovery->queued, 0);
		update_presence(discovery);
		discovery->has_run = true;
	}
	discovery->finished(discovery->arg);
}

static void next_pass(struct discovery *discovery)
{
	if (discovery->passes++ < PASSES_OPEN_TO_REQUESTS)
		take_requests(discovery);
	if (discovery->routes_broken)
		find_routes(discovery);

	g_autoptr(GPtrArray) nodes = choose_nodes(discovery);

	if (nodes->len)
		start_pass(discovery, nodes);
	else
		end_discovery(discovery);
}

static void met_ourselves(const struct smp_request *request, const struct smp_reply *reply)
{
	struct discovery *discovery = request->owner;

	if (reply->outcome == MAD_OK && node_info_is_sound(reply->data)) {
		discovery->sm->fabric->self =
			admit_port(discovery, reply->data, NULL, request->m_key);
		next_pass(discovery);
	} else if (request->tag + 1 < discovery->sm->m_keys->len) {
		struct smp_request again = *request;

		again.m_key = g_array_index(discovery->sm->m_keys, uint64_t, ++again.tag);
		smp_submit(discovery->sm->mad, &again);
	} else {
		end_discovery(discovery);
	}
}

static void meet_ourselves(struct discovery *discovery)
{
	static const struct smp_route here;
	struct smp_request request = { .queue = &discovery->own_queue,
				       .route = &here,
				       .method = METHOD_GET,
				       .attribute = ATTR_NODE_INFO,
				       .m_key = g_array_index(discovery->sm->m_keys, uint64_t, 0),
				       .done = met_ourselves,
				       .owner = discovery };

	smp_submit(discovery->sm->mad, &request);
}

static bool has_had_a_manager(const struct fabric *fabric)
{
	for_each_end_port (port, fabric->nodes)
		if (lid_is_unicast(wire_get(port->info, PI_SM_LID)))
			return true;
	return false;
}

/*
 * Those that were seen without the right to write. The Set carries all of SwitchInfo, which another
 * manager may have changed since, so that is read again first.
 */
static void acknowledge_changes(struct discovery *discovery)
{
	const struct fabric *fabric = discovery->sm->fabric;
	unsigned check = has_had_a_manager(fabric) ? CHECK_SWITCH : 0;

	for_each_node (node, fabric)
		if (node->present && node->sw && wire_get(node->sw->info, SI_PORT_STATE_CHANGE) &&
		    !(node->scan->requested & CHECK_SWITCH))
			discover_node(discovery, node, check | CHECK_CLEAR);
}

void discovery_start(struct discovery *discovery)
{
	struct sm *sm = discovery->sm;

	discovery->passes = 0;
	discovery->quick_ms = QUICK_TIMEOUT_MS;
	if (!sm->fabric->self) {
		meet_ourselves(discovery);
		return;
	}
	if (mad_engine_may_write(sm->mad))
		acknowledge_changes(discovery);
	start_pass(discovery, NULL);
}

struct discovery *discovery_new(struct sm *sm, void (*changed)(void *arg, struct change *change),
				loop_fn *finished, void *arg)
{
	struct discovery *discovery = g_new0(struct discovery, 1);

	discovery->sm = sm;
	discovery->requested = g_ptr_array_new();
	discovery->queued = g_ptr_array_new();
	discovery->changed = changed;
	discovery->finished = finished;
	discovery->arg = arg;
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	g_ptr_array_unref(discovery->requested);
	g_ptr_array_unref(discovery->queued);
	g_free(discovery);
}
