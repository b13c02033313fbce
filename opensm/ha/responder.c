/* Answers SMInfo: polls, the heartbeats of standbys among them, and a master's commands. */
#include <string.h>

#include "ha/secrets.h"
#include "ha/tie.h"

enum { REPEAT_MS = 2000 };

static const struct event_type disabled = { "manager_disabled", SEVERITY_WARNING };
static const struct event_type command_refused = { "command_refused", SEVERITY_WARNING,
						   RATE_LIMITED };
static const struct event_type standby_differs = { "standby_config_differs", SEVERITY_WARNING,
						   RATE_LIMITED };

static void tell_of_files(const struct peer *peer)
{
	static const struct event_type uncompared = { "standby_config_unknown", SEVERITY_INFO,
						      RATE_LIMITED };

	if (peer_files_differ(peer))
		emit(peer->ha->sm->events, &standby_differs, peer_port(peer),
		     "the standby on %s has other partitions, QoS or routing in its files "
		     "than are in force; copy the files and reload it",
		     peer_label(peer).text);
	else
		emit(peer->ha->sm->events, &uncompared, peer_port(peer),
		     "the standby on %s runs version 0.2.0, whose warning about its files may be "
		     "only about its default for max_lanes; upgrade it, or set max_lanes: 1 on both",
		     peer_label(peer).text);
}

/* Returns the stream that the reply guarantees, or 0. */
static uint64_t take_heartbeat(struct peer *peer, const struct sm_info *caller)
{
	struct ha *ha = peer->ha;
	const struct port *port = peer_port(peer);
	bool began_to_differ = caller->flags & ~peer->info.flags & SM_CONFIG_DIFFERS;

	peer->info.flags = caller->flags & ~(SM_PAUSED | SM_CHOSEN);
	if (began_to_differ)
		tell_of_files(peer);
	if (!port || !port_endpoint(port)->in_service || !ha->sm->serving)
		return 0;
	standby_list_suit_policy(ha);
	sender_serve(peer->sender, port_endpoint(port)->lid, caller->ticket);
	return ha->master.contested ? 0 : sender_guarantee(peer->sender);
}

/* Anyone could have sent it, so news in a poll only makes us ask the port that it names. */
static uint64_t take_poll(struct ha *ha, const struct sm_info *caller)
{
	struct peer *peer = caller->is_ibsmd ? peer_seek(ha, caller->guid) : NULL;

	if (!peer)
		return 0;
	if (caller->instance != peer->info.instance || caller->state != peer->info.state ||
	    caller->priority != peer->info.priority || peer->hung_ms || peer_is_lost(peer)) {
		if (!peer->poll.in_flight)
			peer_poll(peer);
		return 0;
	}
	if (!caller->ticket || peer->trust != MANAGER_TRUSTED || caller->state != SM_STANDBY ||
	    ha_standing(ha) != LEDGER_MASTER)
		return 0;
	return take_heartbeat(peer, caller);
}

static void take_subnet(struct ha *ha, struct peer *peer, const struct sm_info *caller)
{
	bool complete = peer == ha->standby.master && replica_holds_stream(ha, caller->stream);
	g_autofree char *why = g_strdup_printf("%s handed over", peer_label(peer).text);

	master_begin(ha, complete, why);
	if (caller->flags & SM_CHOSEN)
		for_each_peer (other, ha)
			other->passed_over = true;
}

static bool take_handover(struct ha *ha, const struct sm_info *caller)
{
	struct sm *sm = ha->sm;
	struct peer *peer = peer_seek(ha, caller->guid);
	uint64_t now_ms = loop_now_ms(sm->loop);
	struct sm_info retired = *caller;

	if (sm->state == SM_MASTER && caller->guid == ha->responder.predecessor &&
	    now_ms - ha->responder.took_over_ms < REPEAT_MS &&
	    (!caller->is_ibsmd || caller->activity == ha->responder.activity))
		return true; /* our reply was lost */
	if (sm->state == SM_NOT_ACTIVE || ha->stopping || ha->handover.stage != HANDOVER_NONE)
		return false;
	if (sm->state == SM_STANDBY && caller->revision > sm->tenant_revision + 1)
		return false; /* we lack changes of tenants */
	ha->responder.predecessor = caller->guid;
	ha->responder.activity = caller->activity;
	ha->responder.took_over_ms = now_ms;
	ha->master.contested |= sm->state == SM_MASTER;
	ha_decide_soon(ha);
	if (!peer)
		return true;
	retired.state = SM_STANDBY;
	peer_take_word(peer, &retired);
	if (sm->state == SM_STANDBY && ha->view == VIEW_CURRENT)
		take_subnet(ha, peer, caller);
	if (sm->state == SM_MASTER) {
		struct sm_info own = ha_own_info(ha);

		peer_command(peer, SM_ACKNOWLEDGE, &own, NULL);
	}
	return true;
}

static bool obey(struct ha *ha, unsigned control, const struct sm_info *caller)
{
	struct sm *sm = ha->sm;

	if (control == SM_ACKNOWLEDGE)
		return sm->state != SM_MASTER;
	if (caller->state != SM_MASTER || caller->guid == sm->transport->port_guid)
		return false;
	if (control == SM_HANDOVER)
		return take_handover(ha, caller);
	if (ha->stopping || ha->handover.stage != HANDOVER_NONE || sm->state == SM_MASTER)
		return false;

	if (control == SM_DISABLE && sm->state == SM_STANDBY) {
		standby_begin(ha);
		ha_set_role(ha, ROLE_NOT_ACTIVE);
		emit(sm->events, &disabled, fabric_port(sm->fabric, caller->guid),
		     "the master (port GUID 0x%016" PRIx64 ") has disabled this manager, "
		     "which will not take over; is it among the master's allowed_managers?",
		     caller->guid);
	} else if (control == SM_GO_STANDBY && sm->state == SM_NOT_ACTIVE && !sm->refusal) {
		standby_begin(ha);
	} else if (control == SM_DISCOVER && sm->state == SM_STANDBY) {
		standby_begin(ha);
		ha_set_role(ha, ROLE_DEFERRING);
		ha_rediscover(ha);
	} else {
		return false;
	}
	return true;
}

static bool take_command(struct ha *ha, unsigned control, const struct sm_info *caller,
			 const struct port *origin)
{
	struct sm *sm = ha->sm;
	enum manager_trust trust = origin && is_not_allowed(ha, port_endpoint(origin)->guid) ?
					   MANAGER_NOT_ALLOWED :
					   trust_in(sm->config, caller);

	if (trust == MANAGER_TRUSTED)
		return obey(ha, control, caller);
	emit(sm->events, &command_refused, fabric_port(sm->fabric, caller->guid),
	     "refused an SMInfo Set in the name of port GUID 0x%016" PRIx64 ": %s", caller->guid,
	     trust == MANAGER_WRONG_KEY ? "it has another SM_Key" :
					  "it is not among the allowed_managers");
	return false;
}

static uint64_t sm_key_to_show(const struct ha *ha, const struct sm_info *caller,
			       const struct port *origin)
{
	if (!origin && caller->key == ha->sm->config->sm_key)
		return caller->key;
	return sm_key_for(ha, origin ? port_endpoint(origin)->guid : 0);
}

static void answer(struct ha *ha, const struct mad_message *request)
{
	const struct port *origin = request_origin(ha, request);
	const struct peer *peer = origin ? peer_find(ha, port_endpoint(origin)->guid) : NULL;
	bool admitted = secrets_admit(ha, request->mad, origin) == ADMIT;
	struct sm_info caller = sm_info_read(request->mad + SMP_DATA, SM_INFO_REQUEST);
	unsigned status = 0;
	uint64_t stream = 0;
	uint8_t reply[MAD_SIZE];

	if (wire_get(request->mad, MAD_METHOD) == METHOD_GET)
		stream = admitted ? take_poll(ha, &caller) : 0;
	else if (!take_command(ha, wire_get(request->mad, MAD_MODIFIER), &caller, origin))
		status = STATUS_BAD_VALUE;

	struct sm_info own = ha_own_info(ha);

	own.key = admitted ? sm_key_to_show(ha, &caller, origin) : 0;
	if (peer && peer->answered)
		own.priority += tie_raises_priority(peer);
	else if (!caller.is_ibsmd && wire_get(request->mad, MAD_CLASS) == CLASS_SMP_DIRECTED)
		own.priority += tie_is_possible(ha, origin);
	own.stream = stream;
	own.is_ibsmd = caller.is_ibsmd; /* others get the reserved bytes as zeros */
	memcpy(reply, request->mad, MAD_SIZE);
	wire_set(reply, MAD_METHOD, METHOD_GET_RESP);
	wire_set(reply, MAD_STATUS, status);
	wire_set(reply, SMP_DIRECTION, wire_get(reply, MAD_CLASS) == CLASS_SMP_DIRECTED);
	sm_info_write(&own, SM_INFO_REPLY, reply + SMP_DATA);
	mad_answer(ha->sm->mad, &request->address, reply, MAD_SIZE);
}

/*
 * OpenSM answers no poll in its first moments. Its own poll waits until we know its rank: if it is
 * the better, it then goes from its discovery straight to master, without standing by first.
 */
static bool is_meeting_newcomer(const struct ha *ha)
{
	return ha->handover.stage == HANDOVER_OFFERED ||
	       (ha->role == ROLE_MASTER &&
		(ha->handover.stage != HANDOVER_NONE || peers_unpolled(ha)));
}

void responder_release(struct ha *ha)
{
	struct mad_message held = ha->responder.held_poll;

	if (!held.mad || is_meeting_newcomer(ha))
		return;
	ha->responder.held_poll.mad = NULL;
	answer(ha, &held);
}

/* True if the poll is not to be answered now. One is kept for later. A further one is dropped if
 * its answer would lack our SM_Key, since our own poll may yet learn the key that it expects. */
static bool hold_back(struct ha *ha, const struct mad_message *poll, const struct port *origin)
{
	if (!is_meeting_newcomer(ha) ||
	    sm_info_read(poll->mad + SMP_DATA, SM_INFO_REQUEST).is_ibsmd)
		return false;
	if (ha->responder.held_poll.mad)
		return sm_key_for(ha, origin ? port_endpoint(origin)->guid : 0) !=
		       ha->sm->config->sm_key;
	ha->responder.held_poll = *poll;
	ha->responder.held_poll.mad = memcpy(ha->responder.held_bytes, poll->mad, MAD_SIZE);
	return true;
}

static void tell_wrong_m_key(struct ha *ha, unsigned method, const struct port *origin)
{
	emit(ha->sm->events, &command_refused, origin,
	     "refused an SMInfo %s from %s: it lacks the M_Key",
	     method == METHOD_SET ? "Set" : "Get",
	     origin ? port_label(origin).text : "an unknown port");
}

void responder_take(void *arg, const struct mad_message *request)
{
	struct ha *ha = arg;
	const uint8_t *mad = request->mad;
	unsigned method = wire_get(mad, MAD_METHOD);
	const struct port *origin = request_origin(ha, request);

	ha_check_clock(ha);
	if (method != METHOD_GET && method != METHOD_SET)
		return;
	if (secrets_admit(ha, mad, origin) == ADMIT_NOT) {
		tell_wrong_m_key(ha, method, origin);
		return;
	}
	secrets_note_request(ha, mad, origin);
	if (method == METHOD_SET || !hold_back(ha, request, origin))
		answer(ha, request);
}
