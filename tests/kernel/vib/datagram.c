// SPDX-License-Identifier: MIT OR GPL-2.0
/* An adapter sends and receives datagrams, and checks their keys and addresses. */
#include "adapter.h"

enum { SA_PATH_RECORD = 0x35, SA_MEMBER_RECORD = 0x38, SA_DELETE = 0x15 };

/* Sending */

static void tally_sa_request(struct vnode *node, const struct packet *packet)
{
	const u8 *mad = packet->data;
	u16 id = get16(mad + MAD_ATTRIBUTE);

	if (mad[MAD_CLASS] != IB_MGMT_CLASS_SUBN_ADM || mad[MAD_METHOD] & IB_MGMT_METHOD_RESP ||
	    mad[RMPP_FLAGS] & IB_MGMT_RMPP_FLAG_ACTIVE)
		return;
	node->sa_lid = packet->dlid;
	node->tally[T_path_queries] += id == SA_PATH_RECORD;
	node->tally[T_joins] += id == SA_MEMBER_RECORD && mad[MAD_METHOD] == IB_MGMT_METHOD_SET;
	node->tally[T_leaves] += id == SA_MEMBER_RECORD && mad[MAD_METHOD] == SA_DELETE;
	if (id == SA_MEMBER_RECORD)
		note(node, "group %pI6c state %x", mad + IB_MGMT_SA_HDR,
		     mad[IB_MGMT_SA_HDR + 48] & 15);
}

static int send_one(struct qp *qp, const struct ib_ud_wr *wr)
{
	struct vnode *node = node_of(qp->ib.device);
	struct ah *ah = ours(ah, wr->ah);
	uint index = qp->ib.qp_type == IB_QPT_GSI ? wr->pkey_index : qp->pkey_index;
	struct packet *packet;
	u32 size = 0;

	for (int i = 0; i < wr->wr.num_sge; i++)
		size += wr->wr.sg_list[i].length;
	if (wr->wr.opcode != IB_WR_SEND || size > 4096 || index >= HOST_PKEYS ||
	    (qp->ib.qp_num <= 1 && size != MAD_BYTES))
		return -EINVAL;
	packet = packet_new(node, size);
	if (!packet)
		return -ENOMEM;
	size = 0;
	for (const struct ib_sge *part = wr->wr.sg_list; part < wr->wr.sg_list + wr->wr.num_sge;
	     part++) {
		memcpy(packet->data + size, ib_virt_dma_to_ptr(part->addr), part->length);
		size += part->length;
	}
	packet->is_smp = qp->ib.qp_type == IB_QPT_SMI;
	packet->dlid = ah->dlid;
	packet->slid = ah->dlid == PERMISSIVE ? PERMISSIVE :
						node_lid(node) | (ah->path_bits & lmc_mask(node));
	packet->sl = ah->sl & 15;
	packet->pkey = pkey_at(end_port(node), index);
	packet->source_qpn = qp->ib.qp_num;
	packet->qpn = wr->remote_qpn;
	packet->qkey = wr->remote_qkey & BIT(31) ? qp->qkey : wr->remote_qkey;
	packet->no_echo = qp->no_echo;
	packet->has_grh = ah->has_grh;
	packet->grh = ah->grh;
	packet->grh.paylen = cpu_to_be16(size + 24);
	if (qp->ib.qp_type == IB_QPT_GSI)
		tally_sa_request(node, packet);
	packet_send(packet);
	return 0;
}

int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct qp *qp = ours(qp, ib);

	guard(spinlock_irqsave)(&fabric_lock);
	for (; wr; wr = wr->next) {
		struct ib_wc wc = { .wr_id = wr->wr_id, .qp = ib, .opcode = IB_WC_SEND };
		int error = 0;

		if (qp->state == IB_QPS_ERR)
			wc.status = IB_WC_WR_FLUSH_ERR;
		else
			error = qp->state == IB_QPS_RTS ? send_one(qp, ud_wr(wr)) : -EINVAL;
		if (error) {
			*bad = wr;
			return error;
		}
		if (wc.status || qp->signal_all || wr->send_flags & IB_SEND_SIGNALED)
			complete_on(ib->send_cq, &wc);
	}
	return 0;
}

/* Receiving */

int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct qp *qp = ours(qp, ib);

	guard(spinlock_irqsave)(&fabric_lock);
	for (; wr; wr = wr->next) {
		if (qp->count == qp->capacity || wr->num_sge != 1) {
			*bad = wr;
			return -ENOMEM;
		}
		qp->ring[(qp->first + qp->count++) % qp->capacity] =
			(struct buffer){ wr->wr_id, wr->sg_list->addr, wr->sg_list->length };
	}
	if (qp->state == IB_QPS_ERR)
		flush_buffers(qp);
	return 0;
}

/* QP1 takes any key of the port, and another QP only its own. */
static int accepting_index(struct port *port, const struct qp *qp, u16 pkey)
{
	if (qp->ib.qp_type == IB_QPT_UD)
		return pkeys_match(pkey_at(port, qp->pkey_index), pkey) ? qp->pkey_index : -1;
	for (int i = 0; i < HOST_PKEYS; i++)
		if (pkeys_match(pkey_at(port, i), pkey))
			return i;
	return -1;
}

static void violation(struct vnode *node, const struct packet *packet, int field, enum tally why)
{
	u8 *counter = end_port(node)->info + field;

	put16(counter, min(get16(counter) + 1, 65535));
	packet_drop(node, packet, why);
}

static void deliver(struct vnode *node, struct qp *qp, const struct packet *packet)
{
	int index = packet->is_smp ? 0 : accepting_index(end_port(node), qp, packet->pkey);
	const u8 *mad = packet->data;
	struct buffer buffer;
	struct ib_wc wc;

	if (index < 0)
		return violation(node, packet, PI_PKEY_BAD, T_drop_pkey);
	if (!packet->is_smp && packet->qkey != qp->qkey)
		return violation(node, packet, PI_QKEY_BAD, T_drop_qkey);
	if (!qp->count || (qp->state != IB_QPS_RTR && qp->state != IB_QPS_RTS))
		return packet_drop(node, packet, T_drop_no_buffer);
	if (qp->ib.qp_num == 1 && packet->size == MAD_BYTES &&
	    mad[MAD_CLASS] == IB_MGMT_CLASS_SUBN_ADM) {
		node->tally[T_rmpp_segments] += mad[RMPP_FLAGS] & IB_MGMT_RMPP_FLAG_ACTIVE &&
						mad[RMPP_TYPE] == IB_MGMT_RMPP_TYPE_DATA;
		node->tally[T_sa_refusals] +=
			mad[MAD_METHOD] & IB_MGMT_METHOD_RESP && get16(mad + MAD_STATUS);
	}
	buffer = take_buffer(qp);
	wc = (struct ib_wc){
		.wr_id = buffer.id,
		.qp = &qp->ib,
		.opcode = IB_WC_RECV,
		.port_num = 1,
		.byte_len = GRH_BYTES + packet->size,
		.wc_flags = packet->has_grh ? IB_WC_GRH : 0,
		.src_qp = packet->source_qpn,
		.slid = packet->slid,
		.sl = packet->sl,
		.pkey_index = index,
		.dlid_path_bits = packet->dlid < FIRST_MLID ? packet->dlid & lmc_mask(node) : 0,
	};
	if (wc.byte_len > buffer.size) {
		wc.status = IB_WC_LOC_LEN_ERR;
	} else {
		memcpy(ib_virt_dma_to_ptr(buffer.address), &packet->grh, GRH_BYTES);
		memcpy(ib_virt_dma_to_ptr(buffer.address + GRH_BYTES), packet->data, packet->size);
	}
	complete_on(qp->ib.recv_cq, &wc);
}

static bool has_guid(struct vnode *node, const u8 *guid)
{
	for (int i = 0; i < GUIDS; i++)
		if (get64(guid) && !memcmp(node->guids + 8 * i, guid, 8))
			return true;
	return get64(guid) == 0x0200000000000002; /* the SA's well-known GUID */
}

void adapter_receive(struct vnode *node, const struct packet *packet)
{
	bool directed = packet->is_smp && packet->dlid == PERMISSIVE;
	struct qp *qp;

	if (!packet->is_smp && packet->dlid >= FIRST_MLID) {
		if (!packet->has_grh || packet->qpn != MULTICAST_QPN)
			return packet_drop(node, packet, T_drop_address);
		list_for_each_entry (qp, &node->qps, link)
			if (find_group(qp, &packet->grh.dgid) >= 0 &&
			    !(packet->no_echo && packet->source == node &&
			      packet->source_qpn == qp->ib.qp_num))
				deliver(node, qp, packet);
		return;
	}
	if ((directed || (packet->dlid & ~lmc_mask(node)) == node_lid(node)) &&
	    (!packet->has_grh || has_guid(node, packet->grh.dgid.raw + 8)) &&
	    packet->is_smp == !packet->qpn)
		list_for_each_entry (qp, &node->qps, link)
			if (qp->ib.qp_num == packet->qpn)
				return deliver(node, qp, packet);
	packet_drop(node, packet, T_drop_address);
}
