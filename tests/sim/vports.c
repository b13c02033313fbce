/*
 * Virtual functions, and NVIDIA's attributes for their ports. Offsets are written out here rather
 * than taken from the product. What no source settles is chosen by struct sim_vport_reading.
 */
#include "fields.h"

enum { VIRTUALIZATION_INFO = 0xffb0, VPORT_INFO, VNODE_INFO, VPORT_STATE, VNODE_DESCRIPTION };
enum { VPORT_PKEY_TABLE = 0xffb6 };
enum { ENABLE = 0x80, CHANGED = 0x20, REREGISTER = 0x08, NEEDS_LID = 0x04 };
enum { TRAP_CHANGE = 1144, TRAP_STATE = 1146 };

#define AT(offset, size) WIRE_BYTES(offset, size)

static const struct sim_vport_reading *reading_of(const struct sim_port *port)
{
	return &port->node->nvidia.reading;
}

struct sim_vport *sim_vport(const struct sim_port *port, unsigned index)
{
	for_each_guest (vport, port)
		if (vport->index == index)
			return vport;
	return NULL;
}

static void raise_vport_trap(struct sim_port *port, unsigned number, unsigned index)
{
	uint8_t *notice = raise_trap(port, number);

	if (!notice)
		return;
	wire_set(notice, AT(22, 2), index);
	if (reading_of(port)->vendor_traps) {
		put(notice, IB_NOTICE_IS_GENERIC_F, 0);
		put(notice, IB_NOTICE_TRAP_NUMBER_F, port->node->spec.device_id);
		wire_set(notice, AT(62, 2), number);
	}
}

static void note_change(struct sim_port *port)
{
	if (!port->virtualized || port->vports_changed)
		return;
	port->vports_changed = true;
	raise_vport_trap(port, TRAP_STATE, 0);
}

static void restart(struct sim_vport *vport)
{
	const struct sim_port *port = vport->port;

	vport->state = port->virtualized && port->state != PORT_DOWN ? PORT_INIT : PORT_DOWN;
	vport->lid = vport->sm_lid = 0;
	if (reading_of(port)->keeps_pkeys)
		return;
	memset(vport->pkeys, 0, sizeof(vport->pkeys));
	vport->pkeys[0] = reading_of(port)->starts_without_pkeys ? 0 : PKEY_FULL | PKEY_DEFAULT;
}

struct sim_vport *sim_vport_start(struct sim_port *port, unsigned index, uint64_t guid)
{
	struct sim_vport *vport = sim_vport(port, index);

	if (!vport) {
		vport = g_new0(struct sim_vport, 1);
		*vport = (struct sim_vport){ port, .index = index };
		port->vports = g_slist_append(port->vports, vport);
	}
	sim_log(port->node->sim, "%s starts virtual port %u", port->node->name, index);
	vport->guid = guid;
	vport->started = true;
	g_snprintf(vport->name, sizeof(vport->name), "guest %u", index);
	restart(vport);
	note_change(port);
	return vport;
}

void sim_vport_stop(struct sim_vport *vport)
{
	sim_log(vport->port->node->sim, "%s stops virtual port %u", vport->port->node->name,
		vport->index);
	vport->started = false;
	vport->state = PORT_DOWN;
	note_change(vport->port);
}

void sim_vport_rename(struct sim_vport *vport, const char *name)
{
	g_strlcpy(vport->name, name, sizeof(vport->name));
	raise_vport_trap(vport->port, TRAP_CHANGE, vport->index);
}

struct sim_vport *sim_vport_running(struct sim_port *port, unsigned index, uint64_t guid,
				    unsigned lid)
{
	port->virtualized = true;

	struct sim_vport *vport = sim_vport_start(port, index, guid);

	vport->state = PORT_ACTIVE;
	vport->lid = lid;
	vport->shares_lid = !lid;
	vport->sm_lid = port->sm_lid;
	return vport;
}

void vports_restart(struct sim_port *port)
{
	port->index0_waits = false;
	for_each_guest (vport, port)
		if (vport->started)
			restart(vport);
}

unsigned sim_vport_lid(const struct sim_vport *vport)
{
	return vport->shares_lid ? vport->port->lid : vport->lid;
}

bool guest_has_lid(const struct sim_port *port, unsigned lid)
{
	for_each_guest (vport, port)
		if (vport->state == PORT_ACTIVE && sim_vport_lid(vport) == lid)
			return true;
	return false;
}

struct sim_vport *guest_named(const struct sim_port *port, unsigned lid, uint64_t guid)
{
	for_each_guest (vport, port)
		if (vport->state == PORT_ACTIVE && sim_vport_lid(vport) == lid &&
		    vport->guid == guid)
			return vport;
	return NULL;
}

unsigned sim_vport_pkey(const struct sim_vport *vport, unsigned pkey)
{
	unsigned found = 0;

	for (unsigned i = 0; i < G_N_ELEMENTS(vport->pkeys); i++)
		if (!((vport->pkeys[i] ^ pkey) & PKEY_BASE))
			found |= vport->pkeys[i];
	return found;
}

/* The attributes */

static unsigned top_index(const struct sim_port *port)
{
	unsigned top = 0;

	for_each_guest (vport, port)
		top = MAX(top, vport->started && port->virtualized ? vport->index : 0);
	return top;
}

static int serve_settings(struct sim_port *port, bool set, uint8_t *data)
{
	const struct sim_vport_reading *reading = reading_of(port);

	if (set && !!(data[4] & CHANGED) != reading->zero_clears_flag)
		port->vports_changed = false;
	if (set && !!(data[4] & ENABLE) != port->virtualized && !reading->cannot_be_switched) {
		port->virtualized = data[4] & ENABLE;
		vports_restart(port);
		port->index0_waits = port->virtualized && reading->enabling_stops_index0;
	}
	memset(data, 0, SMP_DATA_SIZE);
	wire_set(data, AT(0, 2), SIM_VPORTS - 1);
	wire_set(data, AT(2, 2), top_index(port));
	data[4] = (port->virtualized ? ENABLE : 0) | (port->vports_changed ? CHANGED : 0);
	return 0;
}

static unsigned state_at(const struct sim_port *port, unsigned index)
{
	const struct sim_vport *vport = sim_vport(port, index);

	if (!index)
		return port->index0_waits ? PORT_INIT : port->state;
	return vport ? vport->state : PORT_DOWN;
}

static int serve_states(const struct sim_port *port, unsigned block, uint8_t *data)
{
	bool swapped = reading_of(port)->disagrees == DISAGREES_STATES_SWAPPED;

	for (unsigned i = 0; i < 128 && block * 128 + i <= top_index(port) + 1; i++)
		data[i / 2] |= state_at(port, block * 128 + i) << (i % 2 != swapped ? 0 : 4);
	return 0;
}

static int set_info(struct sim_vport *vport, const uint8_t *data)
{
	unsigned state = data[0] >> 4, lid = wire_get(data, AT(8, 2));
	enum sim_vport_steps steps = reading_of(vport->port)->steps;

	if (vport->state == PORT_DOWN || (state && state <= vport->state) ||
	    (state == PORT_ARMED && steps == STEPS_NEVER_ARMED) ||
	    (state == PORT_ACTIVE && vport->state == PORT_INIT && steps == STEPS_ARMED_FIRST))
		return STATUS_BAD_VALUE;
	if (data[0] & NEEDS_LID && !lid_is_unicast(lid))
		violate(vport->port->node->sim, "a virtual port was given LID %u", lid);
	if (!vport->shares_lid && !lid_is_unicast(lid))
		return STATUS_BAD_VALUE;
	vport->lid = vport->shares_lid ? 0 : lid;
	vport->state = state ?: vport->state;
	vport->reregistrations += !!(data[0] & REREGISTER);
	if (state == PORT_ACTIVE || data[0] & REREGISTER)
		vport->sm_lid = vport->port->sm_lid;
	return 0;
}

static int serve_info(struct sim_port *port, unsigned index, bool set, uint8_t *data)
{
	struct sim_vport *vport = sim_vport(port, index);
	enum sim_disagreement disagrees = reading_of(port)->disagrees;
	int status = set && vport ? set_info(vport, data) : 0;

	if (set && !index && data[0] >> 4 == PORT_ACTIVE)
		port->index0_waits = false;
	memset(data, 0, SMP_DATA_SIZE);
	data[0] = disagrees == DISAGREES_STATE_IN_LOW_NIBBLE ?
			  state_at(port, index) :
			  state_at(port, index) << 4 | (vport && vport->shares_lid ? 0 : NEEDS_LID);
	data[1] = 1;
	wire_set(data, AT(8, 2), vport ? vport->lid : port->lid);
	wire_set(data, AT(disagrees == DISAGREES_GUID_ELSEWHERE ? 16 : 12, 8),
		 vport ? vport->guid : port->guid);
	return status;
}

static int serve_pkeys(struct sim_port *port, uint32_t modifier, bool set, uint8_t *data)
{
	enum sim_disagreement disagrees = reading_of(port)->disagrees;
	bool swapped = disagrees == DISAGREES_PKEY_HALVES_SWAPPED;
	unsigned block = swapped ? modifier >> 16 : modifier & 0xffff;
	unsigned index = swapped				   ? modifier & 0xffff :
			 disagrees == DISAGREES_PKEY_INDEX_IGNORED ? 0 :
								     modifier >> 16;
	struct sim_vport *vport = sim_vport(port, index);

	if (block >= SIM_VPORT_PKEYS / PKEY_BLOCK_SIZE || (index && !vport))
		return STATUS_BAD_VALUE;
	if (!vport && set)
		memcpy(sim_block(port, IB_ATTR_PKEY_TBL, block), data, SMP_DATA_SIZE);
	if (!vport)
		memcpy(data, sim_block(port, IB_ATTR_PKEY_TBL, block), SMP_DATA_SIZE);
	for (unsigned i = 0; vport && i < PKEY_BLOCK_SIZE; i++) {
		if (set)
			vport->pkeys[block * PKEY_BLOCK_SIZE + i] = wire_get(data, AT(2 * i, 2));
		wire_set(data, AT(2 * i, 2), vport->pkeys[block * PKEY_BLOCK_SIZE + i]);
	}
	return 0;
}

static int serve_node(const struct sim_vport *vport, unsigned attribute, uint8_t *data)
{
	if (attribute == VNODE_DESCRIPTION) {
		memcpy(data, vport->name, strlen(vport->name));
		return 0;
	}
	wire_set(data, AT(0, 2), SIM_VPORT_PKEYS);
	data[2] = data[3] = 1;
	wire_set(data, AT(4, 8), ~vport->guid);
	return 0;
}

bool is_vport_attribute(unsigned attribute)
{
	return attribute >= VIRTUALIZATION_INFO && attribute <= VPORT_PKEY_TABLE;
}

int vports_serve(struct sim_port *port, unsigned attribute, uint32_t modifier, bool set,
		 uint8_t *data)
{
	enum sim_disagreement disagrees = reading_of(port)->disagrees;
	unsigned index = disagrees == DISAGREES_INDEX_IN_LOW_HALF ? modifier & 0xffff :
			 disagrees == DISAGREES_INDEX_IGNORED	  ? 0 :
								    modifier >> 16;
	const struct sim_vport *vport = sim_vport(port, index);

	if (set && attribute != VIRTUALIZATION_INFO && attribute != VPORT_INFO &&
	    attribute != VPORT_PKEY_TABLE)
		violate(port->node->sim, "%s was sent a Set of %#x", port->node->name, attribute);
	if (set && attribute == port->node->refuses_sets_of)
		return STATUS_BAD_VALUE;
	set &= attribute != port->node->ignores_sets_of;
	if (!set)
		memset(data, 0, SMP_DATA_SIZE);
	if (attribute == VIRTUALIZATION_INFO)
		return serve_settings(port, set, data);
	if (!port->virtualized)
		return STATUS_BAD_VALUE;
	if (attribute == VPORT_STATE)
		return serve_states(port, modifier, data);
	if (attribute == VPORT_PKEY_TABLE)
		return serve_pkeys(port, modifier, set, data);
	if (attribute == VPORT_INFO && (vport || !index))
		return serve_info(port, index, set, data);
	return vport ? serve_node(vport, attribute, data) : STATUS_BAD_VALUE;
}

/* Whether they are whole */

static const char *vport_flaw(const struct sim_vport *vport, unsigned sm_lid,
			      const GPtrArray *switches)
{
	if (vport->state != PORT_ACTIVE)
		return "is not Active";
	if (vport->sm_lid != sm_lid)
		return "has not been told of its manager";
	if (!sim_vport_pkey(vport, PKEY_DEFAULT))
		return "lacks the default P_Key";
	for_each_node (node, switches)
		if (sim_route(node, sim_vport_lid(vport)) != sim_route(node, vport->port->lid))
			return "is not routed like its port";
	return NULL;
}

char *check_vports(const struct sim_port *end, const GPtrArray *switches,
		   const struct sim_port **owners)
{
	if (end->index0_waits)
		return g_strdup_printf("%s has not been made Active as index 0", end->node->name);
	for_each_guest (vport, end) {
		if (!vport->started || vport->excused)
			continue;

		const char *flaw = vport_flaw(vport, end->sm_lid, switches);

		if (!flaw && !vport->shares_lid && owners[vport->lid])
			flaw = "has another's LID";
		if (flaw)
			return g_strdup_printf("virtual port %u of %s %s", vport->index,
					       end->node->name, flaw);
		if (!vport->shares_lid)
			owners[vport->lid] = end;
	}
	return NULL;
}
