/*
 * Whether our ledger holds all that a master has acknowledged, so that no host need register
 * again. Wherever that is uncertain the answer is no, which only costs the hosts a moment.
 */
#include "ha/internal.h"

bool replica_holds_stream(const struct ha *ha, uint64_t stream)
{
	return stream && stream == ha->replica.receiver.stream && ha->replica.receiver.batches;
}

/* The guarantee is counted from when we sent the poll, which is before the master gave it. */
void replica_note_answer(struct ha *ha, const struct peer *master)
{
	const struct port *port = peer_port(master);

	if (port)
		ha->sm->predecessor_lid = wire_get(port->info, PI_LID);
	if (replica_holds_stream(ha, master->info.stream) && standby_list_seek(ha) &&
	    master->poll.sent_ms >= ha->replica.distrusted_ms)
		ha->replica.guaranteed_until_ms = master->poll.sent_ms + GUARANTEE_MS;
	/* Only a master that serves gives guarantees. Without any, the time does not matter. */
	if (master->info.stream || master->poll.sent_ms >= ha->replica.guaranteed_until_ms)
		ha->replica.served_ms = (int64_t)master->poll.sent_ms;
	ha->replica.complete_until_ms = ha->replica.guaranteed_until_ms;
}

/* A master whose port answers while it does not is not running, so it acknowledges nothing. */
void replica_note_hung_master(struct ha *ha)
{
	uint64_t now_ms = ha_now_ms(ha);

	if (now_ms < ha->replica.complete_until_ms)
		ha->replica.complete_until_ms = now_ms + GUARANTEE_MS;
}

void replica_mark_incomplete(struct ha *ha)
{
	ha->replica.guaranteed_until_ms = ha->replica.complete_until_ms = 0;
	ha->replica.distrusted_ms = ha_now_ms(ha);
	ha->replica.complete = false;
}

/* A third manager that is master, or may have been so unseen, acknowledges what we never get. */
void replica_note_loss(struct ha *ha, const struct peer *peer)
{
	if (ha->sm->state == SM_STANDBY && peer != ha->standby.master &&
	    peer->trust == MANAGER_TRUSTED && !peer_is_lost(peer) &&
	    (peer->answered || !ha->standby.master))
		replica_mark_incomplete(ha);
}

static bool points_elsewhere(const struct port *port, unsigned own_lid)
{
	unsigned sm_lid = wire_get(port->info, PI_SM_LID);

	return lid_is_unicast(sm_lid) && sm_lid != own_lid && port_carries_traffic(port);
}

/* Any other master would have left its LID in the ports. */
bool fabric_points_at_us(const struct fabric *fabric)
{
	for_each_reachable_port (port, fabric)
		if (points_elsewhere(port, wire_get(fabric->self->info, PI_LID)))
			return false;
	return true;
}
