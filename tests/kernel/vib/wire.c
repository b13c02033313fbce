// SPDX-License-Identifier: MIT OR GPL-2.0
/* Forwarding. A packet makes its whole journey in one step of a worker. */
#include "vib.h"

#define MAX_HOPS 16

struct workqueue_struct *wire_worker;
bool wire_stopping;

static LIST_HEAD(waiting);
static void carry_all(struct work_struct *work);
static DECLARE_WORK(carrying, carry_all);

struct packet *packet_new(struct vnode *source, u32 size)
{
	struct packet *packet = kmalloc(sizeof(*packet) + size, GFP_ATOMIC);

	if (packet)
		*packet = (struct packet){ .source = source, .size = size };
	return packet;
}

void packet_send(struct packet *packet)
{
	const u8 *mad = packet->data;

	if (wire_stopping) {
		kfree(packet);
		return;
	}
	if (packet->qpn <= 1 && packet->size == MAD_BYTES)
		note(packet->source,
		     "%u>%u class %02x method %02x attr %04x mod %x status %04x tid %x%s",
		     packet->slid, packet->dlid, mad[MAD_CLASS], mad[MAD_METHOD],
		     get16(mad + MAD_ATTRIBUTE), get32(mad + MAD_MODIFIER), get16(mad + MAD_STATUS),
		     get32(mad + MAD_TID + 4),
		     mad[MAD_CLASS] == IB_MGMT_CLASS_SUBN_ADM &&
				     mad[RMPP_FLAGS] & IB_MGMT_RMPP_FLAG_ACTIVE ?
			     " rmpp" :
			     "");
	list_add_tail(&packet->link, &waiting);
	queue_work(wire_worker, &carrying);
}

void packet_drop(struct vnode *node, const struct packet *packet, enum tally why)
{
	node->tally[why]++;
	note(node, "%s from %s %u>%u qp %x pkey %04x", tally_names[why], packet->source->name,
	     packet->slid, packet->dlid, packet->qpn, packet->pkey);
}

static bool is_directed(const struct packet *packet)
{
	return packet->is_smp && packet->dlid == PERMISSIVE;
}

/* Inbound, a limited entry does not admit a packet that claims full membership. */
static bool enforcement_passes(const struct port *port, u16 pkey, bool inbound)
{
	if (!port->node->is_switch || !(port->info[PI_VLS_ENFORCE] & (inbound ? 8 : 4)))
		return true;
	for (int i = 0; i < SWITCH_PKEYS; i++)
		if (pkeys_match(pkey_at(port, i), inbound ? pkey ^ 0x8000 : pkey))
			return true;
	return false;
}

static void arrive(struct port *port, struct packet *packet, int hops);

static void leave_by(struct port *port, u8 in_port, struct packet *packet, int hops)
{
	static const u8 lanes[16] = { 1, 1, 2, 4, 8, 15 };
	u8 vl = port->sl2vl[in_port][packet->sl / 2] >> (packet->sl & 1 ? 0 : 4) & 15;
	enum tally why = TALLY_COUNT;

	if (port_state(port) < (packet->is_smp ? IB_PORT_INIT : IB_PORT_ACTIVE))
		why = T_drop_link;
	else if (packet->is_smp)
		;
	else if (packet->size > 128 << (port->info[PI_MTU_SMSL] >> 4))
		why = T_drop_mtu;
	else if (vl >= lanes[port->info[PI_VLS_ENFORCE] >> 4])
		why = T_drop_vl;
	else if (!enforcement_passes(port, packet->pkey, false))
		why = T_drop_pkey;
	if (why != TALLY_COUNT) {
		port->counters.sent_constraint += why == T_drop_pkey;
		port->counters.discards += why != T_drop_pkey;
		packet_drop(port->node, packet, why);
		return;
	}
	port->counters.sent++;
	port->counters.sent_words += packet->size / 4 + 8;
	arrive(port->peer, packet, hops + 1);
}

static void switch_answer(struct vnode *node, u8 in_port, const struct packet *request)
{
	struct port *end = end_port(node);
	struct packet *reply;

	if (request->size != MAD_BYTES || request->qpn != !request->is_smp)
		return packet_drop(node, request, T_drop_address);
	reply = packet_new(node, MAD_BYTES);
	if (!reply)
		return;
	memcpy(reply->data, request->data, MAD_BYTES);
	reply->is_smp = request->is_smp;
	reply->slid = request->dlid;
	reply->dlid = request->slid;
	reply->sl = request->sl;
	reply->source_qpn = request->qpn;
	reply->qpn = request->source_qpn;
	reply->qkey = request->qkey;
	for (int i = SWITCH_PKEYS; i--;)
		if (pkeys_match(pkey_at(end, i), request->pkey))
			reply->pkey = pkey_at(end, i);

	if (request->is_smp) {
		if (agent_smp(node, in_port, reply->data))
			return packet_send(reply);
	} else if (port_state(end) != IB_PORT_ACTIVE) {
		packet_drop(node, request, T_drop_link);
	} else if (!reply->pkey) {
		packet_drop(node, request, T_drop_pkey);
	} else if (request->qkey != IB_QP1_QKEY) {
		packet_drop(node, request, T_drop_qkey);
	} else if (agent_gmp(node, reply->data)) {
		return packet_send(reply);
	}
	kfree(reply);
}

/* Only routes that are directed from end to end. Port 0 is where the switch's own replies start. */
static void switch_direct(struct vnode *node, u8 in_port, struct packet *packet)
{
	struct ib_smp *smp = (void *)packet->data;
	uint out;

	if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE || !smp->hop_ptr ||
	    smp->hop_cnt >= IB_SMP_MAX_PATH_HOPS || smp->hop_ptr > smp->hop_cnt ||
	    smp->dr_slid != IB_LID_PERMISSIVE || smp->dr_dlid != IB_LID_PERMISSIVE)
		return packet_drop(node, packet, T_drop_address);
	if (smp->status & IB_SMP_DIRECTION) {
		smp->hop_ptr -= in_port != 0;
		out = smp->hop_ptr ? smp->return_path[smp->hop_ptr] : 0;
	} else {
		smp->return_path[smp->hop_ptr] = in_port;
		if (smp->hop_ptr == smp->hop_cnt)
			return switch_answer(node, in_port, packet);
		out = smp->initial_path[++smp->hop_ptr];
	}
	if (!out || out > node->last_port)
		return packet_drop(node, packet, T_drop_route);
	leave_by(&node->ports[out], in_port, packet, smp->hop_ptr);
}

static void switch_forward(struct vnode *node, u8 in_port, struct packet *packet, int hops)
{
	u16 dlid = packet->dlid, mft_top = get16(node->switch_info + SI_MFT_TOP);
	uint out;

	if (hops > MAX_HOPS)
		return packet_drop(node, packet, T_drop_loop);
	if (is_directed(packet))
		return switch_direct(node, in_port, packet);
	if (dlid >= FIRST_MLID) {
		if (dlid - FIRST_MLID >= MFT_SIZE || (mft_top && dlid > mft_top))
			return packet_drop(node, packet, T_drop_route);
		for (out = 1; out <= node->last_port; out++)
			if (out != in_port && node->mft[dlid - FIRST_MLID] & BIT_ULL(out))
				leave_by(&node->ports[out], in_port, packet, hops);
		return;
	}
	out = dlid && dlid <= get16(node->switch_info + SI_LFT_TOP) ? unicast_exit(node, packet) :
								      255;
	if (out > node->last_port || (out && out == in_port) || (!out && dlid != node_lid(node))) {
		node->ports[in_port].counters.relay_errors++;
		packet_drop(node, packet, T_drop_route);
	} else if (out) {
		leave_by(&node->ports[out], in_port, packet, hops);
	} else {
		switch_answer(node, in_port, packet);
	}
}

static void arrive(struct port *port, struct packet *packet, int hops)
{
	struct vnode *node = port->node;

	/* The first data packet makes an Armed port Active. */
	if (!packet->is_smp && port_state(port) == IB_PORT_ARMED)
		link_set_state(port, IB_PORT_ACTIVE);
	if (!packet->is_smp && port_state(port) != IB_PORT_ACTIVE)
		return packet_drop(node, packet, T_drop_link);
	port->counters.received++;
	port->counters.received_words += packet->size / 4 + 8;
	if (!packet->is_smp && !enforcement_passes(port, packet->pkey, true)) {
		port->counters.received_constraint++;
		packet_drop(node, packet, T_drop_pkey);
	} else if (node->is_switch) {
		switch_forward(node, port->number, packet, hops);
	} else {
		functions_receive(node, packet);
	}
}

static void carry(struct packet *packet)
{
	struct vnode *node = packet->source->adapter ?: packet->source;
	struct port *end = end_port(node);
	bool to_self =
		packet->dlid < FIRST_MLID && ((packet->dlid & ~lmc_mask(node)) == node_lid(node) ||
					      functions_own_lid(node, packet->dlid));

	if (packet->qpn <= 1 && !to_self && get_random_u32_below(100) < mad_loss_percent)
		return packet_drop(node, packet, T_drop_random);
	if (node->is_switch)
		return switch_forward(node, 0, packet, 0);
	if (!packet->is_smp && (port_state(end) != IB_PORT_ACTIVE ||
				port_state(end_port(packet->source)) != IB_PORT_ACTIVE))
		return packet_drop(node, packet, T_drop_link);
	if (to_self || (!packet->is_smp && packet->dlid >= FIRST_MLID))
		functions_receive(node, packet);
	if (!to_self)
		leave_by(end, 0, packet, 0);
}

static void carry_all(struct work_struct *work)
{
	struct packet *packet;

	do {
		local_bh_disable(); /* so that IPoIB's polling starts on the way out */
		scoped_guard (spinlock_irqsave, &fabric_lock) {
			packet = list_first_entry_or_null(&waiting, struct packet, link);
			if (packet) {
				list_del(&packet->link);
				carry(packet);
			}
		}
		local_bh_enable();
		kfree(packet);
		cond_resched();
	} while (packet);
}

int wire_start(void)
{
	wire_worker = alloc_ordered_workqueue("vib", WQ_HIGHPRI | WQ_MEM_RECLAIM);
	return wire_worker ? 0 : -ENOMEM;
}

void wire_stop(void)
{
	scoped_guard (spinlock_irqsave, &fabric_lock)
		wire_stopping = true;
	links_stop();
	if (wire_worker)
		destroy_workqueue(wire_worker);
}
