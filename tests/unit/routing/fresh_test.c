/* Fresh routes: recognition, engine names, balance, LMC and paths. */
#include "cases.h"

static const struct {
	const char *shape;
	double cut_percent;
	const char *structure, *engine;
	unsigned lanes; /* 0: any */
} kinds[] = {
	{ "pair", 0, "hosts back to back", "none", 1 },
	{ "star:5", 0, "single switch", "tree", 1 },
	{ "ft2:6,3,4,2", 10, "fat tree of 2 levels", "tree", 1 },
	{ "ft3:8", 5, "fat tree of 3 levels", "tree", 1 },
	{ "ft3:8,2", 0, "fat tree of 3 levels", "tree", 1 },
	{ "dfp:5,4,4", 3, "dragonfly+", "tree", 1 },
	{ "torus:6,1,1,2", 0, "ring of 6 switches", "grid", 2 },
	{ "torus:5,5,5,1", 0, "5x5x5 torus", "grid", 8 },
	{ "torus:6,4,1,1", 0, "6x4 torus", "grid", 2 },
	{ "torus:6,6,1,1", 5, "6x6 torus, with parts missing", "grid", 0 },
	{ "mesh:5,5,1,2", 0, "5x5 mesh", "grid", 1 },
	{ "mesh:8,8,1,1", 5, "8x8 mesh, with parts missing", "grid", 0 },
	{ "hypercube:5,2", 0, "hypercube of 5 dimensions", "grid", 1 },
	{ "random:32,6,2", 0, "irregular graph", "lanes", 0 },
};

START_TEST(structures_are_recognised)
{
	const struct routes *routes =
		route(shape(kinds[_i].shape, .cut_percent = kinds[_i].cut_percent, .sharp = true));

	ck_assert_str_eq(routes->structure, kinds[_i].structure);
	ck_assert_str_eq(routes->engine, kinds[_i].engine);
	ck_assert(!kinds[_i].lanes || routes->lanes == kinds[_i].lanes);
	routes_unref(routes);
}

START_TEST(lanes_stay_within_what_is_offered)
{
	const struct routing_options two = { .max_lanes = 2 };
	const struct routes *few_vls = route(shape(kinds[_i].shape, .vls = 1, .lmc = 1));
	const struct routes *few_allowed = route_with(shape(kinds[_i].shape), &two);

	ck_assert_uint_eq(few_vls->lanes, 1);
	ck_assert_uint_le(few_allowed->lanes, 2);
	routes_unref(few_vls);
	routes_unref(few_allowed);
}

/* Each floor is a little under what is reached, and above OpenSM's best engine. */
static const struct {
	const char *shape;
	double cut_percent, shift, random;
	uint64_t busiest;
} floors[] = {
	{ "ft3:8", 0, 0.999, 0.58, 124 },
	{ "ft3:16", 1, 0.94, 0.51, 1776 },
	{ "ft2:18,6,12,2", 3, 0.945, 0.665, 360 },
	{ "torus:6,6,6,2", 2, 0.24, 0.33, 1500 },
	{ "torus:4,4,4,4", 3, 0.205, 0.30, 900 },
	{ "random:64,8,8", 0, 0.185, 0.305, 1500 },
	/* These have long paths, which lanes must share. */
	{ "random:100,4,2", 0, 0.20, 0.26, 1600 },
	{ "torus:6,6,6,2", 10, 0.19, 0.26, 3000 },
};

START_TEST(routes_are_balanced)
{
	const struct routes *routes =
		route(shape(floors[_i].shape, .cut_percent = floors[_i].cut_percent));
	struct figures figures = figures_of(routes);

	ck_assert_double_ge(figures.shift, floors[_i].shift);
	ck_assert_double_ge(figures.random, floors[_i].random);
	ck_assert_uint_le(figures.busiest, floors[_i].busiest);
	routes_unref(routes);
}

/* The first three are above the best of OpenSM's routes that are safe on SL 0. */
static const struct {
	const char *shape;
	double cut_percent, shift, random;
	uint64_t busiest;
} one_lane_floors[] = {
	{ "torus:6,6,6,2", 0, 0.27, 0.31, 1100 },
	{ "torus:6,6,6,2", 2, 0.25, 0.31, 2000 },
	{ "random:64,8,8", 0, 0.19, 0.285, 2000 },
	{ "random:100,4,2", 0, 0.18, 0.23, 1800 },
	/* Too damaged for dimension order. Up/down routes get 0.129, 0.134 and 4,934. */
	{ "torus:16,16,1,1", 10, 0.13, 0.15, 3500 },
};

START_TEST(routes_on_one_lane_are_balanced)
{
	const struct routes *routes = route_on(
		shape(one_lane_floors[_i].shape, .cut_percent = one_lane_floors[_i].cut_percent),
		NULL, 1);
	struct figures figures = figures_of(routes);

	ck_assert_uint_eq(routes->lanes, 1);
	ck_assert_double_ge(figures.shift, one_lane_floors[_i].shift);
	ck_assert_double_ge(figures.random, one_lane_floors[_i].random);
	ck_assert_uint_le(figures.busiest, one_lane_floors[_i].busiest);
	routes_unref(routes);
}

START_TEST(a_torus_keeps_its_lanes_with_a_tenth_of_its_cables_gone)
{
	static const char *const tori[] = { "torus:5,5,1,1", "torus:14,14,1,1", "torus:7,7,5,1" };
	const struct routes *routes = route(shape(tori[_i], .cut_percent = 10, .seed = _i + 2));
	const struct routes *plain = route_on((struct graph *)graph_ref(routes->graph), NULL, 1);

	ck_assert_uint_gt(routes->lanes, 1);
	ck_assert_double_ge(figures_of(routes).random, figures_of(plain).random);
	routes_unref(plain);
	routes_unref(routes);
}

/* Half of the VLs are then left for a second class of service. */
START_TEST(four_lanes_give_a_small_torus_its_shortest_routes)
{
	const struct routes *routes = route_on(shape("torus:5,5,5,1"), NULL, 4);

	ck_assert_uint_eq(figures_of(routes).busiest, 75);
	routes_unref(routes);
}

START_TEST(adapters_of_a_host_on_different_leaves_get_line_rate)
{
	struct graph *graph = shape("ft2:8,4,4");

	/* Four rails: host n of leaf l is adapter l % 4 of a server that spans four leaves. */
	for (unsigned h = 0; h < 32; h++)
		g_snprintf(graph->ends[h].name, GRAPH_NAME_SIZE, "n%u mlx5_%u", h / 16 * 4 + h % 4,
			   h / 4 % 4);

	const struct routes *routes = route(graph);

	ck_assert_double_ge(figures_of(routes).shift, 0.999);
	routes_unref(routes);
}

START_TEST(an_empty_leaf_and_a_host_on_a_spine_keep_their_levels)
{
	struct graph *whole = shape("ft3:8", .sharp = true);
	struct graph_place hosts[4];

	for (unsigned i = 0; i < G_N_ELEMENTS(hosts); i++)
		hosts[i] = (struct graph_place){ shape_switch(whole, 5), i + 1 };

	struct graph *graph = graph_without(whole, hosts, G_N_ELEMENTS(hosts));
	int32_t middle = shape_switch(graph, 40), top = shape_switch(graph, 70);

	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end->kind == END_HELPER && (end->sw == middle || end->sw == top))
			end->kind = END_HOST;

	const struct routes *routes = route(graph);

	for (unsigned number = 0; number < graph->switch_count; number++)
		ck_assert_uint_eq(routes->levels[shape_switch(graph, number)], number / 32);
	ck_assert_double_le(figures_of(routes).stretch, 1.001);
	routes_unref(routes);
	graph_unref(whole);
}

/* Leaf s6 and spine s11 are the annex, with one cable to each of the leaves s0 and s1. */
START_TEST(an_annex_shares_the_cables_that_it_hangs_on)
{
	enum { ANNEX_LEAF = 6, FIRST_SPINE = 7, ANNEX_SPINE = 11, PAIRS_TO_ANNEX = 24 * 4 };
	struct graph *whole = shape("ft2:7,5,4,2", .seed = _i);
	struct graph_place cuts[2 * ANNEX_SPINE];
	unsigned count = 0;

	for (unsigned sw = 0; sw < ANNEX_SPINE; sw++) {
		if (sw == ANNEX_LEAF)
			continue;

		struct graph_place first =
			cable(whole, sw, sw < FIRST_SPINE ? ANNEX_SPINE : ANNEX_LEAF);

		cuts[count++] = first;
		if (sw > 1)
			cuts[count++] = (struct graph_place){ first.sw, first.port + 1 };
	}

	const struct routes *routes = route(graph_without(whole, cuts, count));

	ck_assert_str_eq(routes->engine, "tree");
	ck_assert_uint_le(figures_of(routes).busiest, PAIRS_TO_ANNEX / 2 + 4);
	routes_unref(routes);
	graph_unref(whole);
}

/* Four pods, and four top switches that are each cabled to every spine. */
START_TEST(top_switches_that_reach_all_spines_of_a_pod_use_all_ways_down)
{
	enum {
		RADIX = 4,
		PODS = 4,
		FIRST_SPINE = 16,
		FIRST_TOP = 32,
		SWITCHES = 36,
		HOSTS = 64,
		PORTS = 17
	};
	struct graph *graph = graph_new(SWITCHES, SWITCHES * PORTS, HOSTS);
	const struct link_mode mode = { 4, SPEED_HDR };
	uint8_t used[SWITCHES] = { 0 };

	for (unsigned sw = 0; sw < SWITCHES; sw++)
		graph->switches[sw] = (struct graph_switch){ sw + 1, sw * PORTS, PORTS - 1 };
	for (unsigned h = 0; h < HOSTS; h++)
		graph->ends[h] = (struct graph_end){ .guid = 100 + h,
						     .sw = (int32_t)h / RADIX,
						     .lid = h + 1,
						     .sw_port = ++used[h / RADIX],
						     .mode = mode };
	for (int spine = FIRST_SPINE; spine < FIRST_TOP; spine++) {
		for (int i = 0; i < 2 * RADIX; i++) {
			int peer = i < RADIX ? (spine - FIRST_SPINE) / PODS * RADIX + i :
					       FIRST_TOP + i - RADIX;
			uint8_t near = ++used[spine], far = ++used[peer];

			*graph_port(graph, spine, near) =
				(struct graph_port){ peer, GRAPH_NONE, far, .mode = mode,
						     .vls = 1 };
			*graph_port(graph, peer, far) =
				(struct graph_port){ spine, GRAPH_NONE, near, .mode = mode,
						     .vls = 1 };
		}
	}
	graph_finalise(graph);

	const struct routes *routes = route(graph);

	ck_assert_double_ge(figures_of(routes).shift, 0.999);
	routes_unref(routes);
}

START_TEST(slow_cables_carry_less)
{
	const struct routes *routes = route(shape("ft2:8,4,16", .slow_percent = 15));
	struct quality *quality = quality_new(routes->graph, routes->tables);

	/* Evenly spread, a cable carries 448 pairs, and one of half the rate would count 896. */
	ck_assert_uint_lt(quality->busiest_link, 800);
	quality_free(quality);
	routes_unref(routes);
}

START_TEST(the_lids_of_a_port_leave_a_leaf_by_different_spines)
{
	const struct routes *routes = route(shape("ft2:6,4,4,2", .lmc = 2));
	const struct graph *graph = routes->graph;
	int32_t leaf = shape_switch(graph, 0);

	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++) {
		unsigned spines = 0;

		if (end->kind != END_HOST || end->sw == leaf)
			continue;
		for (unsigned i = 0; i < 4; i++)
			spines |= 1U << graph_port(graph, leaf, routes->tables[leaf][end->lid + i])
						->peer;
		ck_assert_int_eq(__builtin_popcount(spines), 4);
	}
	routes_unref(routes);
}

static const struct {
	const char *shape, *names, *engine, *reason;
} choices[] = {
	{ "ft2:4,2,2", "minhop", "tree", "spread over the spines" },
	{ "ft2:4,2,2", "ar_ftree", "tree", "spread over the spines" },
	{ "ft2:4,2,2", "dor", "tree", "dor was passed over" },
	{ "ft2:4,2,2", "file", "tree", "no table dump" },
	{ "torus:5,5,1,1", "ftree,updn", "updown", "not a tree" },
	{ "torus:5,5,1,1", "torus-2QoS", "grid", "dimension order" },
	{ "random:20,4,1", "dfsssp", "lanes", "VLs" },
};

START_TEST(engines_are_tried_in_order)
{
	g_auto(GStrv) names = g_strsplit(choices[_i].names, ",", 0);
	const struct routing_options options = { .engines = names, .max_lanes = 8 };
	const struct routes *routes = route_with(shape(choices[_i].shape), &options);

	ck_assert(routing_knows_engine(names[0]));
	ck_assert(!routing_knows_engine("ftre"));
	ck_assert_str_eq(routes->engine, choices[_i].engine);
	ck_assert_msg(strstr(routes->reason, choices[_i].reason), "%s", routes->reason);
	routes_unref(routes);
}

START_TEST(roots_decide_the_levels)
{
	struct graph *graph = shape("mesh:5,1,1,1");
	g_autoptr(GArray) roots = g_array_new(false, false, sizeof(uint64_t));

	g_array_append_val(roots, graph->switches[shape_switch(graph, 2)].guid);

	const struct routes *routes =
		route_with(graph, &(struct routing_options){ .max_lanes = 1, .root_guids = roots });

	for (int number = 0; number < 5; number++)
		ck_assert_int_eq(routes->levels[shape_switch(graph, number)], 2 - abs(number - 2));
	routes_unref(routes);
}

/* Whether named as I/O nodes or left out of the compute nodes, they do not break the stripes. */
START_TEST(compute_nodes_have_a_cable_each)
{
	struct graph *graph = shape("ft2:4,2,4");
	g_autoptr(GArray) guids = g_array_new(false, false, sizeof(uint64_t));
	struct routing_options options = { .max_lanes = 1 };
	int32_t leaf = shape_switch(graph, 0);

	for (unsigned h = _i; h < 16; h += 2)
		g_array_append_val(guids, graph->ends[h].guid);
	*(_i ? &options.io_guids : &options.compute_guids) = guids;

	const struct routes *routes = route_with(graph, &options);

	for (unsigned h = 4; h < 16; h += 4)
		ck_assert_uint_ne(routes->tables[leaf][graph->ends[h].lid],
				  routes->tables[leaf][graph->ends[h + 2].lid]);
	routes_unref(routes);
}

START_TEST(a_path_has_the_least_rate_and_mtu_on_the_way)
{
	struct graph *graph = shape("mesh:3,1,1,1");
	struct graph_place place = cable(graph, 1, 2);
	struct graph_port *near = graph_port(graph, place.sw, place.port);
	struct graph_port *far = graph_port(graph, near->peer, near->peer_port);
	struct route_path path;

	near->mode = far->mode = (struct link_mode){ 4, SPEED_QDR };
	near->mtu = far->mtu = MTU_1024;

	const struct routes *routes = route(graph);

	ck_assert(routes_path(routes, 1, 3, &path));
	ck_assert(path.rate_mbps == 40000 && path.mtu == MTU_1024);
	ck_assert(routes_path(routes, 1, 2, &path));
	ck_assert(path.rate_mbps == 200000 && path.mtu == MTU_4096);
	ck_assert(routes_path(routes, 1, 1, &path) && path.rate_mbps == 200000);
	ck_assert(!routes_path(routes, 1, 0, &path) && !routes_path(routes, UINT16_MAX, 1, &path));
	routes_unref(routes);
}

START_TEST(a_very_long_ring_is_routed)
{
	const struct routes *routes = route(shape("torus:300,1,1,1", .vls = _i + 1));

	ck_assert_uint_eq(routes->lanes, _i + 1);
	routes_unref(routes);
}

START_TEST(a_graph_in_pieces_is_refused)
{
	struct graph *graph = shape("mesh:3,1,1,1");
	g_autoptr(GError) error = NULL;

	shape_flag_cable(graph, cable(graph, 0, 1), LINK_EXCLUDED);
	ck_assert(!routes_compute(&(struct routing_request){ graph, &defaults }, &error));
	ck_assert(strstr(error->message, "do not connect"));
	graph_unref(graph);
}

void add_fresh_tests(TCase *tests)
{
	tcase_add_loop_test(tests, structures_are_recognised, 0, G_N_ELEMENTS(kinds));
	tcase_add_loop_test(tests, lanes_stay_within_what_is_offered, 0, G_N_ELEMENTS(kinds));
	tcase_add_loop_test(tests, routes_are_balanced, 0, G_N_ELEMENTS(floors));
	tcase_add_loop_test(tests, routes_on_one_lane_are_balanced, 0,
			    G_N_ELEMENTS(one_lane_floors));
	tcase_add_loop_test(tests, a_torus_keeps_its_lanes_with_a_tenth_of_its_cables_gone, 0, 3);
	add_seeded_test(tests, an_annex_shares_the_cables_that_it_hangs_on, 10);
	tcase_add_test(tests, four_lanes_give_a_small_torus_its_shortest_routes);
	tcase_add_test(tests, adapters_of_a_host_on_different_leaves_get_line_rate);
	tcase_add_test(tests, an_empty_leaf_and_a_host_on_a_spine_keep_their_levels);
	tcase_add_test(tests, top_switches_that_reach_all_spines_of_a_pod_use_all_ways_down);
	tcase_add_test(tests, slow_cables_carry_less);
	tcase_add_test(tests, the_lids_of_a_port_leave_a_leaf_by_different_spines);
	tcase_add_loop_test(tests, engines_are_tried_in_order, 0, G_N_ELEMENTS(choices));
	tcase_add_test(tests, roots_decide_the_levels);
	tcase_add_loop_test(tests, compute_nodes_have_a_cable_each, 0, 2);
	tcase_add_test(tests, a_path_has_the_least_rate_and_mtu_on_the_way);
	tcase_add_loop_test(tests, a_very_long_ring_is_routed, 0, 2);
	tcase_add_test(tests, a_graph_in_pieces_is_refused);
}
