/* Port groups: what they gain, and that the verifier follows every port. */
#include "cases.h"
#include "routing/adaptive.h"

static const struct routing_options adaptive = { .max_lanes = 1, .adaptive = true };

static double random_bandwidth(struct graph *graph)
{
	const struct routes *routes = route_with(graph, &adaptive);

	ck_assert_msg(routes->groups, "%s", routes->why_static);

	struct quality *quality = quality_adaptive(routes->groups);
	double bandwidth = quality->random_bandwidth;

	quality_free(quality);
	routes_unref(routes);
	return bandwidth;
}

START_TEST(a_fat_tree_runs_at_line_rate)
{
	ck_assert_double_eq_tol(random_bandwidth(shape("ft3:16")), 1, 1e-4);
	ck_assert_double_ge(random_bandwidth(shape("ft3:16", .cut_percent = 2)), 0.9);
}

/*
 * Two leaves of four hosts, and two spines. In 16, 36, 16 and 1 of 70 permutations, 1, 2, 3 and 4
 * flows cross each way, and share two cables.
 */
START_TEST(an_oversubscribed_tree_does_not)
{
	ck_assert_double_eq_tol(random_bandwidth(shape("ft2:2,2,4")),
				1 - (16 * 1 + 1 * 2) / 4.0 / 70, 0.03);
}

/* Each switch picks a port for each LID, and the plain judge follows the packets. */
static void judge_some_choices(const struct routes *routes, GRand *rand)
{
	const struct graph *graph = routes->graph;
	struct copy copy = copy_tables(graph, verified_forwarding(routes->verified));
	uint8_t ports[UINT8_MAX];

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned lid = 1; lid <= graph->top_lid; lid++)
			if (lid_owner(graph, lid))
				copy.tables[sw][lid] =
					next_hop_of_flow(group_hops(routes->groups, sw, lid, ports),
							 g_rand_int(rand));
	ck_assert(is_sound(judge(&(struct trial){ copy.forwarding })));
	copy_free(&copy);
}

START_TEST(any_choice_of_ports_is_sound)
{
	struct story story = story_begin(_i);

	for (unsigned step = 0; step < 4; step++, story_step(&story)) {
		const struct routes *routes =
			route_with(graph_copy(story.routes->graph), &adaptive);

		ck_assert(!routes->groups != !routes->why_static);
		for (unsigned i = 0; routes->groups && i < 4; i++)
			judge_some_choices(routes, story.rand);
		routes_unref(routes);
	}
	story_end(&story);
}

/* A ring or a torus with every cable twice. */
static struct graph *doubled(const char *name)
{
	struct graph *single = shape(name), *graph = graph_copy(single);

	for (unsigned a = 0; a < single->switch_count; a++)
		for (unsigned b = a + 1; b < single->switch_count; b++)
			for (unsigned p = 1; p <= single->switches[0].port_count; p++)
				if (graph_port(single, shape_switch(single, a), p)->peer ==
				    shape_switch(single, b))
					graph = shape_with_cable(graph, a, b);
	graph_unref(single);
	return graph;
}

START_TEST(other_graphs_choose_among_parallel_cables)
{
	static const char *const names[] = { "torus:5,1,1,2", "torus:3,3,1,2", "torus:5,5,1,2",
					     "random:16,3,2" };
	const struct routes *routes = route_with(doubled(names[_i]), &adaptive);
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	unsigned choosers = 0;

	ck_assert_msg(routes->groups, "%s", routes->why_static);
	ck_assert(routes->groups->by_port);
	for (uint32_t sw = 0; sw < routes->graph->switch_count; sw++)
		choosers += groups_offer_choice(routes->groups, sw);
	ck_assert_uint_ge(choosers, routes->graph->switch_count / 2);
	judge_some_choices(routes, rand);
	routes_unref(routes);
}

START_TEST(without_a_choice_the_reason_is_given)
{
	const struct routes *routes = route_with(shape("torus:5,1,1,1"), &adaptive);

	ck_assert_ptr_nonnull(strstr(routes->why_static, "no switch has a choice"));
	routes_unref(routes);
}

/* A further port in one group, one at a time: none leads closer, so none may pass. */
START_TEST(the_verifier_follows_every_port)
{
	struct graph *graph = shape("ft2:3,3,2");

	shape_flag_cable(graph, cable(graph, 2, 5), _i ? LINK_EXCLUDED : 0);

	const struct routes *routes = route_with(graph, &adaptive);
	struct port_groups *groups = routes->groups;
	unsigned lid = 5, number = groups->numbers[lid], loops = 0, tried = 0;

	for (uint32_t sw = 0; sw < routes->graph->switch_count; sw++) {
		uint64_t *mask = group_mask(groups, sw, number), right = *mask;

		for (unsigned port = 0; port <= routes->graph->switches[sw].port_count + 1U;
		     port++) {
			g_autoptr(GError) error = NULL;

			if (right >> port & 1 ||
			    (_i && sw != (uint32_t)shape_switch(routes->graph, 2)))
				continue;
			*mask = right | 1ULL << port;
			ck_assert(!verify_groups(groups, routes->verified, NULL, &error));
			loops += error->code == VERIFY_CREDIT_LOOP;
			tried++;
		}
		*mask = right;
	}
	ck_assert(tried && (_i || loops));
	ck_assert(verify_groups(groups, routes->verified, NULL, NULL));
	routes_unref(routes);
}

START_TEST(leaves_keep_their_numbers)
{
	const struct routes *whole = route_with(shape("ft2:4,2,2"), &adaptive);
	struct graph_place leaf = whole_switch(whole->graph, _i);
	const struct graph *graph = graph_without(whole->graph, &leaf, 1);
	const struct routes *rest =
		routes_compute(&(struct routing_request){ graph, &adaptive, whole }, NULL);

	for (unsigned lid = 1; lid <= graph->top_lid; lid++)
		if (lid_owner(graph, lid))
			ck_assert_uint_eq(rest->groups->numbers[lid], whole->groups->numbers[lid]);
	graph_unref(graph);
	routes_unref(rest);
	routes_unref(whole);
}

/* The same writes in one wave could loop, with or without groups. */
START_TEST(a_rollout_is_judged_by_its_waves)
{
	const struct routes *whole = route_with(shape("ft3:4"), &adaptive);
	struct graph_place uplink = cable(whole->graph, 5, 13);
	const struct graph *graph = graph_without(whole->graph, &uplink, 1);
	const struct routes *rest =
		routes_compute(&(struct routing_request){ graph, &adaptive, whole }, NULL);
	struct rollout *rollout = rollout_new(rest, whole->tables, whole);
	g_autoptr(GArray) writes = g_array_new(false, false, sizeof(struct table_write));

	ck_assert(verify_groups_during(rollout, whole->tables, whole->groups, rest->groups));
	for (size_t i = 0; i < rollout->wave_count; i++)
		g_array_append_vals(writes, rollout->waves[i].writes, rollout->waves[i].count);

	struct wave all = { (struct table_write *)writes->data, writes->len };

	ck_assert(!verify_groups_during(&(struct rollout){ &all, 1 }, whole->tables, whole->groups,
					rest->groups));
	rollout_free(rollout);
	graph_unref(graph);
	routes_unref(rest);
	routes_unref(whole);
}

void add_adaptive_tests(TCase *tests)
{
	tcase_add_test(tests, a_fat_tree_runs_at_line_rate);
	tcase_add_test(tests, an_oversubscribed_tree_does_not);
	add_seeded_test(tests, any_choice_of_ports_is_sound, 20);
	tcase_add_loop_test(tests, other_graphs_choose_among_parallel_cables, 0, 4);
	tcase_add_test(tests, without_a_choice_the_reason_is_given);
	tcase_add_loop_test(tests, the_verifier_follows_every_port, 0, 2);
	tcase_add_loop_test(tests, leaves_keep_their_numbers, 0, 4);
	tcase_add_test(tests, a_rollout_is_judged_by_its_waves);
}
