/*
 * The other managers, and the polling of them by directed route.
 *
 * While a poll goes unanswered the peer's PortInfo is read too, which its adapter answers whatever
 * the process does. That tells a dead manager (no IsSM bit) from a slow one (IsSM still set) and
 * from one that is out of reach (no PortInfo either).
 */
#include "ha/secrets.h"
#include "sweep/sweeper.h"

enum { ATTEMPT_MS = 100, ATTEMPTS = 4, POLL_MS = ATTEMPTS * (ATTEMPT_MS + 10) };
enum { FIRST_PROBE_MS = 20, PROBE_MS = 50, PROBES_BEFORE_DOUBT = 2 };
enum { HEARTBEAT_MS = 100, WATCH_MS = 1000, CUSTOMARY_POLL_MS = 10000 };
enum { IBSMD_PATIENCE_MS = 3500, UNREACHED_PATIENCE_MS = 10000, CUSTOMARY_PATIENCE_MS = 40000 };
enum { SEEK_PAUSE_MS = 10000 };
enum { NOTICE_TYPE_INFO = 4 };

static const struct event_type manager_left = { "manager_left", SEVERITY_INFO, RATE_LIMITED };

struct peer *peer_find(const struct ha *ha, uint64_t guid)
{
	struct peer *peer = g_hash_table_lookup(ha->peers_by_guid, &guid);

	return peer && !peer->gone ? peer : NULL;
}

struct port *peer_port(const struct peer *peer)
{
	struct port *port = fabric_port(peer->ha->sm->fabric, peer->guid);

	return port && port_reachable(port) ? port : NULL;
}

struct label peer_label(const struct peer *peer)
{
	const struct port *port = fabric_port(peer->ha->sm->fabric, peer->guid);
	struct label label;

	g_snprintf(label.text, sizeof(label.text), "%s (port GUID 0x%016" PRIx64 ")",
		   port ? port->node->name : "a host", peer->guid);
	return label;
}

bool peer_is_lost(const struct peer *peer)
{
	if (!peer->info.is_ibsmd)
		return peer->silent_ms >= CUSTOMARY_PATIENCE_MS;
	return peer->mute_ms >= IBSMD_PATIENCE_MS ||
	       peer->silent_ms + peer->paused_ms >= UNREACHED_PATIENCE_MS;
}

bool peer_is(const struct peer *peer, enum sm_state state)
{
	return !peer->gone && peer->answered && peer->info.state == state && !peer_is_lost(peer);
}

static unsigned poll_interval_ms(const struct peer *peer)
{
	const struct ha *ha = peer->ha;
	bool leading = ha->sm->state == SM_MASTER;

	if (peer_is_lost(peer) || ha->sm->state == SM_NOT_ACTIVE)
		return CUSTOMARY_POLL_MS;
	if (!peer->info.is_ibsmd)
		return peer->answered || peer->silent_ms > WATCH_MS ? WATCH_MS : POLL_MS;
	if (peer->silent_ms)
		return POLL_MS;
	if (peer == ha->master || (!leading && !ha->master) || peer->info.flags & SM_PAUSED ||
	    (peer->info.state == SM_MASTER && peer->trust == MANAGER_TRUSTED))
		return HEARTBEAT_MS;
	return WATCH_MS;
}

static void submit(struct peer *peer, struct port *port, struct smp_request *request)
{
	request->queue = &port->node->queue;
	request->route = &port->end->route;
	request->m_key = request->m_key ?: port->end->m_key;
	if (request->attribute == ATTR_SM_INFO) /* the rest never reach the manager */
		request->m_key = m_key_for(peer, request->m_key);
	request->timeout_ms = ATTEMPT_MS;
	request->urgent = true;
	request->owner = peer;
	peer->requests++;
	smp_submit(peer->ha->sm->mad, request);
}

static void let_go(struct peer *peer, const char *how)
{
	struct ha *ha = peer->ha;

	if (peer->answered)
		emit(ha->sm->events, &manager_left, fabric_port(ha->sm->fabric, peer->guid),
		     "the manager on %s %s", peer_label(peer).text, how);
	proof_note_loss(ha, peer);
	peer->gone = true;
	timer_stop(peer->timer);
}

/* The ports on the way tell of a dead host or a broken cable sooner than more timeouts would. */
static void check_the_way(struct ha *ha, struct port *port)
{
	for (struct port *hop = port_upstream(port); hop; hop = port_upstream(port_owner(hop))) {
		hop->stale = true;
		sweeper_read_node(ha->sweeper, hop->node);
	}
}

static void probe_ended(const struct smp_request *request, const struct smp_reply *reply)
{
	struct peer *peer = request->owner;
	struct port *port = peer_port(peer);

	peer->requests--;
	peer->probing = false;
	if (peer->gone || !port)
		return;
	if (reply->outcome != MAD_OK) {
		if (++peer->silent_probes == PROBES_BEFORE_DOUBT)
			check_the_way(peer->ha, port);
		return;
	}

	uint32_t capabilities = wire_get(reply->data, PI_CAPABILITIES);

	wire_set(port->info, PI_CAPABILITIES, capabilities);
	peer->port_answers = true;
	peer->silent_probes = 0;
	leader_note_port(peer->ha, peer, reply->data);
	if (!peer->asking && !peer->silent_ms)
		return; /* it answers, and that counts for more than the bit */
	if (!(capabilities & CAP_IS_SM)) {
		let_go(peer, "has stopped");
		sender_stop(peer->sender);
		ha_decide(peer->ha);
	} else if (peer == peer->ha->master) {
		proof_note_mute_port(peer->ha);
	}
}

static void probe(struct peer *peer)
{
	struct port *port = peer_port(peer);

	if (!port || peer->probing)
		return;
	peer->probing = true;
	submit(peer, port,
	       &(struct smp_request){ .method = METHOD_GET,
				      .attribute = ATTR_PORT_INFO,
				      .modifier = port_modifier(port),
				      .attempts = 1,
				      .done = probe_ended });
}

static void take_info(struct peer *peer, const struct sm_info *info)
{
	bool is_new = !peer->answered || info->instance != peer->info.instance;
	bool refused_master = peer->trust != MANAGER_TRUSTED && peer->info.state == SM_MASTER;

	if (is_new && peer->answered) {
		proof_note_loss(peer->ha, peer);
		sender_stop(peer->sender);
	}
	if (is_new || info->priority != peer->info.priority || info->state != peer->info.state)
		peer->passed_over = false;
	if (info->state == SM_MASTER)
		proof_note_loss(peer->ha, peer);
	else
		peer->outbid_ms = 0;
	peer->ha->contested |= refused_master && info->state != SM_MASTER;
	peer->paused_ms = info->flags & SM_PAUSED ? peer->paused_ms + HEARTBEAT_MS : 0;
	peer->silent_ms = peer->mute_ms = peer->silent_probes = 0;
	peer->info = *info;
	peer->answered = true;
	peer_judge(peer, is_new);
}

void peer_believe(struct peer *peer, const struct sm_info *info)
{
	take_info(peer, info);
	peer->known_canvass = peer->ha->canvass;
	peer->asked_canvass = 0;
}

static void note_miss(struct peer *peer)
{
	struct port *port = peer_port(peer);
	unsigned missed_ms = peer->silent_ms ? poll_interval_ms(peer) : POLL_MS;

	if (peer_is_lost(peer))
		return;
	peer->silent_ms += missed_ms;
	if (peer->port_answers)
		peer->mute_ms += missed_ms;
	else if (port && peer->silent_probes > 2 * PROBES_BEFORE_DOUBT)
		sweeper_read_node(peer->ha->sweeper, port->node);
	probe(peer);
	if (peer != peer->ha->master)
		proof_note_loss(peer->ha, peer);
}

static void schedule_poll(struct peer *peer)
{
	uint64_t due_ms = peer->asked_ms + poll_interval_ms(peer);
	uint64_t now_ms = loop_now_ms(peer->ha->sm->loop);

	if (peer->gone || peer->asking)
		return;
	timer_start(peer->timer, due_ms > now_ms && !peer->ask_again ? due_ms - now_ms : 0);
}

/* At protection level 1, a poll with the wrong M_Key is answered without the SM_Key. */
static bool poll_with_next_m_key(struct peer *peer, const struct smp_request *request)
{
	const struct sm *sm = peer->ha->sm;
	struct port *port = peer_port(peer);
	struct smp_request again = *request;

	if (!port || !sm->config->sm_key || is_left_out(peer->ha, peer->guid))
		return false;
	while (again.tag < sm->m_keys->len) {
		again.m_key = g_array_index(sm->m_keys, uint64_t, again.tag++);
		if (again.m_key && again.m_key != port->end->m_key) {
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
	peer->asking = false;
	ha_check_clock(ha);
	if (!peer->gone && peer->asked_canvass) {
		peer->known_canvass = peer->asked_canvass;
		if (info.guid == peer->guid) {
			take_info(peer, &info);
			if (peer == ha->master)
				proof_note_answer(ha, peer);
			else if (ha->sm->state == SM_MASTER)
				probe(peer);
		} else {
			peer->port_answers &= !info.guid; /* the route leads elsewhere now */
			note_miss(peer);
		}
		ha_decide(ha);
	}
	schedule_poll(peer);
}

void peer_ask(struct peer *peer)
{
	struct ha *ha = peer->ha;
	struct port *port = peer_port(peer);
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_SM_INFO,
				       .attempts = peer_is_lost(peer) ? 1 : ATTEMPTS,
				       .done = poll_ended };

	peer->ask_again = peer->asking;
	if (peer->asking || peer->gone)
		return;
	if (!port || !ha->sees_fabric) {
		timer_start(peer->timer, PROBE_MS);
		return;
	}

	struct sm_info own = ha_own_info(ha);

	/* With an allow-list, this tells it who asks even if its model lacks the way to us. */
	if (!ha->sm->config->allowed_managers || !peer->answered || peer->trust != MANAGER_TRUSTED)
		own.key = 0;
	own.ticket = peer == ha->master ? ha->receiver.ticket : 0;
	sm_info_write(&own, SM_INFO_REQUEST, request.data);
	peer->asking = true;
	peer->port_answers = false;
	peer->asked_ms = loop_now_ms(ha->sm->loop);
	peer->asked_canvass = ha->canvass;
	timer_start(peer->timer, FIRST_PROBE_MS);
	submit(peer, port, &request);
	if (peer->silent_ms)
		probe(peer);
}

static void timer_expired(void *arg)
{
	struct peer *peer = arg;

	if (!peer->asking) {
		peer_ask(peer);
		return;
	}
	timer_start(peer->timer, PROBE_MS);
	probe(peer);
}

static void told(const struct smp_request *request, const struct smp_reply *reply)
{
	struct peer *peer = request->owner;

	if (request->then)
		((peer_told_fn *)request->then)(peer, reply->outcome);
	peer->requests--;
}

void peer_tell(struct peer *peer, enum sm_control control, const struct sm_info *info,
	       peer_told_fn *done)
{
	struct port *port = peer_port(peer);
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = ATTR_SM_INFO,
				       .modifier = control,
				       .attempts = ATTEMPTS,
				       .done = told,
				       .then = (void (*)(void))done };

	sm_info_write(info, SM_INFO_REQUEST, request.data);
	wire_set(request.data, SMI_KEY, sm_key_for(peer->ha, peer->guid));
	if (port)
		submit(peer, port, &request);
	else if (done)
		done(peer, MAD_SILENT);
}

void peer_nudge(struct peer *peer)
{
	struct sm *sm = peer->ha->sm;
	const struct port *port = peer_port(peer), *self = sm->fabric->self;
	uint64_t now_ms = loop_now_ms(sm->loop);
	uint8_t mad[MAD_SIZE], *notice = mad + SMP_DATA;

	if (!port || !lid_is_unicast(wire_get(port->info, PI_LID)) ||
	    (peer->nudged_ms && now_ms - peer->nudged_ms < CUSTOMARY_POLL_MS))
		return;
	peer->nudged_ms = now_ms;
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

void peers_canvass(struct ha *ha)
{
	ha->canvass++;
	for_each_peer (peer, ha)
		peer_ask(peer);
}

bool peers_canvassed(const struct ha *ha, unsigned patience_ms)
{
	for_each_peer (peer, ha)
		if (!peer_is_lost(peer) && (peer->known_canvass != ha->canvass ||
					    (peer->silent_ms && peer->silent_ms < patience_ms)))
			return false;
	return true;
}

bool peers_unpolled(const struct ha *ha)
{
	for_each_peer (peer, ha)
		if (!peer->known_canvass)
			return true;
	return false;
}

struct peer *peers_master(const struct ha *ha)
{
	struct peer *best = NULL;

	for_each_peer (peer, ha)
		if (peer_is(peer, SM_MASTER) && peer->trust == MANAGER_TRUSTED &&
		    (!best || sm_outranks(&peer->info, &best->info)))
			best = peer;
	return best;
}

static struct peer *peer_new(struct ha *ha, uint64_t guid)
{
	struct peer *peer = g_new0(struct peer, 1);
	guint at = ha->peers->len;

	peer->ha = ha;
	peer->guid = guid;
	peer->timer = timer_new(ha->sm->loop, timer_expired, peer);
	peer->sender = sender_new(ha->sm, leader_sender_changed, peer);
	while (at && ((struct peer *)ha->peers->pdata[at - 1])->guid > guid)
		at--;
	g_ptr_array_insert(ha->peers, (gint)at, peer);
	g_hash_table_insert(ha->peers_by_guid, &peer->guid, peer);
	return peer;
}

void peer_free(void *arg)
{
	struct peer *peer = arg;

	sender_free(peer->sender);
	timer_free(peer->timer);
	g_free(peer);
}

/* NULL if that is not a port that we can reach, or is our own. */
static struct peer *peer_meet(struct ha *ha, uint64_t guid)
{
	struct port *port = fabric_port(ha->sm->fabric, guid);
	struct peer *peer = g_hash_table_lookup(ha->peers_by_guid, &guid);

	if (peer && !peer->gone)
		return peer;
	if (!port || port == ha->sm->fabric->self || !port_reachable(port))
		return NULL;
	peer = peer ?: peer_new(ha, guid);
	peer->gone = peer->answered = peer->followed = peer->passed_over = peer->disabled = false;
	peer->info = (struct sm_info){ .guid = guid };
	peer->silent_ms = peer->mute_ms = peer->paused_ms = 0;
	peer->known_canvass = peer->asked_canvass = 0;
	peer->shown_m_key = peer->outbid_ms = 0;
	peer_ask(peer);
	return peer;
}

struct peer *peer_seek(struct ha *ha, uint64_t guid)
{
	struct peer *peer = peer_meet(ha, guid);
	uint64_t now_ms = loop_now_ms(ha->sm->loop);

	if (!peer && ha->sees_fabric && guid != ha->sm->transport->port_guid &&
	    !sweeper_status(ha->sweeper)->busy &&
	    (!ha->sought_ms || now_ms - ha->sought_ms >= SEEK_PAUSE_MS)) {
		ha->sought_ms = now_ms;
		sweeper_read_all(ha->sweeper);
	}
	return peer;
}

void peers_take_from_model(struct ha *ha)
{
	for_each_peer (peer, ha) {
		const struct port *port = peer_port(peer);

		if (!port) {
			let_go(peer, "is out of reach");
			sender_wind_down(peer->sender);
			continue;
		}
		leader_note_port(ha, peer, port->info);
		if (!port_can(port, CAP_IS_SM) && !peer->asking)
			peer_ask(peer);
	}
	for_each_node (node, ha->sm->fabric)
		for (unsigned number = !node->sw; number <= (node->sw ? 0 : node->port_count);
		     number++) {
			const struct port *port = &node->ports[number];

			if (port->end && port->known && port_can(port, CAP_IS_SM))
				peer_meet(ha, port->end->own.guid);
		}
}

void peers_reap(struct ha *ha)
{
	for (guint i = ha->peers->len; i--;) {
		struct peer *peer = ha->peers->pdata[i];

		if (peer->gone && !peer->requests && sender_is_idle(peer->sender) &&
		    peer != ha->master && peer != ha->handover.to) {
			g_hash_table_remove(ha->peers_by_guid, &peer->guid);
			g_ptr_array_remove_index(ha->peers, i);
		}
	}
}
