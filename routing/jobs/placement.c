#include "placement.h"

#include "reroute.h"

/* Tables of another time, and how the graph has changed since. */
struct earlier {
	const uint8_t *const *tables; /* NULL if there are none */
	struct graph_diff change;
};

struct placement {
	struct solution *solution;
	const struct routing_request *request;
	struct network *net;
	struct traffic *traffic;
	struct earlier in_force, jobless;
	GArray *starting; /* of pointers to the ends of new jobs */
	GArray *open;	  /* of struct job_destination: those whose routes are searched for */
};

/* The jobs in tables that we adopt were placed by whoever wrote those. */
static bool is_new(const struct routing_request *request, const struct job *job)
{
	if (!request->previous)
		return !request->inherited;

	GHashTable *placed = solution_of(request->previous)->placed_jobs;

	return !placed || !g_hash_table_contains(placed, &job->id);
}

/* False if the earlier entry no longer leads closer. */
static bool restore_entry(struct placement *placement, const struct earlier *earlier, uint32_t sw,
			  const struct graph_end *to)
{
	struct solution *solution = placement->solution;
	int32_t was = earlier->change.was[sw];

	if (was == GRAPH_NONE || !earlier->tables[was] || earlier->change.new_lids[to->lid])
		return false;

	unsigned entry = earlier->tables[was][to->lid];

	if (entry == solution->tables[sw][to->lid])
		return true;

	const struct link *link = network_link(placement->net, sw, entry);

	if (!link || !leads_closer(solution->distances, sw, link, to->sw))
		return false;
	solution_set_entry(solution, sw, to->lid, entry);
	return true;
}

/* Puts the paths of a running job back where they were. False if a part of one is gone. */
static bool restore_paths(struct placement *placement, const struct rail *rail,
			  const struct graph_end *to)
{
	const struct solution *solution = placement->solution;
	bool whole = true;

	for (guint i = 0; solution->routes.moved && i < rail->sources->len; i++)
		for (uint32_t sw = g_array_index(rail->sources, struct bundle, i).source;
		     sw != (uint32_t)to->sw;
		     sw = graph_port(placement->net->graph, sw, solution->tables[sw][to->lid])
				  ->peer)
			whole &= restore_entry(placement, &placement->in_force, sw, to);
	return whole;
}

/* A cable that came may be of use to any job. */
static void sort_out(struct placement *placement, struct job_destination destination)
{
	const struct routing_request *request = placement->request;
	const struct graph_end *to = destination.rail->ends[destination.rank];
	const bool *off_rank = placement->solution->off_rank;

	if (!to || (off_rank && off_rank[to->lid]))
		return;
	if (is_new(request, request->jobs->pdata[destination.rail->job]))
		g_array_append_val(placement->starting, to);
	else if (restore_paths(placement, destination.rail, to) &&
		 !placement->in_force.change.gained)
		return;
	g_array_append_val(placement->open, destination);
}

/* Or else what suited jobs that have ended would pile up, and spoil the routes for all else. */
static void forget_ended_jobs(struct placement *placement)
{
	const struct graph_end **ends = (const struct graph_end **)placement->starting->data;

	for (uint32_t sw = 0; sw < placement->net->size; sw++)
		for (guint i = 0; i < placement->starting->len; i++)
			restore_entry(placement, &placement->jobless, sw, ends[i]);
}

static void place(struct placement *placement)
{
	for_each_rail (rail, placement->traffic)
		for (unsigned rank = 0; rank < rail->host_count; rank++)
			sort_out(placement, (struct job_destination){ rail, rank });
	if (!placement->open->len)
		return;
	forget_ended_jobs(placement);
	traffic_add_all(placement->traffic, placement->solution->routes.tables);
	reroute_bundles(placement->solution, placement->net, placement->traffic, placement->open);
}

/* NULL if the verifier refuses them, which it may beside another manager's entries. */
static struct solution *routes_for_jobs(const struct solution *plain,
					const struct solution *jobless,
					const struct routing_request *request)
{
	const struct routes *previous = request->previous;
	const struct graph *graph = plain->routes.graph;
	g_autoptr(GArray) starting = g_array_new(false, false, sizeof(struct graph_end *));
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct job_destination));
	struct solution *solution = solution_draft(plain);
	struct placement placement = { solution,
				       request,
				       network_new(graph),
				       traffic_new(graph, request->jobs),
				       { previous ? previous->tables : request->inherited },
				       { jobless->routes.tables },
				       starting,
				       open };

	graph_diff_init(&placement.in_force.change, previous ? previous->graph : graph, graph);
	graph_diff_init(&placement.jobless.change, jobless->routes.graph, graph);
	place(&placement);
	if (placement.in_force.tables)
		solution->routes.moved = solution_share(solution, placement.in_force.tables,
							&placement.in_force.change, previous);
	graph_diff_clear(&placement.in_force.change);
	graph_diff_clear(&placement.jobless.change);
	traffic_free(placement.traffic);
	network_free(placement.net);
	return solution_verify(solution, plain, NULL);
}

struct solution *jobs_place(struct solution *plain, const struct routing_request *request)
{
	const GPtrArray *jobs = request->jobs;

	if (!jobs || !jobs->len || request->as_found || !routes_can_follow_jobs(&plain->routes))
		return plain;

	const struct solution *jobless = plain->jobless ?: plain;
	struct solution *solution = routes_for_jobs(plain, jobless, request);

	if (solution)
		solution->jobless = solution_ref(jobless);
	else
		solution = solution_ref(plain);
	solution_unref(plain);
	solution->placed_jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	for (guint i = 0; i < jobs->len; i++)
		g_hash_table_add(solution->placed_jobs,
				 g_memdup2(&((struct job *)jobs->pdata[i])->id, sizeof(uint64_t)));
	return solution;
}

bool routes_can_follow_jobs(const struct routes *routes)
{
	const struct solution *solution = solution_of(routes);

	return solution->method == METHOD_UP_DOWN && solution->distances &&
	       !g_str_equal(routes->engine, "file");
}
