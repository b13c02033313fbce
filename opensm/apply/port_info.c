#include "apply/port_info.h"

#include <string.h>
#include <xxhash.h>

#include "apply/pkeys.h"
#include "apply/qos.h"

enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, ALL_EXTENDED_SPEEDS = 31, NO_EXTENDED_SPEEDS = 30 };

static const struct event_type refused_event = { "port_refused", SEVERITY_WARNING, RATE_LIMITED };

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
	wire_set(info, PI_M_KEY, sm->config->m_key);
	wire_set(info, PI_M_KEY_LEASE, sm->config->m_key_lease_s);
	wire_set(info, PI_M_KEY_PROTECTION, sm->config->m_key_protection);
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

bool port_has_link(const struct port *port)
{
	return port->number ? port->peer != NULL :
			      wire_get(port->node->sw->info, SI_ENHANCED_PORT0);
}

static void settings(const struct sm *sm, const struct port *port, uint8_t *info)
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

static uint32_t digest(const uint8_t *info)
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

static bool differs(const struct port *port, const uint8_t *wanted)
{
	uint8_t current[PORT_INFO_SIZE];

	port_info_start(port, current);
	if (port->end)
		wire_set(current, PI_M_KEY, wire_get(port->info, PI_M_KEY));
	return memcmp(current, wanted, PORT_INFO_SIZE) != 0 && port->written != digest(wanted);
}

bool port_needs_settings(const struct sm *sm, const struct port *port)
{
	uint8_t info[PORT_INFO_SIZE];

	settings(sm, port, info);
	return differs(port, info);
}

void port_doubt(struct pass *pass, struct port *port)
{
	pass->incomplete = true;
	port->stale = true;
	sm_notify(pass->sm, in_doubt, port->node);
}

/* The part of a Set that nothing works without. Some devices drop the rest without a word. */
static bool took_effect(const struct port *port, const uint8_t *sent, const uint8_t *now)
{
	static const wire_field address[] = { PI_LID, PI_LMC, PI_SM_LID, PI_PREFIX };

	for (size_t i = 0; port->end && i < G_N_ELEMENTS(address); i++)
		if (wire_get(sent, address[i]) != wire_get(now, address[i]))
			return false;
	return wire_get(now, PI_STATE) >= wire_get(sent, PI_STATE);
}

static void note_refusal(struct pass *pass, struct port *port)
{
	port->refusals++;
	emit(pass->sm->events, &refused_event, port, "%s did not accept its settings",
	     port_label(port).text);
	port_doubt(pass, port);
}

/* A link that has dropped or retrained is left for discovery to find. */
static bool take_in(struct pass *pass, struct port *port, const uint8_t *now)
{
	if (port->number && wire_get(now, PI_STATE) < port_state(port)) {
		port_doubt(pass, port);
		return false;
	}
	port_update(pass->sm->fabric, port, now);
	return true;
}

/* A repeated Set is refused if its first attempt got through, so only the port can tell. */
static void read_back(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	enum port_state before = port_state(port);

	if (reply->outcome != MAD_OK)
		port_doubt(pass, port);
	else if (take_in(pass, port, reply->data) && port_state(port) == before)
		note_refusal(pass, port);
}

static void written(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	if (reply->outcome == MAD_REFUSED) {
		pass_get(pass, port, ATTR_PORT_INFO, request->modifier, read_back);
	} else if (reply->outcome != MAD_OK) {
		if (reply->attempts)
			port_doubt(pass, port);
	} else if (!take_in(pass, port, reply->data)) {
		return;
	} else if (!took_effect(port, request->data, reply->data)) {
		note_refusal(pass, port);
	} else {
		port->written = digest(request->data);
		if (port_state(port) == PORT_ACTIVE)
			port->refusals = 0;
		if (wire_get(request->data, PI_CLIENT_REREGISTER))
			port->end->must_reregister = false;
	}
}

void port_write(struct pass *pass, struct port *port, enum port_state state, bool reregister)
{
	uint8_t info[PORT_INFO_SIZE];

	settings(pass->sm, port, info);
	if (!state && !reregister && !differs(port, info))
		return;
	if (port->end && port_carries_traffic(port) &&
	    wire_get(info, PI_SM_SL) != wire_get(port->info, PI_SM_SL))
		port->end->must_refresh_sm = true;
	wire_set(info, PI_STATE, state);
	wire_set(info, PI_CLIENT_REREGISTER, reregister);
	pass_set(pass, port, ATTR_PORT_INFO, port_modifier(port), info, written);
}

bool port_is_writable(const struct port *port)
{
	return port->known && !port->stale && port_reachable(port) &&
	       (!port->end || port->end->own.lid);
}
