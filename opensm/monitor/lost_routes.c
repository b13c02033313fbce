#include "monitor/lost_routes.h"

#include "monitor/history.h"
#include "routing/cable_use.h"

enum { ROUTES_KEPT = 512, KEPT_OF_A_PORT = 16 };

struct lost_routes {
	struct sm *sm;
	GPtrArray *kept; /* oldest first */
	const struct routes *before;

	/* With the worker, like `before`, unless `after` is NULL. */
	const struct routes *after;
	uint64_t now_ms;
	GPtrArray *found;
};

struct crossings {
	bool *is_source; /* by switch */
	GArray *destinations;
};

static void note_crossing(void *arg, const struct graph_end *to, const uint32_t *sources,
			  unsigned count)
{
	struct crossings *crossings = arg;

	g_array_append_val(crossings->destinations, to->guid);
	while (count--)
		crossings->is_source[sources[count]] = true;
}

static void note_loss(struct lost_routes *lost, uint32_t sw, unsigned number)
{
	const struct graph *graph = lost->before->graph;
	const struct graph_port *port = graph_port(graph, sw, number);
	g_autofree bool *is_source = g_new0(bool, graph->switch_count);
	g_autoptr(GArray) guids = g_array_new(false, false, sizeof(uint64_t));

	each_crossing(lost->before, sw, number, note_crossing,
		      &(struct crossings){ is_source, guids });

	unsigned destination_count = guids->len;

	if (!destination_count)
		return;

	struct lost_route *route = g_atomic_rc_box_alloc(
		sizeof(*route) + (graph->switch_count + destination_count) * sizeof(uint64_t));

	*route = (struct lost_route){ { { graph->switches[sw].guid, number },
					{ graph->switches[port->peer].guid, port->peer_port } },
				      lost->now_ms,
				      .destination_count = destination_count };
	for (uint32_t source = 0; source < graph->switch_count; source++)
		if (is_source[source])
			route->guids[route->source_count++] = graph->switches[source].guid;
	memcpy(&route->guids[route->source_count], guids->data, guids->len * sizeof(uint64_t));
	g_ptr_array_add(lost->found, route);
}

static void compare(void *arg)
{
	struct lost_routes *lost = arg;
	const struct graph *before = lost->before->graph, *after = lost->after->graph;
	g_autofree int32_t *now_at = graph_match_switches(before, after);

	for (uint32_t sw = 0; sw < before->switch_count; sw++) {
		for (unsigned number = 1; number <= before->switches[sw].port_count; number++) {
			const struct graph_port *old = graph_port(before, sw, number);
			const struct graph_port *port =
				now_at[sw] == GRAPH_NONE ? NULL :
							   graph_port(after, now_at[sw], number);

			if (port_is_usable(old) && lost->found->len < ROUTES_KEPT &&
			    !(port && port_is_usable(port) && port_kept_cable(old, port, now_at) &&
			      link_usable_mbps(port->mode) >= link_usable_mbps(old->mode)))
				note_loss(lost, sw, number);
		}
	}
}

/* Each loss of a flapping cable may hit other routes, but it must not push all else out. */
static void keep(GPtrArray *kept, struct lost_route *route)
{
	guint oldest = 0, count = 0;

	for (guint i = kept->len; i--;) {
		if (place_equal(((struct lost_route *)kept->pdata[i])->places, route->places)) {
			oldest = i;
			count++;
		}
	}
	if (count == KEPT_OF_A_PORT || kept->len == ROUTES_KEPT)
		g_ptr_array_remove_index(kept, count == KEPT_OF_A_PORT ? oldest : 0);
	g_ptr_array_add(kept, route);
}

static void compared(void *arg)
{
	struct lost_routes *lost = arg;

	for_each_pointer (struct lost_route, route, lost->found)
		keep(lost->kept, route);
	g_ptr_array_set_size(lost->found, 0);
	routes_unref(lost->before);
	lost->before = g_steal_pointer(&lost->after);
	lost_routes_on_published(lost);
}

void lost_routes_on_published(struct lost_routes *lost)
{
	const struct routes *routes = lost->sm->routes;

	if (lost->after || !routes || routes == lost->before)
		return;
	if (!lost->before) {
		lost->before = routes_ref(routes);
		return;
	}
	lost->after = routes_ref(routes);
	lost->now_ms = loop_wall_ms(lost->sm->loop);
	loop_offload(lost->sm->loop, compare, compared, lost);
}

struct lost_routes *lost_routes_new(struct sm *sm)
{
	struct lost_routes *lost = g_new(struct lost_routes, 1);

	*lost = (struct lost_routes){ sm, g_ptr_array_new_with_free_func(g_atomic_rc_box_release),
				      .found = g_ptr_array_new() };
	return lost;
}

void lost_routes_free(struct lost_routes *lost)
{
	g_clear_pointer(&lost->before, routes_unref);
	g_ptr_array_unref(lost->kept);
	g_ptr_array_unref(lost->found);
	g_free(lost);
}

GPtrArray *lost_routes_list(const struct lost_routes *lost)
{
	GPtrArray *list = g_ptr_array_new_with_free_func(g_atomic_rc_box_release);

	for_each_pointer (struct lost_route, route, lost->kept)
		g_ptr_array_add(list, g_atomic_rc_box_acquire(route));
	return list;
}
