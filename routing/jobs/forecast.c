/* A job is as slow as its most loaded cable, where n flows get 1/n of the rate each. */
#include "traffic.h"

const char *const collective_keys[] = { "ring_bandwidth", "butterfly_bandwidth",
					"all_to_all_bandwidth" };

struct bottleneck {
	float load; /* at least 1 */
	uint32_t port;
};

struct bottlenecks {
	struct bottleneck phases[PHASES], all_to_all;
};

static void consider(struct bottleneck *worst, float load, uint32_t port)
{
	if (load > MAX(worst->load, 1) + LOAD_ROUNDING)
		*worst = (struct bottleneck){ load, port };
}

static void follow(const struct traffic *traffic, const uint8_t *const *tables,
		   const struct bundle *bundle, const struct graph_end *to,
		   struct bottlenecks *worst)
{
	for_each_exit (port, traffic->graph, tables, bundle->source, to) {
		const struct load *load = &traffic->loads[port];

		for_each_bit (phase, bundle->phases)
			consider(&worst->phases[phase],
				 (float)traffic->phase_loads[port][phase].flows * load->slowness,
				 port);
		consider(&worst->all_to_all, load->all_to_all * load->slowness, port);
	}
}

static double share(struct bottleneck bottleneck)
{
	return 1.0 / MAX(bottleneck.load, 1);
}

static struct job_forecast sum_up(const struct graph *graph, const struct bottlenecks *worst)
{
	struct bottleneck ring = worst->phases[RING_PHASE];
	struct bottleneck named = ring.load > 0 ? ring : worst->all_to_all;
	struct job_forecast forecast = { .worst_switch = GRAPH_NONE };

	forecast.bandwidth[COLLECTIVE_RING] = share(ring);
	forecast.bandwidth[COLLECTIVE_ALL_TO_ALL] = share(worst->all_to_all);
	for (unsigned phase = 0; phase < BUTTERFLY_PHASES; phase++)
		forecast.bandwidth[COLLECTIVE_BUTTERFLY] += share(worst->phases[phase]);
	forecast.bandwidth[COLLECTIVE_BUTTERFLY] /= BUTTERFLY_PHASES;
	if (named.load > 0) {
		const struct graph_port *out = &graph->ports[named.port];
		const struct graph_port *back = graph_port(graph, out->peer, out->peer_port);

		forecast.worst_switch = back->peer;
		forecast.worst_port = back->peer_port;
	}
	return forecast;
}

struct job_forecast *jobs_forecast(const struct graph *graph, const uint8_t *const *tables,
				   const GPtrArray *jobs)
{
	g_autofree struct bottlenecks *worst = g_new0(struct bottlenecks, jobs->len);
	struct job_forecast *forecasts = g_new(struct job_forecast, jobs->len);
	struct traffic *traffic = traffic_new(graph, jobs);

	traffic_add_all(traffic, tables);
	for_each_rail (rail, traffic)
		for (unsigned rank = 0; rank < rail->host_count; rank++)
			for (unsigned i = traffic_bundles(traffic, rail, rank); i--;)
				follow(traffic, tables, &traffic->bundles[i], rail->ends[rank],
				       &worst[rail->job]);
	for (guint i = 0; i < jobs->len; i++)
		forecasts[i] = sum_up(graph, &worst[i]);
	traffic_free(traffic);
	return forecasts;
}

double jobs_mean_bandwidth(const GPtrArray *jobs, const struct job_forecast *forecasts,
			   enum collective collective)
{
	double sum = 0, hosts = 0;

	for (guint i = 0; i < jobs->len; i++) {
		unsigned count = ((struct job *)jobs->pdata[i])->hosts->len;

		sum += count * forecasts[i].bandwidth[collective];
		hosts += count;
	}
	return hosts > 0 ? sum / hosts : 1;
}
