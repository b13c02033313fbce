/*
 * Fills a fabric with scattered jobs, one start at a time, and prints their bandwidth and the CPU
 * time of a start: routing, verification and the write order.
 *
 * usage: jobs SEEDS TURNOVER FABRIC[@CUT_PERCENT]...
 * After the first filling, TURNOVER more jobs start, each ending as many as it needs room from.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "fabric_file.h"
#include "routing/quality.h"
#include "routing/rollout.h"
#include "support/cluster_jobs.h"

static const struct routing_options options = { .max_lanes = 1 };

struct figures {
	double before[COLLECTIVES], after[COLLECTIVES], slowest_ms, moved, starts;
	double shift, random; /* of the whole machine, afterwards */
};

static void add_bandwidth(double *sums, const struct routes *routes, const GPtrArray *jobs)
{
	g_autofree struct job_forecast *all = jobs_forecast(routes->graph, routes->tables, jobs);

	for (enum collective collective = 0; collective < COLLECTIVES; collective++)
		sums[collective] += jobs_mean_bandwidth(jobs, all, collective);
}

static void start(const struct routes **routes, const GPtrArray *jobs, struct figures *figures)
{
	const struct routes *previous = *routes;
	struct routing_request request = { previous->graph, &options, previous, .jobs = jobs };
	clock_t began = clock();

	*routes = routes_compute(&request, NULL);
	rollout_free(rollout_new(*routes, previous->tables, previous));
	figures->slowest_ms =
		MAX(figures->slowest_ms, (double)(clock() - began) * 1e3 / CLOCKS_PER_SEC);
	figures->moved += (double)(*routes)->moved;
	figures->starts++;
	routes_unref(previous);
}

static void run(const struct graph *graph, unsigned seed, long turnover, struct figures *figures)
{
	const struct routes *plain =
		routes_compute(&(struct routing_request){ graph, &options }, NULL);
	const struct routes *routes = routes_ref(plain);
	struct cluster_jobs *cluster = cluster_jobs_new(graph, seed);
	g_autoptr(GPtrArray) started = g_ptr_array_new();

	for (guint i = 0; i < cluster->running->len; i++) {
		g_ptr_array_add(started, cluster->running->pdata[i]);
		start(&routes, started, figures);
	}
	while (turnover-- > 0) {
		cluster_jobs_start_one(cluster);
		start(&routes, cluster->running, figures);
	}
	add_bandwidth(figures->before, plain, cluster->running);
	add_bandwidth(figures->after, routes, cluster->running);

	struct quality *quality = quality_estimate(graph, routes->tables);

	figures->shift += quality->shift_bandwidth;
	figures->random += quality->random_bandwidth;
	quality_free(quality);
	cluster_jobs_free(cluster);
	routes_unref(routes);
	routes_unref(plain);
	graph_unref(graph);
}

int main(int argc, char **argv)
{
	for (int i = 3; i < argc; i++) {
		unsigned seeds = strtoul(argv[1], NULL, 0);
		struct figures sum = { 0 };

		for (unsigned seed = 1; seed <= seeds; seed++)
			run(fabric_named(argv[i], seed), seed, strtol(argv[2], NULL, 0), &sum);
		printf("%s: ring %.3f -> %.3f, butterfly %.3f -> %.3f, all-to-all %.3f -> %.3f; "
		       "shifts %.3f, random %.3f; %.0f entries a start, slowest %.0f ms\n",
		       argv[i], sum.before[0] / seeds, sum.after[0] / seeds, sum.before[1] / seeds,
		       sum.after[1] / seeds, sum.before[2] / seeds, sum.after[2] / seeds,
		       sum.shift / seeds, sum.random / seeds, sum.moved / sum.starts,
		       sum.slowest_ms);
	}
	return 0;
}
