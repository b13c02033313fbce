/* Decides between repair, adoption and a fresh start. */
#include "adopt.h"
#include "engines.h"
#include "jobs/placement.h"
#include "record.h"
#include "repair.h"
#include "routing/adaptive.h"
#include "tree/updown.h"

/* Our own tables are taken on trust unless more than one entry in this many had to change. */
enum { TRUSTED_SHARE = 16 };

static void digest_guids(GChecksum *sum, const GArray *guids)
{
	for (unsigned i = 0; guids && i < guids->len; i++) {
		uint64_t guid = GUINT64_TO_LE(g_array_index(guids, uint64_t, i));

		g_checksum_update(sum, (const guchar *)&guid, sizeof(guid));
	}
	g_checksum_update(sum, (const guchar *)";", 1);
}

/* A dump's hash and size stand for its text, which may be large. */
static uint64_t digest_options(const struct routing_options *options)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
	g_autofree char *names = options->engines ? g_strjoinv(",", options->engines) : NULL;
	GBytes *dump = options->table_dump;
	g_autofree char *text = g_strdup_printf("%s;%u;%u;%zu", names && *names ? names : "auto",
						options->max_lanes, dump ? g_bytes_hash(dump) : 0,
						dump ? g_bytes_get_size(dump) : 0);
	uint64_t digest[2];
	gsize size = sizeof(digest);

	g_checksum_update(sum, (const guchar *)text, -1);
	digest_guids(sum, options->root_guids);
	digest_guids(sum, options->compute_guids);
	digest_guids(sum, options->io_guids);
	g_checksum_get_digest(sum, (uint8_t *)digest, &size);
	return GUINT64_FROM_LE(digest[0]);
}

static uint64_t count_differences(const struct solution *solution, const uint8_t *const *tables)
{
	const struct graph *graph = solution->routes.graph;
	uint64_t count = 0;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		if (!tables[sw])
			count += graph->top_lid;
		else if (memcmp(tables[sw], solution->tables[sw], graph->top_lid + 1) != 0)
			for (unsigned lid = 0; lid <= graph->top_lid; lid++)
				count += tables[sw][lid] != solution->tables[sw][lid] &&
					 solution->tables[sw][lid] != NO_ROUTE;
	}
	return count;
}

static uint64_t count_routed(const struct graph *graph, const uint8_t *const *tables)
{
	uint64_t routed = 0;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned lid = 0; tables[sw] && lid <= graph->top_lid; lid++)
			routed += tables[sw][lid] != NO_ROUTE;
	return routed;
}

/* Takes both, and returns one. */
static struct solution *better_of(struct solution *kept, struct solution *ours)
{
	if (!kept || !ours || solution_is_worse(kept, ours, clearly)) {
		solution_unref(kept);
		return ours;
	}
	kept->unknown_sls |= ours->unknown_sls;
	if (!kept->routes.engine)
		solution_explain(
			kept, "inherited", ours->structure,
			"the switches' tables were kept: they have no credit loop, and are about as good as fresh ones");
	solution_unref(ours);
	return kept;
}

static struct solution *route_on_record_lanes(struct network *net,
					      const struct routing_request *request,
					      const struct routes_record *record, GError **error)
{
	g_autofree struct fixed_lanes *fixed = record_fixed_lanes(record, net);

	return engines_route(net, request->options, fixed, error);
}

/* Routes that needed only one lane are as good under a lower max_lanes. */
static bool suits_options(const struct routes_record *record, const struct routing_options *options)
{
	struct routing_options then = *options;
	unsigned most = record_lanes(record) == 1 ? ROUTES_MAX_LANES : options->max_lanes;

	while (digest_options(&then) != record_options_digest(record))
		if (++then.max_lanes > most)
			return false;
	return true;
}

/* For a tree that has gained switches or cables while no manager ran. */
static struct solution *grown_outline(struct network *net, const struct routing_options *options,
				      const struct routes_record *record)
{
	g_autofree uint32_t *prior = record_tree_ranks(record, net);
	struct solution *fresh = prior ? engines_route_tree(net, options, prior) : NULL;

	if (!fresh)
		return NULL;

	struct solution *outline = updown_outline_like(fresh, net);

	solution_inherit(outline, fresh);
	outline->routes.drift = DRIFT_GROWTH;
	solution_unref(fresh);
	return outline;
}

static struct solution *adopt_with_record(struct network *net,
					  const struct routing_request *request,
					  const struct routes_record *record, GError **error)
{
	const uint8_t *const *tables = request->inherited;
	uint64_t entries = (uint64_t)net->size * net->graph->top_lid;
	struct solution *outline =
		record_outline(record, net) ?: grown_outline(net, request->options, record);
	struct solution *kept = outline ? adopt_own(outline, net, tables) : NULL;

	if (kept)
		engines_reword(kept, net);
	if (kept && count_differences(kept, tables) * TRUSTED_SHARE <= entries)
		return kept;
	return better_of(kept, route_on_record_lanes(net, request, record, error));
}

/* Tables that are not our fresh ones came with SLs that we do not know, so one lane must do. */
static struct solution *adopt_without_record(struct network *net,
					     const struct routing_request *request,
					     bool worth_keeping, GError **error)
{
	struct solution *ours = engines_route(net, request->options, NULL, error);

	if (!ours || !count_differences(ours, request->inherited))
		return ours;
	if (ours->routes.lanes > 1) {
		g_autofree struct fixed_lanes *fixed = fixed_lanes_new(net->graph, 1);

		/* A remnant of old tables matters only if hosts are running on it. */
		fixed->unknown_sls = worth_keeping;
		if (has_unknown_sls(fixed, net->graph)) {
			solution_unref(ours);
			ours = engines_route(net, request->options, fixed, error);
		}
	}
	if (!ours || !worth_keeping || engines_ask_for_file(request->options) ||
	    request->options->adaptive)
		return ours;
	return better_of(adopt_foreign(net, request->inherited, ours), ours);
}

static struct solution *adopt(struct network *net, const struct routing_request *request,
			      GError **error)
{
	uint64_t routed = count_routed(net->graph, request->inherited);
	bool worth_keeping = routed * 2 > (uint64_t)net->size * net->graph->end_count;

	if (!routed)
		return engines_route(net, request->options, NULL, error);

	struct routes_record *record = request->record ? record_read(request->record, net) : NULL;
	struct solution *solution;

	if (!record)
		solution = adopt_without_record(net, request, worth_keeping, error);
	else if (worth_keeping && (request->as_found || suits_options(record, request->options)))
		solution = adopt_with_record(net, request, record, error);
	else
		solution = route_on_record_lanes(net, request, record, error);
	if (solution && record)
		known_lanes_update(solution, record_known_lanes(record));
	record_free(record);
	return solution;
}

static struct solution *route_afresh(struct network *net, const struct routing_request *request,
				     GError **error)
{
	g_autofree struct fixed_lanes *fixed =
		request->previous ? fixed_lanes_of(solution_of(request->previous), net->graph) :
				    NULL;

	return engines_route(net, request->options, fixed, error);
}

static void count_moved(struct solution *solution, const struct routing_request *request)
{
	const struct routes *previous = request->previous;
	struct graph_diff change;

	if (!previous && !request->inherited)
		return;
	graph_diff_init(&change, previous ? previous->graph : request->graph, request->graph);
	solution->routes.moved = solution_share(
		solution, previous ? previous->tables : request->inherited, &change, previous);
	graph_diff_clear(&change);
}

static struct solution *start(const struct routing_request *request, GError **error)
{
	const struct graph *graph = engines_set_aside(request->graph, request->options);
	struct network *net = network_new(graph);
	struct solution *solution = NULL;

	if (!network_is_connected(net))
		g_set_error_literal(error, ROUTING_ERROR, 0,
				    "the usable cables do not connect all switches");
	else if (!request->previous && request->inherited)
		solution = adopt(net, request, error);
	else
		solution = route_afresh(net, request, error);
	network_free(net);
	graph_unref(graph);
	if (solution)
		count_moved(solution, request);
	return solution;
}

static struct solution *back_to_back(const struct graph *graph, GError **error)
{
	struct solution *solution = solution_new(graph, METHOD_UP_DOWN);

	solution_explain(solution, "none", "hosts back to back", "there is no switch to route");
	return solution_verify(solution, NULL, error);
}

/* Fresh routes that must fit the old lanes can be worse than the repaired ones, which then stay. */
static struct solution *rebalance(const struct routing_request *request, GError **error)
{
	const struct routes *previous = request->previous;
	struct solution *fresh = start(request, error);
	struct solution *repaired = fresh && previous->lanes > 1 ?
					    repair_routes(solution_of(previous), request->graph,
							  request->options, NULL) :
					    NULL;
	bool keep = repaired && solution_is_worse(fresh, repaired, clearly);

	solution_unref(keep ? fresh : repaired);
	return keep ? repaired : fresh;
}

static struct solution *solve(const struct routing_request *request, uint64_t digest,
			      GError **error)
{
	const struct solution *previous = solution_of(request->previous);

	if (!request->graph->switch_count)
		return back_to_back(request->graph, error);
	if (!previous || previous->options_digest != digest)
		return start(request, error);
	if (request->rebalance)
		return rebalance(request, error);
	return repair_routes(previous, request->graph, request->options, request->review) ?:
		       start(request, error);
}

const struct routes *routes_compute(const struct routing_request *request, GError **error)
{
	uint64_t digest = digest_options(request->options);
	struct solution *solution = solve(request, digest, error);

	if (!solution)
		return NULL;
	solution = jobs_place(solution, request);
	solution->options_digest = digest;
	known_lanes_update(solution,
			   request->previous ? solution_of(request->previous)->known_lanes : NULL);
	if (!request->options->adaptive || request->as_found)
		return &solution->routes;
	if (request->options->why_static)
		solution->routes.why_static = request->options->why_static;
	else
		solution->routes.groups = port_groups_new(
			&solution->routes, request->previous ? request->previous->groups : NULL,
			&solution->routes.why_static);
	return &solution->routes;
}
