/* The waves of a look. */
#include "observe/look.h"

/* Requests that arrive later than this wait for the next look, so that a storm cannot hold one. */
enum { WAVES_OPEN_TO_REQUESTS = 12 };
enum { QUICK_TIMEOUT_MS = 20 };
enum { REFUSALS_TOLERATED = 3, WRITE_FAILURES_TOLERATED = 6 };

static const struct event_type blocked_event = { "node_blocked", SEVERITY_ERROR };

static void next_wave(struct observer *observer);

void look_at(struct observer *observer, struct node *node, unsigned checks)
{
	if (!(node->checks & CHECK_QUEUED))
		g_ptr_array_add(observer->queued, node);
	if (!node->sw)
		checks &= ~(CHECK_SWITCH | CHECK_CLEAR);
	if (checks & (CHECK_OWN_PORTS | CHECK_CABLES)) {
		for_each_port (port, node) {
			port->stale |= port->end || (node->sw && checks & CHECK_CABLES);
			if (checks & CHECK_CABLES && !port->blocked)
				port->probed = false;
		}
		checks = (checks & ~(CHECK_OWN_PORTS | CHECK_CABLES)) | CHECK_STALE;
	}
	node->checks |= checks | CHECK_QUEUED;
}

void look_at_port(struct observer *observer, struct port *port)
{
	port->stale = true;
	look_at(observer, port->node, CHECK_STALE);
}

void look_warily(struct observer *observer, struct port *port)
{
	look_at_port(observer, port);
	if (port->node->sw)
		look_at(observer, port->node, CHECK_IDENTITY);
}

void look_record(struct observer *observer, enum change_kind kind, const struct port *port)
{
	if (!observer->has_looked)
		return;
	/* A port that is down, or has retrained, no longer shows how its link ran. */
	struct link_mode mode = port_mode(kind == LINK_WENT_DOWN ? port->peer : port);

	if (!port->node->sw && port->peer)
		port = port->peer;

	struct change change = { .kind = kind,
				 .what = g_strdup(link_label(port).text),
				 .mode = mode };

	event_places(port, change.places);
	observer->changed(observer->arg, &change);
}

void observer_request(struct observer *observer, struct node *node, enum check checks)
{
	if (!node->requested)
		g_ptr_array_add(observer->requested, node);
	node->requested |= checks | CHECK_STALE;
}

void observer_request_all(struct observer *observer, enum check checks)
{
	for_each_node (node, observer->sm->fabric)
		if (node->present && (node->sw || checks != CHECK_SWITCH))
			observer_request(observer, node, checks);
}

bool observer_has_requests(const struct observer *observer)
{
	return observer->requested->len;
}

bool observer_connected(const struct observer *observer)
{
	return observer->has_looked && !observer->own_link_down;
}

void observer_report_block(struct observer *observer, struct port *port)
{
	if (port->reported_block == port->blocked)
		return;
	port->reported_block = port->blocked;
	emit_limited(observer->sm->events, &blocked_event, port, "left out: the node behind %s %s",
		     port_label(port).text, block_reason(port->blocked));
}

void observer_unblock(struct observer *observer, struct port *port)
{
	port->failures = 1; /* past the quick try */
	port->blocked = BLOCK_NONE;
	port->probed = false;
	port->stale = true;
	observer_request(observer, port->node, 0);
}

void observer_exile(struct observer *observer, struct node *node, enum port_block why)
{
	if (node == observer->sm->fabric->self->node)
		return;
	emit_limited(observer->sm->events, &blocked_event, &node->ports[0], "left out: %s %s",
		     node->name, block_reason(why));
	for_each_port (port, node)
		if (port->peer)
			link_block(observer, port->peer, why);
}

/* What keeps failing to take its settings is left out, so that the rest can come up. */
static void judge_writes(struct observer *observer, struct node *node)
{
	bool hopeless = node->write_failures >= WRITE_FAILURES_TOLERATED;

	for_each_port (port, node) {
		if (port->refusals < REFUSALS_TOLERATED)
			continue;
		port->refusals = 0;
		if (!port->number)
			hopeless = true;
		else if (port->peer && port != observer->sm->fabric->self &&
			 port->peer != observer->sm->fabric->self)
			link_block(observer, port->peer, BLOCK_REFUSES);
	}
	if (!hopeless)
		return;
	node->write_failures = 0;
	observer_exile(observer, node, BLOCK_REFUSES);
}

static void take_requests(struct observer *observer)
{
	for (guint i = 0; i < observer->requested->len; i++) {
		struct node *node = observer->requested->pdata[i];

		look_at(observer, node, node->requested);
		node->requested = 0;
		judge_writes(observer, node);
	}
	g_ptr_array_set_size(observer->requested, 0);
}

void try_quickly(const struct observer *observer, struct smp_request *request, unsigned attempts)
{
	if (observer->sm->serving && observer->quick_ms < observer->sm->config->mad.timeout_ms) {
		request->attempts = attempts;
		request->timeout_ms = observer->quick_ms;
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
		if (port->node != node && port->node->checks & ~CHECK_QUEUED)
			return false;
	return true;
}

static void wave_ended(struct pass *pass)
{
	struct observer *observer = pass->arg;

	observer->pass = NULL;
	/* Or on a slow fabric each first try would fail, and put the next nodes in doubt. */
	if (observer->was_too_quick)
		observer->quick_ms = MIN(observer->quick_ms * 4, UINT16_MAX);
	observer->was_too_quick = false;
	next_wave(observer);
}

static void start_wave(struct observer *observer, GPtrArray *nodes)
{
	observer->pass = pass_start(observer->sm, nodes, read_node, wave_ended, observer);
	observer->pass->patient = true;
}

/* Takes out of the queue the nodes that can be read now. Unreachable ones keep their checks. */
static GPtrArray *choose_nodes(struct observer *observer)
{
	GPtrArray *queued = observer->queued, *chosen = g_ptr_array_new();
	struct node *own = observer->sm->fabric->self->node;
	guint kept = 0;

	for (guint i = 0; i < queued->len; i++) {
		struct node *node = queued->pdata[i];
		struct port *port = way_in(observer->sm->fabric, node);

		if (port && way_is_clear(port) && (node == own || !observer->own_link_down))
			g_ptr_array_add(chosen, node);
		else
			queued->pdata[kept++] = node;
	}
	g_ptr_array_set_size(queued, (gint)kept);
	for (guint i = 0; i < chosen->len; i++) {
		struct node *node = chosen->pdata[i];

		node->checks &= ~CHECK_QUEUED;
		node->halted = false;
		node->present = true;
		for_each_port (port, node)
			port->deferred = false;
	}
	return chosen;
}

static void end_look(struct observer *observer)
{
	/* While our own link is down, what is left to be read stays queued. */
	if (observer->sm->fabric->self && !observer->own_link_down) {
		for (guint i = 0; i < observer->queued->len; i++)
			((struct node *)observer->queued->pdata[i])->checks = 0;
		g_ptr_array_set_size(observer->queued, 0);
		take_stock(observer);
		observer->has_looked = true;
	}
	observer->looked(observer->arg);
}

static void next_wave(struct observer *observer)
{
	if (observer->waves++ < WAVES_OPEN_TO_REQUESTS)
		take_requests(observer);
	if (observer->routes_broken)
		find_routes(observer);

	g_autoptr(GPtrArray) nodes = choose_nodes(observer);

	if (nodes->len)
		start_wave(observer, nodes);
	else
		end_look(observer);
}

static void met_ourselves(const struct smp_request *request, const struct smp_reply *reply)
{
	struct observer *observer = request->owner;

	if (reply->outcome == MAD_OK && node_info_is_sound(reply->data)) {
		observer->sm->fabric->self =
			admit_port(observer, reply->data, NULL, request->m_key);
		next_wave(observer);
	} else if (request->tag + 1 < observer->sm->m_keys->len) {
		struct smp_request again = *request;

		again.m_key = g_array_index(observer->sm->m_keys, uint64_t, ++again.tag);
		smp_submit(observer->sm->mad, &again);
	} else {
		end_look(observer);
	}
}

static void meet_ourselves(struct observer *observer)
{
	static const struct smp_route here;
	struct smp_request request = { .queue = &observer->own_queue,
				       .route = &here,
				       .method = METHOD_GET,
				       .attribute = ATTR_NODE_INFO,
				       .m_key = g_array_index(observer->sm->m_keys, uint64_t, 0),
				       .done = met_ourselves,
				       .owner = observer };

	smp_submit(observer->sm->mad, &request);
}

void observer_look(struct observer *observer)
{
	struct sm *sm = observer->sm;

	observer->waves = 0;
	observer->quick_ms = QUICK_TIMEOUT_MS;
	if (!sm->fabric->self) {
		meet_ourselves(observer);
		return;
	}
	/* Changes that were seen without the right to write are acknowledged now. */
	if (mad_engine_may_write(sm->mad))
		for_each_node (node, sm->fabric)
			if (node->present && node->sw && !(node->requested & CHECK_SWITCH) &&
			    wire_get(node->sw->info, SI_PORT_STATE_CHANGE))
				look_at(observer, node, CHECK_CLEAR);
	start_wave(observer, NULL);
}

struct observer *observer_new(struct sm *sm, void (*changed)(void *arg, struct change *change),
			      loop_fn *looked, void *arg)
{
	struct observer *observer = g_new0(struct observer, 1);

	observer->sm = sm;
	observer->requested = g_ptr_array_new();
	observer->queued = g_ptr_array_new();
	observer->changed = changed;
	observer->looked = looked;
	observer->arg = arg;
	return observer;
}

void observer_free(struct observer *observer)
{
	if (observer->pass)
		pass_abandon(observer->pass);
	g_ptr_array_unref(observer->requested);
	g_ptr_array_unref(observer->queued);
	g_free(observer);
}
