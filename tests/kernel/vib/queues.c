// SPDX-License-Identifier: MIT OR GPL-2.0
/* An adapter's completion queues and queue pairs. */
#include "adapter.h"

/* Completions. The kernel's handlers only schedule work, so they may run under the lock. */

void complete_on(struct ib_cq *ib, const struct ib_wc *wc)
{
	struct cq *cq = ours(cq, ib);

	if (WARN_ONCE(cq->count == ib->cqe, "vib: a completion queue overflowed"))
		return;
	cq->ring[(cq->first + cq->count++) % ib->cqe] = *wc;
	if (cq->armed) {
		cq->armed = false;
		ib->comp_handler(ib, ib->cq_context);
	}
}

static void forget_completions(struct ib_cq *ib, struct ib_qp *qp)
{
	struct cq *cq = ours(cq, ib);
	uint kept = 0;

	for (uint i = 0; i < cq->count; i++)
		if (cq->ring[(cq->first + i) % ib->cqe].qp != qp)
			cq->ring[(cq->first + kept++) % ib->cqe] =
				cq->ring[(cq->first + i) % ib->cqe];
	cq->count = kept;
}

int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
	      struct uverbs_attr_bundle *bundle)
{
	ib->cqe = attr->cqe;
	ours(cq, ib)->ring = kvmalloc_array(attr->cqe, sizeof(struct ib_wc), GFP_KERNEL);
	return ours(cq, ib)->ring ? 0 : -ENOMEM;
}

int destroy_cq(struct ib_cq *ib, struct ib_udata *user)
{
	kvfree(ours(cq, ib)->ring);
	return 0;
}

int poll_cq(struct ib_cq *ib, int room, struct ib_wc *out)
{
	struct cq *cq = ours(cq, ib);
	int taken;

	guard(spinlock_irqsave)(&fabric_lock);
	for (taken = 0; taken < room && cq->count; taken++, cq->count--) {
		out[taken] = cq->ring[cq->first];
		cq->first = (cq->first + 1) % ib->cqe;
	}
	return taken;
}

/* As on mlx5, arming a queue that is not empty interrupts at once. */
int arm_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct cq *cq = ours(cq, ib);

	guard(spinlock_irqsave)(&fabric_lock);
	cq->armed = !cq->count;
	if (cq->count)
		ib->comp_handler(ib, ib->cq_context);
	return 0;
}

/* Queue pairs */

struct buffer take_buffer(struct qp *qp)
{
	struct buffer buffer = qp->ring[qp->first];

	qp->first = (qp->first + 1) % qp->capacity;
	qp->count--;
	return buffer;
}

void flush_buffers(struct qp *qp)
{
	while (qp->count)
		complete_on(qp->ib.recv_cq, &(struct ib_wc){ .wr_id = take_buffer(qp).id,
							     .qp = &qp->ib,
							     .opcode = IB_WC_RECV,
							     .status = IB_WC_WR_FLUSH_ERR });
}

static void reset_qp(struct qp *qp)
{
	qp->count = 0;
	forget_completions(qp->ib.send_cq, &qp->ib);
	forget_completions(qp->ib.recv_cq, &qp->ib);
}

int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *user)
{
	struct vnode *node = node_of(ib->device);
	struct qp *qp = ours(qp, ib);

	if (attr->qp_type != IB_QPT_SMI && attr->qp_type != IB_QPT_GSI &&
	    attr->qp_type != IB_QPT_UD)
		return -EOPNOTSUPP;
	qp->capacity = attr->cap.max_recv_wr ?: 1;
	qp->ring = kvmalloc_array(qp->capacity, sizeof(*qp->ring), GFP_KERNEL);
	if (!qp->ring)
		return -ENOMEM;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->no_echo = attr->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	guard(spinlock_irqsave)(&fabric_lock);
	ib->qp_num =
		attr->qp_type == IB_QPT_UD ? 0x100 + node->last_qpn++ : attr->qp_type == IB_QPT_GSI;
	list_add_tail(&qp->link, &node->qps);
	return 0;
}

int destroy_qp(struct ib_qp *ib, struct ib_udata *user)
{
	struct qp *qp = ours(qp, ib);

	scoped_guard (spinlock_irqsave, &fabric_lock) {
		list_del(&qp->link);
		reset_qp(qp);
	}
	kvfree(qp->ring);
	return 0;
}

int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *user)
{
	struct qp *qp = ours(qp, ib);
	enum ib_qp_state state;

	guard(spinlock_irqsave)(&fabric_lock);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	if (!ib_modify_qp_is_ok(qp->state, state, ib->qp_type, mask) ||
	    (mask & IB_QP_PKEY_INDEX && attr->pkey_index >= HOST_PKEYS))
		return -EINVAL;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	qp->state = state;
	if (state == IB_QPS_ERR)
		flush_buffers(qp);
	if (state == IB_QPS_RESET)
		reset_qp(qp);
	return 0;
}

int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	struct qp *qp = ours(qp, ib);

	*attr = (struct ib_qp_attr){ .qp_state = qp->state,
				     .cur_qp_state = qp->state,
				     .port_num = 1,
				     .qkey = qp->qkey,
				     .pkey_index = qp->pkey_index };
	return 0;
}

int find_group(const struct qp *qp, const union ib_gid *mgid)
{
	for (int i = 0; i < qp->group_count; i++)
		if (!memcmp(&qp->groups[i], mgid, sizeof(*mgid)))
			return i;
	return -1;
}

int attach_group(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct qp *qp = ours(qp, ib);

	guard(spinlock_irqsave)(&fabric_lock);
	if (qp->group_count == MAX_GROUPS)
		return -ENOMEM;
	if (find_group(qp, mgid) < 0)
		qp->groups[qp->group_count++] = *mgid;
	return 0;
}

int detach_group(struct ib_qp *ib, union ib_gid *mgid, u16 mlid)
{
	struct qp *qp = ours(qp, ib);
	int at;

	guard(spinlock_irqsave)(&fabric_lock);
	at = find_group(qp, mgid);
	if (at >= 0)
		qp->groups[at] = qp->groups[--qp->group_count];
	return 0;
}
