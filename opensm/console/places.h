/* How rows name a port, and the far end of its cable. */
#pragma once

#include "console/common/row.h"
#include "core/events.h"
#include "core/sm.h"

static inline void row_port(GString *out, const struct port *port)
{
	row_text(out, "node", port->node->name);
	row_guid(out, "node_guid", port->node->guid);
	row_number(out, "port", port->number);
}

static inline void row_peer(GString *out, const struct port *peer)
{
	row_text(out, "peer", peer->node->name);
	row_guid(out, "peer_guid", peer->node->guid);
	row_number(out, "peer_port", peer->number);
}

static inline void row_location(GString *out, const char *key, const struct sm *sm, uint64_t guid)
{
	const char *location = sm_location_of(sm, guid);

	if (location)
		row_foreign_text(out, key, location);
}

static inline void row_places(GString *out, const struct event_place places[2])
{
	if (places[0].node_guid) {
		row_guid(out, "node_guid", places[0].node_guid);
		row_number(out, "port", places[0].port);
	}
	if (places[1].node_guid) {
		row_guid(out, "peer_guid", places[1].node_guid);
		row_number(out, "peer_port", places[1].port);
	}
}
