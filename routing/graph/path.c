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
	const struct routes *routes;
	uint16_t lid;
	struct route_path *path;
};

static struct next_hops exits(void *arg, const void *place)
{
	const struct lookup *lookup = arg;
	const struct graph_switch *sw = place;

	return next_hops(lookup->routes->tables[sw - lookup->routes->graph->switches], lookup->lid);
}

/* Verified tables always arrive, so the first exit that leads to no switch is the destination's. */
static const void *cross(void *arg, const void *place, unsigned number)
{
	const struct lookup *lookup = arg;
	const struct graph *graph = lookup->routes->graph;
	const struct graph_switch *sw = place;
	const struct graph_port *port = &graph->ports[sw->first_port + number];

	if (port->peer == GRAPH_NONE)
		return NULL;
	narrow(lookup->path, port->mode, port->mtu);
	return &graph->switches[port->peer];
}

static void follow(const struct routes *routes, int32_t from, uint16_t lid, struct route_path *path)
{
	static const struct route_walker walker = { exits, cross };

	walk_routes(&walker, &(struct lookup){ routes, lid, path }, &routes->graph->switches[from]);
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
		follow(routes, from->sw, dlid, &found);
		follow(routes, to->sw, slid, &found);
	}
	if (from->sw != GRAPH_NONE)
		found.lane = routes_lane(routes, from->sw, to->sw);
	*path = found;
	return true;
}
