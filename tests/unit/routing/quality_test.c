/* Quality figures and derived graphs, on fabrics small enough to work out by hand. */
#include "cases.h"

static struct quality *measure(struct graph *graph)
{
	const struct routes *routes = route_on(graph, NULL, 1);
	struct quality *quality = quality_new(routes->graph, routes->tables);

	routes_unref(routes);
	return quality;
}

/* Two hosts on each side of one cable. Two flows cross it in 4 of the 24 permutations. */
START_TEST(figures_for_one_cable)
{
	struct quality *quality = measure(shape("mesh:2,1,1,2", .sharp = true));

	ck_assert_uint_eq(quality->workers, 4);
	ck_assert_uint_eq(quality->busiest_link, 4);
	ck_assert_double_eq(quality->stretch, 1);
	ck_assert_double_eq_tol(quality->shift_bandwidth, 1 - 0.5 * 66 / 200, 1e-9);
	ck_assert_double_eq_tol(quality->random_bandwidth, 1 - 0.5 * 4 / 24, 0.002);
	quality_free(quality);
}

START_TEST(a_slow_cable_counts_double)
{
	struct quality *quality = measure(shape("mesh:3,1,1,1", .slow_percent = 50));

	ck_assert_uint_eq(quality->busiest_link, 4);
	ck_assert_double_eq_tol(quality->shift_bandwidth, 2.0 / 3, 1e-9);
	quality_free(quality);
}

/* On a line of four the pairs take 20 hops, where the whole ring would need 16. */
START_TEST(a_detour_is_stretch)
{
	struct graph *graph = shape("torus:4,1,1,1");

	shape_flag_cable(graph, (struct graph_place){ 0, 2 }, LINK_EXCLUDED);

	struct quality *quality = measure(graph);

	ck_assert_double_eq(quality->stretch, 20.0 / 16);
	quality_free(quality);
}

/* More switches than one search for the fewest hops takes at once. */
START_TEST(shortest_routes_have_no_stretch)
{
	struct quality *quality = measure(shape("mesh:9,9,1,2"));

	ck_assert_double_eq(quality->stretch, 1);
	quality_free(quality);
}

START_TEST(an_estimate_is_near_the_full_measure)
{
	const struct routes *routes = route_on(shape("ft3:8", .cut_percent = 5), NULL, 1);
	struct quality *full = quality_new(routes->graph, routes->tables);
	struct quality *rough = quality_estimate(routes->graph, routes->tables);

	ck_assert_uint_eq(rough->busiest_link, full->busiest_link);
	ck_assert_double_eq_tol(rough->shift_bandwidth, full->shift_bandwidth, 0.03);
	ck_assert_double_eq_tol(rough->random_bandwidth, full->random_bandwidth, 0.03);
	quality_free(full);
	quality_free(rough);
	routes_unref(routes);
}

START_TEST(without_cables_between_switches_all_is_at_line_rate)
{
	struct quality *quality = measure(shape(_i ? "pair" : "star:3"));

	ck_assert_uint_eq(quality->busiest_link, 0);
	ck_assert_double_eq(quality->random_bandwidth, 1);
	quality_free(quality);
}

START_TEST(the_part_with_most_hosts_survives_a_split)
{
	struct graph *line = shape("mesh:6,1,1,2");
	struct graph_place lost[] = { { shape_switch(line, 2), 0 }, { shape_switch(line, 5), 1 } };
	struct graph *rest = graph_without(line, lost, G_N_ELEMENTS(lost));

	ck_assert_uint_eq(rest->switch_count, 3);
	ck_assert_uint_eq(rest->end_count, 3 + 5);
	ck_assert_int_eq(shape_switch(rest, 1), GRAPH_NONE);
	ck_assert_int_eq(graph_port(rest, shape_switch(rest, 3), 3)->peer, GRAPH_NONE);
	ck_assert_int_eq(graph_port(rest, shape_switch(rest, 3), 4)->peer, shape_switch(rest, 4));
	ck_assert_str_eq(rest->ends[rest->end_of_lid[12]].name, "h11");
	graph_unref(rest);
	graph_unref(line);
}

void add_quality_tests(TCase *tests)
{
	tcase_add_test(tests, figures_for_one_cable);
	tcase_add_test(tests, a_slow_cable_counts_double);
	tcase_add_test(tests, a_detour_is_stretch);
	tcase_add_test(tests, shortest_routes_have_no_stretch);
	tcase_add_test(tests, an_estimate_is_near_the_full_measure);
	tcase_add_loop_test(tests, without_cables_between_switches_all_is_at_line_rate, 0, 2);
	tcase_add_test(tests, the_part_with_most_hosts_survives_a_split);
}
