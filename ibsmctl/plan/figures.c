/* The figures of a plan: sizes, oversubscription, routing and traffic. */
#include <math.h>

#include "console/common/adaptive.h"
#include "model/fabric.h"
#include "plan.h"

static json_t *rounded(double value)
{
	return json_real(round(value * 1e4) / 1e4);
}

static json_t *ratio(uint64_t down_mbps, uint64_t up_mbps)
{
	return up_mbps ? rounded((double)down_mbps / up_mbps) : json_null();
}

json_t *count_fabric(const struct forecast *forecast)
{
	const struct graph *graph = forecast->graph;
	int ends[END_SWITCH + 1] = { 0 }, trunk_ends = 0, lids = 0;

	for (uint32_t e = 0; e < graph->end_count; e++) {
		ends[graph->ends[e].kind]++;
		lids += 1 << graph->ends[e].lmc;
	}
	for (uint32_t p = 0; p < graph->port_count; p++)
		trunk_ends += graph->ports[p].peer != GRAPH_NONE;
	return json_pack("{si si si si si si}", "hosts", ends[END_HOST], "routers",
			 ends[END_ROUTER], "helpers", ends[END_HELPER], "switches",
			 ends[END_SWITCH], "switch_cables", trunk_ends / 2, "lids", lids);
}

static json_t *describe_level(const struct forecast *forecast, unsigned level)
{
	struct fan sum = { 0 }, worst = { .up_mbps = 1 };
	const char *worst_name = NULL;
	int switches = 0;

	for (uint32_t sw = 0; sw < forecast->graph->switch_count; sw++) {
		if (forecast->levels[sw] != level)
			continue;

		struct fan fan = forecast_fan(forecast, sw);

		switches++;
		sum.hosts += fan.hosts;
		sum.down_mbps += fan.down_mbps;
		sum.up_mbps += fan.up_mbps;
		if (fan.up_mbps && fan.down_mbps * worst.up_mbps > worst.down_mbps * fan.up_mbps) {
			worst = fan;
			worst_name = forecast_switch(forecast, sw)->name;
		}
	}
	return json_pack("{si si si so so so so ss?}", "level", level, "switches", switches,
			 "hosts", sum.hosts, "down_gbps", rounded(sum.down_mbps / 1e3), "up_gbps",
			 rounded(sum.up_mbps / 1e3), "oversubscription",
			 ratio(sum.down_mbps, sum.up_mbps), "worst_oversubscription",
			 ratio(worst.down_mbps, worst_name ? worst.up_mbps : 0), "worst_switch",
			 worst_name);
}

json_t *describe_levels(const struct forecast *forecast)
{
	json_t *levels = json_array();

	for (unsigned level = 1; level <= forecast->top_level; level++)
		json_array_append_new(levels, describe_level(forecast, level));
	return levels;
}

/* routes_compute() returns nothing that the verifier has not found free of loops. */
json_t *describe_routing(const struct forecast *forecast)
{
	const struct routes *routes = forecast->routes;

	return json_pack("{ss ss ss si sb so so*}", "structure", routes->structure, "engine",
			 routes->engine, "reason", routes->reason, "lanes", routes->lanes,
			 "loop_free", true, "milliseconds", rounded(forecast->routing_ms),
			 "adaptive", describe_adaptive(routes));
}

struct loaded_port {
	uint64_t load;
	uint32_t sw;
	unsigned port;
};

static int busier_first(const void *first, const void *second)
{
	const struct loaded_port *a = first, *b = second;

	return (a->load < b->load) - (a->load > b->load);
}

static json_t *describe_link(const struct forecast *forecast, const struct loaded_port *link)
{
	const struct topology_node *from = forecast_switch(forecast, link->sw);
	const struct topology_port *port = &from->ports[link->port];
	uint32_t index = forecast->graph->switches[link->sw].first_port + link->port;

	return json_pack("{ss si ss si ss sI sI}", "from", from->name, "from_port", link->port,
			 "to", port->peer->name, "to_port", port->peer_port, "rate",
			 mode_label(port->mode).text, "pairs",
			 (json_int_t)forecast->quality->load[index], "load",
			 (json_int_t)link->load);
}

static GArray *ports_by_load(const struct forecast *forecast)
{
	const struct graph *graph = forecast->graph;
	GArray *ports = g_array_new(false, false, sizeof(struct loaded_port));

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			uint32_t index = graph->switches[sw].first_port + p;

			if (graph->ports[index].peer == GRAPH_NONE)
				continue;

			struct loaded_port port = {
				quality_link_load(forecast->quality, graph, index), sw, p
			};

			g_array_append_val(ports, port);
		}
	}
	g_array_sort(ports, busier_first);
	return ports;
}

json_t *describe_traffic(const struct forecast *forecast, unsigned busiest_count)
{
	const struct quality *quality = forecast->quality, *adaptive = forecast->adaptive;
	g_autoptr(GArray) ports = ports_by_load(forecast);
	json_t *links = json_array();
	double sum = 0;

	for (guint i = 0; i < ports->len; i++) {
		const struct loaded_port *port = &g_array_index(ports, struct loaded_port, i);

		sum += port->load;
		if (i < busiest_count && port->load)
			json_array_append_new(links, describe_link(forecast, port));
	}
	return json_pack(
		"{so so so so sI so so so* so*}", "line_rate_gbps",
		rounded(quality->line_rate_mbps / 1e3), "shift_bandwidth",
		rounded(quality->shift_bandwidth), "random_bandwidth",
		rounded(quality->random_bandwidth), "stretch", rounded(quality->stretch),
		"busiest_link", (json_int_t)quality->busiest_link, "mean_link",
		rounded(sum / MAX(ports->len, 1)), "busiest_links", links,
		"adaptive_shift_bandwidth", adaptive ? rounded(adaptive->shift_bandwidth) : NULL,
		"adaptive_random_bandwidth", adaptive ? rounded(adaptive->random_bandwidth) : NULL);
}
