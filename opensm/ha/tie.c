#include "ha/tie.h"

enum { OUTBID_PATIENCE_MS = 60000 };

bool tie_with(const struct peer *peer)
{
	return !peer->info.is_ibsmd && peer->info.priority == peer->ha->priority &&
	       peer->guid < peer->ha->sm->transport->port_guid;
}

bool tie_raises_priority(const struct peer *peer)
{
	const struct ha *ha = peer->ha;

	return ha->sm->state == SM_MASTER && ha->priority < SM_PRIORITY_MAX && peer->answered &&
	       tie_with(peer) && (peer->info.state != SM_MASTER || peer->outbid_ms);
}

bool tie_is_possible(const struct ha *ha, const struct port *origin)
{
	return ha->sm->serving && ha->priority < SM_PRIORITY_MAX &&
	       !(origin && port_endpoint(origin)->in_service);
}

/* Of two subnets that were joined, the smaller is the newcomer. */
static bool serves_most_ports(const struct fabric *fabric)
{
	int margin = 0;

	for_each_reachable_port (port, fabric)
		margin += port_endpoint(port)->in_service ? 1 : -1;
	return margin > 0;
}

bool tie_outbid(struct peer *rival)
{
	const struct ha *ha = rival->ha;
	uint64_t now_ms = ha_now_ms(ha);

	if (!tie_with(rival) || ha->priority == SM_PRIORITY_MAX ||
	    (rival->outbid_ms && now_ms - rival->outbid_ms >= OUTBID_PATIENCE_MS))
		rival->outbid_ms = 0;
	else if (!rival->outbid_ms && serves_most_ports(ha->sm->fabric))
		rival->outbid_ms = now_ms;
	return rival->outbid_ms;
}
