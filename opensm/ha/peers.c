/* The set of other managers: which ports have one, and which of those are alive. */
#include "ha/internal.h"
#include "sweep/sweeper.h"

enum { IBSMD_PATIENCE_MS = 3500, UNREACHED_PATIENCE_MS = 10000, OTHER_VENDOR_PATIENCE_MS = 40000 };
enum { SEEK_PAUSE_MS = 10000 };

static const struct event_type manager_left = { "manager_left", SEVERITY_INFO, RATE_LIMITED };

struct peer *peer_find(const struct ha *ha, uint64_t guid)
{
	struct peer *peer = g_hash_table_lookup(ha->peers.by_guid, &guid);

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
		return peer->silent_ms >= OTHER_VENDOR_PATIENCE_MS;
	return peer->hung_ms >= IBSMD_PATIENCE_MS ||
	       peer->silent_ms + peer->paused_ms >= UNREACHED_PATIENCE_MS;
}

bool peer_is(const struct peer *peer, enum sm_state state)
{
	return !peer->gone && peer->answered && peer->info.state == state && !peer_is_lost(peer);
}

void peer_mark_gone(struct peer *peer, const char *how)
{
	struct ha *ha = peer->ha;

	if (peer->answered)
		emit(ha->sm->events, &manager_left, fabric_port(ha->sm->fabric, peer->guid),
		     "the manager on %s %s", peer_label(peer).text, how);
	replica_note_loss(ha, peer);
	peer->gone = true;
	timer_stop(peer->poll.timer);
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
	guint at = ha->peers.list->len;

	peer->ha = ha;
	peer->guid = guid;
	peer->poll.timer = timer_new(ha->sm->loop, peer_timer_expired, peer);
	peer->sender = sender_new(ha->sm, standby_list_hear_sender, peer);
	while (at && ((struct peer *)ha->peers.list->pdata[at - 1])->guid > guid)
		at--;
	g_ptr_array_insert(ha->peers.list, (gint)at, peer);
	g_hash_table_insert(ha->peers.by_guid, &peer->guid, peer);
	return peer;
}

void peer_free(void *arg)
{
	struct peer *peer = arg;

	sender_free(peer->sender);
	timer_free(peer->poll.timer);
	g_free(peer);
}

/* NULL if that is not a port that we can reach, or is our own. */
static struct peer *peer_add(struct ha *ha, uint64_t guid)
{
	struct port *port = fabric_port(ha->sm->fabric, guid);
	struct peer *peer = g_hash_table_lookup(ha->peers.by_guid, &guid);

	if (peer && !peer->gone)
		return peer;
	if (!port || port == ha->sm->fabric->self || !port_reachable(port))
		return NULL;
	peer = peer ?: peer_new(ha, guid);
	peer->gone = peer->answered = peer->followed = peer->passed_over = peer->disabled = false;
	peer->info = (struct sm_info){ .guid = guid };
	peer->silent_ms = peer->hung_ms = peer->paused_ms = 0;
	peer->poll.ended_round = peer->poll.round = 0;
	peer->shown_m_key = peer->outbid_ms = 0;
	peer_poll(peer);
	return peer;
}

struct peer *peer_seek(struct ha *ha, uint64_t guid)
{
	struct peer *peer = peer_add(ha, guid);
	uint64_t now_ms = ha_now_ms(ha);

	if (!peer && ha->view == VIEW_CURRENT && guid != ha->sm->transport->port_guid &&
	    !sweeper_status(ha->sweeper)->busy &&
	    (!ha->peers.sought_ms || now_ms - ha->peers.sought_ms >= SEEK_PAUSE_MS)) {
		ha->peers.sought_ms = now_ms;
		sweeper_read_all(ha->sweeper);
	}
	return peer;
}

void peers_take_from_model(struct ha *ha)
{
	for_each_peer (peer, ha) {
		const struct port *port = peer_port(peer);

		if (!port) {
			peer_mark_gone(peer, "is out of reach");
			sender_wind_down(peer->sender);
			continue;
		}
		master_note_port(ha, peer, port->info);
		if (!port_can(port, CAP_IS_SM) && !peer->poll.in_flight)
			peer_poll(peer);
	}
	for_each_node (node, ha->sm->fabric)
		for (unsigned number = !node->sw; number <= (node->sw ? 0 : node->port_count);
		     number++) {
			const struct port *port = &node->ports[number];

			if (port_endpoint(port) && port->known && port_can(port, CAP_IS_SM))
				peer_add(ha, port_endpoint(port)->guid);
		}
}

void peers_reap(struct ha *ha)
{
	for (guint i = ha->peers.list->len; i--;) {
		struct peer *peer = ha->peers.list->pdata[i];

		if (peer->gone && !peer->requests && sender_is_idle(peer->sender) &&
		    peer != ha->standby.master && peer != ha->handover.to) {
			g_hash_table_remove(ha->peers.by_guid, &peer->guid);
			g_ptr_array_remove_index(ha->peers.list, i);
		}
	}
}
