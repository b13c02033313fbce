/* One row for each attribute that the reconciler looks after. */
#include "apply/adaptive_tables.h"
#include "apply/congestion.h"
#include "apply/goal.h"
#include "apply/lft.h"
#include "apply/mft_state.h"
#include "apply/pkeys.h"
#include "apply/port_info.h"
#include "apply/reconciler.h"
#include "apply/vports.h"
#include "ib/nvidia.h"
#include "plan/port_info.h"
#include "plan/qos.h"

/* The bytes that one block has of a table with so many entries. */
static unsigned part(unsigned entries, unsigned entry_size, unsigned block)
{
	unsigned size = entries * entry_size, before = block * SMP_DATA_SIZE;

	return size > before ? MIN(size - before, SMP_DATA_SIZE) : 0;
}

/* An adapter's port is the one that the SMP arrives at. */
static unsigned switch_port(const struct port *port)
{
	return port->node->sw ? port->number : 0;
}

static unsigned switch_block_size(const struct port *port, unsigned block)
{
	return port->node->sw && !port->number ? SMP_DATA_SIZE : 0;
}

static const uint8_t *switch_info_held(const struct port *port, unsigned block)
{
	return port->node->sw->info;
}

static uint32_t mft_modifier(const struct port *port, unsigned cell)
{
	return cell / MFT_BLOCKS_MAX << MFT_POSITION_SHIFT | cell % MFT_BLOCKS_MAX;
}

static unsigned port_info_size(const struct port *port, unsigned block)
{
	return block ? 0 : PORT_INFO_SIZE;
}

static uint32_t port_info_modifier(const struct port *port, unsigned block)
{
	return port_modifier(port);
}

static unsigned pkey_size(const struct port *port, unsigned block)
{
	return part(port_pkey_capacity(port), sizeof(uint16_t), block);
}

static uint32_t pkey_modifier(const struct port *port, unsigned block)
{
	return switch_port(port) << 16 | block;
}

/* The block is the input port. A port with no such table sends every SL on VL 0. */
static unsigned sl2vl_size(const struct port *port, unsigned input)
{
	bool maps = port_can(port, CAP_SL_MAPPING) ||
		    (!port->end && wire_get(port->info, PI_VL_CAP) > 1);

	return maps && port_has_link(port) ? SL2VL_SIZE : 0;
}

static uint32_t sl2vl_modifier(const struct port *port, unsigned input)
{
	return input << 8 | switch_port(port);
}

/* Without its table, a cable between switches would mix the lanes and could deadlock. */
static void sl2vl_answered(struct answer *answer)
{
	const struct goal *goal = answer->pass->arg;

	if (goal->sl_stride <= 1 || !port_is_trunk(answer->port))
		return;
	if (goal->routes->lanes == 1) { /* more lanes may follow, with the same table */
		answer->refusal = REFUSAL_POSTPONED;
	} else {
		answer->refusal = REFUSAL_COSTS_LINK;
		answer->advice = "set max_lanes to 1 to route without it";
	}
}

static unsigned arbitration_size(const struct port *port, unsigned block)
{
	wire_field cap = block >= ARBITRATION_HIGH ? PI_VL_ARB_HIGH_CAP : PI_VL_ARB_LOW_CAP;

	if (!port_has_link(port))
		return 0;
	return part(wire_get(port->info, cap), 2, (block - ARBITRATION_LOW) % 2);
}

static uint32_t arbitration_modifier(const struct port *port, unsigned block)
{
	return block << 16 | switch_port(port);
}

static unsigned guid_info_size(const struct port *port, unsigned block)
{
	return port->end ? part(wire_get(port->info, PI_GUID_CAP), sizeof(uint64_t), block) : 0;
}

static unsigned port_states_size(const struct port *port, unsigned block)
{
	bool has = port_can2(port, CAP2_PORT_STATES) &&
		   block <= port->node->port_count / PORT_STATES_BLOCK_SIZE;

	return has ? switch_block_size(port, block) : 0;
}

static unsigned end_block_size(const struct port *port, unsigned block)
{
	return port->end ? SMP_DATA_SIZE : 0;
}

static uint32_t vport_modifier(const struct port *port, unsigned index)
{
	return index << VPORT_INDEX_SHIFT;
}

static uint32_t vport_pkey_modifier(const struct port *port, unsigned block)
{
	return vport_modifier(port, block / VPORT_PKEY_BLOCKS_MAX) | block % VPORT_PKEY_BLOCKS_MAX;
}

#define LEFT_OUT "if that goes on, it is left out"
#define TRIED_AGAIN "trying again"
#define NO_QOS "the QoS settings do not apply there"
#define CONGESTION_CONTROL                                                         \
	.send = congestion_send, .refusal = REFUSAL_STANDS,                        \
	.event = { "congestion_control_refused", SEVERITY_WARNING, RATE_LIMITED }, \
	.advice = "congestion control is not as configured there"

const struct attribute attributes[] = {
	{ ATTR_LFT, "forwarding table", switch_block_size, .plan = lft_plan_unknown,
	  .phase = PHASE_ROUTES, .refusal = REFUSAL_COSTS_NODE,
	  .event = { "table_refused", SEVERITY_ERROR, RATE_LIMITED }, .advice = LEFT_OUT,
	  .own_form = true, .held = lft_held, .answered = lft_answered },

	{ ATTR_PORT_INFO, "settings", port_info_size, port_info_modifier, .took = port_info_took,
	  .refusal = REFUSAL_COSTS_LINK,
	  .event = { "port_refused", SEVERITY_WARNING, RATE_LIMITED }, .advice = LEFT_OUT,
	  .own_form = true, .answered = port_info_answered },

	{ ATTR_PKEY_TABLE, "P_Key table", pkey_size, pkey_modifier, .plan = pkeys_plan,
	  .phase = PHASE_PARTITIONS, .same = pkeys_same, .refusal = REFUSAL_RETRIED,
	  .event = { "pkey_table_refused", SEVERITY_ERROR, RATE_LIMITED },
	  .advice = "a new link there stays down for as long as that lasts",
	  .answered = pkeys_answered },

	{ ATTR_SL2VL, "SL2VL table", sl2vl_size, sl2vl_modifier, .wildcard = SL2VL_ALL_INPUTS,
	  .plan = plan_sl2vl, .phase = PHASE_LINKS, .refusal = REFUSAL_STANDS,
	  .event = { "qos_table_refused", SEVERITY_WARNING, RATE_LIMITED }, .advice = NO_QOS,
	  .answered = sl2vl_answered },

	{ ATTR_VL_ARBITRATION, "VL arbitration table", arbitration_size, arbitration_modifier,
	  .plan = plan_vl_arbitration, .phase = PHASE_LINKS, .refusal = REFUSAL_STANDS,
	  .event = { "qos_table_refused", SEVERITY_WARNING, RATE_LIMITED }, .advice = NO_QOS },

	{ ATTR_MFT, "multicast table", switch_block_size, mft_modifier, .refusal = REFUSAL_RETRIED,
	  .event = { "multicast_table_refused", SEVERITY_WARNING, RATE_LIMITED },
	  .advice = TRIED_AGAIN, .own_form = true, .answered = mft_answered },

	{ LINEAR_TOP, "LinearFDBTop", switch_block_size, .same = lft_top_same, .took = lft_top_took,
	  .refusal = REFUSAL_COSTS_NODE, .event = { "table_refused", SEVERITY_ERROR, RATE_LIMITED },
	  .advice = LEFT_OUT, .own_form = true, .held = switch_info_held,
	  .answered = lft_top_answered },

	{ MULTICAST_TOP, "MulticastFDBTop", switch_block_size, .took = mft_top_took,
	  .refusal = REFUSAL_RETRIED,
	  .event = { "multicast_table_refused", SEVERITY_WARNING, RATE_LIMITED },
	  .advice = TRIED_AGAIN, .own_form = true, .answered = mft_top_answered },

	{ ATTR_GUID_INFO, "alias GUIDs", guid_info_size, .refusal = REFUSAL_STANDS,
	  .event = { "alias_guids_refused", SEVERITY_WARNING, RATE_LIMITED },
	  .advice = "traffic to them will not arrive" },

	{ ATTR_PORT_STATES, "table of port states", port_states_size, .refusal = REFUSAL_STANDS,
	  .event = { "port_states_refused", SEVERITY_INFO, RATE_LIMITED },
	  .advice = "its ports are read one by one" },

	{ ATTR_AR_GROUPS, "port groups", switch_block_size, .own_form = true,
	  .answered = adaptive_groups_answered },

	{ ATTR_AR_LFT, "adaptive forwarding table", switch_block_size,
	  .same = adaptive_entries_same, .own_form = true, .answered = adaptive_entries_answered },

	/* A refusal is held against the virtual port alone, by apply/vports.c. */
	{ ATTR_VIRTUALIZATION_INFO, "VirtualizationInfo", end_block_size, .own_form = true,
	  .answered = vport_set_answered },

	{ ATTR_VPORT_INFO, "VPortInfo", end_block_size, vport_modifier, .took = vport_info_took,
	  .own_form = true, .answered = vport_set_answered },

	{ ATTR_VPORT_PKEY_TABLE, "VPortPKeyTable", end_block_size, vport_pkey_modifier,
	  .plan = vport_pkeys_plan, .phase = PHASE_PARTITIONS, .same = vport_pkeys_same,
	  .own_form = true, .held = vport_pkeys_held, .answered = vport_pkeys_answered },

	{ CONGESTION_INFO, "CongestionInfo", congestion_info_size, CONGESTION_CONTROL,
	  .answered = congestion_info_answered },

	{ CONGESTION_SWITCH, "congestion setting", congestion_setting_size, CONGESTION_CONTROL,
	  .plan = plan_congestion_switch, .phase = PHASE_CONGESTION },

	{ CONGESTION_ADAPTER, "congestion setting", congestion_setting_size, CONGESTION_CONTROL,
	  .plan = plan_congestion_adapter, .phase = PHASE_CONGESTION,
	  .answered = congestion_adapter_answered },

	{ CONGESTION_TABLE, "congestion control table", congestion_setting_size, CONGESTION_CONTROL,
	  .plan = plan_congestion_table, .phase = PHASE_CONGESTION_TABLES },

	{ 0 },
};
