/* Traps: a port keeps the latest of each number, and repeats it until it is repressed. */
#include "fields.h"

enum { FIRST_US = 50, REPEAT_US = 250000 };
enum { TYPE_URGENT = 1, TYPE_SECURITY = 2, TYPE_INFORMATIONAL = 4 };

/* Offsets in a Notice for which libibmad has no field. */
enum { AT_LID = 12, AT_PORT = 14, AT_OTHER_CHANGES = 15, AT_CHANGE_FLAGS = 20 };
enum { AT_KEY_METHOD = 16, AT_KEY_ATTRIBUTE = 18, AT_KEY = 24, AT_SYSTEM_GUID = 16 };
enum { AT_SWITCH_LID = 58, AT_SWITCH_PORT = 60 };

struct trap {
	struct timer timer;
	struct sim_port *port;
	unsigned number;
	uint8_t mad[MAD_SIZE];
};

static void send_trap(void *arg)
{
	struct trap *trap = arg;
	struct sim_port *port = trap->port;
	struct mad_address to = { .lid = port->sm_lid };

	timer_start_us(&trap->timer, REPEAT_US);
	if (!port->node->silent)
		network_send(packet_new(port, &to, trap->mad, MAD_SIZE));
}

static struct trap *trap_slot(struct sim_port *port, unsigned number)
{
	struct port_inner *inner = inner_of(port);

	for (const GSList *link = inner->traps; link; link = link->next)
		if (((struct trap *)link->data)->number == number)
			return link->data;
	struct trap *trap = g_new(struct trap, 1);

	*trap = (struct trap){ { port->node->sim->loop, send_trap, trap }, port, number };
	inner->traps = g_slist_prepend(inner->traps, trap);
	return trap;
}

uint8_t *raise_trap(struct sim_port *port, unsigned number)
{
	struct sim *sim = port->node->sim;

	if (!lid_is_unicast(port->lid) || !lid_is_unicast(port->sm_lid) ||
	    sim->conditions.traps_lost)
		return NULL;
	struct trap *trap = trap_slot(port, number);
	uint8_t *mad = memset(trap->mad, 0, MAD_SIZE), *notice = mad + IB_SMP_DATA_OFFS;

	put(mad, IB_MAD_BASEVER_F, 1);
	put(mad, IB_MAD_MGMTCLASS_F, IB_SMI_CLASS);
	put(mad, IB_MAD_CLASSVER_F, 1);
	put(mad, IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP);
	put(mad, IB_MAD_ATTRID_F, NOTICE);
	put64(mad, IB_MAD_TRID_F, loop_random(sim->loop));
	put(notice, IB_NOTICE_IS_GENERIC_F, 1);
	put(notice, IB_NOTICE_TYPE_F,
	    number >= TRAP_BAD_M_KEY	? TYPE_SECURITY :
	    number >= TRAP_LOCAL_CHANGE ? TYPE_INFORMATIONAL :
					  TYPE_URGENT);
	put(notice, IB_NOTICE_PRODUCER_F, port->node->spec.type);
	put(notice, IB_NOTICE_TRAP_NUMBER_F, number);
	put(notice, IB_NOTICE_ISSUER_LID_F, port->lid);
	put(notice, number == TRAP_LINK_CHANGE ? IB_NOTICE_DATA_LID_F : IB_NOTICE_DATA_144_LID_F,
	    port->lid);
	timer_start_us(&trap->timer, FIRST_US);
	return notice;
}

void trap_local_change(struct sim_port *port, unsigned flags)
{
	uint8_t *notice = raise_trap(port, TRAP_LOCAL_CHANGE), info[PORT_INFO_SIZE];

	if (!notice)
		return;
	sim_port_info(port, info);
	put(notice, IB_NOTICE_DATA_144_CAPMASK_F, get(info, IB_PORT_CAPMASK_F));
	notice[AT_OTHER_CHANGES] = !!flags;
	wire_set(notice, WIRE_BYTES(AT_CHANGE_FLAGS, 2), flags);
}

void trap_bad_m_key(struct sim_port *port, const struct packet *packet)
{
	uint8_t *notice = raise_trap(port, TRAP_BAD_M_KEY);

	if (!notice)
		return;
	wire_set(notice, WIRE_BYTES(AT_LID, 2), packet->source.lid);
	notice[AT_KEY_METHOD] = get(packet->mad, IB_MAD_METHOD_F);
	wire_set(notice, WIRE_BYTES(AT_KEY_ATTRIBUTE, 2), get(packet->mad, IB_MAD_ATTRID_F));
	wire_set(notice, WIRE_BYTES(AT_KEY, 8), get64(packet->mad, IB_MAD_MKEY_F));
}

void sim_trap(struct sim_port *about, enum trap_number number)
{
	struct sim_port *port = end_port(about);

	if (number == TRAP_LOCAL_CHANGE) {
		trap_local_change(port, 0);
		return;
	}
	uint8_t *notice = raise_trap(port, number);

	if (!notice)
		return;
	if (number >= TRAP_LINK_INTEGRITY && number <= TRAP_FLOW_WATCHDOG)
		notice[AT_PORT] = about->number;
	if (number == TRAP_SYSTEM_GUID)
		wire_set(notice, WIRE_BYTES(AT_SYSTEM_GUID, 8), port->node->spec.guid);
	if (number == TRAP_BAD_PKEY_AT_SWITCH) {
		wire_set(notice, WIRE_BYTES(AT_SWITCH_LID, 2), port->lid);
		notice[AT_SWITCH_PORT] = about->number;
	}
}

static void forget(struct sim_port *port, struct trap *trap)
{
	port->inner->traps = g_slist_remove(port->inner->traps, trap);
	timer_stop(&trap->timer);
	g_free(trap);
}

void trap_repress(struct sim_port *port, const uint8_t *mad)
{
	for (const GSList *link = inner_of(port)->traps; link; link = link->next) {
		struct trap *trap = link->data;

		if (get64(trap->mad, IB_MAD_TRID_F) == get64(mad, IB_MAD_TRID_F) &&
		    get(mad + IB_SMP_DATA_OFFS, IB_NOTICE_TRAP_NUMBER_F) ==
			    get(trap->mad + IB_SMP_DATA_OFFS, IB_NOTICE_TRAP_NUMBER_F)) {
			forget(port, trap);
			return;
		}
	}
}

void traps_clear(struct sim_port *port)
{
	while (port->inner && port->inner->traps)
		forget(port, port->inner->traps->data);
}

unsigned sim_unrepressed(const struct sim_port *port)
{
	return end_port(port)->inner ? g_slist_length(end_port(port)->inner->traps) : 0;
}
