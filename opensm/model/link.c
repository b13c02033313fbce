/* What a port's PortInfo says about its link, and how links are named in messages. */
#include <stdio.h>
#include <string.h>

#include "model/fabric.h"

enum { WIDTH_1X = 1, WIDTH_4X = 2, WIDTH_8X = 4, WIDTH_12X = 8, WIDTH_2X = 16 };

bool port_carries_traffic(const struct port *port)
{
	if (port->number)
		return port_state(port) == PORT_ACTIVE;
	for (unsigned number = 1; number <= port->node->port_count; number++)
		if (port_state(&port->node->ports[number]) == PORT_ACTIVE)
			return true;
	return false;
}

bool port_has_link(const struct port *port)
{
	return port->number ? port->peer != NULL :
			      wire_get(port->node->sw->info, SI_ENHANCED_PORT0);
}

uint32_t port_modifier(const struct port *port)
{
	return port->number | (port_can(port, CAP_EXTENDED_SPEEDS) ? PORT_INFO_EXTENDED_SPEEDS : 0);
}

void switch_settings(const struct node *node, uint8_t *data)
{
	const struct switch_state *sw = node->sw;

	memset(data, 0, SMP_DATA_SIZE);
	memcpy(data, sw->sets_unanswered ? sw->sent : sw->info, SWITCH_INFO_SIZE);
	wire_set(data, SI_PORT_STATE_CHANGE, 0);
	/* A fresh switch may show a top that it would not accept. */
	if (wire_get(data, SI_LINEAR_TOP) >=
	    MIN(wire_get(data, SI_LINEAR_CAP), LID_UNICAST_MAX + 1))
		wire_set(data, SI_LINEAR_TOP, 0);
}

void switch_set_begins(struct node *node, const uint8_t *data)
{
	memcpy(node->sw->sent, data, SWITCH_INFO_SIZE);
	node->sw->sets_unanswered++;
}

void switch_set_ended(struct node *node)
{
	node->sw->sets_unanswered--;
}

bool port_address_differs(const struct port *port, const uint8_t *port_info)
{
	static const wire_field fields[] = { PI_LID,	PI_LMC,	  PI_SM_LID,
					     PI_PREFIX, PI_M_KEY, PI_M_KEY_PROTECTION };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		if (wire_get(port_info, fields[i]) != wire_get(port->info, fields[i]))
			return true;
	return false;
}

static uint8_t widest(unsigned widths)
{
	static const struct {
		uint8_t bit, width;
	} order[] = { { WIDTH_12X, 12 }, { WIDTH_8X, 8 }, { WIDTH_4X, 4 }, { WIDTH_2X, 2 } };

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		if (widths & order[i].bit)
			return order[i].width;
	return 1;
}

/* The three generations of speed fields as one mask, a bit per enum link_speed. */
static unsigned speeds(const struct port *port, wire_field base, wire_field ext, wire_field ext2)
{
	unsigned mask = wire_get(port->info, base) & 7;

	if (port->fdr10)
		mask |= 1U << SPEED_FDR10;
	if (port_can(port, CAP_EXTENDED_SPEEDS))
		mask |= wire_get(port->info, ext) << SPEED_FDR;
	if (port_can2(port, CAP2_EXTENDED_SPEEDS2) && wire_get(port->info, ext2))
		mask |= 1U << SPEED_XDR;
	return mask;
}

static uint8_t fastest(unsigned mask)
{
	return mask ? g_bit_nth_msf(mask, -1) : SPEED_SDR;
}

static void derive_mode(struct fabric *fabric, struct port *port)
{
	struct link_mode mode = {
		widest(wire_get(port->info, PI_WIDTH_ACTIVE)),
		fastest(speeds(port, PI_SPEED_ACTIVE, PI_SPEED_EXT_ACTIVE, PI_SPEED_EXT2_ACTIVE)),
	};

	fabric->version += mode.width != port->mode.width || mode.speed != port->mode.speed;
	port->mode = mode;
}

void port_set_fdr10(struct fabric *fabric, struct port *port, bool fdr10)
{
	port->fdr10 = fdr10;
	derive_mode(fabric, port);
}

void port_update(struct fabric *fabric, struct port *port, const uint8_t *port_info)
{
	enum port_state state = port_state(port);
	unsigned physical = wire_get(port_info, PI_PHYS_STATE);

	memcpy(port->info, port_info, PORT_INFO_SIZE);
	wire_set(port->info, PI_CLIENT_REREGISTER, 0); /* it may read back as 1 */
	if (port_state(port) < PORT_DOWN || port_state(port) > PORT_ACTIVE ||
	    (port->number && (physical == PHYS_POLLING || physical == PHYS_DISABLED)))
		wire_set(port->info, PI_STATE, PORT_DOWN);
	port->known = true;
	fabric->version += state != port_state(port);
	derive_mode(fabric, port);
}

static unsigned supported_speeds(const struct port *port)
{
	return speeds(port, PI_SPEED_SUPPORTED, PI_SPEED_EXT_SUPPORTED, PI_SPEED_EXT2_SUPPORTED);
}

struct link_mode link_best_mode(const struct port *port)
{
	const struct port *peer = port->peer ?: port;
	unsigned widths =
		wire_get(port->info, PI_WIDTH_SUPPORTED) & wire_get(peer->info, PI_WIDTH_SUPPORTED);

	/* Wider links take ganged connectors, so an ordinary cable is at its best at 4x. */
	if (port_mode(port).width <= 4)
		widths &= WIDTH_1X | WIDTH_2X | WIDTH_4X;
	return (struct link_mode){
		widest(widths),
		fastest(supported_speeds(port) & supported_speeds(peer)),
	};
}

/* The smaller of a code at the two ends, within 1 to `limit` whatever the devices say. */
static unsigned common_code(const struct port *port, wire_field field, unsigned limit)
{
	const struct port *peer = port->peer ?: port;
	unsigned code = MIN(wire_get(port->info, field), wire_get(peer->info, field));

	return CLAMP(code, 1, limit);
}

static bool is_running(const struct port *port)
{
	return port->peer && port_state(port) >= PORT_ARMED && port_state(port->peer) >= PORT_ARMED;
}

unsigned link_mtu(const struct port *port)
{
	unsigned most = common_code(port, PI_MTU_CAP, MTU_4096);

	return is_running(port) ? common_code(port, PI_NEIGHBOR_MTU, most) : most;
}

unsigned link_vls(const struct port *port, unsigned max_vls)
{
	unsigned code = common_code(port, PI_VL_CAP, VLS_CODE_MAX);

	if (is_running(port))
		return common_code(port, PI_OPERATIONAL_VLS, code);
	while (code > 1 && vl_count(code) > max_vls)
		code--;
	return code;
}

const char *block_reason(enum port_block block)
{
	static const char *const reasons[] = {
		[BLOCK_NONE] = "is in use",
		[BLOCK_SILENT] =
			"does not answer; check its firmware, driver and M_Key, or restart it",
		[BLOCK_DUPLICATE_GUID] =
			"has a duplicate GUID; give it one of its own or unplug it",
		[BLOCK_MALFORMED] =
			"describes itself in a way that cannot be right; check its firmware",
		[BLOCK_TOO_FAR] =
			"is beyond the 63 hops of a directed route; move the manager closer",
		[BLOCK_REFUSES] =
			"does not accept its settings; check its M_Key, cable and firmware",
		[BLOCK_PLANES] =
			"is a multi-plane XDR switch, which ibsmd cannot run; unplug it, or use NVIDIA's manager",
		[BLOCK_NO_ROOM] =
			"has too small a forwarding table for the LIDs in use, or no LID is left for it; lower lmc or replace it",
		[BLOCK_WAS_HOST] =
			"says that it is a switch, but that cable has led to a host; if you have put a switch there, run `ibsmctl port trust` on the port",
	};

	return reasons[block];
}

struct label port_label(const struct port *port)
{
	struct label label;

	if (port->node->sw ? !port->number : port->node->port_count == 1)
		snprintf(label.text, sizeof(label.text), "%.200s", port->node->name);
	else
		snprintf(label.text, sizeof(label.text), "%.200s port %u", port->node->name,
			 port->number);
	return label;
}

struct label link_label(const struct port *port)
{
	struct label label = port_label(port);

	if (port->peer) {
		g_strlcat(label.text, " <-> ", sizeof(label.text));
		g_strlcat(label.text, port_label(port->peer).text, sizeof(label.text));
	}
	return label;
}

struct label mode_label(struct link_mode mode)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%ux %s", mode.width,
		 speed_facts(mode.speed)->name);
	return label;
}
