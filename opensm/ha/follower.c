/* Decides for a manager that is discovering or standing by: whom to follow, and when to lead. */
#include "ha/internal.h"
#include "store/store.h"
#include "sweep/sweeper.h"

/* A silent peer holds up an election until, should it wake, it will know that it was frozen. */
enum { SILENCE_TOLERATED_MS = LEASE_MS };
/* How long one that should take the subnet may be about it. */
enum { WINNER_PATIENCE_MS = 20000, SUCCESSOR_PATIENCE_MS = 5000, DISCOVERY_PATIENCE_MS = 60000 };

static const struct event_type standing_by = { "standing_by", SEVERITY_INFO };
static const struct event_type master_lost = { "master_lost", SEVERITY_WARNING };
static const struct event_type key_conflict = { "sm_key_conflict", SEVERITY_ERROR };
static const struct event_type master_left_out = { "master_not_allowed", SEVERITY_ERROR };

/* Nothing that we hold of these is true of a subnet that another vendor's manager runs. */
static const enum ledger_kind outdated_by_others[] = {
	LEDGER_SWITCH,	  LEDGER_ROUTING,      LEDGER_DAMPED, LEDGER_GROUP,  LEDGER_MEMBER,
	LEDGER_SERVICE,	  LEDGER_SUBSCRIPTION, LEDGER_ALIAS,  LEDGER_POLICY, LEDGER_POLICY_INDEX,
	LEDGER_PARTITION, LEDGER_TABLE_DUMP,   LEDGER_ROSTER,
};

static void leave_master(struct ha *ha)
{
	ha->master = NULL;
	ha->waiting_since_ms = 0;
	receiver_reset(&ha->receiver, 0);
}

void follower_begin(struct ha *ha)
{
	ha->sm->state = SM_STANDBY;
	leave_master(ha);
	proof_void(ha);
	if (ha->store)
		store_vouch(ha->store, false);
	peers_canvass(ha);
	ha_decide_soon(ha);
}

/* From now on another manager may write, and acknowledge. */
static void defer(struct ha *ha)
{
	proof_void(ha);
	if (ha->sm->state == SM_DISCOVERING && !ha->deferred)
		sweeper_follow(ha->sweeper);
	ha->deferred = true;
}

static void follow(struct ha *ha, struct peer *master)
{
	struct sm *sm = ha->sm;

	defer(ha);
	follower_begin(ha);
	ha->master = master;
	ha->followed_instance = master->info.instance;
	ha->successor = 0;
	ha->told_of_key = false;
	master->followed = true;
	emit(sm->events, &standing_by, peer_port(master), "standing by: the master is %s",
	     peer_label(master).text);
	if (master->info.is_ibsmd) {
		receiver_reset(&ha->receiver, loop_random(sm->loop) | 1);
		peer_ask(master);
		return;
	}
	ha->has_copy = false;
	for (size_t i = 0; i < G_N_ELEMENTS(outdated_by_others); i++)
		ledger_clear(sm->ledger, outdated_by_others[i]);
}

static bool still_leads(const struct ha *ha, const struct peer *master)
{
	return master->trust == MANAGER_TRUSTED && master->info.instance == ha->followed_instance &&
	       (peer_is(master, SM_MASTER) ||
		(peer_is(master, SM_DISCOVERING) && master->info.flags & SM_PAUSED));
}

static void lose_master(struct ha *ha)
{
	struct peer *master = ha->master;
	bool died = master->gone || master->info.instance != ha->followed_instance;
	bool mute = !died && peer_is_lost(master);

	if (died || mute)
		emit(ha->sm->events, &master_lost, fabric_port(ha->sm->fabric, master->guid),
		     "the master on %s %s", peer_label(master).text,
		     mute ? "does not answer" : "is gone");
	/* One that merely stepped down has a successor, whose deeds we do not know. */
	ha->proven = (died || mute) && loop_now_ms(ha->sm->loop) < ha->covered_until_ms;
	leave_master(ha);
	peers_canvass(ha);
}

/* Who fills a vacancy, from last to first. It goes before rank, so that the state is kept. */
enum readiness { NEWCOMER, STANDBY_WITHOUT_COPY, STANDBY_WITH_COPY, PAUSED_MASTER };

static enum readiness readiness(const struct sm_info *info)
{
	if (info->flags & SM_PAUSED)
		return PAUSED_MASTER;
	if (info->state != SM_STANDBY || !info->is_ibsmd)
		return NEWCOMER;
	return info->flags & SM_HAS_COPY ? STANDBY_WITH_COPY : STANDBY_WITHOUT_COPY;
}

/*
 * Another vendor's standby would take a minute to notice the vacancy. We fill it, and hand over
 * at once if that one is the better.
 */
static bool goes_first(const struct peer *peer, const struct sm_info *own)
{
	if (!peer_is(peer, SM_DISCOVERING) && !(peer_is(peer, SM_STANDBY) && peer->info.is_ibsmd))
		return false;
	if (peer->silent_ms)
		return false;
	if (readiness(&peer->info) != readiness(own))
		return readiness(&peer->info) > readiness(own);
	return sm_outranks(&peer->info, own);
}

static bool is_named_by_own_port(const struct peer *peer)
{
	unsigned sm_lid = wire_get(peer->ha->sm->fabric->self->info, PI_SM_LID);
	const struct port *port = peer_port(peer);

	return port && lid_is_unicast(sm_lid) && wire_get(port->info, PI_LID) == sm_lid;
}

/*
 * Whether we leave the subnet to this peer if it has it or goes first. Leading beside a master
 * with another key would make two, which ignore each other, and keys differ for a while whenever
 * they are changed. Only another vendor's manager that turned up while we stood by is disregarded.
 * So is one that allowed_managers leaves out, unless it is the master that the subnet already has.
 */
static bool counts(const struct ha *ha, const struct peer *peer)
{
	if (peer->trust == MANAGER_TRUSTED)
		return true;
	if (peer->trust == MANAGER_NOT_ALLOWED)
		return peer->followed || (peer->info.is_ibsmd && is_named_by_own_port(peer));
	return ha->sm->state == SM_DISCOVERING || peer->info.is_ibsmd || peer->followed;
}

/* Whether a manager that we cannot follow seems to be master all the same. */
static bool subnet_is_held(struct ha *ha)
{
	for_each_peer (peer, ha) {
		const struct port *port = peer_port(peer);

		if (!peer->answered && !peer_is_lost(peer) && is_named_by_own_port(peer) &&
		    trust_in(ha->sm->config, &peer->info) != MANAGER_NOT_ALLOWED)
			return true;
		if (!peer_is(peer, SM_MASTER) || !counts(ha, peer))
			continue;
		if (!ha->told_of_key && peer->trust == MANAGER_NOT_ALLOWED)
			emit(ha->sm->events, &master_left_out, port,
			     "the master on %s is not among this manager's allowed_managers, so this "
			     "one can neither follow nor replace it, and waits; add its GUID, or stop it",
			     peer_label(peer).text);
		else if (!ha->told_of_key)
			emit(ha->sm->events, &key_conflict, port,
			     "the master on %s has another SM_Key, so this manager can neither follow "
			     "nor replace it, and waits; give both the same sm_key",
			     peer_label(peer).text);
		ha->told_of_key = true;
		return true;
	}
	return false;
}

static bool must_give_way(struct ha *ha)
{
	uint64_t now_ms = loop_now_ms(ha->sm->loop);
	struct sm_info own = ha_own_info(ha);
	const struct peer *successor = peer_find(ha, ha->successor);

	if (successor && now_ms - ha->handed_over_ms < (peer_is(successor, SM_DISCOVERING) ?
								DISCOVERY_PATIENCE_MS :
								SUCCESSOR_PATIENCE_MS))
		return true;
	for_each_peer (peer, ha) {
		if (!counts(ha, peer) || !goes_first(peer, &own))
			continue;
		ha->waiting_since_ms = ha->waiting_since_ms ?: now_ms;
		return now_ms - ha->waiting_since_ms < WINNER_PATIENCE_MS;
	}
	return false;
}

static void lead_from_store(struct ha *ha)
{
	const char *doubt = ha->store ? store_doubt(ha->store) : NULL;
	g_autofree char *why =
		g_strconcat("no other manager runs the subnet", doubt ? ", and " : "", doubt, NULL);

	leader_begin(ha, ha->proven && fabric_points_at_us(ha->sm->fabric), why);
}

static void fill_vacancy(struct ha *ha)
{
	if (!peers_canvassed(ha, SILENCE_TOLERATED_MS))
		return;
	if (subnet_is_held(ha) || must_give_way(ha))
		defer(ha);
	else if (ha->sm->state == SM_DISCOVERING)
		lead_from_store(ha);
	else
		leader_begin(ha, ha->proven, "taking over");
}

void follower_decide(struct ha *ha)
{
	if (ha->master && !still_leads(ha, ha->master))
		lose_master(ha);
	if (!ha->master) {
		struct peer *master = peers_master(ha);

		if (master)
			follow(ha, master);
		else
			fill_vacancy(ha);
	}
	if (ha->master && !ha->master->info.is_ibsmd) {
		struct sm_info own = ha_own_info(ha);

		if (sm_outranks(&own, &ha->master->info))
			peer_nudge(ha->master);
	}
}

void follower_take_piece(void *arg, const struct mad_message *request)
{
	struct ha *ha = arg;

	if (!receiver_take(&ha->receiver, ha->sm, ha->master ? ha->master->info.lid : 0, request))
		return;
	/* A copy that equals our store changes no record, so nothing else wakes the sweep. */
	if (ha->receiver.batches == 1 && !ha->sm->routes)
		sweeper_resume(ha->sweeper);
	ha->policy_changed |= !ha->has_copy;
	ha->has_copy = true;
	inherit_compare(ha);
}
