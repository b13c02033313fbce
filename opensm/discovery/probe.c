/* Finds out who is at the far end of a cable, and keeps the model's cables. */
#include "core/host_cables.h"
#include "discovery/private.h"

enum { PROBES_WHEN_SILENT = 3, PROBES_WHEN_CONTRADICTED = 6, QUICK_ATTEMPTS = 3 };

static bool routes_through(const struct port *from, const struct port *to)
{
	const struct port *end = port_owner(to);

	return end->end && end->end->reachable && port_upstream(end) == from;
}

static void cut(struct discovery *discovery, struct port *port)
{
	struct port *ends[] = { port, port->peer };

	for (int i = 0; i < 2; i++) {
		struct port *near = ends[i], *far = ends[!i];

		if (routes_through(far, near)) {
			if (near->node->sw)
				discovery->routes_broken = true;
			else
				near->end->reachable = false;
		}
		if (!near->node->sw)
			sm_retire_port(discovery->sm, near);
		port_forget(near);
	}
	fabric_unlink(discovery->sm->fabric, port);
}

static bool is_slow(const struct discovery *discovery, const struct node *node)
{
	return node->queue.round_trip_us / 1000 >= discovery->quick_ms / 2;
}

void link_lost(struct discovery *discovery, struct port *port)
{
	struct port *peer = port->peer;

	port->peer_known = probe_of(port)->retrained = port->degraded = false;
	probe_of(port)->answered &= port_state(port) != PORT_DOWN;
	port->blocked = port->reported_block = BLOCK_NONE;
	if (!peer)
		return;
	if (port->link >= LINK_REPORTED)
		record_change(discovery, LINK_WENT_DOWN, port);
	cut(discovery, port);
	/* If the link has only retrained, a quick try would leave out what is behind it. */
	if (is_slow(discovery, port->node) || is_slow(discovery, peer->node)) {
		probe_of(port)->tries = MAX(probe_of(port)->tries, 1);
		probe_of(peer)->tries = MAX(probe_of(peer)->tries, 1);
	}
	peer->node->read_failures = 0;
	peer->degraded = false;
	if (peer != discovery->sm->fabric->self)
		wire_set(peer->info, PI_STATE, PORT_DOWN);
	discover_near_fault(discovery, peer);
	/* A trap from either end may have been lost with the cable, and with it other news. */
	discover_node(discovery, port->node, CHECK_SWITCH);
	discover_node(discovery, peer->node, CHECK_SWITCH);
}

void link_block(struct discovery *discovery, struct port *port, enum port_block why)
{
	struct port *ends[] = { port, port->peer };

	if (port_is_trunk(port))
		port->left_running = port->peer->left_running = true;
	if (port->peer)
		cut(discovery, port);
	for (int i = 0; i < 2 && ends[i]; i++) {
		ends[i]->blocked = why;
		ends[i]->peer_known = true;
		probe_of(ends[i])->tries = 0;
		node_request_setup(ends[i]->node);
	}
}

bool node_info_is_sound(const uint8_t *node_info)
{
	unsigned type = wire_get(node_info, NI_TYPE), ports = wire_get(node_info, NI_PORT_COUNT);
	unsigned local = wire_get(node_info, NI_LOCAL_PORT);

	return type >= NODE_CA && type <= NODE_ROUTER && ports && ports < NO_ROUTE &&
	       local <= ports && (local || type == NODE_SWITCH) &&
	       wire_get(node_info, NI_NODE_GUID) && wire_get(node_info, NI_PORT_GUID);
}

struct port *admit_port(struct discovery *discovery, const uint8_t *node_info, struct port *from,
			uint64_t m_key)
{
	struct fabric *fabric = discovery->sm->fabric;
	struct node *node = fabric_node(fabric, wire_get(node_info, NI_NODE_GUID)) ?:
				    fabric_add_node(fabric, node_info);
	struct port *end = port_owner(&node->ports[wire_get(node_info, NI_LOCAL_PORT)]);
	struct port *namesake = fabric_port(fabric, wire_get(node_info, NI_PORT_GUID));

	if (end->end && end->end->reachable)
		return end;
	if (!node->scan)
		node->scan = g_malloc0(sizeof(struct node_scan) +
				       (node->port_count + 1) * sizeof(struct probe));
	if (namesake && namesake != end)
		fabric_set_lid(fabric, port_endpoint(namesake), 0, 0);
	fabric_name_port(fabric, end, wire_get(node_info, NI_PORT_GUID));
	/* A host's private key must not follow its GUID to another cable. */
	if (m_key || !node->sw || !discovery->sm->m_key_secrets->len)
		end->end->m_key = m_key;
	route_through(end, from);
	smp_identify(discovery->sm->mad, &end->end->identity, &end->end->route, end->end->own.guid);
	if (!node->sw)
		discover_port(discovery, end);
	if (node->sw && node->present) /* what hangs on it can be reached again */
		discovery->routes_broken = true;
	discover_node(discovery, node,
		      CHECK_DESCRIPTION |
			      (node->sw && !node->present ? CHECK_SWITCH | CHECK_CABLES : 0));
	return end;
}

static void probe_in_next_pass(struct discovery *discovery, struct port *port)
{
	port->peer_known = false;
	probe_of(port)->next_pass = true;
	discover_node(discovery, port->node, 0);
}

static void doubt(struct discovery *discovery, struct node *node)
{
	if (node->sw && !node->scan->may_have_twin)
		discover_node(discovery, node, CHECK_CABLES);
	node->scan->may_have_twin = true;
}

/*
 * The model may have the answering port somewhere else: a cable moved, or a GUID is not unique.
 * Returns the port whose own probe will tell, or NULL if the answer can be believed.
 */
static struct port *port_to_recheck(struct discovery *discovery, struct port *port,
				    struct port *far)
{
	struct port *rival = far->peer;

	if (rival == port || !port_reachable(far))
		return NULL;
	if (!far->node->sw)
		return rival && port_reachable(rival) ? rival : NULL;
	if (probe_of(far)->answered &&
	    far->last_peer == place_digest(port->node->guid, port->number))
		return NULL;
	if (!rival && !far->node->scan->may_have_twin)
		return NULL;
	doubt(discovery, far->node);
	return far;
}

/* Whether a NodeInfo cannot be that of the node and port that hold its GUIDs in the model. */
static bool has_duplicate_guid(struct fabric *fabric, const struct port *port, const uint8_t *info)
{
	struct node *node = fabric_node(fabric, wire_get(info, NI_NODE_GUID));
	struct port *namesake = fabric_port(fabric, wire_get(info, NI_PORT_GUID));
	struct port *far = NULL;

	if (node && (node->type != wire_get(info, NI_TYPE) ||
		     node->port_count != wire_get(info, NI_PORT_COUNT))) {
		node->scan->guid_reused = true;
		return true;
	}
	if (node)
		far = &node->ports[wire_get(info, NI_LOCAL_PORT)];
	return far == port ||
	       (namesake && namesake->end->reachable && (!far || namesake != port_owner(far)));
}

static void add_cable(struct discovery *discovery, struct port *port, struct port *far)
{
	struct fabric *fabric = discovery->sm->fabric;

	fabric_link(fabric, port, far);
	node_request_setup(port->node);
	node_request_setup(far->node);
	far->last_peer = place_digest(port->node->guid, port->number);
	if (port == fabric->self && port->end->m_key_unknown) /* its key depends on the cable */
		discover_port(discovery, port);
	if (!far->known)
		return;
	if (port_state(far) != port_state(port) || far->blocked)
		discover_port(discovery, far);
	if (far->node->sw && discovery->has_run) /* it may have restarted */
		discover_node(discovery, far->node, CHECK_SWITCH | CHECK_OWN_PORTS);
	if (far != fabric->self && port_state(far) > port_state(port))
		wire_set(far->info, PI_STATE, PORT_DOWN); /* so that Init there is no new bounce */
}

/* Takes in a sound NodeInfo that came from the far end of a port's cable. */
static void join(struct discovery *discovery, struct port *port, const uint8_t *info,
		 uint64_t m_key)
{
	uint64_t guid = wire_get(info, NI_NODE_GUID);
	unsigned number = wire_get(info, NI_LOCAL_PORT);
	struct port *far = fabric_place(discovery->sm->fabric, guid, number);

	/* If the cable was moved unnoticed, Sets for its old switch may have gone to this one. */
	if (port->last_peer != place_digest(guid, number))
		discovery->misdirected |= probe_of(port)->retrained ||
					  (port->link >= LINK_REPORTED && port->peer->node->sw);
	port->last_peer = place_digest(guid, number);
	probe_of(port)->answered = true;
	probe_of(port)->retrained = false;
	if (port->peer && port->peer != far) {
		doubt(discovery, port->peer->node);
		link_lost(discovery, port);
	}

	struct port *recheck = far ? port_to_recheck(discovery, port, far) : NULL;

	if (recheck) {
		/* A try does not count while that port has yet to be read. */
		probe_of(port)->tries -= recheck->stale;
		recheck->peer_known = false;
		discover_port(discovery, recheck);
		probe_in_next_pass(discovery, port);
		return;
	}
	if (far && far->peer && far->peer != port)
		link_lost(discovery, far);
	far = &admit_port(discovery, info, port, m_key)->node->ports[number];
	if (port->peer != far)
		add_cable(discovery, port, far);
	else
		probe_of(port)->tries = 0;
	port->peer_known = port->found_peer = true;
	far->peer_known |= !far->node->scan->may_have_twin;
	probe_of(far)->retrained = false;
	port->blocked = far->blocked = BLOCK_NONE;
}

static void probed(struct pass *pass, struct port *port, const struct smp_request *request,
		   const struct smp_reply *reply)
{
	struct discovery *discovery = pass->arg;

	if (reply->outcome == MAD_CANCELLED) {
		probe_of(port)->tries--;
		probe_in_next_pass(discovery, port);
	} else if (reply->outcome == MAD_SILENT) {
		/* After a quick try, the light sweep asks in full: a repair need not wait. */
		if (request->attempts || probe_of(port)->tries >= PROBES_WHEN_SILENT)
			link_block(discovery, port, BLOCK_SILENT);
		else /* if it is only slow, another probe may reach it meanwhile */
			probe_in_next_pass(discovery, port);
		if (!request->attempts && port->blocked)
			discovery_report_block(discovery, port);
		discover_port(discovery, port);
	} else if (reply->outcome == MAD_REFUSED || !node_info_is_sound(reply->data) ||
		   !wire_get(reply->data, NI_LOCAL_PORT)) {
		link_block(discovery, port, BLOCK_MALFORMED);
	} else if (wire_get(reply->data, NI_TYPE) == NODE_SWITCH &&
		   host_cable_is_suspect(pass->sm, port)) {
		link_block(discovery, port, BLOCK_WAS_HOST);
	} else if (has_duplicate_guid(pass->sm->fabric, port, reply->data)) {
		link_block(discovery, port, BLOCK_DUPLICATE_GUID);
	} else if (port_state(port) != PORT_DOWN) {
		join(discovery, port, reply->data, request->m_key);
	}
	read_ended(pass, port->node);
}

/*
 * A link that misses the quick try is blocked until the light sweep has asked in full. That must
 * cost nothing that works: no link that is past Init, and not our own, on which all else hangs.
 */
static bool may_probe_quickly(const struct discovery *discovery, const struct port *port)
{
	return !probe_of(port)->tries && !port->peer && port_state(port) == PORT_INIT &&
	       port != discovery->sm->fabric->self && !is_slow(discovery, port->node);
}

static void probe(struct pass *pass, struct port *port)
{
	struct smp_request request = { .attribute = ATTR_NODE_INFO, .beyond = port->number };

	if (may_probe_quickly(pass->arg, port))
		try_quickly(pass->arg, &request, QUICK_ATTEMPTS);
	probe_of(port)->tries++;
	port->peer_known = true;
	read_send(pass, port, &request, probed);
}

bool probe_links(struct pass *pass, struct node *node)
{
	struct discovery *discovery = pass->arg;
	/* Start each switch at another port, or a whole level would probe one node at once. */
	unsigned first = node->sw && node->ports[0].end->hops > 1 ? guid_hash(&node->guid) >> 8 : 0;

	for (unsigned i = 0; i < node->port_count; i++) {
		struct port *port = &node->ports[1 + (first + i) % node->port_count];

		if (port->peer_known || probe_of(port)->next_pass ||
		    port_state(port) <= PORT_DOWN || (!node->sw && port != pass->sm->fabric->self))
			continue;
		node_request_setup(node);
		if (port_owner(port)->end->hops >= SMP_MAX_HOPS)
			link_block(discovery, port, BLOCK_TOO_FAR);
		else if (probe_of(port)->tries >= PROBES_WHEN_CONTRADICTED)
			link_block(discovery, port, BLOCK_DUPLICATE_GUID);
		else
			probe(pass, port);
	}
	return node->scan->reads;
}
