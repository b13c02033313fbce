/* Which routers lead to another subnet, by the policy's prefix routes. */
#include "sa/private.h"

/* The list is kept until the cabling changes, so that no query has to visit every node. */
static const GArray *router_guids(struct sa *sa)
{
	const struct fabric *fabric = sa->sm->fabric;

	if (sa->routers_version == fabric->version)
		return sa->routers;
	sa->routers_version = fabric->version;
	g_array_set_size(sa->routers, 0);
	for_each_node (node, fabric)
		for (unsigned i = 1; node->type == NODE_ROUTER && i <= node->port_count; i++)
			if (node->ports[i].peer)
				g_array_append_val(sa->routers, node->ports[i].end->own.guid);
	g_array_sort(sa->routers, guid_compare);
	return sa->routers;
}

static void add_router(GPtrArray *routers, const struct fabric *fabric, uint64_t guid)
{
	struct port *port = fabric_port(fabric, guid);

	if (port && port->node->type == NODE_ROUTER && port->end->own.in_service)
		g_ptr_array_add(routers, &port->end->own);
}

GPtrArray *routers_to(struct sa *sa, uint64_t prefix)
{
	const GArray *routes = sa->sm->policy->prefix_routes;
	GPtrArray *routers = g_ptr_array_new();

	for (guint i = 0; routes && i < routes->len; i++) {
		const struct prefix_route *route = &g_array_index(routes, struct prefix_route, i);

		if (route->prefix && route->prefix != prefix)
			continue;
		if (route->router_guid) {
			add_router(routers, sa->sm->fabric, route->router_guid);
			continue;
		}

		const GArray *all = router_guids(sa);

		for (guint j = 0; j < all->len; j++)
			add_router(routers, sa->sm->fabric, g_array_index(all, uint64_t, j));
		break;
	}
	return routers;
}
