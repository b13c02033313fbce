/* ibsmctl plan: routes the fabric in a file, with no daemon, and says what to expect of it. */
#include "plan.h"

#include <string.h>

#include "../views.h"
#include "config/options.h"
#include "places.h"
#include "plan/offline.h"
#include "routing/damage.h"

enum { SHOWN_BY_DEFAULT = 5, LMC_LIMIT = 7 };

struct plan_run {
	const char *engines, *tables; /* NULL if not given */
	int lmc, shown;
	struct routing_options options;
	struct topology *topology;
	GArray *failures; /* of struct place */
	struct forecast *whole;
};

/* Leaves `*value` alone if the option is not given. */
static bool read_number(const json_t *request, const char *option, int least, int most, int *value,
			GError **error)
{
	if (!json_object_get(request, option))
		return true;
	*value = (int)number_at(request, option);
	return (*value >= least && *value <= most) ||
	       fail(error, "--%s takes %d to %d, not %d", option, least, most, *value);
}

/* Takes a list copied from OpenSM's command line, where it may hold no_fallback. */
static char **read_engines(const char *list, GError **error)
{
	g_auto(GStrv) names = g_strsplit_set(list, ", ", 0);
	g_autoptr(GStrvBuilder) engines = g_strv_builder_new();

	for (char **name = names; *name; name++) {
		if (routing_knows_engine(*name)) {
			g_strv_builder_add(engines, *name);
		} else if (is_foreign_engine(*name)) {
			g_strv_builder_add(engines, "auto");
		} else if (**name && g_ascii_strcasecmp(*name, "no_fallback")) {
			fail(error, "no routing engine is called '%s'", *name);
			return NULL;
		}
	}
	return g_strv_builder_end(engines);
}

static bool read_options(struct plan_run *planner, const json_t *request, GError **error)
{
	struct routing_options *options = &planner->options;
	int lanes = 0;
	char *text;
	size_t size;

	if (!read_number(request, "lmc", 0, LMC_LIMIT, &planner->lmc, error) ||
	    !read_number(request, "lanes", 1, ROUTES_MAX_LANES, &lanes, error) ||
	    !read_number(request, "top", 1, TOPOLOGY_PORTS_MAX, &planner->shown, error))
		return false;
	options->engines = read_engines(planner->engines	?:
						planner->tables ? "file" :
								  "auto",
					error);
	if (!options->engines)
		return false;

	g_auto(GStrv) names = split_engines(planner->engines ?: "");

	options->adaptive = routing_names_adaptive(names);
	options->max_lanes = (unsigned)lanes ?: routing_default_lanes(options->engines);
	if (!planner->tables)
		return true;
	if (!g_file_get_contents(planner->tables, &text, &size, error))
		return false;
	options->table_dump = g_bytes_new_take(text, size);
	return true;
}

static bool read_fabric(struct plan_run *planner, const json_t *request, GError **error)
{
	const json_t *failures = json_object_get(request, "fail");

	planner->topology = topology_load(text_at(request, "file"), error);
	if (!planner->topology)
		return false;
	planner->topology->keeps_lids = planner->tables; /* which may name LIDs alone */
	for (size_t i = 0; i < json_array_size(failures); i++) {
		const char *text = json_string_value(json_array_get(failures, i));

		if (!place_parse(planner->topology, text, planner->failures, error))
			return false;
	}
	return true;
}

/* Takes over the graph. */
static struct forecast *route(const struct plan_run *planner, const struct graph *graph,
			      GError **error)
{
	const struct routing_request request = {
		.graph = graph,
		.options = &planner->options,
		.previous = planner->whole ? planner->whole->routes : NULL,
	};
	g_autoptr(GError) cause = NULL;
	struct forecast *forecast = NULL;

	if (graph->end_count)
		forecast = forecast_new(planner->topology, &request, &cause);
	if (!forecast)
		g_set_error(error, CLI_ERROR, EXIT_UNHEALTHY, "the fabric cannot be routed: %s",
			    cause ? cause->message : "nothing of it is connected");
	graph_unref(graph);
	return forecast;
}

static void add_loss(GArray *lost, const struct graph *graph, const struct topology_node *node,
		     unsigned port)
{
	int32_t sw = node ? graph_find_switch(graph, node->guid) : GRAPH_NONE;
	struct graph_place place = { sw, port };

	if (sw != GRAPH_NONE)
		g_array_append_val(lost, place);
}

/* An adapter is lost by way of its switch's port. */
static const struct graph *damaged_graph(const struct plan_run *planner)
{
	const struct graph *graph = planner->whole->graph;
	g_autoptr(GArray) lost = g_array_new(false, false, sizeof(struct graph_place));

	for (guint i = 0; i < planner->failures->len; i++) {
		struct place place = g_array_index(planner->failures, struct place, i);

		add_loss(lost, graph, place.node, place.port);
		for (unsigned p = 1; place.node->type != NODE_SWITCH && p <= place.node->port_count;
		     p++)
			if (!place.port || p == place.port)
				add_loss(lost, graph, place.node->ports[p].peer,
					 place.node->ports[p].peer_port);
	}
	if (!graph->switch_count)
		return graph_new(0, 0, 0); /* two hosts have only the one cable to lose */
	return graph_without(graph, (struct graph_place *)lost->data, lost->len);
}

static json_t *hosts_cut_off(const struct graph *before, const struct graph *after)
{
	json_t *names = json_array();

	for (const struct graph_end *end = before->ends; end < before->ends + before->end_count;
	     end++)
		if ((end->kind == END_HOST || end->kind == END_ROUTER) &&
		    (end->lid > after->top_lid || after->end_of_lid[end->lid] == GRAPH_NONE))
			json_array_append_new(names, json_string(end->name));
	return names;
}

static json_t *describe_failure(const struct plan_run *planner, GError **error)
{
	struct forecast *after = route(planner, damaged_graph(planner), error);

	if (!after)
		return NULL;

	json_t *lost = json_array();

	for (guint i = 0; i < planner->failures->len; i++)
		append_string(lost, place_label(g_array_index(planner->failures, struct place, i)));

	json_t *failure =
		json_pack("{so so sI so so}", "lost", lost, "hosts_cut_off",
			  hosts_cut_off(planner->whole->graph, after->graph), "routes_moved",
			  (json_int_t)after->routes->moved, "routing", describe_routing(after),
			  "traffic", describe_traffic(after, planner->shown));

	forecast_free(after);
	return failure;
}

/* The daemon would fall back on another engine; here its figures would pass for the dump's. */
static bool used_the_tables(const struct plan_run *planner, GError **error)
{
	const struct routes *routes = planner->whole->routes;

	if (!planner->tables || planner->engines || !strcmp(routes->engine, "file"))
		return true;
	g_set_error(error, CLI_ERROR, EXIT_UNHEALTHY, "%s cannot be used: %s", planner->tables,
		    routes->reason);
	return false;
}

static json_t *make_plan(struct plan_run *planner, const json_t *request, GError **error)
{
	if (!read_options(planner, request, error) || !read_fabric(planner, request, error))
		return NULL;

	const struct graph *graph = plan_offline(planner->topology, planner->lmc, error);

	planner->whole = graph ? route(planner, graph, error) : NULL;

	const struct forecast *whole = planner->whole;
	const char *jobs_path = json_string_value(json_object_get(request, "jobs"));
	json_auto_t *jobs = NULL;
	json_t *failure = NULL;

	if (!whole || !used_the_tables(planner, error) ||
	    (jobs_path && !(jobs = describe_jobs(whole, &planner->options, jobs_path, error))) ||
	    (planner->failures->len && !(failure = describe_failure(planner, error))))
		return NULL;
	return json_pack("{so si so so so so so* sO*}", "fabric", count_fabric(whole),
			 "unrated_cables", planner->topology->unrated_cables, "routing",
			 describe_routing(whole), "levels", describe_levels(whole), "oddities",
			 find_oddities(whole), "traffic", describe_traffic(whole, planner->shown),
			 "failure", failure, "jobs", jobs);
}

int show_plan(struct cli *cli, json_t *request, GError **error)
{
	g_autoptr(GArray) failures = g_array_new(false, false, sizeof(struct place));
	struct plan_run planner = {
		.engines = json_string_value(json_object_get(request, "engines")),
		.tables = json_string_value(json_object_get(request, "tables")),
		.shown = SHOWN_BY_DEFAULT,
		.failures = failures,
	};
	json_auto_t *plan = make_plan(&planner, request, error);

	forecast_free(planner.whole);
	topology_free(planner.topology);
	g_strfreev(planner.options.engines);
	g_bytes_unref(planner.options.table_dump);
	if (!plan)
		return EXIT_USAGE;
	if (cli->json)
		cli_print_json(json_incref(plan));
	else
		print_plan(cli, plan, planner.shown);

	const json_t *cut_off = json_object_get(json_object_get(plan, "failure"), "hosts_cut_off");

	return json_array_size(cut_off) ? EXIT_UNHEALTHY : EXIT_FINE;
}
