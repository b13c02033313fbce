// SPDX-License-Identifier: MIT OR GPL-2.0
/* An adapter's device and port: what they report, their events and their registration. */
#include <linux/module.h>
#include <rdma/ib_cache.h>

#include "adapter.h"

void adapter_event(struct vnode *node, enum ib_event_type type)
{
	struct ib_event event = { .device = node->device, .element.port_num = 1, .event = type };

	if (!node->device)
		return;
	node->tally[type == IB_EVENT_PORT_ACTIVE ? T_port_active :
		    type == IB_EVENT_PORT_ERR	 ? T_port_err :
		    type == IB_EVENT_LID_CHANGE	 ? T_lid_change :
		    type == IB_EVENT_PKEY_CHANGE ? T_pkey_change :
		    type == IB_EVENT_GID_CHANGE	 ? T_gid_change :
						   T_reregister]++;
	note(node, "event: %s", ib_event_msg(type));
	ib_dispatch_event(&event);
}

/* The firmware gets the same MADs as mlx5's does; the rest go on to the kernel's agents. */
static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	u8 class = in->mad_hdr.mgmt_class, method = in->mad_hdr.method;
	bool is_smp = class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		      class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	bool asks = method == IB_MGMT_METHOD_GET || method == IB_MGMT_METHOD_SET;
	bool reply;

	if (method == IB_MGMT_METHOD_TRAP && wc && !wc->slid)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if (is_smp ? (!asks && method != IB_MGMT_METHOD_TRAP_REPRESS) ||
			     in->mad_hdr.attr_id == IB_SMP_ATTR_SM_INFO :
		     !asks || (class != IB_MGMT_CLASS_PERF_MGMT && class != 0x09 && class != 0x0a &&
			       class != IB_MGMT_CLASS_CONG_MGMT))
		return IB_MAD_RESULT_SUCCESS;
	memcpy(out, in, MAD_BYTES);
	guard(spinlock_irqsave)(&fabric_lock);
	reply = is_smp ? agent_smp(node_of(device), 1, (u8 *)out) :
			 agent_gmp(node_of(device), (u8 *)out);
	return IB_MAD_RESULT_SUCCESS | (reply ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *user)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = device->node_guid,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = HOST_DEVICE_ID,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_BLOCK_MULTICAST_LOOPBACK,
		.max_qp = 1024,
		.max_qp_wr = 8192,
		.max_send_sge = MAX_SGE,
		.max_recv_sge = MAX_SGE,
		.max_cq = 1024,
		.max_cqe = 1 << 20,
		.max_pd = 1024,
		.max_ah = INT_MAX,
		.max_mcast_grp = MAX_GROUPS,
		.max_mcast_qp_attach = 64,
		.max_pkeys = HOST_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	struct port *port = end_port(node_of(device));
	const u8 *info = port->info;

	guard(spinlock_irqsave)(&fabric_lock);
	*attr = (struct ib_port_attr){
		.state = port_state(port),
		.phys_state = info[PI_PHYS_DOWN] >> 4,
		.lid = get16(info + PI_LID),
		.lmc = info[PI_PROTECT_LMC] & 7,
		.sm_lid = get16(info + PI_SM_LID),
		.sm_sl = info[PI_MTU_SMSL] & 15,
		.max_mtu = IB_MTU_4096,
		.active_mtu = info[PI_MTU_SMSL] >> 4,
		.gid_tbl_len = GUIDS,
		.pkey_tbl_len = HOST_PKEYS,
		.max_msg_sz = 1 << 30,
		.port_cap_flags = get32(info + PI_CAPS),
		.max_vl_num = info[PI_VLCAP] >> 4,
		.bad_pkey_cntr = get16(info + PI_PKEY_BAD),
		.qkey_viol_cntr = get16(info + PI_QKEY_BAD),
		.subnet_timeout = info[PI_REREG_TIMEOUT] & 31,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_EDR,
	};
	return 0;
}

static int modify_port(struct ib_device *device, u32 number, int mask,
		       struct ib_port_modify *change)
{
	struct vnode *node = node_of(device);
	u8 *field = end_port(node)->info + PI_CAPS;
	u32 caps;

	guard(spinlock_irqsave)(&fabric_lock);
	caps = (get32(field) | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
	if (caps != get32(field)) {
		put32(field, caps);
		note(node, "capabilities %08x", caps);
		trap_raise(node);
	}
	return 0;
}

static int describe_port(struct ib_device *device, u32 number, struct ib_port_immutable *fixed)
{
	*fixed = (struct ib_port_immutable){ .pkey_tbl_len = HOST_PKEYS,
					     .gid_tbl_len = GUIDS,
					     .core_cap_flags = RDMA_CORE_PORT_IBA_IB,
					     .max_mad_size = MAD_BYTES };
	if (node_of(device)->is_function) /* as on mlx5, it has no QP0 */
		fixed->core_cap_flags &= ~RDMA_CORE_CAP_IB_SMI;
	if (node_of(device)->needs_grh)
		fixed->core_cap_flags |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
	return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	guard(spinlock_irqsave)(&fabric_lock);
	memcpy(gid->raw, end_port(node_of(device))->info + PI_PREFIX, 8);
	memcpy(gid->raw + 8, node_of(device)->guids + 8 * index, 8);
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= HOST_PKEYS)
		return -EINVAL;
	guard(spinlock_irqsave)(&fabric_lock);
	*pkey = pkey_at(end_port(node_of(device)), index);
	return 0;
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *user)
{
	const struct rdma_ah_attr *attr = init->ah_attr;
	struct ah *ah = ours(ah, ib);

	ah->dlid = rdma_ah_get_dlid(attr);
	ah->sl = attr->sl;
	ah->path_bits = rdma_ah_get_path_bits(attr);
	ah->has_grh = attr->ah_flags & IB_AH_GRH;
	if (ah->has_grh)
		ah->grh = (struct ib_grh){
			.version_tclass_flow = cpu_to_be32(6 << 28 | attr->grh.traffic_class << 20 |
							   (attr->grh.flow_label & 0xfffff)),
			.next_hdr = 0x1b,
			.hop_limit = attr->grh.hop_limit,
			.sgid = attr->grh.sgid_attr->gid,
			.dgid = attr->grh.dgid,
		};
	return 0;
}

static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	struct ah *ah = ours(ah, ib);

	*attr = (struct rdma_ah_attr){ .type = ib->type, .port_num = 1, .sl = ah->sl };
	rdma_ah_set_dlid(attr, ah->dlid);
	rdma_ah_set_path_bits(attr, ah->path_bits);
	if (ah->has_grh)
		rdma_ah_set_grh(attr, &ah->grh.dgid, 0, ib->sgid_attr->index, ah->grh.hop_limit, 0);
	return 0;
}

/* The core gives no clients to a device that lacks these. */
static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}
static int keep_pd(struct ib_pd *pd, struct ib_udata *user)
{
	return 0;
}
static int dereg_mr(struct ib_mr *mr, struct ib_udata *user)
{
	return 0;
}
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 size, u64 address, int access,
				 struct ib_udata *user)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static const struct ib_device_ops operations = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.query_device = query_device,
	.query_port = query_port,
	.modify_port = modify_port,
	.get_port_immutable = describe_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.process_mad = process_mad,
	.alloc_pd = keep_pd,
	.dealloc_pd = keep_pd,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = arm_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.post_send = post_send,
	.post_recv = post_recv,
	.attach_mcast = attach_group,
	.detach_mcast = detach_group,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib),
};

int adapter_add(struct vnode *node, struct device *parent)
{
	struct adapter *adapter = ib_alloc_device(adapter, ib);
	char name[16];
	int error;

	if (!adapter)
		return -ENOMEM;
	adapter->node = node;
	adapter->ib.node_type = RDMA_NODE_IB_CA;
	adapter->ib.node_guid = cpu_to_be64(node->guid);
	adapter->ib.phys_port_cnt = adapter->ib.num_comp_vectors = 1;
	adapter->ib.dev.parent = parent;
	memcpy(adapter->ib.node_desc, node->description, 64);
	ib_set_device_ops(&adapter->ib, &operations);
	snprintf(name, sizeof(name), "vib%s", node->name + 1);
	error = ib_register_device(&adapter->ib, name, NULL);
	if (error) {
		ib_dealloc_device(&adapter->ib);
		return error;
	}
	guard(spinlock_irqsave)(&fabric_lock);
	node->device = &adapter->ib;
	return 0;
}

void adapter_remove(struct vnode *node)
{
	struct ib_device *device = node->device;

	scoped_guard (spinlock_irqsave, &fabric_lock)
		node->device = NULL;
	ib_unregister_device(device);
	ib_dealloc_device(device);
}
