/* Decides for a master: when it may write, what to do about other masters, and when to yield. */
#include "core/policy_record.h"
#include "ha/access.h"
#include "ha/secrets.h"
#include "ha/tie.h"
#include "store/store.h"
#include "sweep/sweeper.h"

enum { TABLES_PATIENCE_MS = 30000 };
/*
 * Linux tries a leave four times, 3 s each, and then forgets it. A join that fails is tried ever
 * more rarely, in the end every 16 s. This is less than the 9 s after which the last try begins.
 */
enum { LONGEST_OUTAGE_MS = 8000 };

static const struct event_type became_master = { "became_master", SEVERITY_INFO };
static const struct event_type stepped_down = { "stepped_down", SEVERITY_WARNING };
static const struct event_type long_outage = { "long_outage", SEVERITY_WARNING };
static const struct event_type store_outdated = { "store_outdated", SEVERITY_WARNING };
static const struct event_type two_masters = { "two_masters", SEVERITY_WARNING };

void master_set_lease(struct ha *ha)
{
	bool wary = ha->awake_ms < ha->master.wary_until_ms && !peers_all_polled(ha, 0);

	mad_engine_hold(ha->sm->mad, ha->awake_ms + (wary ? 0 : SHORT_STALL_MS));
	ha->master.has_lease = ha->role == ROLE_MASTER && ha->handover.stage == HANDOVER_NONE &&
			       !peers_unpolled(ha) && !peers_master(ha);
	mad_engine_lease(ha->sm->mad, ha->master.has_lease ? ha->awake_ms + LEASE_MS : 0);
}

void master_renew_lease(struct ha *ha)
{
	bool had_lease = ha->master.has_lease;

	master_set_lease(ha);
	if (ha->master.has_lease && !had_lease)
		sweeper_resume(ha->sweeper);
}

/*
 * The store is marked complete in every state but one: a restart while refreshing could not tell
 * which hosts have yet to learn our LID.
 */
static void set_reregistration(struct ha *ha, enum reregistration reregistration)
{
	ha->master.reregistration = reregistration;
	/* The registered ports on disk are outdated until the next batch is written. */
	if (ha->store && reregistration == REREGISTRATION_DUE)
		store_set_complete(ha->store, false);
	if (ha->store &&
	    (reregistration == REREGISTRATION_DUE || reregistration == REREGISTRATION_NONE))
		store_set_complete(ha->store, true);
}

static void begin_takeover(struct ha *ha, bool complete)
{
	ha->master.contested = false;
	registered_inherit(ha, complete);
	if (complete)
		set_reregistration(ha, ha->sm->predecessor_lid ? REREGISTRATION_REFRESHING :
								 REREGISTRATION_NONE);
	else
		set_reregistration(ha, REREGISTRATION_DUE);
	master_set_lease(ha);
	sweeper_lead(ha->sweeper, complete);
}

void master_note_settled(struct ha *ha)
{
	if (ha->master.reregistration != REREGISTRATION_REFRESHING)
		return;
	for_each_reachable_port (port, ha->sm->fabric)
		if (port->end->must_refresh_sm)
			return;
	set_reregistration(ha, REREGISTRATION_NONE);
}

/* Whether hosts have gone unanswered for so long that they may have given up a request. */
static bool report_long_outage(struct ha *ha)
{
	int64_t outage_ms = (int64_t)ha_now_ms(ha) - ha->replica.served_ms;

	if (outage_ms <= LONGEST_OUTAGE_MS)
		return false;
	emit(ha->sm->events, &long_outage, NULL,
	     "no manager has answered hosts for %" PRId64
	     " s, so they may have given up joins and leaves; they are asked to register again",
	     outage_ms / 1000);
	return true;
}

static void note_served(struct ha *ha)
{
	ha->replica.served_ms = (int64_t)ha_now_ms(ha);
	if (ha->master.reregistration == REREGISTRATION_DUE)
		set_reregistration(ha, REREGISTRATION_ASKED);
	if (ha->store)
		store_note_served(ha->store);
}

void master_begin(struct ha *ha, bool complete, const char *why)
{
	struct sm *sm = ha->sm;

	complete = complete && !report_long_outage(ha);
	emit(sm->events, &became_master, NULL, "master: %s; %s", why,
	     complete ? "no host needs to register again" : "hosts will be asked to register");
	ha->standby.successor = 0;
	standby_leave_master(ha);
	replica_mark_incomplete(ha);
	if (sm->state == SM_DISCOVERING)
		standby_list_honour_last_run(ha);
	inherit_policy(ha);
	access_take_over(ha, complete);
	ha_set_role(ha, ROLE_MASTER);
	sm_record_policy(sm);
	ha->replica.has_copy = true;
	standby_list_update(ha);
	begin_takeover(ha, complete);
}

/*
 * Whatever our rank, a master that has replaced us knows more than we do. One that has died since
 * has left its LID in the ports.
 */
static void resolve_doubt(struct ha *ha)
{
	struct sm *sm = ha->sm;
	struct peer *successor = peers_master(ha);

	if (!successor && !peers_all_polled(ha, 0))
		return;
	if (!successor && fabric_points_at_us(sm->fabric)) {
		ha_set_role(ha, ROLE_MASTER);
		return;
	}
	emit(sm->events, &stepped_down, successor ? peer_port(successor) : NULL,
	     "no longer master: %s took over while this one was %s",
	     successor ? peer_label(successor).text : "another manager",
	     ha->role == ROLE_MASTER_WAS_FROZEN ? "frozen" : "cut off");
	standby_begin(ha);
}

/* A manager that was master beside us, if only for a moment, has left its LID in its own port. */
void master_note_port(struct ha *ha, const struct peer *peer, const uint8_t *port_info)
{
	const struct port *port = peer_port(peer);
	unsigned sm_lid = wire_get(port_info, PI_SM_LID);

	if (ha->sm->state == SM_MASTER && ha->master.registered == REGISTERED_CURRENT &&
	    peer->trust == MANAGER_TRUSTED && port->end->own.in_service &&
	    sm_lid == port->end->own.lid && !peer_is(peer, SM_MASTER)) {
		ha->master.contested = true;
		ha_decide_soon(ha);
	}
}

/* Another manager on our own port leaves our LID in every port, but its joins in the switches. */
void ha_on_unknown_member(struct ha *ha, struct port *port)
{
	if (ha->master.reregistration != REREGISTRATION_REFRESHING &&
	    ha->master.reregistration != REREGISTRATION_NONE)
		return;
	emit(ha->sm->events, &store_outdated, port,
	     "the switches deliver multicast to %s that the store does not know of, so another manager may have run since; hosts are asked to register again",
	     port->node->name);
	ha->master.contested = true;
	ha_decide_soon(ha);
}

static void meet_rival(struct ha *ha, struct peer *rival, const struct sm_info *own)
{
	int newer = sm_compare_revisions(&rival->info, own);
	bool yields = newer ? newer > 0 : !tie_outbid(rival) && sm_outranks(&rival->info, own);

	if (!ha->master.contested)
		emit(ha->sm->events, &two_masters, peer_port(rival), "%s is master too; %s",
		     peer_label(rival).text,
		     newer > 0 ? "it has more changes of tenants" :
		     yields    ? "it outranks this one" :
				 "waiting for it to hand over");
	ha->master.contested = true;
	registered_inherit(ha, false);
	if (yields && !rival->silent_ms)
		handover_begin(ha, rival, false);
	else if (!rival->info.is_ibsmd)
		peer_send_trap144(rival);
}

/* A standby that is not allowed would take the subnet if we died. */
static void enforce_allow_list(struct peer *peer, const struct sm_info *own)
{
	bool refused = peer->trust == MANAGER_NOT_ALLOWED;

	if (refused && peer_is(peer, SM_STANDBY) && !peer->disabled) {
		peer->disabled = true;
		peer_command(peer, SM_DISABLE, own, NULL);
	} else if (!refused && peer->disabled) {
		peer->disabled = false;
		peer_command(peer, SM_GO_STANDBY, own, NULL);
	}
}

/* An ibsmd waits until it is in step and has read the tables, so that hosts notice nothing. */
static bool is_ready(const struct peer *peer)
{
	if (peer->trust != MANAGER_TRUSTED || peer->silent_ms || peer->passed_over ||
	    tie_with(peer) || peer_lacks_secret(peer))
		return false;
	if (peer->info.is_ibsmd)
		return peer_is(peer, SM_STANDBY) && sender_guarantee(peer->sender) &&
		       (peer->info.flags & SM_HAS_ROUTES ||
			sender_in_step_ms(peer->sender) >= TABLES_PATIENCE_MS);
	return peer_is(peer, SM_STANDBY) || peer_is(peer, SM_DISCOVERING);
}

static struct peer *better_manager(struct ha *ha, const struct sm_info *own)
{
	struct peer *best = NULL;

	for_each_peer (peer, ha)
		if (is_ready(peer) && sm_outranks(&peer->info, best ? &best->info : own))
			best = peer;
	return best && peer_lacks_adaptive(best) && !sweeper_is_static(ha->sweeper) ? NULL : best;
}

/*
 * A standby that is out of reach keeps its stream until it is lost. A hung one keeps it only if no
 * answer waits for it: it may be busy with the full copy, and a new one would keep it busy again.
 */
static bool keeps_stream(const struct peer *peer)
{
	if (peer->silent_ms)
		return peer->hung_ms ? !sender_is_in_step(peer->sender) : !peer_is_lost(peer);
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
	bool outage = ha->master.reregistration != REREGISTRATION_DUE && report_long_outage(ha);

	if (outage || ha->master.contested) {
		/* Another master may have written over anything that we wrote. */
		sweeper_follow(ha->sweeper);
		begin_takeover(ha, false);
	}
	if (ha->sm->serving)
		note_served(ha);
	for_each_peer (peer, ha) {
		enforce_allow_list(peer, &own);
		if (!keeps_stream(peer))
			sender_wind_down(peer->sender);
	}
	standby_list_update(ha);
	/* Until the ports have our LID, a successor would conclude that a third master ran. */
	better = ha->master.registered == REGISTERED_INHERITED ? NULL : better_manager(ha, &own);
	if (better)
		handover_begin(ha, better, false);
}

void master_decide(struct ha *ha)
{
	if (is_in_doubt(ha))
		resolve_doubt(ha);
	if (ha->role == ROLE_MASTER)
		govern(ha);
	master_renew_lease(ha);
}
