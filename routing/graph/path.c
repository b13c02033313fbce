/* The rate, MTU and lane of the path between two LIDs. */
#include "routing/routes.h"
#include "routing/walk.h"

static void narrow(struct route_path *path, struct link_mode mode, uint8_t mtu)
{
	path->rate_mbps = MIN(path->rate_mbps, link_nominal_mbps(mode));
	path->mtu = MIN(path->mtu, mtu);
}

/* One direction of a path. Its places are the graph's switches. */
struct lookup {
	const uint8_t *const *tables;
	const struct graph_switch *switches;
	const struct graph_port *ports;
	uint16_t lid;
	int32_t last_switch;
	struct route_path *path;
};

static inline struct next_hops exits(void *arg, const void *place)
{
	const struct lookup *lookup = arg;
	const struct graph_switch *sw = place;

	return next_hops(lookup->tables[sw - lookup->switches], lookup->lid);
}

/* Verified tables always arrive. */
static inline const void *cross(void *arg, const void *place, unsigned number)
{
	const struct lookup *lookup = arg;
	const struct graph_switch *sw = place;
	const struct graph_port *port = &lookup->ports[sw->first_port + number];

	narrow(lookup->path, port->mode, port->mtu);
	return port->peer == lookup->last_switch ? NULL : &lookup->switches[port->peer];
}

static inline void follow(const struct routes *routes, int32_t from, int32_t to, uint16_t lid,
			  struct route_path *path)
{
	static const struct route_walker walker = { exits, cross };
	const struct graph *graph = routes->graph;
	struct lookup lookup = { routes->tables, graph->switches, graph->ports, lid, to, path };

	walk_routes(&walker, &lookup, &graph->switches[from]);
}

bool routes_path(const struct routes *routes, uint16_t slid, uint16_t dlid, struct route_path *path)
{
	const struct graph_end *from = lid_owner(routes->graph, slid),
			       *to = lid_owner(routes->graph, dlid);

	if (!from || !to || (from->sw == GRAPH_NONE) != (to->sw == GRAPH_NONE))
		return false;

	struct route_path found = { .rate_mbps = link_nominal_mbps(from->mode), .mtu = from->mtu };

	narrow(&found, to->mode, to->mtu);
	if (from->sw != to->sw && routes->typical_trunk) {
		narrow(&found, routes->typical_trunk->mode, routes->typical_trunk->mtu);
	} else if (from->sw != to->sw) {
		follow(routes, from->sw, to->sw, dlid, &found);
		follow(routes, to->sw, from->sw, slid, &found);
	}
	if (from->sw != GRAPH_NONE)
		found.lane = routes_lane(routes, from->sw, to->sw);
	*path = found;
	return true;
}
