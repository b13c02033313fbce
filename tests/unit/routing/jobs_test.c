/* Routes that are fitted to jobs. */
#include "cases.h"
#include "support/cluster_jobs.h"

static void assert_sound(const struct routes *routes)
{
	ck_assert(is_sound(judge(&(struct trial){ *verified_forwarding(routes->verified) })));
}

/* Takes the reference to `previous`. */
static const struct routes *route_jobs(const struct routes *previous, const struct graph *graph,
				       const GPtrArray *jobs)
{
	struct routing_request request = { graph, &defaults, previous, .jobs = jobs };
	const struct routes *routes = routes_compute(&request, NULL);

	ck_assert_ptr_nonnull(routes);
	routes_unref(previous);
	return routes;
}

static const struct routes *start_in_turn(const struct routes *plain, const GPtrArray *jobs)
{
	g_autoptr(GPtrArray) started = g_ptr_array_new();
	const struct routes *routes = routes_ref(plain);

	for (guint i = 0; i < jobs->len; i++) {
		g_ptr_array_add(started, jobs->pdata[i]);
		routes = route_jobs(routes, plain->graph, started);
	}
	return routes;
}

static double bandwidth(const struct routes *routes, const GPtrArray *jobs, enum collective which)
{
	g_autofree struct job_forecast *each = jobs_forecast(routes->graph, routes->tables, jobs);

	return jobs_mean_bandwidth(jobs, each, which);
}

static const struct graph_end *end_of(const struct graph *graph, const struct job *job, guint rank)
{
	const struct job_host *host = job->hosts->pdata[rank % job->hosts->len];
	const struct graph_end *end = graph->ends;

	while (end->guid != g_array_index(host->guids, uint64_t, 0))
		end++;
	return end;
}

/* Counted apart from the forecast. */
static unsigned most_ring_flows(const struct routes *routes, const GPtrArray *jobs)
{
	const struct graph *graph = routes->graph;
	g_autofree unsigned *flows = g_new0(unsigned, graph->port_count);
	unsigned most = 0;

	for (guint i = 0; i < jobs->len; i++)
		for (guint rank = 0; rank < ((struct job *)jobs->pdata[i])->hosts->len; rank++) {
			const struct graph_end *to = end_of(graph, jobs->pdata[i], rank + 1);

			for (int32_t sw = end_of(graph, jobs->pdata[i], rank)->sw; sw != to->sw;) {
				const struct graph_port *port =
					graph_port(graph, sw, routes->tables[sw][to->lid]);

				flows[port - graph->ports]++;
				most = MAX(most, flows[port - graph->ports]);
				sw = port->peer;
			}
		}
	return most;
}

START_TEST(no_two_ring_flows_share_a_cable)
{
	const struct routes *plain = route(shape("ft3:10", .seed = _i, .lmc = _i % 2));
	struct cluster_jobs *cluster = cluster_jobs_new(plain->graph, _i);
	const struct routes *routes = start_in_turn(plain, cluster->running);

	ck_assert_uint_gt(most_ring_flows(plain, cluster->running), 1);
	ck_assert_double_lt(bandwidth(plain, cluster->running, COLLECTIVE_RING), 1);
	ck_assert_uint_eq(most_ring_flows(routes, cluster->running), 1);
	ck_assert_double_eq(bandwidth(routes, cluster->running, COLLECTIVE_RING), 1);
	ck_assert_double_gt(bandwidth(routes, cluster->running, COLLECTIVE_ALL_TO_ALL), 0.88);
	ck_assert_double_gt(bandwidth(routes, cluster->running, COLLECTIVE_BUTTERFLY),
			    bandwidth(plain, cluster->running, COLLECTIVE_BUTTERFLY) + 0.1);
	assert_sound(routes);
	routes_unref(routes);
	routes_unref(plain);
	cluster_jobs_free(cluster);
}

static void assert_only_its_routes_moved(const struct routes *before, const struct routes *after,
					 const struct job *job)
{
	const struct graph *graph = after->graph;
	g_autofree bool *own = g_new0(bool, graph->top_lid + 1);

	for (guint rank = 0; rank < job->hosts->len; rank++)
		own[end_of(graph, job, rank)->lid] = true;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned lid = 1; lid <= graph->top_lid; lid++)
			if (!own[lid] && before->tables[sw][lid] != after->tables[sw][lid])
				ck_abort_msg("switch %u sends LID %u another way", sw, lid);
}

START_TEST(jobs_come_and_go_and_leave_the_others_and_the_machine_alone)
{
	const struct routes *routes = route(shape("ft3:8", .seed = _i, .cut_percent = _i % 2 * 2));
	struct cluster_jobs *cluster = cluster_jobs_new(routes->graph, _i);
	GPtrArray *jobs = cluster->running;
	double fresh_shift = figures_of(routes).shift;

	routes = route_jobs(routes, routes->graph, jobs);
	for (unsigned turn = 0; turn < 60; turn++) {
		const struct routes *before = routes_ref(routes);

		cluster_jobs_start_one(cluster);
		routes = route_jobs(routes, routes->graph, jobs);
		assert_only_its_routes_moved(before, routes, jobs->pdata[jobs->len - 1]);
		routes_unref(before);
	}
	ck_assert_double_gt(bandwidth(routes, jobs, COLLECTIVE_RING), 0.9);
	ck_assert_double_gt(figures_of(routes).shift, 0.8 * fresh_shift);

	g_ptr_array_remove_index(jobs, 0);
	routes = route_jobs(routes, routes->graph, jobs);
	ck_assert_uint_eq(routes->moved, 0);
	routes_unref(routes);
	cluster_jobs_free(cluster);
}

START_TEST(a_repair_keeps_the_jobs_in_mind)
{
	const struct routes *plain = route(shape("ft3:10", .seed = _i));
	struct cluster_jobs *cluster = cluster_jobs_new(plain->graph, _i);
	const struct routes *routes = start_in_turn(plain, cluster->running);
	struct graph_place lost = whole_switch(plain->graph, plain->graph->switch_count - _i);
	const struct graph *damaged = graph_without(plain->graph, &lost, 1);

	routes = route_jobs(routes, damaged, cluster->running);
	assert_sound(routes);
	ck_assert_uint_eq(most_ring_flows(routes, cluster->running), 1);
	routes = route_jobs(routes, plain->graph, cluster->running);
	ck_assert_uint_eq(most_ring_flows(routes, cluster->running), 1);
	ck_assert_double_gt(bandwidth(routes, cluster->running, COLLECTIVE_ALL_TO_ALL), 0.88);
	graph_unref(damaged);
	routes_unref(routes);
	routes_unref(plain);
	cluster_jobs_free(cluster);
}

void add_job_tests(TCase *tests)
{
	add_seeded_test(tests, no_two_ring_flows_share_a_cable, 4);
	add_seeded_test(tests, jobs_come_and_go_and_leave_the_others_and_the_machine_alone, 2);
	add_seeded_test(tests, a_repair_keeps_the_jobs_in_mind, 3);
}
