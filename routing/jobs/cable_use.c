#include "routing/cable_use.h"

#include <string.h>

#include "glib_extras.h"
#include "ib/guid.h"
#include "routing/adaptive.h"

enum { NO_HOST = 0, SEVERAL_HOSTS = UINT32_MAX };

/* The index of each host's end, plus 1, by its GUID. */
static GHashTable *index_ends(const struct graph *graph)
{
	GHashTable *index = g_hash_table_new(guid_hash, g_int64_equal);

	for (uint32_t i = 0; i < graph->end_count; i++)
		if (graph->ends[i].kind == END_HOST)
			g_hash_table_insert(index, &graph->ends[i].guid, GUINT_TO_POINTER(i + 1));
	return index;
}

static void mark_host(GHashTable *index, const struct job_host *host, uint32_t *by_end,
		      uint32_t mark)
{
	for_each_element (uint64_t, guid, host->guids) {
		uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(index, guid));

		if (found)
			by_end[found - 1] = mark;
	}
}

uint32_t *jobs_of_ends(const struct graph *graph, const GPtrArray *jobs)
{
	g_autoptr(GHashTable) index = index_ends(graph);
	uint32_t *job_of = g_new0(uint32_t, graph->end_count);

	for (guint i = 0; i < jobs->len; i++)
		for_each_pointer (const struct job_host, host,
				  ((struct job *)jobs->pdata[i])->hosts)
			mark_host(index, host, job_of, i + 1);
	return job_of;
}

static struct next_hops exits_for(const struct routes *routes, uint32_t sw, unsigned lid,
				  uint8_t ports[UINT8_MAX])
{
	return routes->groups ? group_hops(routes->groups, sw, lid, ports) :
				next_hops(routes->tables[sw], lid);
}

/* The walks to one adapter. A place is a switch of the graph. */
struct job_walk {
	const struct routes *routes;
	unsigned lid;
	uint16_t *walked; /* by switch: the LID that was last followed from there */
	bool *exits;
	uint8_t *ports; /* by switch: room for a group */
};

static struct next_hops unwalked_exits(void *arg, const void *place)
{
	struct job_walk *walk = arg;
	ptrdiff_t sw = (const struct graph_switch *)place - walk->routes->graph->switches;

	if (walk->walked[sw] == walk->lid)
		return (struct next_hops){ 0 };
	walk->walked[sw] = walk->lid;
	return exits_for(walk->routes, sw, walk->lid, &walk->ports[sw * UINT8_MAX]);
}

static const void *take_exit(void *arg, const void *place, unsigned number)
{
	struct job_walk *walk = arg;
	const struct graph *graph = walk->routes->graph;
	uint32_t port = ((const struct graph_switch *)place)->first_port + number;
	int32_t peer = graph->ports[port].peer;

	walk->exits[port] = true;
	return peer == GRAPH_NONE ? NULL : &graph->switches[peer];
}

bool *job_exits(const struct routes *routes, const struct job *job)
{
	static const struct route_walker walker = { unwalked_exits, take_exit };
	const struct graph *graph = routes->graph;
	g_autoptr(GHashTable) index = index_ends(graph);
	g_autofree uint32_t *host_of = g_new0(uint32_t, graph->end_count);
	g_autofree uint32_t *host_at = g_new0(uint32_t, graph->switch_count);
	g_autofree uint16_t *walked = g_new0(uint16_t, graph->switch_count);
	g_autofree uint8_t *ports = g_malloc_n(graph->switch_count, UINT8_MAX);
	struct job_walk walk = { routes, .walked = walked, g_new0(bool, graph->port_count), ports };

	for (guint rank = 0; rank < job->hosts->len; rank++)
		mark_host(index, job->hosts->pdata[rank], host_of, rank + 1);
	for (uint32_t i = 0; i < graph->end_count; i++) {
		int32_t sw = graph->ends[i].sw;

		if (!host_of[i] || sw == GRAPH_NONE)
			continue;
		host_at[sw] = host_at[sw] && host_at[sw] != host_of[i] ? SEVERAL_HOSTS : host_of[i];
		walk.exits[graph->switches[sw].first_port + graph->ends[i].sw_port] = true;
	}
	for (uint32_t i = 0; i < graph->end_count; i++) {
		walk.lid = graph->ends[i].lid;
		for (uint32_t sw = 0; host_of[i] && sw < graph->switch_count; sw++)
			if (host_at[sw] != NO_HOST && host_at[sw] != host_of[i])
				walk_routes(&walker, &walk, &graph->switches[sw]);
	}
	return walk.exits;
}

static bool leaves_by(const struct routes *routes, uint32_t sw, unsigned port, unsigned lid)
{
	uint8_t ports[UINT8_MAX];
	struct next_hops hops = exits_for(routes, sw, lid, ports);

	return memchr(hops.ports, (int)port, hops.count);
}

void each_crossing(const struct routes *routes, uint32_t sw, unsigned port, crossing_fn *visit,
		   void *arg)
{
	const struct graph *graph = routes->graph;
	g_autofree uint32_t *sources = g_new(uint32_t, graph->switch_count);
	g_autofree uint16_t *listed = g_new0(uint16_t, graph->switch_count); /* for this LID */

	for (const struct graph_end *to = graph->ends; to < graph->ends + graph->end_count; to++) {
		unsigned count = 1;

		if (!end_carries_data(to) || !leaves_by(routes, sw, port, to->lid))
			continue;

		/* A breadth-first search against the direction of the routes. */
		sources[0] = sw;
		listed[sw] = to->lid;
		for (unsigned at = 0; at < count; at++) {
			for (unsigned in = graph->switches[sources[at]].port_count; in; in--) {
				const struct graph_port *cable = graph_port(graph, sources[at], in);

				if (cable->peer == GRAPH_NONE || listed[cable->peer] == to->lid ||
				    !leaves_by(routes, cable->peer, cable->peer_port, to->lid))
					continue;
				listed[cable->peer] = to->lid;
				sources[count++] = cable->peer;
			}
		}
		visit(arg, to, sources, count);
	}
}
