/* Recognises the fabric, and maps each of OpenSM's engine names to what keeps its promise. */
#include "engines.h"

#include "adopt.h"
#include "general/dor.h"
#include "general/lanes.h"
#include "general/search.h"
#include "tree/levels.h"
#include "tree/odd_cables.h"
#include "tree/ranks.h"
#include "tree/updown.h"

/*
 * Levels make a tree if at most one in this many pairs of compute nodes loses its shortest routes.
 */
enum { STRETCHED_SHARE = 20, STRETCH_SAMPLES = 16 };

struct attempt {
	const struct network *net;
	const struct routing_options *options;
	unsigned lanes;			 /* on offer */
	const struct fixed_lanes *fixed; /* may be NULL */
	const uint32_t *prior;		 /* the ranks of a tree that has grown, or NULL */
	struct solution *tree;		 /* an outline, if it is one */
	struct grid *grid;		 /* if it is one, and no tree */
};

static bool keeps_shortest_routes(const struct network *net, const struct distances *distances)
{
	uint64_t pairs = 0, stretched = 0;

	for (uint32_t h = 0; h < net->compute_count;
	     h += net->compute_count / STRETCH_SAMPLES + 1) {
		uint32_t from = net->hosts[h]->sw;
		g_autofree uint32_t *hops = network_hops_from(net, from);

		for (uint32_t sw = 0; sw < net->size; sw++) {
			pairs += net->compute_nodes[sw];
			stretched += distance_hops(distances, from, sw) > hops[sw] ?
					     net->compute_nodes[sw] :
					     0;
		}
	}
	return stretched * STRETCHED_SHARE <= pairs;
}

static void recognise(struct attempt *attempt)
{
	const struct network *net = attempt->net;
	const GArray *roots = attempt->options->root_guids;
	uint8_t *levels = levels_find(net, roots);

	if (levels && attempt->prior) {
		attempt->tree = updown_outline(
			net, levels, distances_new(net, ranks_new(net, levels, attempt->prior)));
		return;
	}
	if (levels) {
		attempt->tree = updown_outline_afresh(net, levels);
		if ((roots && roots->len) || keeps_shortest_routes(net, attempt->tree->distances))
			return;
		g_clear_pointer(&attempt->tree, solution_unref);
	}
	attempt->grid = grid_find(net);
}

static char *describe(const struct attempt *attempt)
{
	if (attempt->tree)
		return levels_describe(attempt->net, attempt->tree->levels);
	return attempt->grid ? grid_describe(attempt->grid) : g_strdup("irregular graph");
}

static struct solution *named(struct solution *solution, const char *engine, const char *reason)
{
	if (solution)
		solution_explain(solution, engine, NULL, reason);
	return solution;
}

static struct solution *refuse(GError **error, const char *cause)
{
	g_set_error_literal(error, ROUTING_ERROR, 0, cause);
	return NULL;
}

static const char *tree_reason(const struct network *net)
{
	return net->size == 1 ? "every host is on the same switch" :
				"traffic is spread over the spines";
}

void engines_reword(struct solution *solution, const struct network *net)
{
	g_autoptr(GString) reason = g_string_new(solution->reason);

	g_string_replace(reason, "the fabric is built in levels, so one VL is enough",
			 tree_reason(net), 1);
	solution_explain(solution, solution->engine, solution->structure, reason->str);
}

static struct solution *route_tree(struct attempt *attempt, GError **error)
{
	if (!attempt->tree)
		return refuse(error, "the fabric is not a tree");

	struct solution *solution = updown_fill(g_steal_pointer(&attempt->tree), attempt->net);

	return solution_verify(named(solution, "tree", tree_reason(attempt->net)), NULL, error);
}

static struct solution *route_up_down(struct attempt *attempt, GError **error)
{
	const struct network *net = attempt->net;

	if (attempt->tree)
		return route_tree(attempt, error);

	struct solution *solution = updown_fill(updown_outline_afresh(net, NULL), net);

	return solution_verify(named(solution, "updown",
				     "routes go towards one root switch and then away from it"),
			       NULL, error);
}

static struct solution *route_auto(struct attempt *attempt, GError **error)
{
	if (attempt->tree)
		return route_tree(attempt, error);

	struct solution *solution =
		search_routes(attempt->net, attempt->grid, attempt->lanes, attempt->fixed);

	if (attempt->grid)
		named(solution, "grid",
		      "the switches form a grid, so routes go in dimension order where they can");
	else if (solution->routes.lanes > 1)
		named(solution, "lanes", "short routes are spread over the VLs");
	else
		named(solution, "graph", "routes keep to one order of the links, chosen for load");
	return solution_verify(solution, NULL, error);
}

static struct solution *route_grid(struct attempt *attempt, GError **error)
{
	if (!attempt->grid)
		return refuse(error, "the fabric is not a mesh, torus or hypercube");
	return route_auto(attempt, error);
}

static struct solution *route_file(struct attempt *attempt, GError **error)
{
	if (!attempt->options->table_dump)
		return refuse(error, "no table dump is configured");
	return named(adopt_dump(attempt->net, attempt->options, error), "file",
		     "the table dump passed the verifier");
}

static const struct engine {
	const char *name;
	struct solution *(*route)(struct attempt *attempt, GError **error);
	bool means_lanes;
} engines[] = {
	{ "auto", route_auto },
	{ "minhop", route_auto },
	{ "sssp", route_auto },
	{ "dfsssp", route_auto, .means_lanes = true },
	{ "lash", route_auto, .means_lanes = true },
	{ "nue", route_auto },
	{ "updn", route_up_down },
	{ "dnup", route_up_down },
	{ "ftree", route_tree },
	{ "ar_updn", route_up_down },
	{ "ar_ftree", route_tree },
	{ "dor", route_grid },
	{ "torus-2QoS", route_grid, .means_lanes = true },
	{ "file", route_file },
};

static const struct engine *find_engine(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++)
		if (!g_ascii_strcasecmp(name, engines[i].name))
			return &engines[i];
	return NULL;
}

bool routing_knows_engine(const char *name)
{
	return find_engine(name);
}

bool routing_names_adaptive(char *const *names)
{
	for (char *const *name = names; name && *name; name++)
		if (!g_ascii_strncasecmp(*name, "ar_", strlen("ar_")))
			return true;
	return false;
}

unsigned routing_default_lanes(char *const *names)
{
	for (char *const *name = names; name && *name; name++)
		if (find_engine(*name) && find_engine(*name)->means_lanes)
			return ROUTES_MAX_LANES;
	return 1;
}

bool engines_ask_for_file(const struct routing_options *options)
{
	for (char **name = options->engines; name && *name; name++)
		if (find_engine(*name) && find_engine(*name)->route == route_file)
			return true;
	return false;
}

/* Those that the options allow and every cable between switches has. */
static unsigned lanes_offered(const struct network *net, const struct routing_options *options)
{
	unsigned lanes = MIN(options->max_lanes, ROUTES_MAX_LANES);

	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			lanes = MIN(lanes, graph_port(net->graph, sw, link->port)->vls);
	return MAX(lanes, 1);
}

/* Each that declines adds its cause to the notes. */
static struct solution *try_listed(struct attempt *attempt, GString *notes)
{
	for (char **name = attempt->options->engines; name && *name; name++) {
		const struct engine *engine = find_engine(*name);
		g_autoptr(GError) error = NULL;
		struct solution *solution = engine ? engine->route(attempt, &error) :
						     refuse(&error, "there is no such engine");

		if (solution)
			return solution;
		g_string_append_printf(notes, "%s was passed over: %s; ", *name, error->message);
	}
	return NULL;
}

/* Takes routes that may have fewer lanes than the running connections use. */
static struct solution *keep_lanes(const struct attempt *attempt, struct solution *solution)
{
	const struct fixed_lanes *fixed = attempt->fixed;

	if (!fixed || solution->routes.lanes >= fixed->lanes)
		return solution;

	struct solution *carried =
		solution_verify(lanes_keep_fixed(attempt->net, solution, fixed), NULL, NULL);

	solution_unref(carried ? solution : NULL);
	return carried ?: solution;
}

/* Says which SLs are safe, and what would allow shorter routes. */
static void explain_sls(GString *reason, const struct attempt *attempt,
			const struct solution *solution, bool held_by_old_lanes)
{
	if (solution->routes.lanes > 1) {
		g_string_append(
			reason,
			"; programs must take their SL from the SA, or they can deadlock (MPI and NCCL do not by default; max_lanes: 1 is safe for them)");
		return;
	}
	if (attempt->net->size > 1)
		g_string_append(reason, "; no credit loop on any SL");
	if (solution->levels || solution->foreign ||
	    (attempt->grid && attempt->grid->whole && dor_lanes_needed(attempt->grid) == 1))
		return;
	if (held_by_old_lanes)
		g_string_append(
			reason,
			"; running connections keep their SLs, so better routes may need `ibsmctl rebalance --new-lanes` between jobs");
	else if (attempt->options->max_lanes == 1)
		g_string_append(
			reason,
			"; if all programs take their SL from the SA, max_lanes allows shorter routes");
}

static struct solution *route(struct network *net, const struct routing_options *options,
			      const struct fixed_lanes *fixed, const uint32_t *prior,
			      GError **error)
{
	unsigned lanes = lanes_offered(net, options);
	/* Only routes on one lane are safe whatever SLs the running connections have. */
	bool unknown_sls = fixed && (fixed->lanes > lanes || has_unknown_sls(fixed, net->graph));
	unsigned allowed = fixed && options->no_more_lanes ? fixed->lanes : lanes;
	struct attempt attempt = { net, options, unknown_sls ? 1 : allowed,
				   unknown_sls ? NULL : fixed, prior };
	g_autoptr(GString) reason = g_string_new(NULL);

	network_list_hosts(net, options);
	recognise(&attempt);
	if (prior && !attempt.tree) {
		grid_free(attempt.grid);
		return NULL;
	}

	g_autofree char *structure = describe(&attempt);
	struct solution *solution = try_listed(&attempt, reason) ?: route_auto(&attempt, error);

	solution_unref(attempt.tree);
	if (solution) {
		g_string_append(reason, solution->reason);
		explain_sls(reason, &attempt, solution, fixed && lanes > 1);
	}
	grid_free(attempt.grid);
	if (!solution)
		return NULL;
	solution_explain(solution, solution->engine, structure, reason->str);
	solution->unknown_sls = unknown_sls;
	return keep_lanes(&attempt, solution);
}

struct solution *engines_route(struct network *net, const struct routing_options *options,
			       const struct fixed_lanes *fixed, GError **error)
{
	return route(net, options, fixed, NULL, error);
}

struct solution *engines_route_tree(struct network *net, const struct routing_options *options,
				    const uint32_t *prior)
{
	return engines_ask_for_file(options) ? NULL : route(net, options, NULL, prior, NULL);
}

/* An administrator's own tables may use any cable. */
const struct graph *engines_set_aside(const struct graph *graph,
				      const struct routing_options *options)
{
	return engines_ask_for_file(options) ? graph_ref(graph) : odd_cables_find(graph, options);
}
