/*
 * All that arrives from the wire, against a master and a standby on a small modelled fabric.
 *
 * The input is a script of moves. They send SA requests, forge whole MADs of any class, and have
 *the next MADs that a manager receives (SMP replies, traps, SMInfo, replication, counters) damaged
 *or repeated, while cables fail and managers die. So they reach the code behind the checks of
 * transaction IDs and sequence numbers, which random bytes never pass.
 *
 * Bringing a fabric up costs as much as hundreds of moves, so one fabric serves many inputs, and
 * the last of them seldom repeats a failure by itself. All the moves that the fabric has seen are
 * in the file wire-history, in the current folder, and that is an input which does.
 *
 *	fuzz_wire -max_len=64 -len_control=0 -entropic=0 -detect_leaks=0 CORPUS
 *	fuzz_wire wire-history
 *
 * The entropic schedule would take nine tenths of the time. Leaks are still reported at the end.
 */
#include <stdio.h>

#include "ib/sa.h"
#include "manager/manager.h"
#include "mcast/groups.h"
#include "sa/sa.h"
#include "sim/sim.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MANAGERS = 2, HOSTS = 4, DAMAGES = 16 };
enum { MOVE_SIZE = 64, MOVES_PER_FABRIC = 2000, MOVES_PER_DISRUPTION = 100 };
enum { EVENTS_PER_START = 2500, EVENTS_PER_WAIT = 100, EVENTS_PER_REQUEST = 20 };

/* Bytes to flip in a MAD of a class and attribute, after `skip` such MADs and `times` times. */
struct damage {
	uint8_t mad_class, attribute, skip, times, offset;
	uint8_t flips[4];
};

struct target {
	struct sim_manager *manager;
	void (*receive)(void *receiver, const struct mad_message *message);
	void *receiver;
	struct damage damages[DAMAGES];
	unsigned next_damage;
	struct mad_address last_from; /* of the last MAD that was no SMP reply */
	uint8_t last[MAD_SIZE];
};

struct script {
	const uint8_t *at, *end; /* what is left of this move */
	FILE *history;
	struct sim *sim;
	struct target targets[MANAGERS];
	unsigned moves, calm_until;
	bool stopping;
};

static const uint8_t classes[] = { CLASS_SMP_DIRECTED, CLASS_SMP_LID, CLASS_SA, CLASS_REPLICATION,
				   CLASS_PERFORMANCE };

static uint8_t next(struct script *script)
{
	return script->at < script->end ? *script->at++ : 0;
}

#define pick(script, choices) (choices)[next(script) % G_N_ELEMENTS(choices)]

static void fill(struct script *script, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = next(script);
}

/* Some runs of bytes from the script, anywhere in a buffer. */
static void scribble(struct script *script, uint8_t *bytes, size_t size)
{
	for (unsigned runs = next(script) % 8; runs; runs--) {
		size_t offset = next(script) % size, length = next(script) % 16 + 1;

		fill(script, bytes + offset, MIN(length, size - offset));
	}
}

static struct sim_port *any_host(struct script *script)
{
	return sim_host(script->sim, next(script) % HOSTS);
}

static struct sim_port *any_port(struct script *script)
{
	struct sim_node *node = script->sim->nodes->pdata[next(script) % script->sim->nodes->len];

	return &node->ports[1 + next(script) % node->spec.port_count];
}

static struct target *any_target(struct script *script)
{
	return &script->targets[next(script) % MANAGERS];
}

/* In a block of its own, so that reading past its end is caught. */
static void deliver(struct target *target, struct mad_message message)
{
	uint8_t *copy = g_memdup2(message.mad, message.length);

	message.mad = copy;
	target->receive(target->receiver, &message);
	g_free(copy);
}

static void apply(struct damage *damage, uint8_t *mad)
{
	if (!damage->times || damage->mad_class != wire_get(mad, MAD_CLASS) ||
	    (damage->attribute && damage->attribute != SIM_KIND(wire_get(mad, MAD_ATTRIBUTE))))
		return;
	if (damage->skip) {
		damage->skip--;
		return;
	}
	damage->times--;
	for (size_t i = 0; i < sizeof(damage->flips); i++)
		mad[(damage->offset + i) % MAD_SIZE] ^= damage->flips[i];
}

static void intercept(void *arg, const struct mad_message *message)
{
	struct target *target = arg;
	struct mad_message changed = *message;
	uint8_t mad[MAD_SIZE] = {};

	changed.length = MIN(message->length, MAD_SIZE);
	changed.mad = memcpy(mad, message->mad, changed.length);
	if (wire_get(mad, MAD_METHOD) != METHOD_GET_RESP) {
		target->last_from = message->address;
		memcpy(target->last, mad, MAD_SIZE);
	}
	for (unsigned i = 0; i < DAMAGES; i++)
		apply(&target->damages[i], mad);
	deliver(target, changed);
}

static void tap(struct target *target)
{
	struct transport *transport = target->manager->transport;

	target->receive = transport->receive;
	target->receiver = transport->receiver;
	transport->receive = intercept;
	transport->receiver = target;
}

static void pass_time(struct script *script, uint64_t ms, unsigned most_events)
{
	uint64_t until_us = sim_now_us(script->sim) + ms * 1000;

	while (most_events && sim_step(script->sim, until_us))
		most_events--;
}

static void wait_a_while(struct script *script)
{
	pass_time(script, 1ULL << next(script) % 13, EVENTS_PER_WAIT);
}

static void check_reply(void *unused, const uint8_t *reply, size_t length)
{
	size_t stride = reply ? wire_get(reply, SA_STRIDE) * 8 : 0;

	if (!reply || wire_get(reply, MAD_CLASS) != CLASS_SA || !wire_get(reply, SA_RMPP_ACTIVE) ||
	    wire_get(reply, MAD_STATUS))
		return;
	g_assert(stride ? (length - SA_HEADER_SIZE) % stride == 0 : length == SA_HEADER_SIZE);
}

/* Puts names that exist where the record has room for them. */
static void name_things(struct script *script, const struct sim_port *one, unsigned attribute,
			uint8_t *record)
{
	static const uint8_t mgids[][GID_SIZE] = {
		{ 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff },
		{ 0xff, 0x12, 0x60, 0x1b, 0xff, 0xff, [11] = 1, 0xff },
		{ 0xff, 0x12, 0x40, 0x1b, 0x80, 0x10, [15] = 1 },
		{ 0xff, 0x12, 0xa0, 0x1c },
		{},
	};
	const struct sim_port *other = any_host(script);

	if (attribute == SA_MCMEMBER_RECORD) {
		memcpy(record + MCM_MGID, pick(script, mgids), GID_SIZE);
		gid_set(record + MCM_PORT_GID, LINK_LOCAL_PREFIX, one->guid);
		wire_set(record, MCM_QKEY, 0x0b1b);
		wire_set(record, MCM_PKEY, PKEY_FULL | PKEY_DEFAULT);
		wire_set(record, MCM_JOIN_STATE, 1U << next(script) % 4);
		record[wire_offset(MCM_MTU)] = record[wire_offset(MCM_RATE)] = SELECT_BEST << 6;
	} else if (attribute == SA_PATH_RECORD || attribute == SA_SERVICE_RECORD) {
		gid_set(record + PR_DGID, LINK_LOCAL_PREFIX, one->guid);
		if (attribute == SA_PATH_RECORD)
			gid_set(record + PR_SGID, LINK_LOCAL_PREFIX, other->guid);
		else
			fill(script, record + SR_KEY - 1, 2); /* a short lease, and a key */
	} else if (attribute == SA_MULTIPATH_RECORD) {
		gid_set(record + MPR_GIDS, LINK_LOCAL_PREFIX, one->guid);
		gid_set(record + MPR_GIDS + GID_SIZE, LINK_LOCAL_PREFIX, other->guid);
		wire_set(record, MPR_SOURCE_COUNT, 1);
		wire_set(record, MPR_DESTINATION_COUNT, 1);
	} else if (attribute == SA_INFORM_INFO) {
		memset(record + GID_SIZE, 0xff, INFORM_INFO_SIZE - GID_SIZE);
		wire_set(record, II_SUBSCRIBE, !!(next(script) % 4));
		wire_set(record, II_QPN, 1);
	} else {
		wire_set(record, RECORD_LID, one->lid);
	}
}

/* Starts from a request that would succeed, and may spoil any part of it. */
static void ask_sa(struct script *script)
{
	static const struct {
		uint8_t method, attribute;
		uint32_t mask;
	} kinds[] = {
		{ METHOD_SET, SA_MCMEMBER_RECORD, 0x130c7 },
		{ METHOD_SET, SA_MCMEMBER_RECORD, 0x173f7 },
		{ METHOD_DELETE, SA_MCMEMBER_RECORD, 0x10003 },
		{ METHOD_SET, SA_SERVICE_RECORD, 0x73 },
		{ METHOD_DELETE, SA_SERVICE_RECORD, 0x23 },
		{ METHOD_SET, SA_GUID_INFO_RECORD, 0x63 },
		{ METHOD_DELETE, SA_GUID_INFO_RECORD, 0x23 },
		{ METHOD_SET, SA_INFORM_INFO },
		{ METHOD_GET, SA_PATH_RECORD, 0xc },
		{ METHOD_GET_MULTI, SA_MULTIPATH_RECORD, 0x180000 },
		{ METHOD_GET, 0, 0x1 },
		{ METHOD_GET_TABLE },
		{ METHOD_GET_TABLE },
		{ METHOD_GET_TABLE, 0, UINT32_MAX },
	};
	static const uint8_t attributes[] = {
		SA_CLASS_PORT_INFO,   SA_INFORM_INFO,	   SA_NODE_RECORD,
		SA_PORT_INFO_RECORD,  SA_SL2VL_RECORD,	   SA_SWITCH_INFO_RECORD,
		SA_LFT_RECORD,	      SA_MFT_RECORD,	   SA_SM_INFO_RECORD,
		SA_LINK_RECORD,	      SA_GUID_INFO_RECORD, SA_SERVICE_RECORD,
		SA_PKEY_TABLE_RECORD, SA_PATH_RECORD,	   SA_VL_ARBITRATION_RECORD,
		SA_MCMEMBER_RECORD,   SA_MULTIPATH_RECORD, SA_INFORM_INFO_RECORD,
	};
	struct sim_port *from = any_host(script);
	unsigned kind = next(script) % G_N_ELEMENTS(kinds), form = next(script);
	unsigned attribute = kinds[kind].attribute ?: pick(script, attributes);
	uint8_t mad[MAD_SIZE], *record = mad + SA_HEADER_SIZE;

	sim_sa_mad(mad, kinds[kind].method, attribute, kinds[kind].mask, NULL, 0);
	wire_set(mad, SA_KEY, form & 1);
	name_things(script, form & 6 ? from : any_host(script), attribute, record);
	if (form & 8)
		scribble(script, record, form & 16 ? SMP_DATA_SIZE : SA_DATA_SIZE);
	if (!(form & 0x60))
		fill(script, record - sizeof(uint32_t), sizeof(uint32_t)); /* the mask */
	if (from->state == PORT_ACTIVE && lid_is_unicast(from->sm_lid))
		sim_send(from, 0, mad, 1000, check_reply, NULL);
	pass_time(script, 1, EVENTS_PER_REQUEST);
}

static void forge(struct script *script)
{
	static const uint8_t methods[] = { METHOD_GET,	METHOD_SET,	 METHOD_SEND,
					   METHOD_TRAP, METHOD_GET_RESP, METHOD_GET_TABLE };
	struct target *target = any_target(script);
	uint8_t mad[2 * MAD_SIZE] = { 1, pick(script, classes) };
	struct mad_message message = { .mad = mad, .length = MAD_SIZE };
	unsigned form = next(script);

	if (!target->manager->manager || target->manager->frozen)
		return;
	wire_set(mad, MAD_CLASS_VERSION,
		 wire_get(mad, MAD_CLASS) == CLASS_SA ? SA_CLASS_VERSION : 1);
	wire_set(mad, MAD_METHOD, pick(script, methods));
	wire_set(mad, MAD_ATTRIBUTE, next(script));
	message.address.lid = form & 1 ? any_host(script)->lid : next(script) * 0x101;
	if (form & 2) {
		message.address = target->last_from;
		memcpy(mad, target->last, MAD_SIZE);
	}
	if (form & 4)
		message.length = next(script) * 2 + 1;
	message.timed_out = (form & 0x38) == 0x38;
	message.received_us = loop_now_us(target->manager->loop) - (form & 0x40 ? 5000 : 0);
	scribble(script, mad, MAD_SIZE);
	deliver(target, message);
}

static void plan_damage(struct script *script)
{
	static const uint8_t attributes[] = {
		0,
		ATTR_NOTICE,
		ATTR_NODE_DESCRIPTION,
		ATTR_NODE_INFO,
		ATTR_SWITCH_INFO,
		ATTR_PORT_INFO,
		ATTR_PKEY_TABLE,
		ATTR_LFT,
		ATTR_MFT,
		ATTR_SM_INFO,
	};
	struct target *target = any_target(script);
	struct damage *damage = &target->damages[target->next_damage++ % DAMAGES];

	damage->mad_class = pick(script, classes);
	damage->attribute = pick(script, attributes);
	damage->skip = next(script) % 32;
	damage->times = next(script);
	damage->offset = next(script);
	fill(script, damage->flips, sizeof(damage->flips));
}

static void toggle_cable(struct script *script)
{
	struct sim_port *port = any_port(script);

	if (port->peer)
		sim_unplug(port);
	else if (port->last_peer && !port->last_peer->peer)
		sim_replug(port);
}

static void reboot(struct script *script)
{
	struct sim_node *node = any_port(script)->node;

	if (node != script->targets[0].manager->port->node &&
	    node != script->targets[1].manager->port->node)
		sim_reboot(node);
}

static void move_cable(struct script *script)
{
	struct sim_port *port = any_port(script), *other = any_port(script);

	if (port == other)
		return;
	if (port->peer)
		sim_unplug(port);
	if (other->peer)
		sim_unplug(other);
	sim_plug(port, other);
}

static void degrade_cable(struct script *script)
{
	static const struct link_mode limits[] = { {}, { 1, SPEED_SDR }, { 1, SPEED_HDR } };
	struct sim_port *port = any_port(script);

	if (port->peer)
		sim_degrade(port, pick(script, limits));
}

static void toggle_silence(struct script *script)
{
	struct sim_node *node = any_port(script)->node;

	node->silent = !node->silent;
}

static void raise_trap(struct script *script)
{
	static const uint16_t traps[] = { TRAP_LINK_CHANGE, TRAP_LINK_INTEGRITY, TRAP_LOCAL_CHANGE,
					  TRAP_SYSTEM_GUID, TRAP_BAD_M_KEY,	 TRAP_BAD_PKEY };
	struct sim_port *port = any_port(script);

	sim_trap(port, pick(script, traps));
}

static void toggle_manager(struct script *script)
{
	struct target *target = any_target(script);

	if (target->manager->manager) {
		sim_kill(target->manager);
	} else {
		sim_restart(target->manager);
		tap(target);
	}
}

static void toggle_freeze(struct script *script)
{
	struct sim_manager *manager = any_target(script)->manager;

	if (manager->frozen)
		sim_thaw(manager);
	else if (manager->manager)
		sim_freeze(manager);
}

static void stop_manager(struct script *script)
{
	struct sim_manager *manager = any_target(script)->manager;

	if (manager->manager && !script->stopping) {
		script->stopping = true;
		sim_stop(manager);
	}
}

static const char *const configs[] = {
	"",
	"lmc: 1\nm_key: 0x11\nqos: {sl2vl: [0, 1]}\n",
	("partitions: [{name: Default, ipoib: true, mtu: 4096, members: {all: limited}},"
	 " {name: a, pkey: 0x10, ipoib: true, members: {all: full}}]\n"),
};

static void reload(struct script *script)
{
	struct sim_manager *manager = any_target(script)->manager;

	if (manager->manager)
		sim_reconfigure(manager, pick(script, configs));
}

/* These are rationed, so that most requests find a working fabric. */
static void disrupt(struct script *script)
{
	static void (*const faults[])(struct script *) = {
		toggle_cable, move_cable,     degrade_cable, toggle_silence, toggle_freeze,
		reboot,	      toggle_manager, stop_manager,  reload,
	};

	if (script->moves < script->calm_until)
		return;
	script->calm_until = script->moves + MOVES_PER_DISRUPTION;
	pick(script, faults)(script);
	if (next(script) % 2) /* while there are SMPs to damage */
		plan_damage(script);
}

static void start(struct script *script)
{
	static const char *const shapes[] = { "ft2:2,2,2", "star:4", "torus:4,1,1,1" };
	const char *config = pick(script, configs);

	script->sim = sim_from_shape(pick(script, shapes), 1);
	script->sim->conditions.watch_loops = false;
	for (unsigned i = 0; i < MANAGERS; i++) {
		char *yaml = g_strdup_printf("%spriority: %u", config, MANAGERS - i);

		script->targets[i].manager =
			sim_start(sim_host(script->sim, i * (HOSTS - 1)), yaml);
		tap(&script->targets[i]);
		g_free(yaml);
	}
	for (unsigned early = next(script) % 8; early > 4; early--)
		plan_damage(script);
	pass_time(script, 1000, EVENTS_PER_START);
}

/* Whatever it was sent, a master must have in its ledger what it has in memory. */
static void check_ledger(const struct manager *manager)
{
	const struct ledger *ledger = manager->sm.ledger;
	const struct sa_counters *counters = sa_counters(manager->sa);

	if (!manager->sm.serving)
		return;
	g_assert_cmpuint(ledger_count(ledger, LEDGER_GROUP), ==, groups_count(manager->groups));
	g_assert_cmpuint(ledger_count(ledger, LEDGER_MEMBER), ==,
			 groups_member_count(manager->groups));
	g_assert_cmpuint(ledger_count(ledger, LEDGER_SERVICE), ==, counters->services);
	g_assert_cmpuint(ledger_count(ledger, LEDGER_SUBSCRIPTION), ==, counters->subscriptions);
	g_assert_cmpuint(ledger_count(ledger, LEDGER_ALIAS), ==, counters->aliases);
}

static void play(struct script *script, const uint8_t *move)
{
	static void (*const steps[])(struct script *) = {
		ask_sa, ask_sa, ask_sa,	      ask_sa,	  ask_sa,  ask_sa,
		forge,	forge,	wait_a_while, raise_trap, disrupt, plan_damage,
	};

	script->at = move;
	script->end = move + MOVE_SIZE;
	if (script->sim)
		pick(script, steps)(script);
	else
		start(script);
	for (unsigned i = 0; i < MANAGERS; i++)
		if (script->targets[i].manager->manager)
			check_ledger(script->targets[i].manager->manager);
}

static void remember(struct script *script, const uint8_t *move)
{
	script->history = script->history ?: fopen("wire-history", "w");
	if (!script->history || fwrite(move, MOVE_SIZE, 1, script->history) != 1 ||
	    fflush(script->history))
		g_error("cannot write wire-history");
}

static void finish(struct script *script)
{
	sim_free(script->sim);
	fclose(script->history);
	*script = (struct script){};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct script script;

	for (size_t at = 0; at < size; at += MOVE_SIZE) {
		uint8_t move[MOVE_SIZE] = {};

		memcpy(move, data + at, MIN(size - at, MOVE_SIZE));
		remember(&script, move);
		play(&script, move);
		if (++script.moves == MOVES_PER_FABRIC)
			finish(&script);
	}
	return 0;
}
