/* Routing that must succeed, and stories of random faults on small random fabrics. */
#include "cases.h"

#include <stdlib.h>

void add_tests(TCase *tests)
{
	add_fresh_tests(tests);
	add_odd_cable_tests(tests);
	add_repair_tests(tests);
	add_growth_tests(tests);
	add_adoption_tests(tests);
	add_verifier_tests(tests);
	add_rollout_tests(tests);
	add_multicast_tests(tests);
	add_quality_tests(tests);
	add_job_tests(tests);
	add_adaptive_tests(tests);
	add_mft_tests(tests);
}

void add_seeded_test(TCase *tests, const TTest *test, int count)
{
	char *text = getenv("SEEDS");
	int first = text ? (int)strtol(text, &text, 10) : 1;
	int last = !text ? count : *text ? (int)strtol(text + 1, NULL, 10) : first;

	tcase_add_loop_test(tests, test, first, last + 1);
}

const struct routing_options defaults = { .max_lanes = ROUTES_MAX_LANES };

static const struct routes *compute(const struct routing_request *request)
{
	g_autoptr(GError) error = NULL;
	const struct routes *routes = routes_compute(request, &error);

	ck_assert_msg(routes, "no routes: %s", error ? error->message : "and no cause");
	graph_unref(request->graph);
	return routes;
}

const struct routes *route_with(struct graph *graph, const struct routing_options *options)
{
	return compute(&(struct routing_request){ .graph = graph, .options = options });
}

const struct routes *route(struct graph *graph)
{
	return route_with(graph, &defaults);
}

const struct routes *repair(const struct routes *previous, const struct graph *graph)
{
	return compute(&(struct routing_request){ graph, &defaults, .previous = previous });
}

const struct routes *route_on(struct graph *graph, const struct routes *previous,
			      unsigned max_lanes)
{
	return compute(&(struct routing_request){
		graph, &(struct routing_options){ .max_lanes = max_lanes }, previous });
}

const struct routes *reviewed(const struct routes *routes, const struct routing_options *options)
{
	struct review *review = review_new(routes, options);
	const struct routes *next = compute(&(struct routing_request){
		graph_ref(routes->graph), options, routes, .review = review });

	ck_assert_int_lt(next->drift, routes->drift);
	review_free(review);
	routes_unref(routes);
	return next;
}

const struct routes *calmed(const struct routes *routes, const struct routing_options *options)
{
	while (routes->drift)
		routes = reviewed(routes, options);
	return routes;
}

struct graph_place cable(const struct graph *graph, unsigned a, unsigned b)
{
	struct graph_place place = { shape_switch(graph, a), 1 };

	while (graph_port(graph, place.sw, place.port)->peer != shape_switch(graph, b))
		ck_assert_uint_lt(place.port++, graph->switches[place.sw].port_count);
	return place;
}

struct graph_place whole_switch(const struct graph *graph, unsigned number)
{
	return (struct graph_place){ shape_switch(graph, number), 0 };
}

struct figures figures_of(const struct routes *routes)
{
	struct quality *quality = quality_new(routes->graph, routes->tables);
	struct figures figures = { quality->shift_bandwidth, quality->random_bandwidth,
				   quality->stretch, quality->busiest_link };

	quality_free(quality);
	return figures;
}

unsigned changed_blocks(const struct routes *a, const struct routes *b)
{
	size_t size = MIN(graph_table_size(a->graph), graph_table_size(b->graph));
	unsigned count = 0;

	for (uint32_t sw = 0; sw < a->graph->switch_count; sw++) {
		int32_t other = graph_find_switch(b->graph, a->graph->switches[sw].guid);

		for (size_t at = 0; other != GRAPH_NONE && at < size; at += LFT_BLOCK_SIZE)
			count += memcmp(a->tables[sw] + at, b->tables[other] + at,
					LFT_BLOCK_SIZE) != 0;
	}
	return count;
}

void assert_same_lanes(const struct routes *a, const struct routes *b)
{
	unsigned changed = 0;

	for (uint32_t x = 0; x < a->graph->switch_count; x++) {
		int32_t same_x = graph_find_switch(b->graph, a->graph->switches[x].guid);

		for (uint32_t y = 0; same_x != GRAPH_NONE && y < x; y++) {
			int32_t same_y = graph_find_switch(b->graph, a->graph->switches[y].guid);

			changed += same_y != GRAPH_NONE &&
				   routes_lane(a, x, y) != routes_lane(b, same_x, same_y);
		}
	}
	ck_assert_uint_eq(changed, 0);
}

static char *random_shape(GRand *rand)
{
	unsigned a = pick(rand, 3), b = pick(rand, 3), hosts = 1 + pick(rand, 3);

	switch (pick(rand, 7)) {
	case 0:
		return g_strdup_printf("ft2:%u,%u,%u,%u", 3 + 2 * a, 2 + b, 4 * hosts,
				       1 + pick(rand, 2));
	case 1:
		return g_strdup_printf("ft3:%u,%u", a ? 4 : 6, 2 + b);
	case 2:
		return g_strdup_printf("dfp:%u,%u,%u", 3 + a, 2 + b / 2, hosts);
	case 3:
		return g_strdup_printf("torus:%u,%u,%u,%u", 3 + a, 1 + 2 * b, 1 + (b < 2), hosts);
	case 4:
		return g_strdup_printf("mesh:%u,%u,1,%u", 2 + a, 3 + b, hosts);
	case 5:
		return g_strdup_printf("hypercube:%u,%u", 2 + a, hosts);
	default:
		return g_strdup_printf("random:%u,%u,%u", 8 + 6 * a, 3 + b, hosts);
	}
}

struct story story_begin(int seed)
{
	GRand *rand = g_rand_new_with_seed(seed);
	g_autofree char *name = random_shape(rand);
	struct shape_options options = { .seed = seed };
	struct story story = { rand, .last_change = "start" };

	options.cut_percent = pick(rand, 3) ? 0 : 10;
	options.slow_percent = pick(rand, 4) ? 0 : 20;
	options.lmc = !pick(rand, 5);
	options.vls = 1U << pick(rand, 4);
	options.sharp = !pick(rand, 4);
	story.max_lanes = pick(rand, 2) ? 1 : ROUTES_MAX_LANES;
	story.name = g_strdup_printf("SEEDS=%d (%s)", seed, name);
	story.whole = shape_new(name, &options);
	story.lost = g_array_new(false, false, sizeof(struct graph_place));
	story.drained = g_array_new(false, false, sizeof(struct graph_place));
	story.routes = route_on((struct graph *)graph_ref(story.whole), NULL, story.max_lanes);
	return story;
}

static struct graph_place random_place(struct story *story, bool trunk)
{
	for (;;) {
		uint32_t sw = pick(story->rand, story->whole->switch_count);
		unsigned port = 1 + pick(story->rand, story->whole->switches[sw].port_count);

		if (!trunk || graph_port(story->whole, sw, port)->peer != GRAPH_NONE)
			return (struct graph_place){ sw, port };
	}
}

static const char *change_something(struct story *story)
{
	unsigned choice = pick(story->rand, 8);
	GArray *list = choice % 4 ? story->lost : story->drained;
	struct graph_place place = random_place(story, choice != 1);

	if (choice >= 4 && list->len) {
		g_array_remove_index(list, pick(story->rand, list->len));
		return list == story->lost ? "return" : "undrain";
	}
	if (choice == 2 && list->len < story->whole->switch_count / 2)
		place.port = 0;
	g_array_append_val(list, place);
	return list == story->lost ? "loss" : "drain";
}

/* A cable that is the only way stays in use. */
static void exclude_drained(const struct story *story, struct graph *graph)
{
	for (guint i = 0; i < story->drained->len; i++) {
		struct graph_place place = g_array_index(story->drained, struct graph_place, i);
		int32_t sw = graph_find_switch(graph, story->whole->switches[place.sw].guid);

		if (sw == GRAPH_NONE || graph_port(graph, sw, place.port)->peer == GRAPH_NONE)
			continue;
		place.sw = sw;

		struct graph *without = graph_without(graph, &place, 1);

		if (without->switch_count == graph->switch_count)
			shape_flag_cable(graph, place, LINK_EXCLUDED);
		graph_unref(without);
	}
}

static void mark_pending(struct graph *graph, const struct graph *before)
{
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		int32_t old = graph_find_switch(before, graph->switches[sw].guid);

		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
			if (graph_port(graph, sw, p)->peer != GRAPH_NONE &&
			    (old == GRAPH_NONE || graph_port(before, old, p)->peer == GRAPH_NONE))
				graph_port(graph, sw, p)->flags |= LINK_PENDING;
	}
}

void story_step(struct story *story)
{
	story->last_change = change_something(story);

	struct graph *graph = graph_without(story->whole, (struct graph_place *)story->lost->data,
					    story->lost->len);

	exclude_drained(story, graph);
	mark_pending(graph, story->routes->graph);
	if (story->previous)
		routes_unref(story->previous);
	story->previous = story->routes;
	story->routes = route_on(graph, story->previous, story->max_lanes);
}

void story_end(struct story *story)
{
	if (story->previous)
		routes_unref(story->previous);
	routes_unref(story->routes);
	graph_unref(story->whole);
	g_array_unref(story->lost);
	g_array_unref(story->drained);
	g_free(story->name);
	g_rand_free(story->rand);
}
