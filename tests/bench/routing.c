/*
 * Times routing and repair, verification included, and prints the quality of each result.
 *
 * usage: routing FABRIC[@CUT_PERCENT]...    where a fabric is a shape or an ibnetdiscover file
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "fabric_file.h"
#include "routing/quality.h"
#include "routing/routes.h"

enum { PATH_QUERIES = 4000000 };

static const struct routing_options options = { .max_lanes = ROUTES_MAX_LANES };

/* Takes the request's graph. */
static const struct routes *step(const char *name, struct routing_request request)
{
	g_autoptr(GError) error = NULL;
	int64_t start_us = g_get_monotonic_time();

	request.options = &options;

	const struct routes *routes = routes_compute(&request, &error);
	double ms = (double)(g_get_monotonic_time() - start_us) / 1e3;

	if (!routes)
		g_error("%s: %s", name, error->message);

	struct quality *quality = quality_new(routes->graph, routes->tables);
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("  %-12s %8.1f ms %9" PRIu64 " moved  random %.4f  shift %.4f  busiest %7" PRIu64
	       "  peak %ld MB\n",
	       name, ms, routes->moved, quality->random_bandwidth, quality->shift_bandwidth,
	       quality->busiest_link, usage.ru_maxrss / 1024);
	quality_free(quality);
	graph_unref(request.graph);
	return routes;
}

static void fail_and_return(const char *name, const struct routes *whole, struct graph_place place)
{
	const struct routes *cut =
		step(name, (struct routing_request){ graph_without(whole->graph, &place, 1),
						     .previous = whole });

	routes_unref(step("  and back",
			  (struct routing_request){ graph_ref(whole->graph), .previous = cut }));
	routes_unref(cut);
}

static void time_paths(const struct routes *routes)
{
	int64_t start_us = g_get_monotonic_time();
	uint64_t found = 0, lids = routes->graph->top_lid;
	struct route_path path;

	for (uint64_t i = 0; i < PATH_QUERIES; i++)
		found +=
			routes_path(routes, 1 + i * 7919 % lids, 1 + i / 16 * 104729 % lids, &path);
	printf("  %.1f million scattered paths a second\n",
	       (double)found / (double)(g_get_monotonic_time() - start_us));
}

static void measure(const struct graph *graph)
{
	const struct routes *whole = step("fresh", (struct routing_request){ graph });
	g_autoptr(GBytes) record = routes_record(whole);
	struct graph_place uplink = { graph->ends[0].sw, 0 };

	printf("  %s: engine %s on %u VLs\n", whole->structure, whole->engine, whole->lanes);
	routes_unref(
		step("no change", (struct routing_request){ graph_ref(graph), .previous = whole }));
	routes_unref(step("adoption",
			  (struct routing_request){ graph_ref(graph), .inherited = whole->tables,
						    .record = record }));
	for (unsigned p = 1; graph->switch_count && p <= graph->switches[uplink.sw].port_count; p++)
		if (graph_port(graph, uplink.sw, p)->peer != GRAPH_NONE)
			uplink.port = p;
	if (uplink.port) {
		fail_and_return("cable down", whole, uplink);
		fail_and_return(
			"switch down", whole,
			(struct graph_place){ graph_port(graph, uplink.sw, uplink.port)->peer, 0 });
	}
	time_paths(whole);
	routes_unref(whole);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		puts(argv[i]);
		measure(fabric_named(argv[i], 1));
	}
	return 0;
}
