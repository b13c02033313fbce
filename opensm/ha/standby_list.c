/*
 * The master lists its standbys, so that each knows who else may take over. Only the master gets
 * traps, so a standby's own model may lack a manager or its host.
 *
 * LEDGER_STANDBY. Key: the port GUID. Value: a byte, 1, or 0 for one that is out of reach but may
 * still rely on a guarantee.
 */
#include "config/codec.h"
#include "core/policy_record.h"
#include "ha/internal.h"
#include "ledger/feed.h"
#include "sweep/sweeper.h"

static const struct event_type standby_stuck = { "standby_stuck", SEVERITY_WARNING };
static const struct event_type standby_in_step = { "standby_in_step", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type standby_behind = { "standby_behind", SEVERITY_WARNING,
						  RATE_LIMITED };
static const struct event_type adaptive_held = { "adaptive_routing_held", SEVERITY_WARNING,
						 RATE_LIMITED };

static bool is_standby(const struct peer *peer)
{
	return peer_is(peer, SM_STANDBY) && peer->info.is_ibsmd && peer->trust == MANAGER_TRUSTED;
}

static void revise(void *arg, const struct ledger_record *record)
{
	struct ha *ha = arg;
	const struct peer *peer =
		g_hash_table_lookup(ha->peers.by_guid, &(uint64_t){ ledger_key_number(record) });

	if (peer && is_standby(peer))
		return;
	if (ha->master.last_run || (peer && !sender_is_idle(peer->sender)))
		ledger_put(ha->sm->ledger, LEDGER_STANDBY, record->key, record->key_size, "\0", 1);
	else
		ledger_delete(ha->sm->ledger, LEDGER_STANDBY, record->key, record->key_size);
}

static void warn_if_stuck(struct peer *peer)
{
	if (sender_has_got_stuck(peer->sender))
		emit(peer->ha->sm->events, &standby_stuck, peer_port(peer),
		     "the standby on %s has not got in step within a minute; should it take over now, hosts will have to register again; check that host's load and link",
		     peer_label(peer).text);
}

static bool is_version_0_2_0(const struct peer *peer)
{
	return peer->info.is_ibsmd && !(peer->info.flags & SM_READS_POLICY_PARTS);
}

void standby_list_suit_policy(struct ha *ha)
{
	bool whole = false;

	for_each_peer (peer, ha)
		whole |= is_version_0_2_0(peer) &&
			 (is_standby(peer) || !sender_is_idle(peer->sender));
	sm_record_policy_whole(ha->sm, whole);
}

/* 0.2.0 compares bytes, and has another default for max_lanes. */
bool peer_files_differ(const struct peer *peer)
{
	return peer->info.flags & SM_CONFIG_DIFFERS &&
	       (!is_version_0_2_0(peer) || lanes_encode_as_in_0_2_0(peer->ha->sm->config));
}

bool peer_lacks_adaptive(const struct peer *peer)
{
	return !peer->info.is_ibsmd || is_version_0_2_0(peer);
}

/* As master, such a manager would repair the static tables while switches go by the others. */
static void suit_adaptive_routing(struct ha *ha)
{
	const struct peer *lacking = NULL;

	for_each_peer (peer, ha)
		if (ha->sm->policy->routing.adaptive && peer->answered &&
		    peer->trust == MANAGER_TRUSTED && peer->info.state != SM_NOT_ACTIVE &&
		    !peer_is_lost(peer) && peer_lacks_adaptive(peer))
			lacking = peer;
	if (sweeper_hold_adaptive(ha->sweeper, lacking) && lacking)
		emit(ha->sm->events, &adaptive_held, peer_port(lacking),
		     "adaptive routing held off: the manager on %s could take over, and would not repair its tables; stop it, or make it ibsmd 0.3.0 or later",
		     peer_label(lacking).text);
}

void standby_list_update(struct ha *ha)
{
	standby_list_suit_policy(ha);
	suit_adaptive_routing(ha);
	if (ha_now_ms(ha) > ha->started_ms + GUARANTEE_MS)
		g_clear_pointer(&ha->master.last_run, feed_free);
	ledger_each(ha->sm->ledger, LEDGER_STANDBY, revise, ha);
	for_each_peer (peer, ha) {
		if (is_standby(peer))
			ledger_put(ha->sm->ledger, LEDGER_STANDBY, NUMBER_KEY(peer->guid), "\1", 1);
		warn_if_stuck(peer);
	}
}

void standby_list_hear_sender(void *arg, enum sender_news news)
{
	struct peer *peer = arg;
	struct sm *sm = peer->ha->sm;

	if (peer->gone || sm->state != SM_MASTER)
		return;
	if (news == SENDER_IN_STEP)
		emit(sm->events, &standby_in_step, peer_port(peer), "the standby on %s is in step",
		     peer_label(peer).text);
	else if (news == SENDER_FELL_BEHIND)
		emit(sm->events, &standby_behind, peer_port(peer),
		     "the standby on %s has fallen behind; should it take over now, hosts "
		     "will have to register again",
		     peer_label(peer).text);
	else if (!peer->poll.in_flight)
		peer_poll(peer); /* it may have died, and then nothing need wait for it */
	ha_decide_soon(peer->ha);
}

static void ignore(void *unused)
{
}

/* A feed that nobody takes from holds back every acknowledgement. */
void standby_list_honour_last_run(struct ha *ha)
{
	if (!ledger_count(ha->sm->ledger, LEDGER_STANDBY) || ha->master.last_run)
		return;
	ha->master.last_run = feed_new(ha->sm->ledger, FEED_COPY_FIRST, ignore, NULL);
	feed_set_awaited(ha->master.last_run, true);
}

struct standby_search {
	struct ha *ha;
	bool all_known;
};

static void seek_listed(void *arg, const struct ledger_record *record)
{
	struct standby_search *search = arg;
	uint64_t guid = ledger_key_number(record);

	if (record->value_size != 1 || !*(const uint8_t *)record->value ||
	    guid == search->ha->sm->transport->port_guid)
		return;

	const struct peer *peer = peer_seek(search->ha, guid);

	search->all_known &= peer && peer->answered;
}

bool standby_list_seek(struct ha *ha)
{
	struct standby_search search = { ha, true };

	ledger_each(ha->sm->ledger, LEDGER_STANDBY, seek_listed, &search);
	return search.all_known;
}
