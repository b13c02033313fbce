// SPDX-License-Identifier: MIT OR GPL-2.0
/* The subnet management agent of adapters and switches: every attribute but PortInfo. */
#include "agent.h"

#define MLNX_EXTENDED_PORT_INFO cpu_to_be16(0xff90)

void node_power_on(struct vnode *node)
{
	for (int i = 0; i <= node->last_port; i++)
		port_power_on(&node->ports[i]);
	memset(node->guids, 0, sizeof(node->guids));
	put64(node->guids, node->guid);
	node->trap_tid = 0;
	node->virtualization.enabled = node->virtualization.changed = false;
	node->congestion = (struct congestion){};
	if (!node->is_switch) {
		snprintf(node->description, 64, "%s vib%s", node->name, node->name + 1);
		return;
	}
	strscpy(node->description, node->name);
	memset(node->lft, 255, LFT_SIZE);
	put16(node->switch_info, LFT_SIZE);
	put16(node->switch_info + 4, MFT_SIZE);
	put16(node->switch_info + SI_ENFORCE_CAP, SWITCH_PKEYS);
	node->switch_info[SI_FLAGS] |= 0xc0;
}

/* For an attribute that is stored as it is sent. */
static int access_bytes(const struct query *query, void *stored, size_t size)
{
	if (query->set)
		memcpy(stored, query->data, size);
	memset(query->data, 0, SMP_DATA_BYTES);
	memcpy(query->data, stored, size);
	return OK;
}

static int access_description(const struct query *query)
{
	return query->set ? BAD_ATTRIBUTE :
			    access_bytes(query, query->node->description, SMP_DATA_BYTES);
}

static int access_node_info(const struct query *query)
{
	const struct vnode *node = query->node;
	u8 *data = query->data;

	memset(data, 0, SMP_DATA_BYTES);
	memcpy(data, ((u8[]){ 1, 1, node->is_switch ? 2 : 1, node->last_port }), 4);
	for (int at = 4; at <= 20; at += 8) /* the GUIDs of the system, the node and the port */
		put64(data + at, node->guid);
	put16(data + 28, node->is_switch ? SWITCH_PKEYS : HOST_PKEYS);
	put16(data + 30, node->is_switch ? SWITCH_DEVICE_ID : HOST_DEVICE_ID);
	put32(data + 36, query->in_port << 24 | VENDOR_ID);
	return query->set ? BAD_ATTRIBUTE : OK;
}

static int set_switch_info(struct vnode *node, const u8 *data)
{
	u8 *info = node->switch_info;
	u8 changed = info[SI_LIFE_CHANGE] & ~data[SI_LIFE_CHANGE] & SI_PORT_CHANGED;
	u16 top = get16(data + SI_MFT_TOP);

	if (get16(data + SI_LFT_TOP) >= LFT_SIZE ||
	    (top && (top < FIRST_MLID - 1 || top >= FIRST_MLID + MFT_SIZE)))
		return BAD_VALUE;
	memcpy(info + SI_LFT_TOP, data + SI_LFT_TOP, 5);
	info[SI_LIFE_CHANGE] = (data[SI_LIFE_CHANGE] & 0xf8) | changed;
	put16(info + SI_MFT_TOP, top);
	return OK;
}

static int access_switch_info(const struct query *query)
{
	int status = query->set ? set_switch_info(query->node, query->data) : OK;

	memcpy(query->data, query->node->switch_info, SMP_DATA_BYTES);
	return status;
}

/* The first GUID is the port's own, and cannot be written. */
static int access_guids(const struct query *query)
{
	struct vnode *node = query->node;
	size_t alias_bytes = sizeof(node->guids) - 8;

	if (query->modifier)
		return BAD_VALUE;
	if (query->set && !node->is_switch &&
	    memcmp(node->guids + 8, query->data + 8, alias_bytes) != 0) {
		memcpy(node->guids + 8, query->data + 8, alias_bytes);
		adapter_event(node, IB_EVENT_GID_CHANGE);
	}
	memcpy(query->data, node->guids, sizeof(node->guids));
	return OK;
}

static void set_pkeys(struct port *port, u8 *block, const u8 *data)
{
	bool tell = false;

	for (int i = 0; i < SMP_DATA_BYTES; i += 2) {
		u16 old = get16(block + i), new = get16(data + i);

		if (pkey_events == EMPTY_SLOTS_READ_0 && !(new & 0x7fff))
			new = 0;
		tell |= old != new && (pkey_events == ANY_BIT_TELLS || (old | new) & 0x7fff);
		put16(block + i, new);
	}
	if (tell)
		adapter_event(port->node, IB_EVENT_PKEY_CHANGE);
}

static int access_pkeys(const struct query *query)
{
	struct vnode *node = query->node;
	struct port *port = port_named(node, node->is_switch ? query->modifier >> 16 : 1);
	uint number = query->modifier & 0xffff;
	u8 *block;

	if (!port || number >= (node->is_switch ? SWITCH_PKEYS : HOST_PKEYS) / 32)
		return BAD_VALUE;
	block = port->pkeys + SMP_DATA_BYTES * number;
	if (query->set)
		set_pkeys(port, block, query->data);
	memcpy(query->data, block, SMP_DATA_BYTES);
	return OK;
}

static int access_sl2vl(const struct query *query)
{
	struct vnode *node = query->node;
	struct port *port = port_named(node, node->is_switch ? query->modifier & 255 : 1);
	uint in_port = node->is_switch ? query->modifier >> 8 : 0;

	if (!port || in_port > SWITCH_PORTS)
		return BAD_VALUE;
	return access_bytes(query, port->sl2vl[in_port], sizeof(port->sl2vl[in_port]));
}

/* Block 1 is the low-priority table and block 3 the high one. Each has 8 entries. */
static int access_arbitration(const struct query *query)
{
	struct vnode *node = query->node;
	struct port *port = port_named(node, node->is_switch ? query->modifier & 0xffff : 1);
	uint block = query->modifier >> 16;

	if (!port || (block != 1 && block != 3))
		return BAD_VALUE;
	return access_bytes(query, port->arbitration[block - 1], 16);
}

static int access_lft(const struct query *query)
{
	if (query->modifier >= LFT_SIZE / SMP_DATA_BYTES)
		return BAD_VALUE;
	return access_bytes(query, query->node->lft + SMP_DATA_BYTES * query->modifier,
			    SMP_DATA_BYTES);
}

static int access_mft(const struct query *query)
{
	uint first = (query->modifier & 0x1ff) * 32, shift = (query->modifier >> 28) * 16;

	if (first >= MFT_SIZE || shift > SWITCH_PORTS)
		return BAD_VALUE;
	for (int i = 0; i < 32; i++) {
		u64 *mask = &query->node->mft[first + i];

		if (query->set)
			*mask = (*mask & ~(0xffffull << shift)) | (u64)get16(query->data + 2 * i)
									  << shift;
		put16(query->data + 2 * i, *mask >> shift);
	}
	return OK;
}

/* All zeros, which says that there is no FDR10. */
static int access_extended_port_info(const struct query *query)
{
	memset(query->data, 0, SMP_DATA_BYTES);
	return OK;
}

const struct mad_attribute subnet_attributes[] = {
	{ IB_SMP_ATTR_NODE_DESC, ON_ALL, access_description },
	{ IB_SMP_ATTR_NODE_INFO, ON_ALL, access_node_info },
	{ IB_SMP_ATTR_SWITCH_INFO, ON_SWITCHES, access_switch_info },
	{ IB_SMP_ATTR_GUID_INFO, ON_ALL, access_guids },
	{ IB_SMP_ATTR_PORT_INFO, ON_ALL, access_port_info },
	{ IB_SMP_ATTR_PKEY_TABLE, ON_ALL, access_pkeys },
	{ IB_SMP_ATTR_SL_TO_VL_TABLE, ON_ALL, access_sl2vl },
	{ IB_SMP_ATTR_VL_ARB_TABLE, ON_ALL, access_arbitration },
	{ IB_SMP_ATTR_LINEAR_FORWARD_TABLE, ON_SWITCHES, access_lft },
	{ IB_SMP_ATTR_MCAST_FORWARD_TABLE, ON_SWITCHES, access_mft },
	{ cpu_to_be16(0xffb0), ON_ADAPTERS, access_virtualization_info },
	{ cpu_to_be16(0xffb1), ON_ADAPTERS, access_vport_info },
	{ cpu_to_be16(0xffb2), ON_ADAPTERS, access_vnode_info },
	{ cpu_to_be16(0xffb3), ON_ADAPTERS, access_vport_states },
	{ cpu_to_be16(0xffb4), ON_ADAPTERS, access_vnode_description },
	{ cpu_to_be16(0xffb5), ON_ADAPTERS, access_vport_guids },
	{ cpu_to_be16(0xffb6), ON_ADAPTERS, access_vport_pkeys },
	{ MLNX_EXTENDED_PORT_INFO, ON_ALL, access_extended_port_info },
	{ cpu_to_be16(0xff17), ON_ALL, access_general_info },
	{ cpu_to_be16(0xff20), ON_SWITCHES, access_ar_info },
	{ cpu_to_be16(0xff21), ON_SWITCHES, access_ar_groups },
	{ cpu_to_be16(0xff23), ON_SWITCHES, access_ar_lft },
	{},
};
