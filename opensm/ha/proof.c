/*
 * Whether our ledger holds all that a master has acknowledged, so that no host need register
 * again. Wherever that is uncertain the answer is no, which costs the hosts a moment and no more.
 */
#include "ha/internal.h"
#include "store/store.h"

/*
 * Linux tries a leave four times, 3 s each, and then forgets it. A join that fails is tried ever
 * more rarely, in the end every 16 s. This is less than the 9 s after which the last try begins.
 */
enum { LONGEST_OUTAGE_MS = 8000 };

bool proof_holds_stream(const struct ha *ha, uint64_t stream)
{
	return stream && stream == ha->receiver.stream && ha->receiver.batches;
}

/* The promise is counted from before the master can have made it. */
void proof_note_answer(struct ha *ha, const struct peer *master)
{
	const struct port *port = peer_port(master);

	if (port)
		ha->sm->predecessor_lid = wire_get(port->info, PI_LID);
	if (proof_holds_stream(ha, master->info.stream) && standbys_seek(ha) &&
	    master->asked_ms >= ha->voided_ms)
		ha->promised_until_ms = master->asked_ms + PROMISE_MS;
	/* Only a master that serves makes promises. Without any, the time does not matter. */
	if (master->info.stream || master->asked_ms >= ha->promised_until_ms)
		ha->served_ms = (int64_t)master->asked_ms;
	ha->covered_until_ms = ha->promised_until_ms;
}

/* A master whose port answers while it does not is not running, so it acknowledges nothing. */
void proof_note_mute_port(struct ha *ha)
{
	uint64_t now_ms = loop_now_ms(ha->sm->loop);

	if (now_ms < ha->covered_until_ms)
		ha->covered_until_ms = now_ms + PROMISE_MS;
}

void proof_void(struct ha *ha)
{
	ha->promised_until_ms = ha->covered_until_ms = 0;
	ha->voided_ms = loop_now_ms(ha->sm->loop);
	ha->proven = false;
}

/* A third manager that is master, or may have been so unseen, acknowledges what we never get. */
void proof_note_loss(struct ha *ha, const struct peer *peer)
{
	if (ha->sm->state == SM_STANDBY && peer != ha->master && peer->trust == MANAGER_TRUSTED &&
	    !peer_is_lost(peer) && (peer->answered || !ha->master))
		proof_void(ha);
}

bool outage_is_long(const struct ha *ha)
{
	return (int64_t)loop_now_ms(ha->sm->loop) - ha->served_ms > LONGEST_OUTAGE_MS;
}

void outage_note_served(struct ha *ha)
{
	ha->served_ms = (int64_t)loop_now_ms(ha->sm->loop);
	ha->asking_all = false;
	if (ha->store)
		store_note_served(ha->store);
}

static bool points_elsewhere(const struct port *port, unsigned own_lid)
{
	unsigned sm_lid = wire_get(port->info, PI_SM_LID);

	return lid_is_unicast(sm_lid) && sm_lid != own_lid && port_carries_traffic(port);
}

/* Any other master would have left its LID in the ports. */
bool fabric_points_at_us(const struct fabric *fabric)
{
	for_each_node (node, fabric)
		for_each_port (port, node)
			if (port->end && port->end->reachable &&
			    points_elsewhere(port, wire_get(fabric->self->info, PI_LID)))
				return false;
	return true;
}
