#include "plan/port_info.h"

#include <string.h>
#include <xxhash.h>

#include "core/m_keys.h"
#include "plan/pkeys.h"
#include "plan/qos.h"

enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, ALL_EXTENDED_SPEEDS = 31, NO_EXTENDED_SPEEDS = 30 };

void port_info_start(const struct port *port, uint8_t *info)
{
	static const wire_field no_change[] = {
		PI_STATE,
		PI_PHYS_STATE,
		PI_WIDTH_ENABLED,
		PI_SPEED_ENABLED,
		PI_SPEED_EXT_ENABLED,
		PI_SPEED_EXT2_ENABLED,
		PI_CLIENT_REREGISTER,
	};

	memcpy(info, port->info, PORT_INFO_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(no_change); i++)
		wire_set(info, no_change[i], 0);
	if (port->end) /* a protected port may have hidden it */
		wire_set(info, PI_M_KEY, port->end->m_key);
}

static void set_address(const struct sm *sm, const struct port *port, uint8_t *info)
{
	uint64_t m_key = m_key_wanted(sm, port);

	wire_set(info, PI_M_KEY, m_key);
	wire_set(info, PI_M_KEY_LEASE, sm->config->m_key_lease_s);
	wire_set(info, PI_M_KEY_PROTECTION, m_key ? sm->config->m_key_protection : M_KEY_SHOWN);
	wire_set(info, PI_PREFIX, sm->policy->subnet_prefix);
	wire_set(info, PI_LID, port->end->own.lid);
	wire_set(info, PI_LMC, port->end->own.lmc);
	wire_set(info, PI_SM_LID, sm->fabric->self->end->own.lid);
	/* Until there are routes we cannot tell its lane, and a running port may have it right. */
	if (sm->routes || !port_carries_traffic(port))
		wire_set(info, PI_SM_SL, sm_address_of(sm, port->end->own.lid).sl);
	wire_set(info, PI_SUBNET_TIMEOUT, sm->policy->subnet_timeout);
}

static void enable(const struct port *port, uint8_t *info, wire_field enabled, unsigned code,
		   unsigned reads_as)
{
	if (code && wire_get(port->info, enabled) != reads_as)
		wire_set(info, enabled, code);
}

static void set_modes(const struct policy *policy, const struct port *port, uint8_t *info)
{
	unsigned width = policy->link_width, speed = policy->link_speed;
	unsigned extended = port_can(port, CAP_EXTENDED_SPEEDS) ? policy->link_speed_ext : 0;
	unsigned widths = wire_get(port->info, PI_WIDTH_SUPPORTED);
	unsigned speeds = wire_get(port->info, PI_SPEED_SUPPORTED);
	unsigned extensions = wire_get(port->info, PI_SPEED_EXT_SUPPORTED);

	/* A port refuses to enable what it does not support. */
	enable(port, info, PI_WIDTH_ENABLED, width == ALL_WIDTHS ? width : width & widths,
	       width & widths);
	enable(port, info, PI_SPEED_ENABLED, speed == ALL_SPEEDS ? speed : speed & speeds,
	       speed & speeds);
	enable(port, info, PI_SPEED_EXT_ENABLED,
	       extended >= NO_EXTENDED_SPEEDS ? extended : extended & extensions,
	       extended == NO_EXTENDED_SPEEDS ? 0 : extended & extensions);
}

static void set_link(const struct sm *sm, const struct port *port, uint8_t *info)
{
	const struct policy *policy = sm->policy;
	bool trunk = port_is_trunk(port);

	/* On a running link these would interrupt traffic. */
	if (port_state(port) == PORT_INIT) {
		wire_set(info, PI_NEIGHBOR_MTU, link_mtu(port));
		wire_set(info, PI_OPERATIONAL_VLS, link_vls(port, policy->max_vls));
	}
	if (!port->number)
		return;
	wire_set(info, PI_PHY_ERRORS, policy->phy_errors_threshold);
	wire_set(info, PI_OVERRUN_ERRORS, policy->overrun_errors_threshold);
	if (port->node->type != NODE_CA)
		wire_set(info, PI_HOQ_LIFE, trunk ? policy->hoq_life : policy->leaf_hoq_life);
	if (port->node->sw)
		wire_set(info, PI_VL_STALL_COUNT,
			 trunk ? policy->vl_stall_count : policy->leaf_vl_stall_count);
	set_modes(policy, port, info);
}

void plan_port_info(const struct sm *sm, const struct port *port, uint8_t *info)
{
	port_info_start(port, info);
	wire_set(info, PI_DOWN_DEFAULT, PHYS_POLLING);
	if (port->end)
		set_address(sm, port, info);
	if (port_has_link(port))
		set_link(sm, port, info);
	pkeys_port_settings(sm, port, info);
	qos_port_settings(sm, port, info);
}

uint32_t port_info_digest(const uint8_t *info)
{
	static const wire_field not_ours[] = {
		PI_CAPABILITIES,     PI_DIAG_CODE,	 PI_LOCAL_PORT,	     PI_STATE,
		PI_M_KEY_VIOLATIONS, PI_PKEY_VIOLATIONS, PI_QKEY_VIOLATIONS, PI_CLIENT_REREGISTER,
		PI_NEIGHBOR_MTU,     PI_OPERATIONAL_VLS, PI_ROUND_TRIP,
	};
	uint8_t copy[PORT_INFO_SIZE];

	memcpy(copy, info, sizeof(copy));
	for (size_t i = 0; i < G_N_ELEMENTS(not_ours); i++)
		wire_set(copy, not_ours[i], 0);
	return (uint32_t)XXH3_64bits(copy, sizeof(copy)) | 1;
}

void port_info_shown(const struct port *port, uint8_t *info)
{
	port_info_start(port, info);
	wire_set(info, PI_M_KEY, wire_get(port->info, PI_M_KEY));
}

bool port_info_differs(const struct port *port, const uint8_t *wanted)
{
	uint8_t current[PORT_INFO_SIZE];

	port_info_shown(port, current);
	return memcmp(current, wanted, PORT_INFO_SIZE) != 0 &&
	       port->accepted != port_info_digest(wanted);
}

bool port_needs_settings(const struct sm *sm, const struct port *port)
{
	uint8_t info[PORT_INFO_SIZE];

	plan_port_info(sm, port, info);
	return port_info_differs(port, info);
}

bool port_needs_link_parameters(const struct sm *sm, const struct port *port)
{
	static const wire_field parameters[] = { PI_NEIGHBOR_MTU, PI_OPERATIONAL_VLS,
						 PI_WIDTH_ENABLED, PI_SPEED_ENABLED,
						 PI_SPEED_EXT_ENABLED };
	uint8_t wanted[PORT_INFO_SIZE], current[PORT_INFO_SIZE];

	plan_port_info(sm, port, wanted);
	port_info_start(port, current);
	for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
		if (wire_get(wanted, parameters[i]) != wire_get(current, parameters[i]))
			return true;
	return false;
}
