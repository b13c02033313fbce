/* A node's subnet management agent: every attribute but SMInfo, which is a manager's. */
#include "fields.h"

enum { VENDOR_MELLANOX = 0x2c9, ENFORCEMENT_CAP = 32, RUBBISH_TOP = 0xfffe };
enum { SL2VL_ALL_OUTPUTS = 1 << 16, SL2VL_ALL_INPUTS = 1 << 17 };

struct call {
	struct sim_node *node;
	struct sim_port *port; /* the end port that it came to */
	unsigned in_port;
	uint32_t modifier;
	bool set, hide_key;
	uint8_t *data;
};

static unsigned illegal(const struct call *call, const char *what)
{
	if (call->set)
		violate(call->node->sim, "%s was sent %s (modifier %#x)", call->node->name, what,
			call->modifier);
	return STATUS_BAD_VALUE;
}

static unsigned serve_block(const struct call *call, struct sim_port *port, unsigned attribute,
			    uint32_t block)
{
	uint8_t *stored = sim_block(port, attribute, block);

	memcpy(call->set ? stored : call->data, call->set ? call->data : stored, SMP_DATA_SIZE);
	return 0;
}

/* A switch's port by number; on an adapter, always the one that the SMP came to. */
static struct sim_port *addressed(const struct call *call, unsigned number)
{
	if (!is_switch(call->node))
		return call->port;
	return number <= call->node->spec.port_count ? &call->node->ports[number] : NULL;
}

static unsigned description(const struct call *call)
{
	memcpy(call->data, call->node->name, strlen(call->node->name));
	return 0;
}

static unsigned node_info(const struct call *call)
{
	const struct sim_node_spec *spec = &call->node->spec;

	put(call->data, IB_NODE_BASE_VERS_F, 1);
	put(call->data, IB_NODE_CLASS_VERS_F, 1);
	put(call->data, IB_NODE_TYPE_F, spec->type);
	put(call->data, IB_NODE_NPORTS_F, spec->port_count);
	put64(call->data, IB_NODE_SYSTEM_GUID_F, call->node->system_guid ?: spec->guid);
	put64(call->data, IB_NODE_GUID_F, spec->guid);
	put64(call->data, IB_NODE_PORT_GUID_F, call->port->guid);
	put(call->data, IB_NODE_PARTITION_CAP_F, spec->partition_cap);
	put(call->data, IB_NODE_DEVID_F, spec->device_id);
	put(call->data, IB_NODE_LOCAL_PORT_F, call->in_port);
	put(call->data, IB_NODE_VENDORID_F, VENDOR_MELLANOX);
	return 0;
}

static unsigned set_switch_info(const struct call *call)
{
	struct sim_node *node = call->node;
	unsigned top = get(call->data, IB_SW_LINEAR_FDB_TOP_F), old_top = node->linear_top;
	unsigned multicast_top = get(call->data, IB_SW_MCAST_FDB_TOP_F);

	if (top >= node->spec.linear_cap)
		return illegal(call, "a LinearFDBTop beyond its table");
	if (!top && old_top && forwards(node))
		return illegal(call, "a LinearFDBTop of 0 while it carries traffic");
	if (node->refuses_multicast_top && multicast_top != node->multicast_top)
		return STATUS_BAD_VALUE;
	if (has_capability(call->port, CAP_MULTICAST_TOP) && !node->ignores_multicast_top) {
		if (multicast_top &&
		    (multicast_top < LID_UNICAST_MAX ||
		     multicast_top >= LID_MULTICAST_MIN + (unsigned)node->spec.multicast_cap))
			return illegal(call, "a MulticastFDBTop outside its table");
		node->multicast_top = multicast_top;
	}
	node->linear_top = top;
	node->top_written = true;
	node->lifetime = get(call->data, IB_SW_LIFE_TIME_F);
	node->port_state_change &= !get(call->data, IB_SW_STATE_CHANGE_F);
	if (top > old_top)
		watch_loops(node, old_top + 1, top);
	return 0;
}

static unsigned switch_info(const struct call *call)
{
	const struct sim_node *node = call->node;
	unsigned status = call->set ? set_switch_info(call) : 0;
	uint8_t *data = memset(call->data, 0, SMP_DATA_SIZE);
	bool top_is_rubbish = node->sim->conditions.dirty_tables && !node->top_written;

	put(data, IB_SW_LINEAR_FDB_CAP_F, node->spec.linear_cap);
	put(data, IB_SW_MCAST_FDB_CAP_F, node->spec.multicast_cap);
	put(data, IB_SW_LINEAR_FDB_TOP_F, top_is_rubbish ? RUBBISH_TOP : node->linear_top);
	put(data, IB_SW_LIFE_TIME_F, node->lifetime);
	put(data, IB_SW_STATE_CHANGE_F, node->port_state_change);
	put(data, IB_SW_OPT_SLTOVL_MAPPING_F, node->spec.optimized_sl2vl);
	put(data, IB_SW_PARTITION_ENFORCE_CAP_F, node->spec.no_enforcement ? 0 : ENFORCEMENT_CAP);
	put(data, IB_SW_PARTITION_ENF_INB_F, !node->spec.no_enforcement);
	put(data, IB_SW_PARTITION_ENF_OUTB_F, !node->spec.no_enforcement);
	put(data, IB_SW_ENHANCED_PORT0_F, node->spec.enhanced_port0);
	put(data, IB_SW_MCAST_FDB_TOP_F, node->multicast_top);
	return status;
}

static unsigned port_info(const struct call *call)
{
	unsigned number = call->modifier & ~PORT_INFO_EXTENDED_SPEEDS;

	if (number > call->node->spec.port_count)
		return illegal(call, "PortInfo for a port that it lacks");
	struct sim_port *port = number ? &call->node->ports[number] : call->port;

	if (call->set && end_port(port) != call->port)
		return illegal(call, "PortInfo for one port through another");
	unsigned status = call->set ? port_info_set(port, call->modifier, call->data) : 0;

	sim_port_info(port, call->data);
	put(call->data, IB_PORT_LOCAL_PORT_F, call->in_port);
	if (call->hide_key)
		put64(call->data, IB_PORT_MKEY_F, 0);
	return status;
}

static unsigned guid_info(const struct call *call)
{
	if (call->modifier >=
	    (get(call->port->info, IB_PORT_GUID_CAP_F) + GUID_BLOCK_SIZE - 1) / GUID_BLOCK_SIZE)
		return illegal(call, "a GUIDInfo block beyond GUIDCap");
	if (!call->modifier)
		put64(call->data, IB_GI_GUID0_F, call->port->guid);
	return serve_block(call, call->port, IB_ATTR_GUID_INFO, call->modifier);
}

unsigned pkey_capacity(const struct sim_port *port)
{
	if (!is_external(port))
		return port->node->spec.partition_cap;
	return port->node->spec.no_enforcement ? 0 : ENFORCEMENT_CAP;
}

static unsigned pkey_at(const uint8_t *block, size_t slot)
{
	return block[2 * slot] << 8 | block[2 * slot + 1];
}

static bool holds_other_membership(const uint8_t *block, size_t slot, unsigned key)
{
	for (size_t other = 0; other < PKEY_BLOCK_SIZE; other++)
		if (other != slot && pkey_at(block, other) == (key ^ PKEY_FULL))
			return (key & PKEY_BASE) && (key & PKEY_BASE) != PKEY_DEFAULT;
	return false;
}

/* Slot by slot, so a key meets the new keys below it and the old ones above. */
static void take_pkeys(struct sim_port *port, uint8_t *stored, const uint8_t *sent)
{
	enum sim_pkey_events events = port->node->sim->conditions.pkey_events;

	for (size_t slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
		unsigned old = pkey_at(stored, slot), key = pkey_at(sent, slot);

		if ((events == PKEY_EVENT_ON_KEY_ZEROING && !(key & PKEY_BASE)) ||
		    (port->node->one_membership && holds_other_membership(stored, slot, key)))
			key = 0;
		if (key != old && (events == PKEY_EVENT_ON_ANY_BIT || (key | old) & PKEY_BASE))
			host_rereads_manager(port);
		stored[2 * slot] = key >> 8;
		stored[2 * slot + 1] = key & 0xff;
	}
}

static unsigned pkey_table(const struct call *call)
{
	struct sim_port *port = addressed(call, call->modifier >> 16);
	unsigned block = call->modifier & 0xffff, first = block * PKEY_BLOCK_SIZE;

	if (!port || first >= pkey_capacity(port))
		return illegal(call, "a P_Key block that it lacks");
	for (size_t i = pkey_capacity(port) - first; i < PKEY_BLOCK_SIZE; i++)
		if ((call->data[2 * i] & 0x7f) || call->data[2 * i + 1])
			return illegal(call, "a P_Key beyond the end of its table");
	if (call->set)
		take_pkeys(port, sim_block(port, IB_ATTR_PKEY_TBL, block), call->data);
	memcpy(call->data, sim_block(port, IB_ATTR_PKEY_TBL, block), SMP_DATA_SIZE);
	return 0;
}

static unsigned serve_sl2vl(const struct call *call, struct sim_port *out, unsigned in)
{
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		unsigned vl = call->data[sl / 2] >> (sl % 2 ? 0 : 4) & 15;

		if (call->set && vl != VL_DISCARD && vl >= vl_count(call->node->spec.vl_code))
			return illegal(call, "an SL2VL table with a VL that it lacks");
	}
	return serve_block(call, out, IB_ATTR_SLVL_TABLE, in);
}

static unsigned sl2vl(const struct call *call)
{
	const struct sim_node_spec *spec = &call->node->spec;
	unsigned in = call->modifier >> 8 & 0xff, out = call->modifier & 0xff, status = 0;
	bool all_in = call->modifier & SL2VL_ALL_INPUTS,
	     all_out = call->modifier & SL2VL_ALL_OUTPUTS;

	if (!is_switch(call->node))
		return has_capability(call->port, CAP_SL_MAPPING) ?
			       serve_sl2vl(call, call->port, 0) :
			       illegal(call, "an SL2VL table, which it lacks");
	if (in > spec->port_count || out > spec->port_count ||
	    (!out && !all_out && !spec->enhanced_port0))
		return illegal(call, "an SL2VL table for a port that has none");
	if ((all_in || all_out) && !(call->set && spec->optimized_sl2vl))
		return illegal(call, "an SL2VL wildcard, which it lacks");
	for (unsigned o = all_out ? !spec->enhanced_port0 : out;
	     o <= (all_out ? spec->port_count : out); o++)
		for (unsigned i = all_in ? 0 : in; !status && i <= (all_in ? spec->port_count : in);
		     i++)
			status = serve_sl2vl(call, &call->node->ports[o], i);
	if (call->set && call->node->sim->inner->had_lanes)
		watch_loops(call->node, 1, 0);
	return status;
}

/* The tables hold 8 entries each, so only the first block of each priority exists. */
static unsigned vl_arbitration(const struct call *call)
{
	struct sim_port *port = addressed(call, call->modifier & 0xffff);
	unsigned block = call->modifier >> 16;

	if (!port || is_base_port0(port) || call->node->spec.vl_code == 1 ||
	    (block != 1 && block != 3))
		return illegal(call, "a VL arbitration block that it lacks");
	return serve_block(call, port, IB_ATTR_VL_ARBITRATION, block);
}

unsigned stored_route(const struct sim_node *node, unsigned lid)
{
	if (lid < node->lft_size)
		return node->lft[lid];
	if (!node->sim->conditions.dirty_tables)
		return NO_ROUTE;
	return 1 + ((lid + node->index * 977) * 2654435761U >> 16) % node->spec.port_count;
}

unsigned sim_route(const struct sim_node *node, unsigned lid)
{
	unsigned port = lid && lid <= node->linear_top ? static_route(node, lid) : NO_ROUTE;

	return port <= node->spec.port_count ? port : NO_ROUTE;
}

void store_routes(struct sim_node *node, unsigned first, const uint8_t *ports)
{
	unsigned end = first + LFT_BLOCK_SIZE;

	if (end > node->lft_size) {
		unsigned size = MAX(end, MIN(node->lft_size * 2, LID_UNICAST_MAX + 1));

		node->lft = g_realloc(node->lft, size);
		for (; node->lft_size < size; node->lft_size++)
			node->lft[node->lft_size] = stored_route(node, node->lft_size);
	}
	if (!memcmp(node->lft + first, ports, LFT_BLOCK_SIZE))
		return;
	memcpy(node->lft + first, ports, LFT_BLOCK_SIZE);
	watch_loops(node, first, end - 1);
}

/* A switch may keep less than it accepts. Only the block in its answer tells. */
static void take_routes(struct sim_node *node, unsigned first, uint8_t *ports)
{
	if (node->ignored_blocks) {
		node->ignored_blocks--;
		return;
	}
	for (unsigned i = 0; node->ignores_above_top && i < LFT_BLOCK_SIZE; i++)
		if (first + i > node->linear_top)
			ports[i] = stored_route(node, first + i);
	store_routes(node, first, ports);
}

static unsigned linear_table(const struct call *call)
{
	if (call->modifier >= (call->node->spec.linear_cap + LFT_BLOCK_SIZE - 1U) / LFT_BLOCK_SIZE)
		return illegal(call, "an LFT block beyond LinearFDBCap");
	unsigned first = call->modifier * LFT_BLOCK_SIZE;

	if (ar_bars_lft(call->node))
		return STATUS_BAD_ATTRIBUTE;
	if (call->set)
		take_routes(call->node, first, call->data);
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		call->data[i] = stored_route(call->node, first + i);
	return 0;
}

static unsigned multicast_table(const struct call *call)
{
	unsigned position = call->modifier >> 28, block = call->modifier & 0xfffffff;

	if (position > call->node->spec.port_count / PORTS_PER_MASK ||
	    block >= (call->node->spec.multicast_cap + MFT_BLOCK_SIZE - 1U) / MFT_BLOCK_SIZE)
		return illegal(call, "an MFT block that it lacks");

	struct sim_inner *inner = call->node->sim->inner;

	inner->mft_blocks = MAX(inner->mft_blocks, call->set ? block + 1 : 0);
	return serve_block(call, call->port, IB_ATTR_MULTICASTFORWTBL, call->modifier);
}

static unsigned extended_port_info(const struct call *call)
{
	const struct sim_port *port = addressed(call, call->modifier);

	if (!port)
		return STATUS_BAD_VALUE;
	put(call->data, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F, port->best.speed >= SPEED_FDR10);
	put(call->data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, port->best.speed >= SPEED_FDR10);
	put(call->data, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F,
	    has_link(port) && port->mode.speed == SPEED_FDR10);
	return 0;
}

static unsigned port_states(const struct call *call)
{
	const struct sim_node *node = call->node;
	unsigned first = call->modifier * 128, count = node->spec.port_count + 1U;

	if (!node->port_states || !has_capability(call->port, CAP_MASK2) || first >= count) {
		violate(node->sim, "%s was asked for port states that it lacks", node->name);
		return STATUS_BAD_ATTRIBUTE;
	}
	if (node->port_states == PORT_STATES_REFUSED)
		return STATUS_BAD_ATTRIBUTE;
	for (unsigned i = 0; i < 128 && first + i < count; i++) {
		const struct sim_port *port = &node->ports[first + i];
		bool frozen = node->port_states == PORT_STATES_FROZEN && port->last_peer;
		bool high = i % 2 == (node->port_states == PORT_STATES_SWAPPED);

		call->data[i / 2] |= (frozen ? PORT_ACTIVE : port->state) << (high ? 4 : 0);
	}
	return 0;
}

static const struct attribute {
	uint16_t id;
	bool writable, switch_only;
	unsigned (*serve)(const struct call *call);
} attributes[] = {
	{ IB_ATTR_LINEARFORWTBL, true, true, linear_table },
	{ IB_ATTR_PORT_INFO, true, false, port_info },
	{ IB_ATTR_NODE_INFO, false, false, node_info },
	{ IB_ATTR_NODE_DESC, false, false, description },
	{ IB_ATTR_SWITCH_INFO, true, true, switch_info },
	{ IB_ATTR_GUID_INFO, true, false, guid_info },
	{ IB_ATTR_PKEY_TBL, true, false, pkey_table },
	{ IB_ATTR_SLVL_TABLE, true, false, sl2vl },
	{ IB_ATTR_VL_ARBITRATION, true, false, vl_arbitration },
	{ IB_ATTR_MULTICASTFORWTBL, true, true, multicast_table },
	{ ATTR_PORT_STATES, false, true, port_states },
	{ IB_ATTR_MLNX_EXT_PORT_INFO, false, false, extended_port_info },
};

static unsigned dispatch(const struct call *call, unsigned id)
{
	for (const struct attribute *at = attributes; at < attributes + G_N_ELEMENTS(attributes);
	     at++)
		if (at->id == id && (at->writable || !call->set) &&
		    (!at->switch_only || is_switch(call->node)))
			return at->serve(call);
	illegal(call, "a Set of an attribute that it cannot write");
	return STATUS_BAD_ATTRIBUTE;
}

int agent_serve(struct packet *packet)
{
	unsigned method = get(packet->mad, IB_MAD_METHOD_F);
	unsigned attribute = get(packet->mad, IB_MAD_ATTRID_F);
	struct call call = {
		.node = packet->to->node,
		.port = packet->to,
		.in_port = packet->in_port,
		.modifier = get(packet->mad, IB_MAD_ATTRMOD_F),
		.set = method == IB_MAD_METHOD_SET,
		.data = packet->mad + IB_SMP_DATA_OFFS,
	};

	if (!m_key_admits(packet->to, packet, &call.hide_key))
		return NO_REPLY;
	if (method == IB_MAD_METHOD_TRAP_REPRESS) {
		trap_repress(packet->to, packet->mad);
		return NO_REPLY;
	}
	if (get(packet->mad, IB_MAD_CLASSVER_F) != 1)
		return STATUS_BAD_VERSION;
	if (attribute == ATTR_PORT_STATES && call.node->port_states == PORT_STATES_SILENT)
		return NO_REPLY;
	if (call.node->busy) {
		call.node->busy--;
		return STATUS_BUSY;
	}
	if (call.set && attribute == call.node->refuses_sets_of)
		return STATUS_BAD_VALUE;
	call.set &= attribute != call.node->ignores_sets_of;
	if (attribute == 0xff60 && !call.set)
		return module_serve(call.node, call.modifier, call.data);
	if (!call.set)
		memset(call.data, 0, SMP_DATA_SIZE);
	if (is_nvidia_attribute(attribute))
		return nvidia_serve(call.port, attribute, call.modifier, call.set, call.data);
	if (attribute == 0x1e)
		return hierarchy_serve(call.node, call.modifier, call.data);
	return (int)dispatch(&call, attribute);
}
