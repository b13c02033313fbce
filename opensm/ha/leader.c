/* Decides for a master: when it may write, what to do about other masters, and when to yield. */
#include "core/policy_record.h"
#include "ha/access.h"
#include "ha/tie.h"
#include "store/store.h"
#include "sweep/sweeper.h"

enum { WARMING_PATIENCE_MS = 30000 };

static const struct event_type became_master = { "became_master", SEVERITY_INFO };
static const struct event_type stepped_down = { "stepped_down", SEVERITY_WARNING };
static const struct event_type long_outage = { "long_outage", SEVERITY_WARNING };
static const struct event_type store_outdated = { "store_outdated", SEVERITY_WARNING };
static const struct event_type two_masters = { "two_masters", SEVERITY_WARNING };
static const struct event_type standby_in_step = { "standby_in_step", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type standby_behind = { "standby_behind", SEVERITY_WARNING,
						  RATE_LIMITED };

static void set_lease(struct ha *ha)
{
	ha->writing = ha->sm->state == SM_MASTER && !ha->doubt && !ha->handover.to &&
		      !peers_unpolled(ha) && !peers_master(ha);
	mad_engine_lease(ha->sm->mad, ha->writing ? ha->awake_ms + LEASE_MS : 0);
}

void leader_renew_lease(struct ha *ha)
{
	bool was_writing = ha->writing;

	set_lease(ha);
	if (ha->writing && !was_writing)
		sweeper_resume(ha->sweeper);
}

static void start_leading(struct ha *ha, bool whole)
{
	ha->contested = false;
	ha->began_whole = whole;
	ha->asking_all = !whole;
	roster_inherit(ha, whole);
	if (ha->store && !whole)
		store_vouch(ha->store, false); /* the roster on disk is not yet the empty one */
	ha->vouch_due = ha->store && whole && ha->sm->predecessor_lid;
	if (ha->store && !ha->vouch_due)
		store_vouch(ha->store, true);
	set_lease(ha);
	sweeper_lead(ha->sweeper, whole);
}

/* A restart in mid-takeover could not tell which hosts have yet to learn our address. */
void leader_note_settled(struct ha *ha)
{
	if (!ha->vouch_due)
		return;
	for_each_node (node, ha->sm->fabric)
		for_each_port (port, node)
			if (port->end && port->end->reachable && port->end->must_refresh_sm)
				return;
	ha->vouch_due = false;
	store_vouch(ha->store, true);
}

static void tell_of_outage(struct ha *ha)
{
	emit(ha->sm->events, &long_outage, NULL,
	     "no manager has answered hosts for %" PRId64
	     " s, so they may have given up joins and leaves; they are asked to register again",
	     ((int64_t)loop_now_ms(ha->sm->loop) - ha->served_ms) / 1000);
}

void leader_begin(struct ha *ha, bool whole, const char *why)
{
	struct sm *sm = ha->sm;

	if (whole && outage_is_long(ha)) {
		tell_of_outage(ha);
		whole = false;
	}
	emit(sm->events, &became_master, NULL, "master: %s; %s", why,
	     whole ? "no host needs to register again" : "hosts will be asked to register");
	ha->master = NULL;
	ha->successor = 0;
	receiver_reset(&ha->receiver, 0);
	proof_void(ha);
	if (sm->state == SM_DISCOVERING)
		standbys_honour_last_run(ha);
	inherit_policy(ha);
	access_take_over(ha, whole);
	sm->state = SM_MASTER;
	sm_record_policy(sm);
	ha->has_copy = true;
	standbys_update(ha);
	start_leading(ha, whole);
}

/* Leaves the store's seal, and the state to take next, to the caller. */
void leader_end(struct ha *ha)
{
	ha->sm->state = SM_NOT_ACTIVE;
	ha->doubt = NULL;
	set_lease(ha);
	ledger_review(ha->sm->ledger);
	for (guint i = 0; i < ha->peers->len; i++)
		sender_stop(((struct peer *)ha->peers->pdata[i])->sender);
	sweeper_follow(ha->sweeper);
}

void leader_doubt(struct ha *ha, const char *doubt)
{
	ha->doubt = doubt;
	set_lease(ha);
}

/*
 * Whatever our rank, a master that has replaced us knows more than we do. One that has died since
 * has left its LID in the ports.
 */
static void settle_doubt(struct ha *ha)
{
	struct sm *sm = ha->sm;
	struct peer *successor = peers_master(ha);

	if (!successor && !peers_canvassed(ha, 0))
		return;
	if (!successor && fabric_points_at_us(sm->fabric)) {
		ha->doubt = NULL;
		ledger_review(sm->ledger);
		return;
	}
	emit(sm->events, &stepped_down, successor ? peer_port(successor) : NULL,
	     "no longer master: %s took over while this one was %s",
	     successor ? peer_label(successor).text : "another manager", ha->doubt);
	leader_end(ha);
	follower_begin(ha);
}

/* A manager that was master beside us, if only for a moment, has left its LID in its own port. */
void leader_note_port(struct ha *ha, const struct peer *peer, const uint8_t *port_info)
{
	const struct port *port = peer_port(peer);
	unsigned sm_lid = wire_get(port_info, PI_SM_LID);

	if (ha->sm->state == SM_MASTER && !ha->roster_outdated && peer->trust == MANAGER_TRUSTED &&
	    port->end->own.in_service && sm_lid == port->end->own.lid &&
	    !peer_is(peer, SM_MASTER)) {
		ha->contested = true;
		ha_decide_soon(ha);
	}
}

/* Another manager on our own port leaves our LID in every port, but its joins in the switches. */
void ha_on_unknown_member(struct ha *ha, struct port *port)
{
	if (!ha->began_whole)
		return;
	emit(ha->sm->events, &store_outdated, port,
	     "the switches deliver multicast to %s that the store does not know of, so another manager may have run since; hosts are asked to register again",
	     port->node->name);
	ha->contested = true;
	ha_decide_soon(ha);
}

static void meet_rival(struct ha *ha, struct peer *rival, const struct sm_info *own)
{
	bool yields = !tie_outbid(rival) && sm_outranks(&rival->info, own);

	if (!ha->contested)
		emit(ha->sm->events, &two_masters, peer_port(rival), "%s is master too; %s",
		     peer_label(rival).text,
		     yields ? "it outranks this one" : "waiting for it to hand over");
	ha->contested = true;
	roster_inherit(ha, false);
	if (yields && !rival->silent_ms)
		handover_begin(ha, rival, false);
	else if (!rival->info.is_ibsmd)
		peer_nudge(rival);
}

/* A standby that is not allowed would take the subnet if we died. */
static void enforce_allow_list(struct peer *peer, const struct sm_info *own)
{
	bool refused = peer->trust == MANAGER_NOT_ALLOWED;

	if (refused && peer_is(peer, SM_STANDBY) && !peer->disabled) {
		peer->disabled = true;
		peer_tell(peer, SM_DISABLE, own, NULL);
	} else if (!refused && peer->disabled) {
		peer->disabled = false;
		peer_tell(peer, SM_GO_STANDBY, own, NULL);
	}
}

/* An ibsmd waits until it is in step and has read the tables, so that hosts notice nothing. */
static bool is_ready(const struct peer *peer)
{
	if (peer->trust != MANAGER_TRUSTED || peer->silent_ms || peer->passed_over ||
	    tie_with(peer))
		return false;
	if (peer->info.is_ibsmd)
		return peer_is(peer, SM_STANDBY) && sender_vouch(peer->sender) &&
		       (peer->info.flags & SM_HAS_ROUTES ||
			loop_now_ms(peer->ha->sm->loop) - peer->in_step_ms >= WARMING_PATIENCE_MS);
	return peer_is(peer, SM_STANDBY) || peer_is(peer, SM_DISCOVERING);
}

static struct peer *better_manager(struct ha *ha, const struct sm_info *own)
{
	struct peer *best = NULL;

	for_each_peer (peer, ha)
		if (is_ready(peer) && sm_outranks(&peer->info, best ? &best->info : own))
			best = peer;
	return best;
}

/*
 * One that is merely out of reach keeps its stream until it is given up for lost. So does one that
 * stalls while nothing waits for it: it may be busy with the copy, and would be with the next.
 */
static bool deserves_stream(const struct peer *peer)
{
	if (peer->silent_ms)
		return peer->mute_ms ? !peer->in_step : !peer_is_lost(peer);
	return peer_is(peer, SM_STANDBY) && peer->trust == MANAGER_TRUSTED;
}

static void govern(struct ha *ha)
{
	struct sm_info own = ha_own_info(ha);
	struct peer *rival = peers_master(ha), *better;

	if (rival) {
		meet_rival(ha, rival, &own);
		return;
	}
	/* We were frozen or cut off, or have been slow to begin serving. */
	bool outage = !ha->asking_all && outage_is_long(ha);

	if (outage)
		tell_of_outage(ha);
	if (outage || ha->contested) {
		/* Another master may have written over anything that we wrote. */
		sweeper_follow(ha->sweeper);
		start_leading(ha, false);
	}
	if (ha->sm->serving)
		outage_note_served(ha);
	for_each_peer (peer, ha) {
		enforce_allow_list(peer, &own);
		if (!deserves_stream(peer))
			sender_wind_down(peer->sender);
	}
	standbys_update(ha);
	/* Until the ports name us, a successor would take them for a stranger's. */
	better = ha->roster_unchecked ? NULL : better_manager(ha, &own);
	if (better)
		handover_begin(ha, better, false);
}

void leader_decide(struct ha *ha)
{
	if (ha->doubt)
		settle_doubt(ha);
	if (!ha->doubt && ha->sm->state == SM_MASTER)
		govern(ha);
	leader_renew_lease(ha);
}

void leader_sender_changed(void *arg)
{
	struct peer *peer = arg;
	struct sm *sm = peer->ha->sm;
	bool was_in_step = peer->in_step;

	peer->in_step = sender_is_in_step(peer->sender);
	if (!was_in_step)
		peer->in_step_ms = loop_now_ms(sm->loop);
	if (peer->gone || sm->state != SM_MASTER)
		return;
	if (peer->in_step && !was_in_step)
		emit(sm->events, &standby_in_step, peer_port(peer), "the standby on %s is in step",
		     peer_label(peer).text);
	else if (was_in_step && !peer->in_step)
		emit(sm->events, &standby_behind, peer_port(peer),
		     "the standby on %s has fallen behind; should it take over now, hosts "
		     "will have to register again",
		     peer_label(peer).text);
	else if (!peer->asking)
		peer_ask(peer); /* it may have died, and then nothing need wait for it */
	ha_decide_soon(peer->ha);
}
