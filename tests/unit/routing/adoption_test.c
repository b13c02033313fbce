/* Tables in force, ours or another manager's, and tables from a file. */
#include <inttypes.h>

#include "cases.h"

static const char *const shapes[] = { "ft3:8", "dfp:4,3,2", "torus:5,5,1,1", "mesh:4,4,1,1",
				      "random:24,5,2" };

static const struct routes *adopt(const struct graph *graph, const uint8_t *const *tables,
				  GBytes *record)
{
	const struct routes *routes =
		routes_compute(&(struct routing_request){ graph, &defaults, .inherited = tables,
							  .record = record },
			       NULL);

	ck_assert(routes);
	return routes;
}

static struct graph_place last_cable(const struct graph *graph, uint32_t sw)
{
	return (struct graph_place){ sw, graph->switches[sw].port_count };
}

START_TEST(our_own_repaired_tables_are_kept)
{
	const struct routes *whole = route(shape(shapes[_i]));
	const struct graph *graph = whole->graph;
	struct graph_place faults[] = { last_cable(graph, 0), last_cable(graph, 7) };
	const struct routes *cut = repair(whole, graph_without(graph, faults, 1));
	g_autoptr(GBytes) record = routes_record(cut);
	const struct routes *kept = adopt(cut->graph, cut->tables, record);
	const struct routes *later = repair(kept, graph_without(graph, faults, 2));
	const struct routes *healed = calmed(repair(later, graph_ref(graph)), &defaults);

	ck_assert_uint_eq(changed_blocks(cut, kept), 0);
	ck_assert_str_eq(kept->engine, cut->engine);
	assert_same_lanes(cut, kept);
	ck_assert_uint_le(later->moved, graph->switch_count * graph->end_count / 6);
	assert_same_lanes(whole, healed);
	ck_assert_double_ge(figures_of(healed).shift, 0.97 * figures_of(whole).shift);
	routes_unref(healed);
	routes_unref(later);
	routes_unref(kept);
	routes_unref(cut);
	routes_unref(whole);
}

START_TEST(tables_on_one_lane_outlast_a_lower_max_lanes)
{
	const struct routes *whole = route(shape("ft3:8"));
	struct graph_place fault = last_cable(whole->graph, 0);
	const struct routes *cut = repair(whole, graph_without(whole->graph, &fault, 1));
	g_autoptr(GBytes) record = routes_record(cut);
	const struct routes *kept = routes_compute(
		&(struct routing_request){ cut->graph, &(struct routing_options){ .max_lanes = 1 },
					   .inherited = cut->tables, .record = record },
		NULL);

	ck_assert_uint_eq(changed_blocks(cut, kept), 0);
	routes_unref(kept);
	routes_unref(cut);
	routes_unref(whole);
}

START_TEST(our_own_fresh_tables_need_no_record)
{
	const struct routes *fresh = route(shape(shapes[_i]));
	const struct routes *kept = adopt(fresh->graph, fresh->tables, NULL);

	ck_assert_uint_eq(changed_blocks(fresh, kept), 0);
	assert_same_lanes(fresh, kept);
	routes_unref(kept);
	routes_unref(fresh);
}

/* The hosts of the switches that ran on still have their SLs. */
START_TEST(lanes_are_not_assigned_anew_when_most_switches_are_blank)
{
	const struct routes *whole = route(shape("random:24,5,2"));
	struct graph_place place = last_cable(whole->graph, 0);
	struct graph *graph = graph_without(whole->graph, &place, 1);
	g_autoptr(GBytes) record = _i ? routes_record(whole) : NULL;
	const uint8_t *tables[24] = { whole->tables[0], whole->tables[1], whole->tables[2] };
	const struct routes *routes = adopt(graph, tables, record);

	if (record)
		assert_same_lanes(whole, routes);
	else
		ck_assert_uint_eq(routes->lanes, 1);
	routes_unref(routes);
	routes_unref(whole);
	graph_unref(graph);
}

/* Its host ran on meanwhile, with the SLs that it had. The manager restarts once or twice. */
START_TEST(a_switch_that_is_cut_off_during_a_restart_keeps_its_lanes)
{
	const struct routes *whole = route(shape(_i % 2 ? "torus:6,6,1,2" : "random:24,5,2"));
	struct graph_place place = whole_switch(whole->graph, 20);
	const struct routes *routes = repair(whole, graph_without(whole->graph, &place, 1));

	for (int restart = 0; restart <= _i / 2; restart++) {
		g_autoptr(GBytes) record = routes_record(routes);
		const struct routes *next = adopt(routes->graph, routes->tables, record);

		ck_assert_uint_eq(next->moved, 0);
		routes_unref(routes);
		routes = next;
	}

	const struct routes *back = repair(routes, graph_ref(whole->graph));

	ck_assert_uint_eq(back->lanes, whole->lanes);
	assert_same_lanes(whole, back);
	ck_assert_double_ge(figures_of(back).random, 0.97 * figures_of(whole).random);
	routes_unref(back);
	routes_unref(routes);
	routes_unref(whole);
}

/* The verifier stands behind every outcome, so it is enough that there are routes. */
START_TEST(a_damaged_record_or_table_does_no_harm)
{
	const struct routes *fresh = route(shape(_i ? "torus:5,1,1,1" : "ft2:3,2,1"));
	const struct graph *graph = fresh->graph;
	g_autoptr(GBytes) record = routes_record(fresh);
	size_t size = g_bytes_get_size(record);

	for (size_t at = 0; at < size; at++) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(record, NULL), size);
		g_autoptr(GBytes) damaged = g_bytes_new_take(bytes, at % 16 ? size : at);
		g_autofree const uint8_t **tables =
			g_memdup2(fresh->tables, graph->switch_count * sizeof(uint8_t *));
		g_autofree uint8_t *table = g_memdup2(fresh->tables[0], graph_table_size(graph));

		bytes[at] ^= 1U << at % 8;
		table[at % graph->top_lid] = at % 7;
		tables[0] = at % 5 ? table : NULL;
		routes_unref(adopt(graph, tables, damaged));
	}
	routes_unref(fresh);
}

/* Shortest routes with no thought for credit loops, spread by LID or all on the first cable. */
static GPtrArray *shortest_routes(const struct graph *graph, bool spread)
{
	GPtrArray *tables = g_ptr_array_new_with_free_func(g_free);
	uint32_t size = graph->switch_count;

	for (uint32_t sw = 0; sw < size; sw++)
		g_ptr_array_add(tables, memset(g_malloc(graph_table_size(graph)), NO_ROUTE,
					       graph_table_size(graph)));
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++) {
		g_autofree int32_t *queue = g_new0(int32_t, size);

		queue[0] = end->sw;
		((uint8_t *)tables->pdata[end->sw])[end->lid] = end->sw_port;
		for (uint32_t head = 0, tail = 1; head < tail; head++) {
			unsigned ports = graph->switches[queue[head]].port_count;

			for (unsigned i = 0; i < ports; i++) {
				const struct graph_port *port =
					graph_port(graph, queue[head],
						   ports - (i + spread * end->lid % 4) % ports);
				uint8_t *entry =
					port->peer == GRAPH_NONE ?
						NULL :
						(uint8_t *)tables->pdata[port->peer] + end->lid;

				if (entry && *entry == NO_ROUTE) {
					*entry = port->peer_port;
					queue[tail++] = port->peer;
				}
			}
		}
	}
	return tables;
}

START_TEST(good_foreign_tables_are_kept_and_repaired_locally)
{
	struct graph *graph = shape("ft2:8,4,4");
	g_autoptr(GPtrArray) tables = shortest_routes(graph, true);
	const struct routes *kept = adopt(graph, (const uint8_t *const *)tables->pdata, NULL);
	g_autoptr(GBytes) record = routes_record(kept);
	const struct routes *again = adopt(graph, kept->tables, record);
	struct graph_place place = cable(graph, 2, 9);
	const struct routes *cut = repair(again, graph_without(graph, &place, 1));

	ck_assert_str_eq(kept->engine, "inherited");
	ck_assert_uint_eq(kept->moved, 0);
	ck_assert_uint_eq(again->moved, 0);
	ck_assert_uint_le(cut->moved, 50);
	routes_unref(cut);
	routes_unref(again);
	routes_unref(kept);
	graph_unref(graph);
}

START_TEST(poor_foreign_tables_are_replaced)
{
	struct graph *graph = shape("ft2:8,4,4");
	g_autoptr(GPtrArray) tables = shortest_routes(graph, false);
	const struct routes *routes = adopt(graph, (const uint8_t *const *)tables->pdata, NULL);

	ck_assert_str_eq(routes->engine, "tree");
	ck_assert_uint_gt(routes->moved, 0);
	routes_unref(routes);
	graph_unref(graph);
}

START_TEST(looping_foreign_tables_give_way_to_one_lane)
{
	struct graph *graph = shape("torus:6,6,1,1");
	g_autoptr(GPtrArray) tables = shortest_routes(graph, true);
	const struct routes *routes = adopt(graph, (const uint8_t *const *)tables->pdata, NULL);

	ck_assert_uint_gt(routes->moved, 0);
	ck_assert_uint_eq(routes->lanes, 1);
	routes_unref(routes);
	graph_unref(graph);
}

static GBytes *dump_of(const struct graph *graph, const GPtrArray *tables)
{
	GString *text = g_string_new(NULL);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		const uint8_t *table = tables->pdata[sw];

		g_string_append_printf(
			text, "Unicast lids [0-%u] of switch Lid 1 guid 0x%016" PRIx64 " ('s'):\n",
			graph->top_lid, graph->switches[sw].guid);
		for (unsigned lid = 1; lid <= graph->top_lid; lid++)
			if (table[lid] != NO_ROUTE)
				g_string_append_printf(text, "0x%04x %03u\n", lid, table[lid]);
	}
	return g_string_free_to_bytes(text);
}

static const struct {
	const char *shape;
	unsigned missing_lid;
	const char *engine, *reason;
} dumps[] = {
	{ "ft2:4,2,2", 0, "file", "passed the verifier" },
	{ "ft2:4,2,2", 14, "file", "passed the verifier" },
	{ "ft2:4,2,2", 1, "tree", "no route" },
	{ "torus:5,1,1,1", 0, "grid", "credit loop" },
};

START_TEST(a_file_is_used_only_if_it_verifies)
{
	struct graph *graph = shape(dumps[_i].shape);
	g_autoptr(GPtrArray) tables = shortest_routes(graph, false);

	((uint8_t *)tables->pdata[shape_switch(graph, 3)])[dumps[_i].missing_lid] = NO_ROUTE;

	g_autoptr(GBytes) dump = dump_of(graph, tables);
	char *names[] = { "file", NULL };
	const struct routes *routes =
		route_with(graph, &(struct routing_options){ names, 8, .table_dump = dump });

	ck_assert_str_eq(routes->engine, dumps[_i].engine);
	ck_assert_msg(strstr(routes->reason, dumps[_i].reason), "%s", routes->reason);
	for (uint32_t sw = 0; !strcmp(routes->engine, "file") && sw < graph->switch_count; sw++)
		ck_assert_mem_eq(routes->tables[sw], tables->pdata[sw], 9);
	routes_unref(routes);
}

void add_adoption_tests(TCase *tests)
{
	tcase_add_loop_test(tests, our_own_repaired_tables_are_kept, 0, G_N_ELEMENTS(shapes));
	tcase_add_test(tests, tables_on_one_lane_outlast_a_lower_max_lanes);
	tcase_add_loop_test(tests, our_own_fresh_tables_need_no_record, 0, G_N_ELEMENTS(shapes));
	tcase_add_loop_test(tests, lanes_are_not_assigned_anew_when_most_switches_are_blank, 0, 2);
	tcase_add_loop_test(tests, a_switch_that_is_cut_off_during_a_restart_keeps_its_lanes, 0, 4);
	tcase_add_loop_test(tests, a_damaged_record_or_table_does_no_harm, 0, 2);
	tcase_add_test(tests, good_foreign_tables_are_kept_and_repaired_locally);
	tcase_add_test(tests, poor_foreign_tables_are_replaced);
	tcase_add_test(tests, looping_foreign_tables_give_way_to_one_lane);
	tcase_add_loop_test(tests, a_file_is_used_only_if_it_verifies, 0, G_N_ELEMENTS(dumps));
}
