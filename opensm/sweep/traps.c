/*
 * Traps. Each is repressed first. It is only a hint about its sender: what is believed is what
 * discovery then reads from the node.
 */
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "core/m_keys.h"
#include "model/vport.h"
#include "sweep/state.h"
#include "sweep/vports.h"

enum {
	VIOLATION_M_KEY_METHOD = WIRE_BYTES(16, 1),
	VIOLATION_M_KEY_ATTRIBUTE = WIRE_BYTES(18, 2),
	VIOLATION_SECOND_LID = WIRE_BYTES(14, 2),
	VIOLATION_PKEY = WIRE_BYTES(18, 2),
	VIOLATION_QKEY = WIRE_BYTES(16, 4),
	VIOLATION_SWITCH_PKEY = WIRE_BYTES(16, 2),
	VIOLATION_SWITCH_PORT = WIRE_BYTES(60, 1),
};
enum { UNKNOWN_TRAP_PAUSE_MS = 10 * 1000 };

static const struct event_type link_errors_event = { "link_errors", SEVERITY_WARNING,
						     RATE_LIMITED };
static const struct event_type violation_event = { "key_violation", SEVERITY_WARNING,
						   RATE_LIMITED };
static const struct event_type trap_event = { "trap", SEVERITY_INFO, RATE_LIMITED };

static struct label lid_label(const struct sm *sm, unsigned lid)
{
	const struct endpoint *endpoint = fabric_endpoint_at(sm->fabric, lid);
	struct label label;

	if (endpoint)
		return endpoint_label(endpoint);
	if (lid == LID_PERMISSIVE)
		g_strlcpy(label.text, "a directed route", sizeof(label.text));
	else
		snprintf(label.text, sizeof(label.text), "LID %u", lid);
	return label;
}

/* The port that a trap names, if its sender has one with that number. */
static struct port *named_port(struct port *issuer, unsigned number)
{
	struct node *node = issuer->node;

	return node->sw && number <= node->port_count ? &node->ports[number] : issuer;
}

static void log_link_errors(struct sm *sm, struct port *issuer, const uint8_t *notice)
{
	static const char *const causes[] = {
		"too many physical errors; check or replace its cable",
		"its receive buffer overran repeatedly; check its cable and the far end's firmware",
		"flow control updates stopped; check the far end",
	};
	struct port *port = named_port(issuer, wire_get(notice, NOTICE_PORT));

	emit(sm->events, &link_errors_event, port, "link errors: %s: %s", link_label(port).text,
	     causes[wire_get(notice, NOTICE_TRAP) - TRAP_LINK_INTEGRITY]);
}

static void log_bad_m_key(struct sm *sm, struct port *issuer, const uint8_t *notice)
{
	emit(sm->events, &violation_event, issuer,
	     "wrong M_Key: %s refused a %s of attribute 0x%02x from %s", port_label(issuer).text,
	     wire_get(notice, VIOLATION_M_KEY_METHOD) == METHOD_SET ? "Set" : "Get",
	     (unsigned)wire_get(notice, VIOLATION_M_KEY_ATTRIBUTE),
	     lid_label(sm, wire_get(notice, NOTICE_LID)).text);
}

static void log_bad_key(struct sm *sm, struct port *issuer, const uint8_t *notice)
{
	unsigned trap = wire_get(notice, NOTICE_TRAP);
	bool at_switch = trap == TRAP_BAD_PKEY_AT_SWITCH;
	struct port *port =
		at_switch ? named_port(issuer, wire_get(notice, VIOLATION_SWITCH_PORT)) : issuer;
	wire_field key = at_switch ? VIOLATION_SWITCH_PKEY : VIOLATION_PKEY;

	emit(sm->events, &violation_event, port,
	     "wrong %s 0x%04x: %s dropped a packet from %s to %s",
	     trap == TRAP_BAD_QKEY ? "Q_Key" : "P_Key",
	     (unsigned)wire_get(notice, trap == TRAP_BAD_QKEY ? VIOLATION_QKEY : key),
	     port_label(port).text, lid_label(sm, wire_get(notice, NOTICE_LID)).text,
	     lid_label(sm, wire_get(notice, VIOLATION_SECOND_LID)).text);
}

static void log_vport_bad_key(struct sm *sm, struct port *issuer, const uint8_t *notice)
{
	bool qkey = vport_trap_number(notice) == TRAP_VPORT_BAD_QKEY;

	emit(sm->events, &violation_event, issuer,
	     "wrong %s 0x%04x: %s virtual port %u dropped a packet from %s",
	     qkey ? "Q_Key" : "P_Key",
	     (unsigned)wire_get(notice, qkey ? VIOLATION_QKEY : VIOLATION_PKEY),
	     port_label(issuer).text, (unsigned)wire_get(notice, NOTICE_VIOLATED_VPORT),
	     lid_label(sm, wire_get(notice, NOTICE_LID)).text);
}

static const struct reaction {
	unsigned trap;
	enum check checks;
	void (*log)(struct sm *sm, struct port *issuer, const uint8_t *notice);
} reactions[] = {
	{ TRAP_LINK_CHANGE, CHECK_IDENTITY | CHECK_SWITCH },
	{ TRAP_LINK_INTEGRITY, 0, log_link_errors },
	{ TRAP_BUFFER_OVERRUN, 0, log_link_errors },
	{ TRAP_FLOW_WATCHDOG, 0, log_link_errors },
	{ TRAP_LOCAL_CHANGE, CHECK_OWN_PORTS | CHECK_DESCRIPTION },
	{ TRAP_SYSTEM_GUID, CHECK_IDENTITY },
	{ TRAP_BAD_M_KEY, CHECK_OWN_PORTS,
	  log_bad_m_key }, /* the right key renews the M_Key lease */
	{ TRAP_BAD_PKEY, 0, log_bad_key },
	{ TRAP_BAD_QKEY, 0, log_bad_key },
	{ TRAP_BAD_PKEY_AT_SWITCH, 0, log_bad_key },
	{ TRAP_VPORT_CHANGE },
	{ TRAP_VPORT_STATE },
	{ TRAP_VPORT_BAD_PKEY, 0, log_vport_bad_key },
	{ TRAP_VPORT_BAD_QKEY, 0, log_vport_bad_key },
};

static const struct reaction *reaction_to(const uint8_t *notice)
{
	for (size_t i = 0; i < G_N_ELEMENTS(reactions); i++)
		if (wire_get(notice, NOTICE_GENERIC) ?
			    wire_get(notice, NOTICE_TRAP) == reactions[i].trap :
			    vport_trap_number(notice) == reactions[i].trap)
			return &reactions[i];
	return NULL;
}

static bool complains_of_a_repress(const uint8_t *notice)
{
	return wire_get(notice, NOTICE_TRAP) == TRAP_BAD_M_KEY &&
	       wire_get(notice, VIOLATION_M_KEY_ATTRIBUTE) == ATTR_NOTICE;
}

static void repress(struct sm *sm, const struct mad_message *trap, const struct port *issuer)
{
	struct mad_address to = trap->address;
	uint8_t mad[MAD_SIZE];

	/* We do not know its M_Key, so each repress would raise this trap again, without end. */
	if (!issuer && complains_of_a_repress(trap->mad + SMP_DATA))
		return;
	if (issuer ? !m_key_may_go_by_lid(sm, issuer) : sm->config->m_key_per_port)
		return; /* it will repeat the trap */
	memcpy(mad, trap->mad, MAD_SIZE);
	wire_set(mad, MAD_METHOD, METHOD_TRAP_REPRESS);
	wire_set(mad, MAD_STATUS, 0);
	wire_set(mad, SMP_M_KEY, issuer ? issuer->end->m_key : sm->config->m_key);
	if (!to.lid && issuer)
		to.lid = issuer->end->own.lid;
	mad_answer(sm->mad, &to, mad, MAD_SIZE);
}

/* A device repeats a trap with the same TID until it is repressed. */
static bool is_repeat(struct port *issuer, const uint8_t *mad)
{
	uint64_t tid = wire_get(mad, MAD_TID);
	uint32_t digest = XXH3_64bits_withSeed(mad + SMP_DATA, NOTICE_SIZE, tid);
	bool repeat = tid && issuer->end->last_trap == digest;

	issuer->end->last_trap = digest;
	return repeat;
}

/* It comes from a part of the fabric that we do not have: see whether a link has come up. */
static void on_trap_from_unknown_lid(struct sweeper *sweeper)
{
	uint64_t now_ms = loop_now_ms(sweeper->sm->loop);

	if (now_ms < sweeper->unknown_traps_ms || sweeper->status.paused || !sweeper->sm->serving)
		return;
	sweeper->unknown_traps_ms = now_ms + UNKNOWN_TRAP_PAUSE_MS;
	discovery_request_all(sweeper->discovery, CHECK_SWITCH);
	sweeper_start_soon(sweeper);
}

void handle_trap(void *arg, const struct mad_message *message)
{
	struct sweeper *sweeper = arg;
	struct sm *sm = sweeper->sm;
	const uint8_t *notice = message->mad + SMP_DATA;
	struct port *issuer = message->address.lid ?
				      fabric_port_at(sm->fabric, message->address.lid) :
				      sm->fabric->self;

	if (wire_get(message->mad, MAD_METHOD) != METHOD_TRAP)
		return;
	repress(sm, message, issuer);
	if (!issuer || !issuer->end->reachable) {
		on_trap_from_unknown_lid(sweeper);
		return;
	}

	const struct reaction *reaction = reaction_to(notice);

	sweeper->status.traps++;
	if (reaction && reaction->checks)
		sweeper_suspect(sweeper, issuer->node, reaction->checks);
	vports_take_trap(sweeper, issuer, notice);
	if (is_repeat(issuer, message->mad))
		return;
	if (!reaction)
		emit(sm->events, &trap_event, issuer, "%s sent %s trap %u", port_label(issuer).text,
		     wire_get(notice, NOTICE_GENERIC) ? "generic" : "vendor",
		     (unsigned)wire_get(notice, NOTICE_TRAP));
	else if (reaction->log)
		reaction->log(sm, issuer, notice);
	if (!vport_trap_number(notice)) /* a guest's affairs are not for its host's partitions */
		sm_notify(sm, trapped, issuer, notice);
}
