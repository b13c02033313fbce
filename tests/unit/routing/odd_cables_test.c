/* A tree is recognised whatever stray cables it has, and whichever hosts are up. */
#include "cases.h"

static unsigned count_odd(const struct routes *routes)
{
	unsigned ends = 0;

	for (uint32_t port = 0; port < routes->graph->port_count; port++)
		ends += !!(routes->graph->ports[port].flags & LINK_ODD);
	return ends / 2;
}

static const struct {
	const char *shape;
	unsigned a, b;
} strays[] = {
	{ "ft3:8", 7, 11 },  /* leaves of two pods */
	{ "ft3:8", 4, 5 },   /* of one pod */
	{ "ft3:8", 33, 38 }, /* spines */
	{ "ft3:8", 3, 70 },  /* a leaf and a top switch */
	{ "ft3:8", 64, 79 }, /* top switches */
	{ "ft3:8", 0, 45 },  /* a leaf and a spine of another pod */
	{ "ft3:4", 1, 6 },   { "ft2:4,2,4", 0, 1 }, { "ft2:6,3,4,2", 6, 7 }, { "dfp:5,4,4", 0, 9 },
};

START_TEST(a_stray_cable_is_set_aside_and_changes_no_route)
{
	const struct routes *clean = route(shape(strays[_i].shape));
	const struct routes *routes =
		route(shape_with_cable(shape(strays[_i].shape), strays[_i].a, strays[_i].b));
	struct graph_place stray = cable(routes->graph, strays[_i].a, strays[_i].b);

	ck_assert_str_eq(routes->structure, clean->structure);
	ck_assert_uint_eq(count_odd(routes), 1);
	ck_assert(graph_port(routes->graph, stray.sw, stray.port)->flags & LINK_ODD);
	ck_assert_uint_eq(changed_blocks(clean, routes), 0);

	const struct routes *pulled = repair(routes, graph_without(routes->graph, &stray, 1));

	ck_assert_uint_eq(pulled->moved, 0);
	routes_unref(pulled);
	routes_unref(routes);
	routes_unref(clean);
}

START_TEST(a_stray_cable_is_used_once_it_is_the_only_way)
{
	struct graph *graph = shape_with_cable(shape("ft2:4,2,4"), 0, 1);
	struct graph_place uplinks[] = { cable(graph, 0, 4), cable(graph, 0, 5) };
	const struct routes *whole = route((struct graph *)graph_ref(graph));
	const struct routes *cut = repair(whole, graph_without(graph, uplinks, 2));

	ck_assert_uint_eq(count_odd(whole), 1);
	ck_assert_uint_eq(count_odd(cut), 0);
	ck_assert_uint_eq(cut->graph->switch_count, graph->switch_count);
	routes_unref(cut);
	routes_unref(whole);
	graph_unref(graph);
}

START_TEST(damage_makes_no_cable_odd)
{
	static const char *const shapes[] = { "ft3:4",	      "ft3:8",	       "ft3:6,3",
					      "ft2:6,3,4",    "dfp:3,4,2",     "dfp:6,3,2",
					      "mesh:4,4,1,1", "torus:5,3,1,1", "random:20,4,2" };

	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
		const struct routes *routes = route_on(
			shape(shapes[i], .cut_percent = 5 * (_i % 5), .seed = _i), NULL, 1);

		ck_assert_msg(!count_odd(routes), "SEEDS=%d: %s", _i, shapes[i]);
		routes_unref(routes);
	}
}

/* The manager is on a spine, and at most one other host is up. */
START_TEST(a_tree_with_hardly_any_hosts_is_a_tree)
{
	struct graph *whole = shape(_i / 2 ? "ft3:8" : "ft2:4,2,6", .sharp = true);
	g_autoptr(GArray) off = g_array_new(false, false, sizeof(struct graph_place));
	int32_t spine = shape_switch(whole, _i / 2 ? 40 : 4);

	for (struct graph_end *end = whole->ends + _i % 2; end < whole->ends + whole->end_count;
	     end++) {
		if (end->kind == END_HOST)
			g_array_append_vals(off, &(struct graph_place){ end->sw, end->sw_port }, 1);
		else if (end->kind == END_HELPER && end->sw == spine)
			end->kind = END_HOST;
	}

	const struct routes *routes =
		route(graph_without(whole, (struct graph_place *)off->data, off->len));

	ck_assert_str_eq(routes->engine, "tree");
	ck_assert_uint_eq(routes->lanes, 1);
	ck_assert_uint_eq(count_odd(routes), 0);
	routes_unref(routes);
	graph_unref(whole);
}

void add_odd_cable_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_stray_cable_is_set_aside_and_changes_no_route, 0,
			    G_N_ELEMENTS(strays));
	tcase_add_test(tests, a_stray_cable_is_used_once_it_is_the_only_way);
	add_seeded_test(tests, damage_makes_no_cable_odd, 5);
	tcase_add_loop_test(tests, a_tree_with_hardly_any_hosts_is_a_tree, 0, 4);
}
