/* Decides for a manager that is not the master: whom to follow, and when to take over. */
#include "ha/internal.h"
#include "store/store.h"
#include "sweep/sweeper.h"

/* An election waits this long for a silent peer. If it wakes later, its lease has run out. */
enum { SILENCE_TOLERATED_MS = LEASE_MS };
/* How long we wait for a manager that should take the subnet before us. */
enum { WINNER_PATIENCE_MS = 20000, SUCCESSOR_PATIENCE_MS = 5000, DISCOVERY_PATIENCE_MS = 60000 };

static const struct event_type standing_by = { "standing_by", SEVERITY_INFO };
static const struct event_type master_lost = { "master_lost", SEVERITY_WARNING };
static const struct event_type key_conflict = { "sm_key_conflict", SEVERITY_ERROR };
static const struct event_type master_left_out = { "master_not_allowed", SEVERITY_ERROR };

/* Nothing that we hold of these is true of a subnet that another vendor's manager runs. */
static const enum ledger_kind outdated_by_others[] = {
	LEDGER_SWITCH,	     LEDGER_ROUTING,   LEDGER_DAMPED,	    LEDGER_GROUP,
	LEDGER_MEMBER,	     LEDGER_SERVICE,   LEDGER_SUBSCRIPTION, LEDGER_ALIAS,
	LEDGER_POLICY_INDEX, LEDGER_PARTITION, LEDGER_TABLE_DUMP,   LEDGER_REGISTERED_PORT,
	LEDGER_AT_REST,	     LEDGER_ACCEPTED,
};

void standby_leave_master(struct ha *ha)
{
	ha->standby.master = NULL;
	ha->standby.waiting_since_ms = 0;
	receiver_reset(&ha->replica.receiver, 0);
}

void standby_begin(struct ha *ha)
{
	ha_set_role(ha, ROLE_STANDBY);
	standby_leave_master(ha);
	replica_mark_incomplete(ha);
	if (ha->store)
		store_set_complete(ha->store, false);
	peers_poll_all(ha);
	ha_decide_soon(ha);
}

/* From now on another manager may write, and acknowledge. */
static void defer(struct ha *ha)
{
	replica_mark_incomplete(ha);
	if (ha->role == ROLE_STARTING)
		ha_set_role(ha, ROLE_DEFERRING);
}

static void follow(struct ha *ha, struct peer *master)
{
	struct sm *sm = ha->sm;

	defer(ha);
	standby_begin(ha);
	ha->standby.master = master;
	ha->standby.master_instance = master->info.instance;
	ha->standby.successor = 0;
	ha->standby.warned = false;
	master->followed = true;
	emit(sm->events, &standing_by, peer_port(master), "standing by: the master is %s",
	     peer_label(master).text);
	if (master->info.is_ibsmd) {
		receiver_reset(&ha->replica.receiver, loop_random(sm->loop) | 1);
		peer_poll(master);
		return;
	}
	ha->replica.has_copy = false;
	for (size_t i = 0; i < G_N_ELEMENTS(outdated_by_others); i++)
		ledger_clear(sm->ledger, outdated_by_others[i]);
	ledger_delete(sm->ledger, LEDGER_POLICY, "", 1); /* the others of its kind are tenants */
}

static bool is_still_master(const struct ha *ha, const struct peer *master)
{
	return master->trust == MANAGER_TRUSTED &&
	       master->info.instance == ha->standby.master_instance &&
	       (peer_is(master, SM_MASTER) ||
		(peer_is(master, SM_DISCOVERING) && master->info.flags & SM_PAUSED));
}

static void lose_master(struct ha *ha)
{
	struct peer *master = ha->standby.master;
	bool died = master->gone || master->info.instance != ha->standby.master_instance;
	bool hung = !died && peer_is_lost(master);

	if (died || hung)
		emit(ha->sm->events, &master_lost, fabric_port(ha->sm->fabric, master->guid),
		     "the master on %s %s", peer_label(master).text,
		     hung ? "does not answer" : "is gone");
	/* One that merely stepped down has a successor, which may have acknowledged more. */
	ha->replica.complete = (died || hung) && ha_now_ms(ha) < ha->replica.complete_until_ms;
	standby_leave_master(ha);
	peers_poll_all(ha);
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
	if (sm_compare_revisions(&peer->info, own))
		return sm_compare_revisions(&peer->info, own) > 0;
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
 * Whether we leave the subnet to this peer if it has it or goes first. Being master beside one
 * with another key would make two, which ignore each other, and keys differ for a while whenever
 * they are changed. Only another vendor's manager that turned up while we stood by is disregarded.
 * So is one that allowed_managers leaves out, unless it is the master that the subnet already has.
 */
static bool is_respected(const struct ha *ha, const struct peer *peer)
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
		if (!peer_is(peer, SM_MASTER) || !is_respected(ha, peer))
			continue;
		if (!ha->standby.warned && peer->trust == MANAGER_NOT_ALLOWED)
			emit(ha->sm->events, &master_left_out, port,
			     "the master on %s is not among this manager's allowed_managers, so this "
			     "one can neither follow nor replace it, and waits; add its GUID, or stop it",
			     peer_label(peer).text);
		else if (!ha->standby.warned)
			emit(ha->sm->events, &key_conflict, port,
			     "the master on %s has another SM_Key, so this manager can neither follow "
			     "nor replace it, and waits; give both the same sm_key",
			     peer_label(peer).text);
		ha->standby.warned = true;
		return true;
	}
	return false;
}

static bool must_give_way(struct ha *ha)
{
	uint64_t now_ms = ha_now_ms(ha);
	struct sm_info own = ha_own_info(ha);
	const struct peer *successor = peer_find(ha, ha->standby.successor);

	if (successor && now_ms - ha->standby.handed_over_ms < (peer_is(successor, SM_DISCOVERING) ?
									DISCOVERY_PATIENCE_MS :
									SUCCESSOR_PATIENCE_MS))
		return true;
	for_each_peer (peer, ha) {
		if (!is_respected(ha, peer) || !goes_first(peer, &own))
			continue;
		ha->standby.waiting_since_ms = ha->standby.waiting_since_ms ?: now_ms;
		return now_ms - ha->standby.waiting_since_ms < WINNER_PATIENCE_MS;
	}
	return false;
}

static void resume_from_store(struct ha *ha)
{
	const char *doubt = ha->store ? store_doubt(ha->store) : NULL;
	g_autofree char *why =
		g_strconcat("no other manager runs the subnet", doubt ? ", and " : "", doubt, NULL);

	master_begin(ha, ha->replica.complete && fabric_points_at_us(ha->sm->fabric), why);
}

static void fill_vacancy(struct ha *ha)
{
	if (!peers_all_polled(ha, SILENCE_TOLERATED_MS))
		return;
	if (subnet_is_held(ha) || must_give_way(ha))
		defer(ha);
	else if (ha->sm->state == SM_DISCOVERING)
		resume_from_store(ha);
	else
		master_begin(ha, ha->replica.complete, "taking over");
}

void standby_decide(struct ha *ha)
{
	if (ha->standby.master && !is_still_master(ha, ha->standby.master))
		lose_master(ha);
	if (!ha->standby.master) {
		struct peer *master = peers_master(ha);

		if (master)
			follow(ha, master);
		else
			fill_vacancy(ha);
	}
	if (ha->standby.master && !ha->standby.master->info.is_ibsmd) {
		struct sm_info own = ha_own_info(ha);

		if (sm_outranks(&own, &ha->standby.master->info))
			peer_send_trap144(ha->standby.master);
	}
}

void standby_take_piece(void *arg, const struct mad_message *request)
{
	struct ha *ha = arg;

	if (!receiver_take(&ha->replica.receiver, ha->sm,
			   ha->standby.master ? ha->standby.master->info.lid : 0, request))
		return;
	/* A copy that equals our store changes no record, so nothing else wakes the sweep. */
	if (ha->replica.receiver.batches == 1 && !ha->sm->routes)
		sweeper_resume(ha->sweeper);
	ha->policy.changed |= !ha->replica.has_copy;
	ha->replica.has_copy = true;
	inherit_compare(ha);
}
