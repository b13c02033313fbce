// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * NVIDIA's attributes of virtual ports, as the headers of its subnet manager lay them out. Index 0
 * is the physical port. No source says whether Armed must precede Active, or whether writing 1
 * clears the state-changed bit. On odd hosts it need not and it does; even hosts do the opposite.
 */
#include "agent.h"
#include "functions.h"

enum { VI_CAPACITY = 0, VI_TOP_INDEX = 2, VI_FLAGS = 4 };
enum { VI_ENABLE = 0x80, VI_REREGISTER = 0x40, VI_CHANGED = 0x20 };
enum { VPI_STATE_FLAGS = 0, VPI_GUID_CAP = 1, VPI_VIOLATIONS = 4, VPI_LID = 8, VPI_GUID = 12 };
enum { VPI_REREGISTER = 0x08, VPI_NEEDS_LID = 0x04 };
enum { VNI_PARTITION_CAP = 0, VNI_LOCAL_PORT = 2, VNI_PORTS = 3, VNI_GUID = 4 };
enum { TRAP_VPORT_STATE = 1146 };

static bool is_even_host(const struct vnode *adapter)
{
	return (adapter - nodes) % 2;
}

void vport_state_changed(struct vnode *adapter)
{
	if (!adapter->virtualization.enabled)
		return;
	adapter->virtualization.changed = true;
	trap_raise(adapter);
	adapter->vendor_trap = TRAP_VPORT_STATE;
}

static struct function *function_at(struct vnode *adapter, uint index)
{
	for_each_function (function, adapter)
		if (function->index == index && adapter->virtualization.enabled)
			return function;
	return NULL;
}

/* NULL if there is none at that index. */
static struct vnode *vport_at(struct vnode *adapter, uint index)
{
	struct function *function = function_at(adapter, index);

	return function ? &function->node : index ? NULL : adapter;
}

int access_virtualization_info(const struct query *query)
{
	struct vnode *adapter = query->node;
	u8 *data = query->data, flags = data[VI_FLAGS];
	u16 top = 0;

	if (query->modifier)
		return BAD_VALUE;
	if (query->set) {
		adapter->virtualization.enabled = flags & VI_ENABLE;
		if (!(flags & VI_CHANGED) == is_even_host(adapter))
			adapter->virtualization.changed = false;
		functions_follow(adapter);
	}
	for_each_function (function, adapter) {
		top = max(top, function->index);
		if (query->set && flags & VI_REREGISTER)
			adapter_event(&function->node, IB_EVENT_CLIENT_REREGISTER);
	}
	memset(data, 0, SMP_DATA_BYTES);
	put16(data + VI_CAPACITY, VPORT_CAPACITY);
	put16(data + VI_TOP_INDEX, adapter->virtualization.enabled ? top : 0);
	data[VI_FLAGS] = (adapter->virtualization.enabled ? VI_ENABLE : 0) |
			 (adapter->virtualization.changed ? VI_CHANGED : 0);
	return OK;
}

int access_vport_states(const struct query *query)
{
	if (query->set || query->modifier)
		return query->set ? BAD_ATTRIBUTE : BAD_VALUE;
	memset(query->data, 0, SMP_DATA_BYTES);
	for (uint index = 0; index <= VPORT_CAPACITY; index++) {
		struct vnode *node = vport_at(query->node, index);

		query->data[index / 2] |= (node ? port_state(end_port(node)) : IB_PORT_DOWN)
					  << (index % 2 ? 0 : 4);
	}
	return OK;
}

static int set_vport_info(struct function *function, const u8 *data)
{
	struct vnode *adapter = function->node.adapter;
	struct port *port = end_port(&function->node);
	u8 state = data[VPI_STATE_FLAGS] >> 4, was = port_state(port);
	u16 lid = get16(data + VPI_LID);

	note(&function->node, "set vport: lid %u state %u (is %u) rereg %u", lid, state, was,
	     !!(data[VPI_STATE_FLAGS] & VPI_REREGISTER));
	if (state == IB_PORT_INIT || state > IB_PORT_ACTIVE ||
	    (state > IB_PORT_INIT && (was == IB_PORT_DOWN || state < was)) ||
	    (state == IB_PORT_ACTIVE && was == IB_PORT_INIT && is_even_host(adapter)) ||
	    (function->needs_lid && (lid >= FIRST_MLID || (!lid && state > IB_PORT_INIT))))
		return BAD_VALUE;
	function->own_lid = lid;
	if (state)
		link_set_state(port, state);
	functions_follow(adapter);
	if (data[VPI_STATE_FLAGS] & VPI_REREGISTER)
		adapter_event(&function->node, IB_EVENT_CLIENT_REREGISTER);
	return OK;
}

int access_vport_info(const struct query *query)
{
	struct function *function = function_at(query->node, query->modifier >> 16);
	struct vnode *node = vport_at(query->node, query->modifier >> 16);
	u8 *data = query->data;
	int status;

	if (!node || query->modifier & 0xffff)
		return BAD_VALUE;
	status = query->set && function ? set_vport_info(function, data) : OK;
	memset(data, 0, SMP_DATA_BYTES);
	data[VPI_STATE_FLAGS] = port_state(end_port(node)) << 4;
	if (function && function->needs_lid)
		data[VPI_STATE_FLAGS] |= VPI_NEEDS_LID;
	data[VPI_GUID_CAP] = GUIDS;
	memcpy(data + VPI_VIOLATIONS, end_port(node)->info + PI_PKEY_BAD, 4);
	put16(data + VPI_LID, !function || function->needs_lid ? node_lid(node) : 0);
	put64(data + VPI_GUID, node->guid);
	return status;
}

int access_vnode_info(const struct query *query)
{
	struct vnode *node = vport_at(query->node, query->modifier >> 16);

	if (query->set || !node)
		return query->set ? BAD_ATTRIBUTE : BAD_VALUE;
	memset(query->data, 0, SMP_DATA_BYTES);
	put16(query->data + VNI_PARTITION_CAP, HOST_PKEYS);
	query->data[VNI_LOCAL_PORT] = query->data[VNI_PORTS] = 1;
	put64(query->data + VNI_GUID, node->guid);
	return OK;
}

/* For those that have a standard attribute's layout, and its modifier in the low half of theirs. */
static int access_as(const struct query *query, __be16 id)
{
	const struct mad_attribute *row = subnet_attributes;
	struct query inner = *query;

	inner.node = vport_at(query->node, query->modifier >> 16);
	inner.modifier &= 0xffff;
	while (row->id != id)
		row++;
	return inner.node ? row->access(&inner) : BAD_VALUE;
}

int access_vnode_description(const struct query *query)
{
	return access_as(query, IB_SMP_ATTR_NODE_DESC);
}

int access_vport_guids(const struct query *query)
{
	return access_as(query, IB_SMP_ATTR_GUID_INFO);
}

int access_vport_pkeys(const struct query *query)
{
	return access_as(query, IB_SMP_ATTR_PKEY_TABLE);
}
