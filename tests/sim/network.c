/* How packets cross the fabric: by directed route or by the tables, with delay and loss. */
#include "fields.h"

enum { HOPS_MAX = 255, DUPLICATE_WITHIN_US = 2000 };

static unsigned pkey_at(struct sim_port *port, unsigned index)
{
	if (index >= pkey_capacity(port))
		return 0;
	const uint8_t *block = sim_block(port, IB_ATTR_PKEY_TBL, index / PKEY_BLOCK_SIZE);

	return wire_get(block, WIRE_BYTES(index % PKEY_BLOCK_SIZE * 2, 2));
}

int find_pkey(struct sim_port *port, unsigned pkey, bool full)
{
	for (unsigned i = 0; (pkey & PKEY_BASE) && i < pkey_capacity(port); i++) {
		unsigned entry = pkey_at(port, i);

		if (!((entry ^ pkey) & PKEY_BASE) && (!full || entry & PKEY_FULL))
			return (int)i;
	}
	return -1;
}

struct packet *packet_new(struct sim_port *from, const struct mad_address *to, const uint8_t *mad,
			  size_t length)
{
	struct packet *packet = g_malloc(sizeof(*packet) + MAX(length, MAD_SIZE));
	bool smp = is_smp(mad);
	uint32_t qpn = to->qpn ?: 1;

	*packet = (struct packet){
		.from = from,
		.source = { .qpn = !smp,
			    .qkey = smp ? 0 : GSI_QKEY,
			    .sl = to->sl,
			    .has_grh = to->has_grh,
			    .lid = is_directed(mad) ?
					   LID_PERMISSIVE :
					   from->lid | (to->path_bits & ((1U << from->lmc) - 1)) },
		.dest_qpn = smp ? 0 : qpn,
		.dlid = to->lid,
		.pkey = smp ? 0 : pkey_at(from, to->pkey_index),
		.length = length,
	};
	if (to->has_grh) {
		wire_set(packet->source.gid, WIRE_BYTES(0, 8),
			 get64(from->info, IB_PORT_GID_PREFIX_F));
		wire_set(packet->source.gid, WIRE_BYTES(8, 8), from->guid);
	}
	packet->dest_guid = to->has_grh ? wire_get(to->gid, WIRE_BYTES(8, 8)) : 0;
	if (!smp && from->inner && from->inner->speaker) {
		const struct sim_vport *guest = from->inner->speaker;

		packet->source.lid = guest->state == PORT_ACTIVE ? sim_vport_lid(guest) : 0;
		packet->pkey =
			guest->state == PORT_ACTIVE ? sim_vport_pkey(guest, PKEY_DEFAULT) : 0;
		wire_set(packet->source.gid, WIRE_BYTES(8, 8), guest->guid);
	} else if (!smp && from->index0_waits) {
		packet->pkey = 0;
	}
	memcpy(packet->mad, mad, length);
	if (length < MAD_SIZE)
		memset(packet->mad + length, 0, MAD_SIZE - length);
	return packet;
}

/* Out along the initial path, recording the way back; or back. Gives the port of arrival. */
static struct sim_port *follow_path(struct packet *packet, unsigned *hops)
{
	uint8_t *out = packet->mad + SMP_INITIAL_PATH, *back = packet->mad + SMP_RETURN_PATH;
	bool returning = get(packet->mad, IB_DRSMP_DIRECTION_F);
	struct sim_port *at = packet->from;

	*hops = get(packet->mad, IB_DRSMP_HOPCNT_F);
	for (unsigned hop = 1; hop <= *hops; hop++) {
		unsigned exit = returning ? back[*hops + 1 - hop] : out[hop];
		struct sim_node *node = at->node;

		if (!is_switch(node) && (hop > 1 || exit != at->number))
			return NULL;
		if (exit > node->spec.port_count || !has_link(&node->ports[exit]))
			return NULL;
		at = node->ports[exit].peer;
		if (!returning)
			back[hop] = at->number;
	}
	put(packet->mad, IB_DRSMP_HOPPTR_F, returning ? 0 : *hops + 1);
	return at;
}

static bool filters(struct sim_port *port, enum MAD_FIELDS direction, unsigned pkey)
{
	return pkey && is_external(port) && get(port->info, direction) &&
	       find_pkey(port, pkey, !!(pkey & PKEY_FULL) == (direction == IB_PORT_PART_EN_INB_F)) <
		       0;
}

/* What follows the tables: a packet, or the test's question where one would go. */
struct traveller {
	unsigned lid;
	bool smp;      /* VL15 crosses any link that is up */
	unsigned pkey; /* 0 passes every filter and wakes no port */
};

static bool is_usable(const struct sim_port *port, const struct traveller *traveller)
{
	return is_base_port0(port) || port->state >= (traveller->smp ? PORT_INIT : PORT_ACTIVE);
}

static bool may_cross(struct sim_port *out, const struct traveller *traveller)
{
	if (traveller->smp)
		return has_link(out);
	return carries_data(out) && !filters(out, IB_PORT_PART_EN_OUTB_F, traveller->pkey) &&
	       !filters(out->peer, IB_PORT_PART_EN_INB_F, traveller->pkey);
}

/* An Armed port turns Active by itself with the first packet that is not an SMP. */
static void wake(struct sim_port *port)
{
	if (port->state != PORT_ARMED)
		return;
	port->state = PORT_ACTIVE;
	port->disturbed = true;
	host_rereads_all(port);
}

/* Gives the port of arrival. */
static struct sim_port *follow_tables(struct sim_port *from, const struct traveller *traveller,
				      unsigned *hops)
{
	struct sim_port *at = from;
	unsigned lid = traveller->lid;

	*hops = 0;
	if (!lid_is_unicast(from->lid) || !is_usable(from, traveller))
		return NULL;
	if (owns_lid(from, lid) || guest_has_lid(from, lid))
		return from;
	for (; *hops < HOPS_MAX && (!*hops || is_switch(at->node)); ++*hops) {
		unsigned exit = is_switch(at->node) ? sim_route(at->node, lid) : at->number;

		if (!exit)
			break;
		if (exit == NO_ROUTE)
			return NULL;
		struct sim_port *out = &at->node->ports[exit];

		if (!may_cross(out, traveller))
			return NULL;
		at = out->peer;
		if (traveller->pkey)
			wake(at);
	}
	if (*hops == HOPS_MAX || !(owns_lid(end_port(at), lid) || guest_has_lid(at, lid)) ||
	    !is_usable(end_port(at), traveller))
		return NULL;
	return at;
}

struct sim_port *sim_trace(struct sim_port *from, unsigned lid)
{
	unsigned hops;
	struct sim_port *at = follow_tables(from, &(struct traveller){ lid }, &hops);

	return at ? end_port(at) : NULL;
}

static bool guest_admits(const struct sim_vport *guest, unsigned pkey)
{
	unsigned held = sim_vport_pkey(guest, pkey);

	return pkey && held && (held | pkey) & PKEY_FULL;
}

bool sim_vport_reaches(const struct sim_vport *from, const struct sim_vport *to, unsigned pkey)
{
	struct traveller traveller = { sim_vport_lid(to), .pkey = sim_vport_pkey(from, pkey) };
	unsigned hops;

	return from->state == PORT_ACTIVE && to->state == PORT_ACTIVE &&
	       guest_admits(to, traveller.pkey) &&
	       follow_tables(from->port, &traveller, &hops) == to->port;
}

static bool find_way(struct packet *packet, unsigned *hops)
{
	struct traveller traveller = { packet->dlid, is_smp(packet->mad), packet->pkey };
	struct sim_port *at = is_directed(packet->mad) ?
				      follow_path(packet, hops) :
				      follow_tables(packet->from, &traveller, hops);

	if (!at || at->node->off)
		return false;
	packet->to = end_port(at);
	packet->in_port = at->number;
	packet->boots = at->node->boots;
	if (!is_directed(packet->mad))
		packet->source.path_bits = packet->dlid - packet->to->lid;
	if (is_smp(packet->mad))
		return true;
	/* An adapter tells its guests apart by the GRH, and drops what lacks one. */
	packet->to_guest = guest_named(packet->to, packet->dlid, packet->dest_guid);
	if (packet->to_guest || !owns_lid(packet->to, packet->dlid)) {
		packet->source.path_bits = 0;
		return packet->to_guest && guest_admits(packet->to_guest, packet->pkey);
	}

	int index = find_pkey(packet->to, packet->pkey, !(packet->pkey & PKEY_FULL));

	packet->source.pkey_index = index;
	return index >= 0;
}

static bool is_for_agent(const uint8_t *mad)
{
	return is_smp(mad) && !is_response(mad) &&
	       get(mad, IB_MAD_METHOD_F) != IB_MAD_METHOD_TRAP &&
	       get(mad, IB_MAD_ATTRID_F) != IB_ATTR_SMINFO;
}

static void log_packet(const struct packet *packet, const char *fate)
{
	const uint8_t *mad = packet->mad;
	const struct sim *sim = packet->from->node->sim;

	if (sim->inner->log_level > 1)
		sim_log(sim,
			"  %s -> %s: class %#x method %#x attribute %#x modifier %#x status %#x%s",
			packet->from->node->name, packet->to ? packet->to->node->name : "?",
			get(mad, IB_MAD_MGMTCLASS_F),
			get(mad, IB_MAD_METHOD_F) | is_response(mad) << 7,
			get(mad, IB_MAD_ATTRID_F), get(mad, IB_MAD_ATTRMOD_F),
			get(mad, IB_DRSMP_STATUS_F), fate);
}

static bool drop(struct packet *packet, const char *why)
{
	log_packet(packet, why);
	g_free(packet);
	return false;
}

static void serve(struct packet *packet, int (*agent)(struct packet *packet))
{
	int status = agent(packet);

	packet->to->node->sim->refusals += status > STATUS_BUSY;
	if (status == NO_REPLY)
		g_free(packet);
	else
		network_reply(packet, status);
}

static void arrive(void *arg)
{
	struct packet *packet = arg;
	struct sim_node *node = packet->to->node;
	struct sim *sim = node->sim;

	if (sim->tap && !sim->tap(sim->arg, packet->from, packet->to, packet->mad)) {
		sim->lost++;
		drop(packet, " dropped by the test");
		return;
	}
	if (node->silent || node->boots != packet->boots) {
		drop(packet, " unheard");
		return;
	}
	log_packet(packet, "");
	if (is_for_agent(packet->mad))
		serve(packet, agent_serve);
	else if (get(packet->mad, IB_MAD_MGMTCLASS_F) == IB_PERFORMANCE_CLASS &&
		 !is_response(packet->mad))
		serve(packet, counters_serve);
	else if (get(packet->mad, IB_MAD_MGMTCLASS_F) == IB_CC_CLASS && !is_response(packet->mad))
		serve(packet, congestion_serve);
	else if (get(packet->mad, IB_MAD_MGMTCLASS_F) == 0x0a && !is_response(packet->mad))
		serve(packet, firmware_serve);
	else
		kernel_receive(packet);
}

/* VL15 has no flow control: what finds the agent's buffers full is discarded. */
static bool wait_for_agent(struct sim_node *node, uint64_t *delay_us)
{
	struct sim *sim = node->sim;
	uint64_t service_us = node->service_us ?: sim->conditions.service_us;

	sim->shared_idle_at_us =
		MAX(sim->shared_idle_at_us, sim_now_us(sim)) + sim->conditions.shared_us;
	*delay_us += sim->shared_idle_at_us - sim_now_us(sim);

	uint64_t arrival_us = sim_now_us(sim) + *delay_us,
		 start_us = MAX(arrival_us, node->idle_at_us);

	if (start_us - arrival_us > (sim->conditions.vl15_buffers - 1) * service_us) {
		sim->vl15_drops++;
		return false;
	}
	node->idle_at_us = start_us + service_us;
	*delay_us = node->idle_at_us - sim_now_us(sim);
	return true;
}

static void arrive_after(struct packet *packet, uint64_t delay_us)
{
	packet->timer = (struct timer){ packet->from->node->sim->loop, arrive, packet,
					.heads_block = true };
	timer_start_us(&packet->timer, delay_us);
}

bool network_send(struct packet *packet)
{
	struct sim *sim = packet->from->node->sim;
	const struct sim_conditions *conditions = &sim->conditions;
	unsigned hops;

	packet->to = NULL;
	if (packet->from->node->off || !find_way(packet, &hops))
		return drop(packet, " has no way");
	if (hops && chance(sim, conditions->loss_percent)) {
		sim->lost++;
		return drop(packet, " lost");
	}
	unsigned hop_us =
		(is_directed(packet->mad) ? conditions->directed_hop_us : 0) ?: conditions->hop_us;
	uint64_t delay_us = 1 + hops * hop_us + packet->length / MAD_SIZE * conditions->hop_us;
	bool answers = is_response(packet->mad);

	if (is_for_agent(packet->mad) && !wait_for_agent(packet->to->node, &delay_us))
		return drop(packet, " overran VL15");
	if (hops && answers && is_smp(packet->mad) && chance(sim, conditions->late_percent))
		delay_us += sim_random(sim, conditions->late_ms * 1000);
	if ((answers || get(packet->mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_TRAP) &&
	    chance(sim, conditions->duplicate_percent))
		arrive_after(g_memdup2(packet, sizeof(*packet) + MAX(packet->length, MAD_SIZE)),
			     delay_us + sim_random(sim, DUPLICATE_WITHIN_US));
	arrive_after(packet, delay_us);
	return true;
}

void network_reply(struct packet *request, unsigned status)
{
	uint8_t *mad = request->mad;

	if (get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_SET)
		put(mad, IB_MAD_METHOD_F, IB_MAD_METHOD_GET);
	put(mad, IB_MAD_RESPONSE_F, 1);
	put(mad, IB_MAD_STATUS_F, status);
	if (is_directed(mad))
		put(mad, IB_DRSMP_DIRECTION_F, 1);
	if (request->to_guest)
		inner_of(request->to)->speaker = request->to_guest;
	network_send(packet_new(request->to, &request->source, mad, MAD_SIZE));
	if (request->to_guest)
		request->to->inner->speaker = NULL;
	g_free(request);
}

static bool in_group(struct sim_node *node, unsigned number, unsigned mlid)
{
	unsigned index = mlid - LID_MULTICAST_MIN;

	if (index >= node->spec.multicast_cap ||
	    (node->multicast_top && mlid > node->multicast_top))
		return false;
	const uint8_t *block = sim_block(node->ports, IB_ATTR_MULTICASTFORWTBL,
					 number / PORTS_PER_MASK << 28 | index / MFT_BLOCK_SIZE);

	return wire_get(block, WIRE_BYTES(index % MFT_BLOCK_SIZE * 2, 2)) >>
		       number % PORTS_PER_MASK &
	       1;
}

static bool pass_on(struct sim_port *in, unsigned mlid, GQueue *arrivals)
{
	/* Twice through one port means that the tree has a cycle. */
	if (in->multicasts++ && is_external(in))
		return false;
	if (!is_switch(in->node))
		return true;
	for_each_port (out, in->node) {
		if (out == in || !in_group(in->node, out->number, mlid))
			continue;
		if (!out->number)
			out->multicasts++;
		else if (carries_data(out))
			g_queue_push_tail(arrivals, out->peer);
	}
	return true;
}

bool sim_multicast(struct sim_port *from, unsigned mlid)
{
	g_auto(GQueue) arrivals = G_QUEUE_INIT;
	bool ends = true;

	for_each_node (node, from->node->sim->nodes)
		for_each_port (port, node)
			port->multicasts = 0;
	if (!from->number) {
		pass_on(from, mlid, &arrivals);
		from->multicasts = 0;
	} else if (carries_data(from)) {
		g_queue_push_tail(&arrivals, from->peer);
	}
	while (ends && arrivals.length)
		ends = pass_on(g_queue_pop_head(&arrivals), mlid, &arrivals);
	return ends;
}
