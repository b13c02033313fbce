/* What the daemon would make of a fabric that is only described. */
#pragma once

#include "routing/quality.h"
#include "routing/tiers.h"
#include "routing/topology.h"

struct forecast {
	const struct topology *topology;
	const struct graph *graph;
	const struct routes *routes;
	struct quality *quality;
	struct quality *adaptive; /* NULL unless the routes have port groups */
	uint8_t *levels;	  /* routes_tiers() */
	unsigned top_level;
	double routing_ms;
};

/* Borrows the topology, from which the request's graph was made. */
struct forecast *forecast_new(const struct topology *topology,
			      const struct routing_request *request, GError **error);
void forecast_free(struct forecast *forecast);

static inline const struct topology_node *forecast_switch(const struct forecast *forecast,
							  uint32_t sw)
{
	return topology_find(forecast->topology, forecast->graph->switches[sw].guid);
}

/* A switch's cables. Outside trees, those within its level count as going up. */
struct fan {
	unsigned hosts, down, up;
	uint64_t down_mbps, up_mbps; /* down includes the hosts */
};

struct fan forecast_fan(const struct forecast *forecast, uint32_t sw);
