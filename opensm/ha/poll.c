/*
 * Polls the other managers by directed route, and sends them commands.
 *
 * While a poll goes unanswered the peer's PortInfo is read too, which its adapter answers whatever
 * the process does. That tells a dead manager (no IsSM bit) from a slow one (IsSM still set) and
 * from one that is out of reach (no PortInfo either).
 */
#include "core/m_keys.h"
#include "ha/secrets.h"
#include "sweep/sweeper.h"

enum { ATTEMPT_MS = 100, ATTEMPTS = 4, POLL_MS = ATTEMPTS * (ATTEMPT_MS + 10) };
enum { FIRST_PROBE_MS = 20, PROBE_MS = 50, PROBES_BEFORE_DOUBT = 2 };
enum { HEARTBEAT_MS = 100, WATCH_MS = 1000, SLOW_POLL_MS = 10000 };
enum { NOTICE_TYPE_INFO = 4 };

static unsigned poll_interval_ms(const struct peer *peer)
{
	const struct ha *ha = peer->ha;
	bool is_master = ha->sm->state == SM_MASTER;

	if (peer_is_lost(peer) || ha->sm->state == SM_NOT_ACTIVE)
		return SLOW_POLL_MS;
	if (!peer->info.is_ibsmd)
		return peer->answered || peer->silent_ms > WATCH_MS ? WATCH_MS : POLL_MS;
	if (peer->silent_ms)
		return POLL_MS;
	if (peer == ha->standby.master || (!is_master && !ha->standby.master) ||
	    peer->info.flags & SM_PAUSED ||
	    (peer->info.state == SM_MASTER && peer->trust == MANAGER_TRUSTED))
		return HEARTBEAT_MS;
	return WATCH_MS;
}

static void submit(struct peer *peer, struct port *port, struct smp_request *request)
{
	uint64_t m_key = request->m_key ?: port->end->m_key;

	if (request->attribute == ATTR_SM_INFO) /* the rest never reach the manager */
		m_key = m_key_for(peer, m_key);
	m_key_attach(peer->ha->sm, port, m_key, request);
	request->queue = &port->node->queue;
	request->route = &port->end->route;
	request->timeout_ms = ATTEMPT_MS;
	request->urgent = true;
	request->owner = peer;
	peer->requests++;
	smp_submit(peer->ha->sm->mad, request);
}

/* The ports on the way tell of a dead host or a broken cable sooner than more timeouts would. */
static void check_path(struct ha *ha, struct port *port)
{
	for (struct port *hop = port_upstream(port); hop; hop = port_upstream(port_owner(hop))) {
		hop->stale = true;
		sweeper_read_node(ha->sweeper, hop->node);
	}
}

static void is_sm_checked(const struct smp_request *request, const struct smp_reply *reply)
{
	struct peer *peer = request->owner;
	struct port *port = peer_port(peer);

	peer->requests--;
	peer->poll.checking = false;
	if (peer->gone || !port)
		return;
	if (reply->outcome != MAD_OK) {
		if (++peer->poll.silent_probes == PROBES_BEFORE_DOUBT)
			check_path(peer->ha, port);
		return;
	}

	uint32_t capabilities = wire_get(reply->data, PI_CAPABILITIES);

	wire_set(port->info, PI_CAPABILITIES, capabilities);
	peer->poll.port_answered = true;
	peer->poll.silent_probes = 0;
	master_note_port(peer->ha, peer, reply->data);
	if (!peer->poll.in_flight && !peer->silent_ms)
		return; /* it answers, and that counts for more than the bit */
	if (!(capabilities & CAP_IS_SM)) {
		peer_mark_gone(peer, "has stopped");
		sender_stop(peer->sender);
		ha_decide(peer->ha);
	} else if (peer == peer->ha->standby.master) {
		replica_note_hung_master(peer->ha);
	}
}

static void check_is_sm(struct peer *peer)
{
	struct port *port = peer_port(peer);

	if (!port || peer->poll.checking)
		return;
	peer->poll.checking = true;
	submit(peer, port,
	       &(struct smp_request){ .method = METHOD_GET,
				      .attribute = ATTR_PORT_INFO,
				      .modifier = port_modifier(port),
				      .attempts = 1,
				      .done = is_sm_checked });
}

static void take_info(struct peer *peer, const struct sm_info *info)
{
	bool is_new = !peer->answered || info->instance != peer->info.instance;
	bool refused_master = peer->trust != MANAGER_TRUSTED && peer->info.state == SM_MASTER;

	if (is_new && peer->answered) {
		replica_note_loss(peer->ha, peer);
		sender_stop(peer->sender);
	}
	if (is_new || info->priority != peer->info.priority || info->state != peer->info.state)
		peer->passed_over = false;
	if (info->state == SM_MASTER)
		replica_note_loss(peer->ha, peer);
	else
		peer->outbid_ms = 0;
	peer->ha->master.contested |= refused_master && info->state != SM_MASTER;
	peer->paused_ms = info->flags & SM_PAUSED ? peer->paused_ms + HEARTBEAT_MS : 0;
	peer->silent_ms = peer->hung_ms = peer->poll.silent_probes = 0;
	peer->info = *info;
	peer->answered = true;
	peer_update_trust(peer, is_new);
}

void peer_take_word(struct peer *peer, const struct sm_info *info)
{
	take_info(peer, info);
	peer->poll.ended_round = peer->ha->peers.round;
	peer->poll.round = 0;
}

static void note_miss(struct peer *peer)
{
	struct port *port = peer_port(peer);
	unsigned missed_ms = peer->silent_ms ? poll_interval_ms(peer) : POLL_MS;

	if (peer_is_lost(peer))
		return;
	peer->silent_ms += missed_ms;
	if (peer->poll.port_answered)
		peer->hung_ms += missed_ms;
	else if (port && peer->poll.silent_probes > 2 * PROBES_BEFORE_DOUBT)
		sweeper_read_node(peer->ha->sweeper, port->node);
	check_is_sm(peer);
	if (peer != peer->ha->standby.master)
		replica_note_loss(peer->ha, peer);
}

static void schedule_poll(struct peer *peer)
{
	uint64_t due_ms = peer->poll.sent_ms + poll_interval_ms(peer);
	uint64_t now_ms = ha_now_ms(peer->ha);

	if (peer->gone || peer->poll.in_flight)
		return;
	timer_start(peer->poll.timer, due_ms > now_ms && !peer->poll.repeat ? due_ms - now_ms : 0);
}

/* At protection level 1, a poll with the wrong M_Key is answered without the SM_Key. */
static bool poll_with_next_m_key(struct peer *peer, const struct smp_request *request)
{
	const struct sm *sm = peer->ha->sm;
	struct port *port = peer_port(peer);
	struct smp_request again = *request;

	if (!port || !sm->config->sm_key || is_not_allowed(peer->ha, peer->guid))
		return false;

	g_autoptr(GArray) keys = m_key_guesses(sm, port);

	while (again.tag < keys->len) {
		again.m_key = g_array_index(keys, uint64_t, again.tag++);
		if (again.m_key != port->end->m_key) {
			submit(peer, port, &again);
			return true;
		}
	}
	return false;
}

static void poll_ended(const struct smp_request *request, const struct smp_reply *reply)
{
	struct peer *peer = request->owner;
	struct ha *ha = peer->ha;
	struct sm_info info = { 0 };

	peer->requests--;
	if (reply->outcome == MAD_OK)
		info = sm_info_read(reply->data, SM_INFO_REPLY);
	if (info.guid && !info.key && !peer->gone && poll_with_next_m_key(peer, request))
		return;
	peer->poll.in_flight = false;
	ha_check_clock(ha);
	if (!peer->gone && peer->poll.round) {
		peer->poll.ended_round = peer->poll.round;
		if (info.guid == peer->guid) {
			take_info(peer, &info);
			if (peer == ha->standby.master)
				replica_note_answer(ha, peer);
			else if (ha->sm->state == SM_MASTER)
				check_is_sm(peer);
		} else {
			peer->poll.port_answered &= !info.guid; /* the route leads elsewhere now */
			note_miss(peer);
		}
		ha_decide(ha);
	}
	schedule_poll(peer);
}

void peer_poll(struct peer *peer)
{
	struct ha *ha = peer->ha;
	struct port *port = peer_port(peer);
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_SM_INFO,
				       .attempts = peer_is_lost(peer) ? 1 : ATTEMPTS,
				       .done = poll_ended };

	peer->poll.repeat = peer->poll.in_flight;
	if (peer->poll.in_flight || peer->gone)
		return;
	if (!port || ha->view != VIEW_CURRENT) {
		timer_start(peer->poll.timer, PROBE_MS);
		return;
	}

	struct sm_info own = ha_own_info(ha);

	/* With an allow-list, this tells it who asks even if its model lacks the way to us. */
	if (!ha->sm->config->allowed_managers || !peer->answered || peer->trust != MANAGER_TRUSTED)
		own.key = 0;
	own.ticket = peer == ha->standby.master ? ha->replica.receiver.ticket : 0;
	sm_info_write(&own, SM_INFO_REQUEST, request.data);
	peer->poll.in_flight = true;
	peer->poll.port_answered = false;
	peer->poll.sent_ms = ha_now_ms(ha);
	peer->poll.round = ha->peers.round;
	timer_start(peer->poll.timer, FIRST_PROBE_MS);
	submit(peer, port, &request);
	if (peer->silent_ms)
		check_is_sm(peer);
}

void peer_timer_expired(void *arg)
{
	struct peer *peer = arg;

	if (!peer->poll.in_flight) {
		peer_poll(peer);
		return;
	}
	timer_start(peer->poll.timer, PROBE_MS);
	check_is_sm(peer);
}

static void command_ended(const struct smp_request *request, const struct smp_reply *reply)
{
	struct peer *peer = request->owner;

	if (request->then)
		((peer_command_fn *)request->then)(peer, reply->outcome);
	peer->requests--;
}

void peer_command(struct peer *peer, enum sm_control control, const struct sm_info *info,
		  peer_command_fn *done)
{
	struct port *port = peer_port(peer);
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = ATTR_SM_INFO,
				       .modifier = control,
				       .attempts = ATTEMPTS,
				       .done = command_ended,
				       .then = (void (*)(void))done };

	sm_info_write(info, SM_INFO_REQUEST, request.data);
	wire_set(request.data, SMI_KEY, sm_key_for(peer->ha, peer->guid));
	if (port)
		submit(peer, port, &request);
	else if (done)
		done(peer, MAD_SILENT);
}

void peer_send_trap144(struct peer *peer)
{
	struct sm *sm = peer->ha->sm;
	const struct port *port = peer_port(peer), *self = sm->fabric->self;
	uint64_t now_ms = loop_now_ms(sm->loop);
	uint8_t mad[MAD_SIZE], *notice = mad + SMP_DATA;

	if (!port || !lid_is_unicast(wire_get(port->info, PI_LID)) ||
	    !m_key_may_go_by_lid(sm, port) ||
	    (peer->trap144_ms && now_ms - peer->trap144_ms < SLOW_POLL_MS))
		return;
	peer->trap144_ms = now_ms;
	mad_begin(mad, CLASS_SMP_LID, METHOD_TRAP, ATTR_NOTICE, 0);
	wire_set(mad, MAD_TID_LOW, loop_random(sm->loop) | 1);
	wire_set(mad, SMP_M_KEY, m_key_for(peer, port->end->m_key));
	wire_set(notice, NOTICE_GENERIC, 1);
	wire_set(notice, NOTICE_TYPE, NOTICE_TYPE_INFO);
	wire_set(notice, NOTICE_PRODUCER, self->node->type);
	wire_set(notice, NOTICE_TRAP, TRAP_LOCAL_CHANGE);
	wire_set(notice, NOTICE_ISSUER_LID, wire_get(self->info, PI_LID));
	wire_set(notice, NOTICE_LID, wire_get(self->info, PI_LID));
	wire_set(notice, NOTICE_OTHER_CHANGES, 1);
	wire_set(notice, NOTICE_CAPABILITIES, wire_get(self->info, PI_CAPABILITIES) | CAP_IS_SM);
	wire_set(notice, NOTICE_CHANGE_FLAGS, CHANGED_SM_PRIORITY);
	mad_answer(sm->mad, &(struct mad_address){ .lid = wire_get(port->info, PI_LID) }, mad,
		   MAD_SIZE);
}

void peers_poll_all(struct ha *ha)
{
	ha->peers.round++;
	for_each_peer (peer, ha)
		peer_poll(peer);
}

bool peers_all_polled(const struct ha *ha, unsigned patience_ms)
{
	for_each_peer (peer, ha)
		if (!peer_is_lost(peer) && (peer->poll.ended_round != ha->peers.round ||
					    (peer->silent_ms && peer->silent_ms < patience_ms)))
			return false;
	return true;
}

bool peers_unpolled(const struct ha *ha)
{
	for_each_peer (peer, ha)
		if (!peer->poll.ended_round)
			return true;
	return false;
}
