// SPDX-License-Identifier: MIT OR GPL-2.0
/* PortInfo: what a port starts with, which Sets it refuses, and what the others do. */
#include "agent.h"

#define HOST_CAPS 0x06504848   /* traps, SL mapping, extended speeds, notices, reregistration */
#define SWITCH_CAPS 0x40504848 /* the same but the last, and MulticastFDBTop */
#define HAS_CAPS2 0x8000
#define CAPS2_VIRTUALIZATION 0x0004

static bool is_base_port0(const struct port *port)
{
	return !port->number && !(port->node->switch_info[SI_FLAGS] & SI_ENHANCED);
}

/* Links are 4x EDR. The MTU starts at 256 bytes, so that a manager has to set it. */
void port_power_on(struct port *port)
{
	struct vnode *node = port->node;
	u8 *info = port->info;
	u8 vls = node->is_switch ? 4 : 3;

	memset(info, 0, sizeof(port->info));
	memset(port->pkeys, 0, sizeof(port->pkeys));
	memset(port->sl2vl, 0, sizeof(port->sl2vl));
	memset(&port->counters, 0, sizeof(port->counters));
	put16(port->pkeys, 0xffff);
	port->disabled = false;
	info[PI_WIDTH_ENABLED] = info[PI_WIDTH_SUPPORTED] = 3;
	info[PI_WIDTH_ACTIVE] = 2;
	info[PI_SPEEDS_STATE] = 0x70 | (port->number	    ? IB_PORT_DOWN :
					is_base_port0(port) ? IB_PORT_ACTIVE :
							      IB_PORT_INIT);
	info[PI_PHYS_DOWN] = port->number ? 0x22 : 0x52;
	info[PI_SPEED_ENABLED] = 0x47;
	info[PI_MTU_SMSL] = 0x10;
	info[PI_VLCAP] = info[PI_VLS_ENFORCE] = vls << 4;
	info[PI_ARB_HIGH_CAP] = info[PI_ARB_LOW_CAP] = 8;
	info[PI_MTUCAP] = IB_MTU_4096;
	info[PI_EXT_SPEEDS] = 0x23;
	info[PI_EXT_ENABLED] = 3;
	if (port != end_port(node))
		return;
	put64(info + PI_PREFIX, 0xfe80000000000000);
	put16(info + PI_LID, node->is_switch ? 0 : 0xffff);
	put32(info + PI_CAPS, node->is_switch ? SWITCH_CAPS : HOST_CAPS | HAS_CAPS2);
	put16(info + PI_CAPS2, node->is_switch ? 0 : CAPS2_VIRTUALIZATION);
	info[PI_GUID_CAP] = node->is_switch ? 1 : GUIDS;
	info[PI_RESP_TIME] = 16;
}

static bool is_unicast(u16 lid)
{
	return lid && lid < FIRST_MLID;
}

/* What is wrong with a PortInfo Set, or NULL. */
static const char *port_info_fault(struct port *port, const u8 *data)
{
	u8 state = data[PI_SPEEDS_STATE] & 15, mtu = data[PI_MTU_SMSL] >> 4;
	u8 width = data[PI_WIDTH_ENABLED], speed = data[PI_SPEED_ENABLED] & 15;
	u8 extended = data[PI_EXT_ENABLED] & 31;

	if (port == end_port(port->node) &&
	    (!is_unicast(get16(data + PI_LID)) || !is_unicast(get16(data + PI_SM_LID))))
		return "LID or SM LID";
	if (is_base_port0(port))
		return NULL;
	if (state == IB_PORT_INIT || state > IB_PORT_ACTIVE ||
	    (state > IB_PORT_INIT && state != port_state(port) + 1))
		return "state";
	if (state == IB_PORT_ACTIVE && port->peer && port_state(port->peer) < IB_PORT_ARMED)
		return "Active before the far end is Armed";
	if (data[PI_PHYS_DOWN] >> 4 > 3 || (data[PI_PHYS_DOWN] & 15) > 2)
		return "physical state";
	if (!mtu || mtu > IB_MTU_4096 || data[PI_VLS_ENFORCE] >> 4 > port->info[PI_VLCAP] >> 4)
		return "MTU or VLs";
	if ((width != 255 && width & ~3) || (speed != 15 && speed & ~7) ||
	    (extended < 30 && extended & ~3))
		return "width or speed";
	return NULL;
}

/* No event tells of a new SM LID or SL: mlx5 has none. */
static void set_end_port(struct port *port, const u8 *data)
{
	u8 *info = port->info;
	bool new_lid = get16(info + PI_LID) != get16(data + PI_LID) ||
		       (info[PI_PROTECT_LMC] ^ data[PI_PROTECT_LMC]) & 7;
	bool new_prefix = get64(info + PI_PREFIX) != get64(data + PI_PREFIX);

	memcpy(info, data, PI_CAPS);
	memcpy(info + PI_LEASE, data + PI_LEASE, 2);
	memcpy(info + PI_MKEY_BAD, data + PI_MKEY_BAD, 6);
	info[PI_PROTECT_LMC] = data[PI_PROTECT_LMC] & 0xc7;
	info[PI_REREG_TIMEOUT] = data[PI_REREG_TIMEOUT] & 31;
	if (new_lid)
		adapter_event(port->node, IB_EVENT_LID_CHANGE);
	if (new_prefix)
		adapter_event(port->node, IB_EVENT_GID_CHANGE);
	if (data[PI_REREG_TIMEOUT] & 0x80)
		adapter_event(port->node, IB_EVENT_CLIENT_REREGISTER);
}

static int set_port_info(struct port *port, const u8 *data)
{
	const char *fault = port_info_fault(port, data);
	u8 state = data[PI_SPEEDS_STATE] & 15, phys = data[PI_PHYS_DOWN] >> 4;
	u8 *info = port->info;

	note(port->node, "set port %u: lid %u sm %u state %u (is %u) phys %u rereg %u%s%s",
	     port->number, get16(data + PI_LID), get16(data + PI_SM_LID), state, port_state(port),
	     phys, data[PI_REREG_TIMEOUT] >> 7, fault ? " REFUSED: " : "", fault ?: "");
	if (fault)
		return BAD_VALUE;
	info[PI_MTU_SMSL] = data[PI_MTU_SMSL];
	info[PI_HIGH_LIMIT] = data[PI_HIGH_LIMIT];
	info[PI_STALL_HOQ] = data[PI_STALL_HOQ];
	info[PI_THRESHOLDS] = data[PI_THRESHOLDS];
	info[PI_VLS_ENFORCE] = (data[PI_VLS_ENFORCE] & 0xf0 ?: info[PI_VLS_ENFORCE] & 0xf0) |
			       (port->node->is_switch ? data[PI_VLS_ENFORCE] & 0x0c : 0);
	if (port == end_port(port->node))
		set_end_port(port, data);
	if (is_base_port0(port))
		return OK;

	if (phys && port->number) {
		port->node->tally[T_link_resets]++;
		port->disabled = phys == IB_PORT_PHYS_STATE_DISABLED;
		link_retrain_soon(port);
	} else if (state == IB_PORT_DOWN && port_state(port) != IB_PORT_DOWN) {
		/* The cable stays trained, so both ends are back in Init at once. */
		port->node->tally[T_link_resets]++;
		link_set_state(port, IB_PORT_INIT);
		if (port->peer)
			link_set_state(port->peer, IB_PORT_INIT);
	} else if (state > IB_PORT_INIT) {
		link_set_state(port, state);
	}
	return OK;
}

int access_port_info(const struct query *query)
{
	struct port *port = port_named(query->node, query->modifier & 0x3fffffff);
	u8 *data = query->data;
	u8 reregister = query->set ? data[PI_REREG_TIMEOUT] & 0x80 : 0;
	int status;

	if (!port)
		return BAD_VALUE;
	status = query->set ? set_port_info(port, data) : OK;
	functions_follow(port->node);
	memcpy(data, port->info, SMP_DATA_BYTES);
	data[PI_LOCAL_PORT] = query->in_port;
	data[PI_REREG_TIMEOUT] |= reregister;
	return status;
}
