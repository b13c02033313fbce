/* Reads one node, in stages: who it is, whether a port changed, its ports, its new links. */
#include <string.h>

#include "discovery/private.h"

/* Failures in a row, the first being the quick try, after which we give up a link and a node. */
enum { FAILURES_PER_LINK = 3, FAILURES_PER_NODE = 5 };
enum { VENDOR_MELLANOX = 0x0002c9, BASE_SPEED_QDR = 4 };

void read_send(struct pass *pass, struct port *port, struct smp_request *request,
	       pass_reply_fn *then)
{
	request->method = request->method ?: METHOD_GET;
	port->node->scan->reads++;
	pass_send(pass, port, request, then);
}

static void get(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
		pass_reply_fn *then)
{
	read_send(pass, port, &(struct smp_request){ .attribute = attribute, .modifier = modifier },
		  then);
}

/* The node may be gone, or a cable on the way to it: ask all who could know. */
static void doubt_the_way(struct discovery *discovery, struct port *end)
{
	for (struct port *hop = port_upstream(end); hop; hop = port_upstream(port_owner(hop)))
		discover_near_fault(discovery, hop);
	if (end->node->sw)
		for_each_port (port, end->node)
			if (port_is_trunk(port))
				discover_near_fault(discovery, port->peer);
}

/* Its NodeInfo may be all that a node answers, so no later probe would report this. */
static void block_way_in(struct discovery *discovery, struct port *upstream, enum port_block why)
{
	struct node *node = upstream->peer->node;

	link_block(discovery, upstream, why);
	for_each_port (port, node)
		if (port->peer)
			return;
	node->read_failures = 0;
	discovery_report_block(discovery, upstream);
}

static void give_up_for_now(struct pass *pass, struct port *port, enum port_block why)
{
	struct discovery *discovery = pass->arg;
	struct port *end = port_owner(port), *upstream = port_upstream(end);
	struct node *node = port->node;

	if (node->scan->next_pass)
		return;
	node->scan->next_pass = true;
	smp_flush(pass->sm->mad, &node->queue);
	if (++node->read_failures >= FAILURES_PER_NODE) {
		node->read_failures = 0;
		node->scan->checks &= CHECK_QUEUED;
		discovery_leave_out(discovery, node, why);
		return;
	}
	if (node->read_failures == FAILURES_PER_LINK && upstream && upstream->peer)
		block_way_in(discovery, upstream, why);
	else
		doubt_the_way(discovery, end);
	discover_node(discovery, node, CHECK_IDENTITY);
}

/* True if there is data. Otherwise `check` is to be done again. */
static bool answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply, unsigned check)
{
	if (reply->outcome == MAD_OK)
		return true;
	discover_node(pass->arg, port->node, check);
	if (reply->outcome == MAD_CANCELLED)
		port->node->scan->next_pass = true;
	else if (request->method == METHOD_SET)
		give_up_for_now(pass, port, BLOCK_REFUSES);
	else
		give_up_for_now(pass, port,
				reply->outcome == MAD_SILENT ? BLOCK_SILENT : BLOCK_MALFORMED);
	return false;
}

static void got_identity(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	struct discovery *discovery = pass->arg;
	struct node *node = port->node;

	if (answered(pass, port, request, reply, CHECK_IDENTITY)) {
		discovery->was_too_quick |= node->read_failures > 0;
		if (wire_get(reply->data, NI_NODE_GUID) == node->guid) {
			wire_set(node->info, NI_SYSTEM_GUID, wire_get(reply->data, NI_SYSTEM_GUID));
		} else {
			for (struct port *hop = port_upstream(port); hop;
			     hop = port_upstream(port_owner(hop)))
				hop->peer_known = false;
			give_up_for_now(pass, port, BLOCK_MALFORMED);
		}
	}
	read_ended(pass, node);
}

static void got_description(struct pass *pass, struct port *port, const struct smp_request *request,
			    const struct smp_reply *reply)
{
	if (reply->outcome != MAD_REFUSED &&
	    answered(pass, port, request, reply, CHECK_DESCRIPTION)) {
		memcpy(port->node->description, reply->data, NODE_DESCRIPTION_SIZE);
		sm_name_node(pass->sm, port->node);
	}
	read_ended(pass, port->node);
}

/* Without the right to write, PortStateChange stays set, and every port is read. */
static void note_change(const struct sm *sm, struct node *node)
{
	for_each_port (port, node)
		port->stale |= port_state(port) == PORT_INIT || !mad_engine_may_write(sm->mad);
	node->scan->checks |= CHECK_CLEAR | CHECK_STALE;
}

static void got_switch(struct pass *pass, struct port *port, const struct smp_request *request,
		       const struct smp_reply *reply)
{
	struct node *node = port->node;
	struct switch_state *sw = node->sw;

	if (answered(pass, port, request, reply, CHECK_SWITCH)) {
		unsigned top = wire_get(sw->info, SI_LINEAR_TOP);
		unsigned multicast_top = wire_get(sw->info, SI_MULTICAST_TOP);

		memcpy(sw->info, reply->data, SWITCH_INFO_SIZE);
		if (!sw->info_stale && top <= LID_UNICAST_MAX &&
		    top != wire_get(sw->info, SI_LINEAR_TOP))
			node_forget(node); /* it restarted, or another manager wrote to it */
		sw->info_stale = false;
		if (sw->mft) /* a Set of this may be on its way */
			wire_set(sw->info, SI_MULTICAST_TOP, multicast_top);
		if (wire_get(sw->info, SI_PORT_STATE_CHANGE))
			note_change(pass->sm, node);
	}
	read_ended(pass, node);
}

/* Ports are read after the bit is cleared, so that no change falls between the two. */
static void cleared(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	if (answered(pass, port, request, reply, CHECK_CLEAR)) {
		wire_set(port->node->sw->info, SI_PORT_STATE_CHANGE, 0);
		port->node->scan->checks |= CHECK_STALE;
		port_states_read(pass, port->node);
	}
	read_ended(pass, port->node);
}

static void clear_change(struct pass *pass, struct port *port)
{
	struct smp_request request = { .method = METHOD_SET, .attribute = ATTR_SWITCH_INFO };

	switch_settings(port->node, request.data);
	wire_set(request.data, SI_PORT_STATE_CHANGE, 1);
	read_send(pass, port, &request, cleared);
}

static void got_fdr10(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	bool fdr10 = reply->outcome == MAD_OK && wire_get(reply->data, MLNX_FDR10_ACTIVE);

	port_set_fdr10(pass->sm->fabric, port, fdr10);
	read_ended(pass, port->node);
}

/* FDR10 reads as QDR. Only Mellanox devices of its time know the attribute that tells. */
static bool may_run_fdr10(const struct port *port)
{
	unsigned device = wire_get(port->node->info, NI_DEVICE_ID);
	bool knows = (device >= 0x1003 && device <= 0x101b) ||
		     (device >= 0xc738 && device <= 0xc73b) || device == 0xcb20 ||
		     device == 0xcf08 || device == 0xd2f0;

	return knows && wire_get(port->node->info, NI_VENDOR_ID) == VENDOR_MELLANOX &&
	       port->number && port_state(port) != PORT_DOWN &&
	       wire_get(port->info, PI_SPEED_ACTIVE) == BASE_SPEED_QDR &&
	       port_mode(port).speed <= SPEED_FDR10;
}

/* Returns whether the link has just come back. */
static bool follow_own_link(struct discovery *discovery, struct port *port)
{
	bool down = port_state(port) == PORT_DOWN;

	if (down == discovery->own_link_down)
		return false;
	discovery->own_link_down = down;
	if (!down)
		discovery_request_all(discovery, CHECK_ALL);
	discovery->passes = 0;
	sm_notify(discovery->sm, own_link_changed, !down);
	return !down;
}

static void follow_link(struct discovery *discovery, struct port *port, enum port_state before,
			struct link_mode mode_before)
{
	enum port_state state = port_state(port);
	bool retrained = state == PORT_INIT && before > PORT_INIT;

	/* An observer may find it Active again, and can then tell only by its width or speed. */
	if (discovery->sm->config->observe && state > PORT_DOWN && before > PORT_DOWN)
		retrained |= port_mode(port).width != mode_before.width ||
			     port_mode(port).speed != mode_before.speed;

	if (port == discovery->sm->fabric->self) {
		retrained |= follow_own_link(discovery, port);
		if (discovery->own_link_down)
			return;
	}
	if (state == PORT_DOWN || retrained) {
		bool led_to_switch = port->peer && port->peer->node->sw;

		link_lost(discovery, port);
		probe_of(port)->retrained = retrained && led_to_switch;
	}
}

static void learn_port(struct discovery *discovery, struct port *port, const uint8_t *info)
{
	enum port_state before = port_state(port);
	struct link_mode mode_before = port_mode(port);
	struct node *node = port->node;

	if (!port->number && port->known && wire_get(info, PI_LID) != wire_get(port->info, PI_LID))
		node_forget(node); /* a switch that lost its LID has restarted */
	if (port->end && wire_get(info, PI_M_KEY))
		port->end->m_key = wire_get(info, PI_M_KEY);
	if (port->end && port_address_differs(port, info)) {
		port->accepted = 0;
		node_request_setup(node);
	}
	port_update(discovery->sm->fabric, port, info);
	if (port_state(port) != before) {
		node->scan->change_found = true;
		node_request_setup(node);
	}
	if (port->number)
		follow_link(discovery, port, before, mode_before);
}

static void got_port(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	if (reply->outcome == MAD_REFUSED && request->modifier & PORT_INFO_EXTENDED_SPEEDS) {
		get(pass, port, ATTR_PORT_INFO, port->number, got_port);
	} else if (reply->outcome == MAD_REFUSED && !port->end) {
		wire_set(port->info, PI_STATE, PORT_DOWN);
		link_lost(pass->arg, port);
	} else if (answered(pass, port, request, reply, CHECK_STALE)) {
		learn_port(pass->arg, port, reply->data);
		if (may_run_fdr10(port))
			get(pass, port, ATTR_MLNX_EXT_PORT_INFO, port->number, got_fdr10);
		else
			port_set_fdr10(pass->sm->fabric, port, false);
	} else {
		port->stale = true;
	}
	read_ended(pass, port->node);
}

static void read_port(struct pass *pass, struct port *port)
{
	/* Nearly all devices have extended speeds; an older one refuses and is asked again. */
	bool unknown = !port_owner(port)->known && !port->node->read_failures;

	port->stale = false;
	get(pass, port, ATTR_PORT_INFO,
	    port_modifier(port) | (unknown ? PORT_INFO_EXTENDED_SPEEDS : 0), got_port);
}

static bool read_ports(struct pass *pass, struct node *node)
{
	node->scan->checks &= ~CHECK_STALE;
	for_each_port (port, node)
		if (port->stale && port_reachable(port))
			read_port(pass, port);
	return node->scan->reads || (port_states_misled(node) && read_ports(pass, node));
}

static bool take(struct node *node, unsigned check)
{
	bool due = node->scan->checks & check;

	node->scan->checks &= ~check;
	return due;
}

void read_node(struct pass *pass, struct node *node)
{
	struct port *port = way_in(pass->sm->fabric, node);

	if (!port || node->scan->next_pass)
		return;
	if (take(node, CHECK_IDENTITY)) {
		struct smp_request request = { .attribute = ATTR_NODE_INFO };

		if (!node->read_failures)
			try_quickly(pass->arg, &request, 1);
		read_send(pass, port, &request, got_identity);
		return;
	}
	if (take(node, CHECK_DESCRIPTION))
		get(pass, port, ATTR_NODE_DESCRIPTION, 0, got_description);
	if (node->sw && !port->known) /* it shows the capabilities, and perhaps the M_Key */
		read_port(pass, port);
	else if (take(node, CHECK_SWITCH))
		get(pass, port, ATTR_SWITCH_INFO, 0, got_switch);
	else if (take(node, CHECK_CLEAR) && mad_engine_may_write(pass->sm->mad))
		clear_change(pass, port);
	else if (!read_ports(pass, node) && !probe_links(pass, node))
		node->read_failures = 0;
}

void read_ended(struct pass *pass, struct node *node)
{
	if (--node->scan->reads)
		return;
	if (node->scan->next_pass && node->scan->checks)
		discover_node(pass->arg, node, 0);
	read_node(pass, node);
}
