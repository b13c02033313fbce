/* PortInfo: what a port shows, which writes it refuses, and its M_Key. */
#include "fields.h"

enum { CAP_TRAPS = 1 << 3, CAP_CHANGE_NOTICE = 1 << 22, CAP_OTHER_CHANGES_NOTICE = 1 << 26 };
enum { WIDTHS_ALL = 255, SPEEDS_ALL = 15, EXTENDED_NONE = 30, EXTENDED_ALL = 31 };
enum { SPEED2_BYTE = 56, SPEED2_XDR = 2 }; /* newer than libibmad 44 */

static unsigned width_bit(unsigned width)
{
	static const uint8_t bits[] = { [1] = 1, [4] = 2, [8] = 4, [12] = 8, [2] = 16 };

	return bits[width];
}

static unsigned speed_bit(unsigned speed)
{
	return 1U << MIN(speed, SPEED_QDR);
}

static unsigned extended_bit(unsigned speed)
{
	return speed < SPEED_FDR ? 0 : 1U << (MIN(speed, SPEED_NDR) - SPEED_FDR);
}

static unsigned and_below(unsigned bit)
{
	return bit ? bit * 2 - 1 : 0;
}

static unsigned widths_supported(const struct sim_port *port)
{
	unsigned bits = 0;

	for (unsigned width = 1; width <= port->best.width; width++)
		if (width != 2 || port->best.speed >= SPEED_HDR || port->best.width == 2)
			bits |= width_bit(width);
	return bits;
}

static void show_capabilities(struct sim_port *port)
{
	const struct sim_node_spec *spec = &port->node->spec;
	unsigned speed = spec->mode.speed;
	uint32_t mask = CAP_TRAPS | CAP_SL_MAPPING | CAP_CHANGE_NOTICE | CAP_OTHER_CHANGES_NOTICE;

	mask |= is_switch(port->node) ? CAP_MULTICAST_TOP : CAP_CLIENT_REREGISTER;
	mask |= (speed >= SPEED_FDR ? CAP_EXTENDED_SPEEDS : 0) |
		(speed >= SPEED_HDR ? CAP_MASK2 : 0);
	put(port->info, IB_PORT_CAPMASK_F,
	    (mask | spec->capabilities_on) & ~spec->capabilities_off);
	put(port->info, IB_PORT_CAPMASK2_F,
	    (speed >= SPEED_HDR ? CAP2_WIDTH_2X | CAP2_HDR : 0) |
		    (speed >= SPEED_NDR ? CAP2_NDR : 0) |
		    (speed >= SPEED_XDR ? CAP2_EXTENDED_SPEEDS2 | CAP2_XDR : 0));
}

void host_rereads_manager(struct sim_port *port)
{
	port->cached.sm_lid = port->sm_lid;
	port->cached.sm_sl = get(port->info, IB_PORT_SMSL_F);
}

void host_rereads_all(struct sim_port *port)
{
	host_rereads_manager(port);
	port->cached.prefix = get64(port->info, IB_PORT_GID_PREFIX_F);
}

/* What a link forgets when it goes down. */
void port_link_reset(struct sim_port *port)
{
	put(port->info, IB_PORT_NEIGHBOR_MTU_F, MTU_256);
	put(port->info, IB_PORT_OPER_VLS_F, port->node->spec.vl_code);
}

void port_blank(struct sim_port *port)
{
	const struct sim_node_spec *spec = &port->node->spec;
	uint8_t *info = memset(port->info, 0, PORT_INFO_SIZE);

	port->lid = is_switch(port->node) ? 0 : LID_PERMISSIVE;
	port->sm_lid = port->lmc = 0;
	port->state = port->number ? PORT_DOWN : PORT_INIT;
	port->mode = port->best;
	port->disabled = false;
	put(info, IB_PORT_LINK_DOWN_DEF_F, PHYS_POLLING);
	if (!is_external(port)) {
		show_capabilities(port);
		put64(info, IB_PORT_GID_PREFIX_F, LINK_LOCAL_PREFIX);
		put(info, IB_PORT_GUID_CAP_F, is_switch(port->node) ? 1 : 32);
		put(info, IB_PORT_RESP_TIME_VAL_F, 16);
	}
	host_rereads_all(port);
	if (is_base_port0(port))
		return;
	put(info, IB_PORT_MTU_CAP_F, spec->mtu);
	put(info, IB_PORT_VL_CAP_F, spec->vl_code);
	put(info, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, 8);
	put(info, IB_PORT_VL_ARBITRATION_LOW_CAP_F, 8);
	port_link_reset(port);
}

static void show_speeds(const struct sim_port *port, uint8_t *info)
{
	unsigned best = port->best.speed,
		 active = port->state == PORT_DOWN ? SPEED_SDR : port->mode.speed;

	put(info, IB_PORT_LINK_WIDTH_SUPPORTED_F, widths_supported(port));
	put(info, IB_PORT_LINK_WIDTH_ENABLED_F, widths_supported(port));
	put(info, IB_PORT_LINK_WIDTH_ACTIVE_F, width_bit(port->mode.width));
	put(info, IB_PORT_LINK_SPEED_SUPPORTED_F, and_below(speed_bit(best)));
	put(info, IB_PORT_LINK_SPEED_ENABLED_F, and_below(speed_bit(best)));
	put(info, IB_PORT_LINK_SPEED_ACTIVE_F, speed_bit(active));
	put(info, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, and_below(extended_bit(best)));
	put(info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, and_below(extended_bit(best)));
	put(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, extended_bit(active));
	if (best == SPEED_XDR)
		info[SPEED2_BYTE] =
			(active == SPEED_XDR ? SPEED2_XDR << 5 : 0) | SPEED2_XDR << 3 | SPEED2_XDR;
}

void sim_port_info(const struct sim_port *port, uint8_t info[PORT_INFO_SIZE])
{
	memcpy(info, port->info, PORT_INFO_SIZE);
	put(info, IB_PORT_LID_F, port->lid);
	put(info, IB_PORT_SMLID_F, port->sm_lid);
	put(info, IB_PORT_LMC_F, port->lmc);
	put(info, IB_PORT_STATE_F, port->state);
	put(info, IB_PORT_PHYS_STATE_F,
	    port->state != PORT_DOWN ? PHYS_LINK_UP :
	    port->disabled	     ? PHYS_DISABLED :
				       PHYS_POLLING);
	if (port_has_manager(port))
		put(info, IB_PORT_CAPMASK_F, get(info, IB_PORT_CAPMASK_F) | CAP_IS_SM);
	if (!port->number && port->node->port_states && has_capability(port, CAP_MASK2))
		put(info, IB_PORT_CAPMASK2_F, get(info, IB_PORT_CAPMASK2_F) | CAP2_PORT_STATES);
	show_speeds(port, info);
}

static const char *bad_address(const struct sim_port *port, const uint8_t *data)
{
	unsigned lid = get(data, IB_PORT_LID_F), lmc = get(data, IB_PORT_LMC_F);

	if (!lid_is_unicast(lid) || !lid_is_unicast(get(data, IB_PORT_SMLID_F)))
		return "a LID or MasterSMLID outside the unicast range";
	if (lid % (1U << lmc))
		return "a LID that is not aligned to its LMC";
	if (is_base_port0(port) && (lmc || get(data, IB_PORT_STATE_F)))
		return "an LMC or a state, on a base port 0";
	return NULL;
}

static bool may_enable(unsigned bits, unsigned supported, unsigned all)
{
	return bits == all || !(bits & ~supported);
}

static const char *bad_link(const struct sim_port *port, const uint8_t *data)
{
	const struct sim_node_spec *spec = &port->node->spec;
	unsigned mtu = get(data, IB_PORT_NEIGHBOR_MTU_F),
		 extended = get(data, IB_PORT_LINK_SPEED_EXT_ENABLED_F);

	if (!mtu || mtu > spec->mtu)
		return "a NeighborMTU beyond its MTUCap";
	if (get(data, IB_PORT_OPER_VLS_F) > spec->vl_code)
		return "OperationalVLs beyond its VLCap";
	if (!may_enable(get(data, IB_PORT_LINK_WIDTH_ENABLED_F), widths_supported(port),
			WIDTHS_ALL) ||
	    !may_enable(get(data, IB_PORT_LINK_SPEED_ENABLED_F),
			and_below(speed_bit(port->best.speed)), SPEEDS_ALL) ||
	    (extended != EXTENDED_NONE &&
	     !may_enable(extended, and_below(extended_bit(port->best.speed)), EXTENDED_ALL)))
		return "a width or speed that it does not support";
	if (is_external(port) && spec->no_enforcement &&
	    (get(data, IB_PORT_PART_EN_INB_F) || get(data, IB_PORT_PART_EN_OUTB_F)))
		return "partition enforcement, which it lacks";
	return NULL;
}

static const char *bad_value(const struct sim_port *port, uint32_t modifier, const uint8_t *data)
{
	unsigned state = get(data, IB_PORT_STATE_F);

	if (state == PORT_INIT || state > PORT_ACTIVE)
		return "a PortState that cannot be written";
	if (get(data, IB_PORT_PHYS_STATE_F) > PHYS_DISABLED ||
	    get(data, IB_PORT_LINK_DOWN_DEF_F) > PHYS_POLLING)
		return "a physical state that cannot be written";
	if (get(data, IB_PORT_CLIENT_REREG_F) &&
	    (is_external(port) || !has_capability(port, CAP_CLIENT_REREGISTER)))
		return "ClientReregister, which it lacks";
	if (port->number && has_capability(port, CAP_EXTENDED_SPEEDS) &&
	    !(modifier & PORT_INFO_EXTENDED_SPEEDS))
		return "a modifier that denies extended speeds";

	const char *bad = is_external(port) ? NULL : bad_address(port, data);

	return bad || is_base_port0(port) ? bad : bad_link(port, data);
}

static bool may_enter(const struct sim_port *port, unsigned state)
{
	if (state == PORT_ARMED)
		return port->state == PORT_INIT;
	if (state == PORT_ACTIVE)
		return port->state == PORT_ARMED &&
		       (!port->number || port->peer->state >= PORT_ARMED);
	return true;
}

/* Could a correct manager have been wrong about this port's state? */
static bool state_was_uncertain(const struct sim_port *port)
{
	const struct sim *sim = port->node->sim;

	return port->disturbed || sim->lost || sim->vl15_drops || sim->inner->had_rivals ||
	       sim->inner->had_timeouts;
}

static void copy_fields(uint8_t *info, const uint8_t *data, const enum MAD_FIELDS *fields)
{
	for (; *fields; fields++)
		put(info, *fields, get(data, *fields));
}

static void store(struct sim_port *port, const uint8_t *data)
{
	static const enum MAD_FIELDS of_links[] = {
		IB_PORT_NEIGHBOR_MTU_F,	  IB_PORT_VL_HIGH_LIMIT_F, IB_PORT_VL_STALL_COUNT_F,
		IB_PORT_HOQ_LIFE_F,	  IB_PORT_PART_EN_INB_F,   IB_PORT_PART_EN_OUTB_F,
		IB_PORT_LOCAL_PHYS_ERR_F, IB_PORT_OVERRUN_ERR_F,   IB_NO_FIELD,
	};
	static const enum MAD_FIELDS of_ends[] = {
		IB_PORT_MKEY_LEASE_F,	IB_PORT_MKEY_PROT_BITS_F, IB_PORT_SMSL_F,
		IB_PORT_MKEY_VIOL_F,	IB_PORT_PKEY_VIOL_F,	  IB_PORT_QKEY_VIOL_F,
		IB_PORT_CLIENT_REREG_F, IB_PORT_SUBN_TIMEOUT_F,	  IB_NO_FIELD,
	};

	if (!is_base_port0(port)) {
		copy_fields(port->info, data, of_links);
		if (get(data, IB_PORT_OPER_VLS_F))
			put(port->info, IB_PORT_OPER_VLS_F, get(data, IB_PORT_OPER_VLS_F));
	}
	if (is_external(port))
		return;
	copy_fields(port->info, data, of_ends);
	put64(port->info, IB_PORT_MKEY_F, get64(data, IB_PORT_MKEY_F));
	put64(port->info, IB_PORT_GID_PREFIX_F, get64(data, IB_PORT_GID_PREFIX_F));
	port->lid = get(data, IB_PORT_LID_F);
	port->sm_lid = get(data, IB_PORT_SMLID_F);
	port->lmc = get(data, IB_PORT_LMC_F);
}

static void act(struct sim_port *port, const uint8_t *data)
{
	struct sim *sim = port->node->sim;
	unsigned state = get(data, IB_PORT_STATE_F), physical = get(data, IB_PORT_PHYS_STATE_F);

	if (physical)
		port->disabled = physical == PHYS_DISABLED;
	if (port->number && (state == PORT_DOWN || physical))
		link_retrain_soon(port);
	if (state && port->state != PORT_DOWN)
		port->state = MAX(state, PORT_INIT);
	if (state == PORT_ACTIVE && port->number)
		watch_loops(is_switch(port->node) ? port->node : port->peer->node, 1,
			    LID_UNICAST_MAX);
	if (get(data, IB_PORT_CLIENT_REREG_F)) {
		port->reregistrations++;
		if (sim->reregistered)
			sim->reregistered(sim->arg, port);
	}
}

unsigned port_info_set(struct sim_port *port, uint32_t modifier, const uint8_t *data)
{
	const char *bad = bad_value(port, modifier, data);
	unsigned state = get(data, IB_PORT_STATE_F);

	if (bad) {
		violate(port->node->sim, "%s port %u was sent %s", port->node->name, port->number,
			bad);
		return STATUS_BAD_VALUE;
	}
	if (!may_enter(port, state)) {
		if (!state_was_uncertain(port))
			violate(port->node->sim,
				"%s port %u cannot go from state %u to %u; the far end is in %u",
				port->node->name, port->number, port->state, state,
				port->peer ? port->peer->state : 0);
		return STATUS_BAD_VALUE;
	}
	unsigned old_lid = port->lid;

	store(port, data);
	if (port->lid != old_lid || state == PORT_ACTIVE || get(data, IB_PORT_CLIENT_REREG_F) ||
	    is_switch(port->node))
		host_rereads_all(port);
	act(port, data);
	return 0;
}

bool m_key_admits(struct sim_port *port, const struct packet *packet, bool *hidden)
{
	uint64_t key = get64(port->info, IB_PORT_MKEY_F), now_us = sim_now_us(port->node->sim);

	*hidden = false;
	if (!key)
		return true;
	uint64_t *lease_ends_us = &inner_of(port)->lease_ends_us;

	if (*lease_ends_us && now_us >= *lease_ends_us) {
		put(port->info, IB_PORT_MKEY_PROT_BITS_F, 0);
		*lease_ends_us = 0;
	}
	if (key == get64(packet->mad, IB_MAD_MKEY_F)) {
		*lease_ends_us = 0;
		return true;
	}
	unsigned level = get(port->info, IB_PORT_MKEY_PROT_BITS_F);
	uint64_t lease_s = get(port->info, IB_PORT_MKEY_LEASE_F);

	*hidden = level == 1;
	if (get(packet->mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_GET && level < 2)
		return true;
	if (lease_s && !*lease_ends_us)
		*lease_ends_us = now_us + lease_s * G_USEC_PER_SEC;
	put(port->info, IB_PORT_MKEY_VIOL_F,
	    MIN(get(port->info, IB_PORT_MKEY_VIOL_F) + 1, UINT16_MAX));
	port->node->sim->wrong_m_keys++;
	trap_bad_m_key(port, packet);
	return false;
}
