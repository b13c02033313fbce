#include "console/common/loads.h"

#include "routing/quality.h"
#include "routing/tiers.h"

struct loads {
	const struct graph *graph;
	uint64_t *loads; /* by port of the graph */
	uint8_t *levels; /* by switch */
};

struct loads *loads_new(const struct routes *routes)
{
	struct loads *loads = g_rc_box_new(struct loads);

	loads->graph = graph_ref(routes->graph);
	loads->loads = quality_loads(routes->graph, routes->tables);
	loads->levels = routes_tiers(routes);
	return loads;
}

struct loads *loads_ref(struct loads *loads)
{
	return g_rc_box_acquire(loads);
}

static void clear_loads(void *arg)
{
	struct loads *loads = arg;

	g_free(loads->loads);
	g_free(loads->levels);
	graph_unref(loads->graph);
}

void loads_unref(void *loads)
{
	if (loads)
		g_rc_box_release_full(loads, clear_loads);
}

static int32_t find_switch(const struct loads *loads, uint64_t node_guid)
{
	return loads ? graph_find_switch(loads->graph, node_guid) : GRAPH_NONE;
}

unsigned loads_level(const struct loads *loads, uint64_t node_guid)
{
	int32_t sw = find_switch(loads, node_guid);

	return sw == GRAPH_NONE ? 0 : loads->levels[sw];
}

uint64_t loads_of_port(const struct loads *loads, uint64_t node_guid, unsigned port)
{
	int32_t sw = find_switch(loads, node_guid);

	if (sw == GRAPH_NONE || port > loads->graph->switches[sw].port_count)
		return 0;
	return loads->loads[loads->graph->switches[sw].first_port + port];
}
