/*
 * The master lists its standbys, so that each knows who else may take over. Only the master gets
 * traps, so a standby's own model may lack a manager or its host.
 *
 * LEDGER_STANDBY. Key: the port GUID. Value: a byte, 1, or 0 for one that is out of reach but may
 * still rely on a promise.
 */
#include "config/codec.h"
#include "core/policy_record.h"
#include "ha/internal.h"
#include "ledger/feed.h"

static const struct event_type standby_stuck = { "standby_stuck", SEVERITY_WARNING };

static uint64_t guid_of(const struct ledger_record *record)
{
	return record->key_size == sizeof(uint64_t) ? wire_get(record->key, WIRE_BYTES(0, 8)) : 0;
}

static bool is_standby(const struct peer *peer)
{
	return peer_is(peer, SM_STANDBY) && peer->info.is_ibsmd && peer->trust == MANAGER_TRUSTED;
}

static void revise(void *arg, const struct ledger_record *record)
{
	struct ha *ha = arg;
	const struct peer *peer =
		g_hash_table_lookup(ha->peers_by_guid, &(uint64_t){ guid_of(record) });

	if (peer && is_standby(peer))
		return;
	if (ha->old_promises || (peer && !sender_is_idle(peer->sender)))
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

void standbys_suit_policy(struct ha *ha)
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

void standbys_update(struct ha *ha)
{
	standbys_suit_policy(ha);
	if (loop_now_ms(ha->sm->loop) > ha->started_ms + PROMISE_MS)
		g_clear_pointer(&ha->old_promises, feed_free);
	ledger_each(ha->sm->ledger, LEDGER_STANDBY, revise, ha);
	for_each_peer (peer, ha) {
		uint64_t key = GUINT64_TO_BE(peer->guid);

		if (is_standby(peer))
			ledger_put(ha->sm->ledger, LEDGER_STANDBY, &key, sizeof(key), "\1", 1);
		warn_if_stuck(peer);
	}
}

static void ignore(void *unused)
{
}

/* A feed that nobody takes from holds back every acknowledgement. */
void standbys_honour_last_run(struct ha *ha)
{
	if (!ledger_count(ha->sm->ledger, LEDGER_STANDBY) || ha->old_promises)
		return;
	ha->old_promises = feed_new(ha->sm->ledger, FEED_COPY_FIRST, ignore, NULL);
	feed_set_awaited(ha->old_promises, true);
}

struct search {
	struct ha *ha;
	bool all_known;
};

static void seek_listed(void *arg, const struct ledger_record *record)
{
	struct search *search = arg;
	uint64_t guid = guid_of(record);

	if (record->value_size != 1 || !*(const uint8_t *)record->value ||
	    guid == search->ha->sm->transport->port_guid)
		return;

	const struct peer *peer = peer_seek(search->ha, guid);

	search->all_known &= peer && peer->answered;
}

bool standbys_seek(struct ha *ha)
{
	struct search search = { ha, true };

	ledger_each(ha->sm->ledger, LEDGER_STANDBY, seek_listed, &search);
	return search.all_known;
}
