/* Routes a described fabric as the daemon would, and finds its levels. */
#include "forecast.h"

struct forecast *forecast_new(const struct topology *topology,
			      const struct routing_request *request, GError **error)
{
	int64_t start_us = g_get_monotonic_time();
	const struct routes *routes = routes_compute(request, error);

	if (!routes)
		return NULL;

	struct forecast *forecast = g_new0(struct forecast, 1);

	forecast->routing_ms = (double)(g_get_monotonic_time() - start_us) / 1000;
	forecast->topology = topology;
	forecast->graph = routes->graph;
	forecast->routes = routes;
	forecast->quality = quality_new(routes->graph, routes->tables);
	forecast->adaptive = routes->groups ? quality_adaptive(routes->groups) : NULL;
	forecast->levels = routes_tiers(routes);
	for (uint32_t sw = 0; sw < routes->graph->switch_count; sw++)
		forecast->top_level = MAX(forecast->top_level, forecast->levels[sw]);
	return forecast;
}

void forecast_free(struct forecast *forecast)
{
	if (!forecast)
		return;
	quality_free(forecast->quality);
	quality_free(forecast->adaptive);
	routes_unref(forecast->routes);
	g_free(forecast->levels);
	g_free(forecast);
}

struct fan forecast_fan(const struct forecast *forecast, uint32_t sw)
{
	const struct graph *graph = forecast->graph;
	struct fan fan = { 0 };

	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
		const struct graph_port *port = graph_port(graph, sw, p);
		uint32_t mbps = link_nominal_mbps(port->mode);

		if (carries_host(graph, port)) {
			fan.hosts++;
			fan.down_mbps += mbps;
		}
		if (port->peer == GRAPH_NONE)
			continue;

		int climb = forecast->levels[port->peer] - forecast->levels[sw];

		if (climb < 0) {
			fan.down++;
			fan.down_mbps += mbps;
		} else if (climb > 0 || !forecast->routes->levels) {
			fan.up++;
			fan.up_mbps += mbps;
		}
	}
	return fan;
}
