/* The election's role and clock, the hooks that feed it, and what it shows of itself. */
#include "discovery/discovery.h"
#include "ha/access.h"
#include "ha/relay.h"
#include "ha/secrets.h"
#include "ha/tie.h"
#include "ledger/feed.h"
#include "store/store.h"
#include "sweep/sweeper.h"

enum { TICK_MS = 250, TICKS_PER_OWN_PORT_READ = 4 };

void ha_set_role(struct ha *ha, enum role role)
{
	static const enum sm_state states[] = {
		[ROLE_STARTING] = SM_DISCOVERING,     [ROLE_DEFERRING] = SM_DISCOVERING,
		[ROLE_STANDBY] = SM_STANDBY,	      [ROLE_MASTER] = SM_MASTER,
		[ROLE_MASTER_WAS_FROZEN] = SM_MASTER, [ROLE_MASTER_WAS_CUT_OFF] = SM_MASTER,
		[ROLE_NOT_ACTIVE] = SM_NOT_ACTIVE,
	};
	struct sm *sm = ha->sm;
	bool steps_down = sm->state == SM_MASTER && states[role] != SM_MASTER;
	bool defers = ha->role == ROLE_STARTING && role == ROLE_DEFERRING;
	bool was_in_doubt = is_in_doubt(ha);

	ha->role = role;
	sm->state = states[role];
	if (role != ROLE_MASTER)
		master_set_lease(ha);
	if (steps_down || was_in_doubt)
		ledger_review(sm->ledger);
	for (guint i = 0; steps_down && i < ha->peers.list->len; i++)
		sender_stop(((struct peer *)ha->peers.list->pdata[i])->sender);
	if (steps_down || defers)
		sweeper_follow(ha->sweeper);
}

struct sm_info ha_own_info(struct ha *ha)
{
	const struct sm *sm = ha->sm;
	bool paused = is_in_doubt(ha) || ha->handover.stage == HANDOVER_OFFERED;

	return (struct sm_info){
		.guid = sm->transport->port_guid,
		.key = sm->config->sm_key,
		.activity = ++ha->activity,
		.priority = ha->priority,
		.state = paused ? SM_DISCOVERING : sm->state,
		.is_ibsmd = true,
		.flags = (paused ? SM_PAUSED : 0) | (ha->replica.has_copy ? SM_HAS_COPY : 0) |
			 (ha->policy.differs ? SM_CONFIG_DIFFERS : 0) |
			 (holds_private_m_key(sm) ? SM_HAS_SECRET : 0) |
			 (sm->routes ? SM_HAS_ROUTES : 0) | SM_READS_POLICY_PARTS,
		.lid = sm->fabric->self ? wire_get(sm->fabric->self->info, PI_LID) : 0,
		.instance = ha->instance,
		.revision = sm->tenant_revision + 1,
	};
}

enum ledger_standing ha_standing(const struct ha *ha)
{
	if (ha->sm->state != SM_MASTER)
		return LEDGER_NOT_MASTER;
	if (is_in_doubt(ha) || ha_now_ms(ha) - ha->awake_ms >= LEASE_MS)
		return LEDGER_IN_DOUBT;
	return LEDGER_MASTER;
}

void ha_rediscover(struct ha *ha)
{
	if (ha->view == VIEW_CURRENT)
		ha->view = VIEW_STALE;
	sweeper_read_all(ha->sweeper);
}

/* We have been out of touch, and anything may have happened. */
static void lose_touch(struct ha *ha, enum role as_master)
{
	ha->standby.waiting_since_ms = 0;
	if (ha->sm->state == SM_MASTER)
		ha_set_role(ha, as_master);
	else if (ha->sm->state !=
		 SM_DISCOVERING) /* a restart checks its store against the fabric */
		replica_mark_incomplete(ha);
}

void ha_check_clock(struct ha *ha)
{
	uint64_t stall_ms = ha_now_ms(ha) - ha->awake_ms;

	ha->awake_ms += stall_ms;
	if (stall_ms >= LEASE_MS) {
		lose_touch(ha, ROLE_MASTER_WAS_FROZEN);
		ha_rediscover(ha);
	} else if (stall_ms >= SHORT_STALL_MS && ha->role == ROLE_MASTER) {
		ha->master.wary_until_ms = ha->awake_ms + SHORT_STALL_MS;
		peers_poll_all(ha);
	}
}

static void leave(struct ha *ha)
{
	loop_fn *stopped = ha->stopped;

	ha_set_role(ha, ROLE_NOT_ACTIVE);
	ha->stopped = NULL;
	if (stopped)
		stopped(ha->stopped_arg);
}

void ha_decide(struct ha *ha)
{
	ha_check_clock(ha);
	inherit_compare(ha);
	if (ha->handover.stage == HANDOVER_NONE && !ha->stopping && ha->view == VIEW_CURRENT) {
		if (ha->sm->state == SM_MASTER)
			master_decide(ha);
		else if (ha->sm->state != SM_NOT_ACTIVE)
			standby_decide(ha);
	}
	access_record_files(ha);
	responder_release(ha);
}

static void decide_now(void *arg)
{
	struct ha *ha = arg;

	if (ha->stopping && ha->handover.stage == HANDOVER_NONE)
		leave(ha);
	else
		ha_decide(ha);
}

void ha_decide_soon(struct ha *ha)
{
	timer_start(ha->decider, 0);
}

static void tick(void *arg)
{
	struct ha *ha = arg;

	timer_start(ha->ticker, TICK_MS);
	if (ha->sm->config->observe) {
		ha->awake_ms = ha_now_ms(ha);
		onlooker_poll(ha, false);
		return;
	}
	ha_decide(ha);
	master_renew_lease(ha);
	peers_reap(ha);
	if (++ha->ticks % TICKS_PER_OWN_PORT_READ == 0)
		own_port_watch(ha);
}

/* Our link may have been down between two readings of our port, for long enough to be replaced. */
static bool own_link_retrained(struct ha *ha)
{
	const struct port *self = ha->sm->fabric->self;
	bool was_active = ha->link_active;

	ha->link_active = port_carries_traffic(self);
	return was_active && !ha->link_active && ha->view == VIEW_CURRENT;
}

void ha_on_discovered(struct ha *ha)
{
	const struct port *self = ha->sm->fabric->self;

	if (ha->sm->config->observe)
		onlooker_poll(ha, true);
	if (ha->sm->refusal && ha->role != ROLE_NOT_ACTIVE) {
		standby_leave_master(ha);
		ha_set_role(ha, ROLE_NOT_ACTIVE);
	}
	if (!self || ha->view == VIEW_LINK_DOWN || ha->sm->config->observe || ha->sm->refusal)
		return;
	ha_check_clock(ha);
	if (!port_can(self, CAP_IS_SM))
		own_port_watch(ha);
	if (own_link_retrained(ha)) {
		lose_touch(ha, ROLE_MASTER_WAS_CUT_OFF);
		ha_rediscover(ha);
	}
	if (ha->view != VIEW_CURRENT && discovery_will_read(self->node))
		return; /* this discovery began before we asked for a full one */
	if (ha->view != VIEW_CURRENT) {
		ha->view = VIEW_CURRENT;
		peers_poll_all(ha);
	}
	peers_take_from_model(ha);
	ha_decide(ha);
	registered_check(ha);
}

void ha_on_settled(struct ha *ha)
{
	ha->link_active |= port_carries_traffic(ha->sm->fabric->self);
	registered_update(ha);
	master_note_settled(ha);
}

void ha_on_own_link_changed(struct ha *ha, bool up)
{
	ha->view = up ? VIEW_STALE : VIEW_LINK_DOWN;
	lose_touch(ha, ROLE_MASTER_WAS_CUT_OFF);
}

void ha_on_reconfigured(struct ha *ha)
{
	unsigned priority = ha->sm->config->priority;

	inherit_note_config(ha);
	access_note_config(ha);
	if (priority != ha->configured_priority)
		ha_set_priority(ha, priority, NULL);
	ha->configured_priority = priority;
	for_each_peer (peer, ha)
		if (peer->answered)
			peer_update_trust(peer, false);
	ha_decide_soon(ha);
}

static void listen_for_mads(struct ha *ha, bool on)
{
	struct mad_engine *mad = ha->sm->mad;

	mad_listen(mad, CLASS_SMP_DIRECTED, ATTR_SM_INFO, on ? responder_take : NULL, ha);
	mad_listen(mad, CLASS_SMP_LID, ATTR_SM_INFO, on ? responder_take : NULL, ha);
	mad_listen(mad, CLASS_REPLICATION, ATTR_PIECE, on ? standby_take_piece : NULL, ha);
}

struct ha *ha_new(struct sm *sm, struct sweeper *sweeper, struct store *store)
{
	struct ha *ha = g_new(struct ha, 1);

	*ha = (struct ha){
		.sm = sm,
		.sweeper = sweeper,
		.store = store,
		.ticker = timer_new(sm->loop, tick, ha),
		.decider = timer_new(sm->loop, decide_now, ha),
		.handover.timer = timer_new(sm->loop, handover_proceed, ha),
		.started_ms = loop_now_ms(sm->loop),
		.awake_ms = loop_now_ms(sm->loop),
		.instance = loop_random(sm->loop) | 1,
		.priority = sm->config->priority,
		.configured_priority = sm->config->priority,
		.peers.list = g_ptr_array_new_with_free_func(peer_free),
		.peers.by_guid = g_hash_table_new(guid_hash, g_int64_equal),
		.peers.round = 1,
		.onlooker.managers = g_array_new(false, false, sizeof(struct manager_info)),
		.onlooker.draft = g_array_new(false, false, sizeof(struct manager_info)),
		.replica.complete = store && !store_doubt(store),
		.replica.served_ms = store ? store_served_ms(store) : 0,
	};
	ha_set_role(ha, sm->config->observe ? ROLE_NOT_ACTIVE : ROLE_STARTING);
	access_start(ha);
	inherit_note_config(ha);
	listen_for_mads(ha, !sm->config->observe);
	ha->relay = relay_new(ha);
	if (!sm->config->observe)
		own_port_check(ha);
	timer_start(ha->ticker, TICK_MS);
	return ha;
}

void ha_free(struct ha *ha)
{
	struct sm *sm = ha->sm;

	handover_end(ha, "this manager is ending");
	mad_engine_lease(sm->mad, 0);
	ledger_resign(sm->ledger);
	listen_for_mads(ha, false);
	relay_free(ha->relay);
	g_clear_pointer(&ha->master.last_run, feed_free);
	g_hash_table_unref(ha->peers.by_guid);
	g_ptr_array_unref(ha->peers.list);
	g_array_unref(ha->onlooker.managers);
	g_array_unref(ha->onlooker.draft);
	receiver_reset(&ha->replica.receiver, 0);
	timer_free(ha->ticker);
	timer_free(ha->decider);
	timer_free(ha->handover.timer);
	g_free(ha);
}

void ha_stop(struct ha *ha, loop_fn *then, void *arg)
{
	struct peer *to = handover_candidate(ha);

	/* After a restart, a stray manager that wins a tie would not give the subnet back. */
	if (to && peer_is_unknown(to) && tie_with(to))
		to = NULL;
	if (to && ha->handover.stage == HANDOVER_NONE && ha_standing(ha) == LEDGER_MASTER)
		handover_begin(ha, to, false);
	ha->stopping = true;
	ha->stopped = then;
	ha->stopped_arg = arg;
	ha_decide_soon(ha);
}

struct manager_info ha_self(const struct ha *ha)
{
	struct manager_info info = {
		.guid = ha->sm->transport->port_guid,
		.state = ha->sm->state,
		.priority = ha->priority,
		.activity = ha->activity,
		.is_self = true,
		.is_ibsmd = true,
		.answered = true,
		.config_differs = ha->policy.differs,
	};

	if (ha->standby.master && ha->standby.master->info.is_ibsmd)
		info.replica = ha_now_ms(ha) < ha->replica.complete_until_ms ? REPLICA_IN_STEP :
									       REPLICA_COPYING;
	return info;
}

GArray *ha_managers(const struct ha *ha)
{
	GArray *managers = g_array_new(false, false, sizeof(struct manager_info));
	struct manager_info info = ha_self(ha);

	g_array_append_val(managers, info);
	g_array_append_vals(managers, ha->onlooker.managers->data, ha->onlooker.managers->len);
	for_each_peer (peer, ha) {
		info = (struct manager_info){
			.guid = peer->guid,
			.state = peer->info.state,
			.priority = peer->info.priority,
			.activity = peer->info.activity,
			.trust = peer->trust,
			.is_ibsmd = peer->info.is_ibsmd,
			.answered = peer->answered,
			.unknown = peer_is_unknown(peer),
			.silent_ms = peer->silent_ms,
			.config_differs = peer_files_differ(peer),
			.lacks_secret = peer_lacks_secret(peer),
		};
		sender_describe(peer->sender, &info);
		g_array_append_val(managers, info);
	}
	return managers;
}
