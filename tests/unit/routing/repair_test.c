/* Repairs are local, keep the balance and the lanes, and are undone when the parts return. */
#include "../../../routing/common/solution.h"
#include "cases.h"

static const char *const shapes[] = { "ft3:8", "ft2:6,3,4,2", "dfp:4,3,2", "torus:5,5,1,1",
				      "random:24,5,2" };

/* Among them are the cables that the order of ranks hangs on. */
START_TEST(any_one_cable_is_a_local_repair)
{
	const struct routes *whole = route(shape(shapes[_i], .sharp = true));
	const struct graph *graph = whole->graph;
	uint64_t entries = (uint64_t)graph->switch_count * graph->end_count;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		for (unsigned port = 1; port <= graph->switches[sw].port_count; port++) {
			if (graph_port(graph, sw, port)->peer < (int32_t)sw)
				continue;

			const struct routes *cut = repair(
				whole, graph_without(graph, &(struct graph_place){ sw, port }, 1));
			const struct routes *back = repair(cut, graph_ref(graph));

			ck_assert_uint_le(cut->moved, entries / 6);
			assert_same_lanes(whole, cut);
			ck_assert_uint_eq(back->moved, cut->moved);
			ck_assert_mem_eq(back->tables, whole->tables,
					 graph->switch_count * sizeof(uint8_t *));
			routes_unref(cut);
			routes_unref(back);
		}
	}
	routes_unref(whole);
}

START_TEST(a_cable_leaves_the_balance_and_most_tables_alone)
{
	const struct routes *whole = route(shape("ft3:16"));
	struct graph_place place = _i ? cable(whole->graph, 3, 130) : cable(whole->graph, 130, 272);
	const struct routes *cut = repair(whole, graph_without(whole->graph, &place, 1));
	unsigned shared = 0;

	for (uint32_t sw = 0; sw < whole->graph->switch_count; sw++)
		shared += cut->tables[sw] == whole->tables[sw];
	ck_assert_uint_ge(shared, whole->graph->switch_count / 2);
	ck_assert_uint_le(changed_blocks(whole, cut), 300);
	ck_assert_double_ge(figures_of(cut).shift, 0.99);
	routes_unref(cut);
	routes_unref(whole);
}

START_TEST(a_fault_that_is_over_leaves_no_trace_beside_one_that_is_not)
{
	const struct routes *whole = route(shape("ft3:8"));
	const struct graph *graph = whole->graph;
	struct graph_place faults[] = { cable(graph, 0, 32), whole_switch(graph, _i ? 9 : 79) };
	const struct routes *one = repair(whole, graph_without(graph, faults, 1));
	const struct routes *both = repair(one, graph_without(graph, faults, 2));
	const struct routes *again = repair(both, graph_without(graph, faults, 1));

	ck_assert_uint_le(changed_blocks(one, again), graph->switch_count / 2);
	ck_assert_double_ge(figures_of(again).shift, figures_of(one).shift - 0.005);
	routes_unref(again);
	routes_unref(both);
	routes_unref(one);
	routes_unref(whole);
}

START_TEST(a_host_that_comes_or_goes_moves_nothing)
{
	struct graph *all = shape(shapes[_i]);
	struct graph_place host = { all->ends[3].sw, all->ends[3].sw_port };
	const struct routes *without = route(graph_without(all, &host, 1));
	const struct routes *with = repair(without, graph_ref(all));
	struct graph *asleep = graph_without(all, NULL, 0);

	asleep->ends[3].absent = true;

	const struct routes *absent = repair(with, asleep);

	ck_assert_uint_eq(with->moved, 0);
	ck_assert_mem_eq(absent->tables, with->tables, all->switch_count * sizeof(uint8_t *));
	routes_unref(absent);
	routes_unref(with);
	routes_unref(without);
	graph_unref(all);
}

START_TEST(a_cold_start_with_a_cable_missing_ends_balanced)
{
	const struct routes *fresh = route(shape(shapes[_i]));
	struct graph_place place = { 0, fresh->graph->switches[0].port_count };
	const struct routes *cold = route(graph_without(fresh->graph, &place, 1));
	const struct routes *grown = calmed(repair(cold, graph_ref(fresh->graph)), &defaults);

	assert_same_lanes(cold, grown);
	ck_assert_double_ge(figures_of(grown).shift, 0.95 * figures_of(fresh).shift);
	routes_unref(grown);
	routes_unref(cold);
	routes_unref(fresh);
}

START_TEST(a_cluster_that_powers_up_piece_by_piece_ends_balanced)
{
	struct graph *all = shape("ft3:8");
	struct graph_place off[128];
	const struct routes *routes = NULL;
	unsigned count = 0;

	/* Leaf by leaf, or host by host in no order. */
	for (; count < (_i ? 128 : 31); count++) {
		const struct graph_end *host = &all->ends[count * 37 % 128];

		off[count] = _i ? (struct graph_place){ host->sw, host->sw_port } :
				  whole_switch(all, count);
	}
	do {
		const struct routes *next = repair(routes, graph_without(all, off, count));

		routes_unref(routes);
		routes = next;
	} while (count--);
	routes = calmed(routes, &defaults);
	ck_assert_double_ge(figures_of(routes).shift, 0.95);
	routes_unref(routes);
	graph_unref(all);
}

START_TEST(routes_with_escapes_are_repaired_locally)
{
	const struct routes *whole = route(shape("random:100,4,2"));
	const struct graph *graph = whole->graph;

	ck_assert(solution_of(whole)->escapes && whole->lanes > 1);
	for (uint32_t sw = 0; sw < graph->switch_count; sw += 37) {
		struct graph_place place = { sw, graph->switches[sw].port_count };
		const struct routes *cut = repair(whole, graph_without(graph, &place, 1));

		assert_same_lanes(whole, cut);
		ck_assert_uint_le(cut->moved, graph->switch_count * graph->end_count / 20);
		routes_unref(cut);
	}
	routes_unref(whole);
}

START_TEST(lanes_outlast_any_damage)
{
	const struct routes *whole = route(shape("torus:5,5,1,1"));
	const struct routes *routes = routes_ref(whole);
	struct graph_place faults[20];

	for (unsigned i = 0; i < G_N_ELEMENTS(faults); i++) {
		faults[i] = (struct graph_place){ i * 7 % 25, 2 + i % 4 };

		const struct routes *next =
			repair(routes, graph_without(whole->graph, faults, i + 1));

		assert_same_lanes(whole, next);
		ck_assert_uint_eq(next->lanes, whole->lanes);
		routes_unref(routes);
		routes = next;
	}
	routes_unref(routes);
	routes_unref(whole);
}

/* Switch 12 is new to the routes. Its host is either starting, or running under another manager. */
START_TEST(running_hosts_that_join_bring_the_routes_down_to_one_lane)
{
	struct graph *all = shape("torus:5,5,1,1");
	struct graph_place place = whole_switch(all, 12);
	const struct routes *before = route(graph_without(all, &place, 1));

	graph_port(all, place.sw, 1)->flags = _i ? 0 : LINK_PENDING;

	const struct routes *after = repair(before, all);

	ck_assert_int_eq(after->lanes == 1, _i);
	routes_unref(after);
	routes_unref(before);
}

START_TEST(new_options_start_afresh_on_the_old_lanes)
{
	const struct routes *before = route_with(
		shape(_i ? "random:24,5,2" : "torus:5,5,1,1"),
		&(struct routing_options){ (char *[]){ "updn", NULL }, ROUTES_MAX_LANES });
	const struct routes *after = repair(before, graph_ref(before->graph));

	ck_assert_uint_eq(before->lanes, 1);
	ck_assert_uint_eq(after->lanes, 1);
	ck_assert_msg(after->moved || strstr(after->reason, "rebalance"), "%s", after->reason);
	routes_unref(after);
	routes_unref(before);
}

START_TEST(a_rebalance_keeps_the_lanes)
{
	const struct routes *whole = route(shape(shapes[_i]));
	struct graph_place place = { 0, whole->graph->switches[0].port_count };
	const struct routes *cut = repair(whole, graph_without(whole->graph, &place, 1));
	const struct routes *fresh = routes_compute(
		&(struct routing_request){ cut->graph, &defaults, cut, .rebalance = true }, NULL);

	assert_same_lanes(cut, fresh);
	ck_assert_uint_gt(fresh->moved, 0);
	ck_assert_double_ge(figures_of(fresh).random, 0.97 * figures_of(cut).random);
	routes_unref(fresh);
	routes_unref(cut);
	routes_unref(whole);
}

static void assert_distances_are_fresh(const struct story *story)
{
	const struct distances *kept = solution_of(story->routes)->distances;
	struct network *net = network_new(story->routes->graph);
	struct distances *fresh =
		distances_new(net, g_memdup2(kept->ranks, net->size * sizeof(uint32_t)));
	unsigned wrong = 0;

	for (uint32_t sw = 0; sw < net->size; sw++)
		for (uint32_t target = 0; target < net->size; target++)
			wrong += distance_key(kept, sw, target) != distance_key(fresh, sw, target);
	ck_assert_msg(!wrong, "%s: %u wrong after a %s", story->name, wrong, story->last_change);
	distances_unref(fresh);
	network_free(net);
}

START_TEST(repaired_distances_are_those_of_a_full_search)
{
	struct story story = story_begin(_i);

	for (int step = 0; step < 12; step++) {
		story_step(&story);
		assert_distances_are_fresh(&story);
	}
	story_end(&story);
}

void add_repair_tests(TCase *tests)
{
	tcase_add_loop_test(tests, any_one_cable_is_a_local_repair, 0, G_N_ELEMENTS(shapes));
	tcase_add_loop_test(tests, a_cable_leaves_the_balance_and_most_tables_alone, 0, 2);
	tcase_add_loop_test(tests, a_fault_that_is_over_leaves_no_trace_beside_one_that_is_not, 0,
			    2);
	tcase_add_loop_test(tests, a_host_that_comes_or_goes_moves_nothing, 0,
			    G_N_ELEMENTS(shapes));
	tcase_add_loop_test(tests, a_cold_start_with_a_cable_missing_ends_balanced, 0,
			    G_N_ELEMENTS(shapes));
	tcase_add_loop_test(tests, a_cluster_that_powers_up_piece_by_piece_ends_balanced, 0, 2);
	add_seeded_test(tests, repaired_distances_are_those_of_a_full_search, 30);
	tcase_add_test(tests, routes_with_escapes_are_repaired_locally);
	tcase_add_test(tests, lanes_outlast_any_damage);
	tcase_add_loop_test(tests, running_hosts_that_join_bring_the_routes_down_to_one_lane, 0, 2);
	tcase_add_loop_test(tests, new_options_start_afresh_on_the_old_lanes, 0, 2);
	tcase_add_loop_test(tests, a_rebalance_keeps_the_lanes, 0, G_N_ELEMENTS(shapes));
}
