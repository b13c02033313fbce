#include "placement.h"

#include "reroute.h"

struct placement {
	struct solution *solution;
	const struct routing_request *request;
	struct network *net;
	struct traffic *traffic;
	const uint8_t *const *before; /* the tables that are replaced; NULL if there are none */
	struct graph_diff change;
};

/* The jobs in tables that we adopt were placed by whoever wrote those. */
static bool is_new(const struct routing_request *request, const struct job *job)
{
	if (!request->previous)
		return !request->inherited;

	GHashTable *placed = solution_of(request->previous)->placed_jobs;

	return !placed || !g_hash_table_contains(placed, &job->id);
}

static unsigned entry_before(const struct placement *placement, uint32_t sw, unsigned lid)
{
	int32_t was = placement->change.was[sw];

	return was == GRAPH_NONE || !placement->before[was] || placement->change.new_lids[lid] ?
		       NO_ROUTE :
		       placement->before[was][lid];
}

/* Puts a bundle's path back as it was. False if a part of it is gone. */
static bool keep_path(struct placement *placement, uint32_t sw, const struct graph_end *to)
{
	struct solution *solution = placement->solution;
	bool whole = true;

	while (sw != (uint32_t)to->sw) {
		unsigned entry = entry_before(placement, sw, to->lid);

		if (entry != solution->tables[sw][to->lid]) {
			const struct link *link = network_link(placement->net, sw, entry);

			if (link && leads_closer(solution->distances, sw, link, to->sw))
				solution_set_entry(solution, sw, to->lid, entry);
			else
				whole = false;
		}
		sw = graph_port(placement->net->graph, sw, solution->tables[sw][to->lid])->peer;
	}
	return whole;
}

/* Returns whether its routes are to be searched for. A cable that came may be of use to any job. */
static bool keep_paths(struct placement *placement, const struct destination *destination)
{
	const struct rail *rail = destination->rail;
	const struct graph_end *to = rail->ends[destination->rank];
	const bool *off_rank = placement->solution->off_rank;
	bool whole = true;

	if (!to || (off_rank && off_rank[to->lid]))
		return false;
	if (!placement->before ||
	    is_new(placement->request, placement->request->jobs->pdata[rail->job]))
		return true;
	for (guint i = 0; placement->solution->routes.moved && i < rail->sources->len; i++)
		whole &= keep_path(placement, g_array_index(rail->sources, struct bundle, i).source,
				   to);
	return !whole || placement->change.gained;
}

static void place(struct placement *placement)
{
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct destination));

	for_each_rail (rail, placement->traffic)
		for (struct destination at = { rail }; at.rank < rail->host_count; at.rank++)
			if (keep_paths(placement, &at))
				g_array_append_val(open, at);
	if (!open->len)
		return;
	traffic_add_all(placement->traffic, placement->solution->routes.tables);
	reroute_bundles(placement->solution, placement->net, placement->traffic, open);
}

/* NULL if the verifier refuses them, which it may beside another manager's entries. */
static struct solution *routes_for_jobs(const struct solution *plain,
					const struct routing_request *request)
{
	const struct routes *previous = request->previous;
	const struct graph *graph = plain->routes.graph;
	struct placement placement = { solution_draft(plain), request, network_new(graph),
				       traffic_new(graph, request->jobs),
				       previous ? previous->tables : request->inherited };
	struct solution *solution = placement.solution;

	graph_diff_init(&placement.change, previous ? previous->graph : graph, graph);
	place(&placement);
	if (placement.before)
		solution->routes.moved =
			solution_share(solution, placement.before, &placement.change, previous);
	graph_diff_clear(&placement.change);
	traffic_free(placement.traffic);
	network_free(placement.net);
	return solution_verify(solution, plain, NULL);
}

struct solution *jobs_place(struct solution *plain, const struct routing_request *request)
{
	const GPtrArray *jobs = request->jobs;

	if (!jobs || !jobs->len || request->as_found || !routes_can_follow_jobs(&plain->routes))
		return plain;

	struct solution *solution = routes_for_jobs(plain, request) ?: solution_ref(plain);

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
