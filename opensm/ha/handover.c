/*
 * Gives the subnet away: stop writing, let the standby catch up, stop serving, send HANDOVER.
 * Until that is answered we show as paused, so that no other standby sees a vacancy.
 */
#include "ha/secrets.h"
#include "sweep/sweeper.h"

#define HA_ERROR g_quark_from_static_string("ha")

enum { DRAIN_LIMIT_MS = 300, DRAIN_STEP_MS = 1 };

static const struct event_type handed_over = { "handed_over", SEVERITY_INFO };
static const struct event_type handover_failed = { "handover_failed", SEVERITY_WARNING };
static const struct event_type priority_changed = { "priority_changed", SEVERITY_INFO };

/* Each stage does what it needs on entry. */
static void set_stage(struct ha *ha, enum handover_stage stage)
{
	struct handover *handover = &ha->handover;

	handover->stage = stage;
	switch (stage) {
	case HANDOVER_NONE:
		timer_stop(handover->timer);
		*handover = (struct handover){ .timer = handover->timer };
		break;
	case HANDOVER_DRAINING:
		handover->began_ms = ha_now_ms(ha);
		master_renew_lease(ha);
		timer_start(handover->timer, 0);
		break;
	case HANDOVER_OFFERED:
		handover->to->passed_over = true; /* so that a failure is not repeated */
		standby_begin(ha);
		break;
	}
}

void handover_end(struct ha *ha, const char *failure)
{
	struct handover ended = ha->handover;
	g_autoptr(GError) error = NULL;

	if (ended.stage == HANDOVER_NONE)
		return;
	set_stage(ha, HANDOVER_NONE);
	if (failure) {
		g_set_error(&error, HA_ERROR, 0, "the handover to %s failed: %s",
			    peer_label(ended.to).text, failure);
		emit(ha->sm->events, &handover_failed, peer_port(ended.to), "%s", error->message);
	} else {
		emit(ha->sm->events, &handed_over, peer_port(ended.to), "handed over to %s",
		     peer_label(ended.to).text);
	}
	if (ended.then)
		ended.then(ended.arg, error);
	ha_decide_soon(ha);
}

static void offer_ended(struct peer *to, enum mad_outcome outcome)
{
	struct ha *ha = to->ha;

	if (outcome == MAD_OK) {
		ha->standby.successor = to->guid;
		ha->standby.handed_over_ms = ha_now_ms(ha);
	}
	peers_poll_all(ha);
	handover_end(ha, outcome == MAD_OK	? NULL :
			 outcome == MAD_REFUSED ? "it refused" :
						  "it did not answer");
}

static void offer(struct ha *ha)
{
	struct peer *to = ha->handover.to;
	struct sm_info own = ha_own_info(ha);

	own.stream = ha->master.contested ? 0 : sender_guarantee(to->sender);
	own.flags |= ha->handover.chosen ? SM_CHOSEN : 0;
	set_stage(ha, HANDOVER_OFFERED);
	peer_command(to, SM_HANDOVER, &own, offer_ended);
}

void handover_proceed(void *arg)
{
	struct ha *ha = arg;
	struct peer *to = ha->handover.to;
	struct manager_info replica = { 0 };

	ha_check_clock(ha);
	sender_describe(to->sender, &replica);
	if (is_in_doubt(ha))
		handover_end(ha, "this manager was frozen or cut off meanwhile");
	else if (to->gone)
		handover_end(ha, "it is gone");
	else if (replica.lag_records && ha_now_ms(ha) - ha->handover.began_ms < DRAIN_LIMIT_MS)
		timer_start(ha->handover.timer, DRAIN_STEP_MS);
	else
		offer(ha);
}

void handover_begin(struct ha *ha, struct peer *to, bool chosen)
{
	ha->handover.to = to;
	ha->handover.chosen = chosen;
	set_stage(ha, HANDOVER_DRAINING);
}

static bool can_take_over(const struct peer *peer)
{
	return peer_is(peer, SM_STANDBY) && peer->trust == MANAGER_TRUSTED && !peer->silent_ms &&
	       !peer_lacks_secret(peer);
}

/* Being in step counts most, then holding a copy, then rank. */
static bool is_fitter(const struct peer *a, const struct peer *b)
{
	bool in_step = sender_is_in_step(a->sender);

	if (in_step != sender_is_in_step(b->sender))
		return in_step;
	if (!in_step && (a->info.flags ^ b->info.flags) & SM_HAS_COPY)
		return a->info.flags & SM_HAS_COPY;
	return sm_outranks(&a->info, &b->info);
}

struct peer *handover_candidate(const struct ha *ha)
{
	struct peer *best = NULL;

	for_each_peer (peer, ha)
		if (can_take_over(peer) && (!best || is_fitter(peer, best)))
			best = peer;
	return best;
}

/* Another vendor's master hands the subnet straight back to a better standby. */
static bool rank_below(struct ha *ha, const struct peer *to)
{
	struct sm_info own = ha_own_info(ha);

	while (sm_outranks(&own, &to->info))
		if (!own.priority--)
			return false;
	return ha_set_priority(ha, own.priority, NULL);
}

static const char *why_not(struct ha *ha, const struct peer *to)
{
	if (to->trust != MANAGER_TRUSTED)
		return "it has another SM_Key, or is not among the allowed_managers";
	if (peer_lacks_secret(to))
		return "it lacks the first of our m_key_secrets, so no port would obey it";
	if (!can_take_over(to))
		return "it is not a standby that answers";
	if (to->info.is_ibsmd && !sender_is_in_step(to->sender))
		return "it is not in step yet; try again in a moment";
	if (peer_lacks_adaptive(to) && !sweeper_is_static(ha->sweeper))
		return "adaptive routing is still being turned off for it; try again in a moment";
	if (!to->info.is_ibsmd && !rank_below(ha, to))
		return "it would hand the subnet straight back; raise its priority, or stop this manager";
	return NULL;
}

bool ha_handover(struct ha *ha, uint64_t port_guid, ha_handover_fn *then, void *arg, GError **error)
{
	struct peer *to = port_guid ? peer_find(ha, port_guid) : handover_candidate(ha);
	const char *reason;

	if (ha_standing(ha) != LEDGER_MASTER) {
		g_set_error(error, HA_ERROR, 0, "this manager is not the master");
	} else if (ha->handover.stage != HANDOVER_NONE || ha->stopping) {
		g_set_error(error, HA_ERROR, 0, "a handover is already under way");
	} else if (!to && port_guid) {
		g_set_error(error, HA_ERROR, 0, "no other manager runs on port GUID 0x%016" PRIx64,
			    port_guid);
	} else if (!to) {
		g_set_error(error, HA_ERROR, 0,
			    "there is no standby to hand over to; start ibsmd on another host");
	} else if ((reason = why_not(ha, to))) {
		g_set_error(error, HA_ERROR, 0, "cannot hand over to %s: %s", peer_label(to).text,
			    reason);
	} else {
		ha->handover.then = then;
		ha->handover.arg = arg;
		handover_begin(ha, to, true);
		return true;
	}
	return false;
}

bool ha_set_priority(struct ha *ha, unsigned priority, GError **error)
{
	if (priority > SM_PRIORITY_MAX) {
		g_set_error(error, HA_ERROR, 0, "the priority must be from 0 to %d",
			    SM_PRIORITY_MAX);
		return false;
	}
	if (priority != ha->priority)
		emit(ha->sm->events, &priority_changed, NULL, "the priority is now %u, and was %u",
		     priority, ha->priority);
	ha->priority = priority;
	for_each_peer (peer, ha) {
		peer->passed_over = false;
		peer->trap144_ms = peer->outbid_ms = 0;
	}
	peers_poll_all(ha);
	ha_decide_soon(ha);
	return true;
}
