// SPDX-License-Identifier: MIT OR GPL-2.0
/* Checks a MAD's header and M_Key, and passes it to the function for its attribute. */
#include "agent.h"

static const struct mad_attribute *const classes[256] = {
	[IB_MGMT_CLASS_SUBN_LID_ROUTED] = subnet_attributes,
	[IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE] = subnet_attributes,
	[IB_MGMT_CLASS_PERF_MGMT] = performance_attributes,
	[IB_MGMT_CLASS_CONG_MGMT] = congestion_attributes,
};

static int access_attribute(struct vnode *node, u8 in_port, u8 *mad)
{
	const struct ib_mad_hdr *header = (const void *)mad;
	const struct mad_attribute *row = classes[header->mgmt_class];
	struct query query = { .node = node,
			       .in_port = in_port,
			       .set = header->method == IB_MGMT_METHOD_SET,
			       .modifier = be32_to_cpu(header->attr_mod),
			       .data = mad + MAD_DATA };

	for (; row && row->access; row++)
		if (row->id == header->attr_id &&
		    row->where & (node->is_switch ? ON_SWITCHES : ON_ADAPTERS))
			return row->access(&query);
	return BAD_ATTRIBUTE;
}

bool agent_smp(struct vnode *node, u8 in_port, u8 *mad)
{
	u8 *info = end_port(node)->info, protection = info[PI_PROTECT_LMC] >> 6;
	bool has_key = !get64(info + PI_MKEY) || get64(info + PI_MKEY) == get64(mad + SMP_MKEY);
	bool set = mad[MAD_METHOD] == IB_MGMT_METHOD_SET;
	u16 id = get16(mad + MAD_ATTRIBUTE);
	int status;

	if (!has_key && (mad[MAD_METHOD] != IB_MGMT_METHOD_GET || protection >= 2)) {
		put16(info + PI_MKEY_BAD, get16(info + PI_MKEY_BAD) + 1);
		node->tally[T_drop_mkey]++;
		note(node, "drop_mkey method %02x attr %04x", mad[MAD_METHOD], id);
		return false;
	}
	if (mad[MAD_METHOD] == IB_MGMT_METHOD_TRAP_REPRESS &&
	    get64(mad + MAD_TID) == node->trap_tid)
		node->trap_tid = 0;
	if (!set && mad[MAD_METHOD] != IB_MGMT_METHOD_GET)
		return false;
	status = mad[0] != 1 || mad[2] != 1 ? BAD_VERSION : access_attribute(node, in_port, mad);
	if (id == be16_to_cpu(IB_SMP_ATTR_PORT_INFO) && !has_key && protection)
		put64(mad + MAD_DATA + PI_MKEY, 0);
	node->tally[T_sets] += set;
	node->tally[T_refused_sets] += set && status;
	mad[MAD_METHOD] = IB_MGMT_METHOD_GET_RESP;
	put16(mad + MAD_STATUS,
	      status | (mad[MAD_CLASS] == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ? 0x8000 : 0));
	return true;
}

bool agent_gmp(struct vnode *node, u8 *mad)
{
	if (mad[MAD_METHOD] != IB_MGMT_METHOD_SET && mad[MAD_METHOD] != IB_MGMT_METHOD_GET)
		return false;
	node->tally[T_congestion_sets] +=
		mad[MAD_CLASS] == IB_MGMT_CLASS_CONG_MGMT && mad[MAD_METHOD] == IB_MGMT_METHOD_SET;
	put16(mad + MAD_STATUS, access_attribute(node, 0, mad));
	mad[MAD_METHOD] = IB_MGMT_METHOD_GET_RESP;
	return true;
}
