/* Growth is local, and calm routes are as good as fresh ones whatever their past. */
#include "cases.h"

static const struct routing_options one_lane = { .max_lanes = 1 };

/* Entries that differ, for the switches and LIDs that both have. */
static unsigned moved_between(const struct routes *a, const struct routes *b)
{
	unsigned moved = 0;

	for (uint32_t sw = 0; sw < a->graph->switch_count; sw++) {
		int32_t other = graph_find_switch(b->graph, a->graph->switches[sw].guid);

		for (unsigned lid = 1; other != GRAPH_NONE && lid <= a->graph->top_lid; lid++)
			moved += lid_owner(a->graph, lid) && lid_owner(b->graph, lid) &&
				 a->tables[sw][lid] != b->tables[other][lid];
	}
	return moved;
}

static void assert_as_good_as_fresh(const struct routes *routes, const char *name)
{
	const struct routes *fresh = route_on(graph_copy(routes->graph), NULL, 1);
	struct figures ours = figures_of(routes), best = figures_of(fresh);

	ck_assert_msg(ours.shift >= 0.97 * best.shift && ours.random >= 0.97 * best.random,
		      "%s: shift %.3f and random %.3f, but afresh %.3f and %.3f", name, ours.shift,
		      ours.random, best.shift, best.random);
	routes_unref(fresh);
}

static void give_new_identity(struct graph *draft, struct graph_end *end)
{
	end->guid = end->node_guid = end->guid ^ 1ULL << 40;
	end->lid = draft->top_lid + 1;
}

/* With another GUID and LID. If `shuffled`, its cables are in the ports in reverse order. */
static struct graph *with_new_switch(const struct graph *graph, int32_t sw, bool shuffled)
{
	struct graph *draft = graph_copy(graph);
	unsigned count = graph->switches[sw].port_count;

	draft->switches[sw].guid = 1;
	give_new_identity(draft, &draft->ends[graph_port(graph, sw, 0)->end]);
	for (unsigned p = 1; shuffled && p <= count; p++) {
		const struct graph_port *port = graph_port(graph, sw, count + 1 - p);

		*graph_port(draft, sw, p) = *port;
		if (port->peer != GRAPH_NONE)
			graph_port(draft, port->peer, port->peer_port)->peer_port = p;
		if (port->end != GRAPH_NONE)
			draft->ends[port->end].sw_port = p;
	}

	struct graph *sorted = graph_sorted(draft);

	graph_unref(draft);
	return sorted;
}

static const struct {
	const char *shape;
	unsigned number;
} swaps[] = { { "ft3:8", 5 },	     { "ft3:8", 40 },	 { "ft3:8", 70 },
	      { "ft2:6,3,4,2", 2 },  { "dfp:4,3,2", 1 }, { "torus:5,5,1,2", 7 },
	      { "random:24,5,2", 3 } };

/* The new switch comes up before its hosts, and then they come one by one. */
START_TEST(a_replaced_switch_inherits_all_routes)
{
	const struct routes *old = route(shape(swaps[_i / 2].shape));
	struct graph_place place = whole_switch(old->graph, swaps[_i / 2].number), hosts[8];
	struct graph *whole = with_new_switch(old->graph, place.sw, _i % 2);
	const struct routes *routes = repair(old, graph_without(old->graph, &place, 1));
	unsigned count = 0;

	for (unsigned p = 1; p <= whole->switches[0].port_count; p++)
		if (graph_port(whole, 0, p)->end != GRAPH_NONE)
			hosts[count++] = (struct graph_place){ 0, p };
	do {
		const struct routes *next = repair(routes, graph_without(whole, hosts, count));

		routes_unref(routes);
		routes = next;
	} while (count--);
	routes = calmed(routes, &defaults);
	ck_assert_uint_eq(moved_between(old, routes), 0);
	ck_assert_uint_eq(routes->lanes, old->lanes);
	ck_assert_double_eq(figures_of(routes).shift, figures_of(old).shift);
	routes_unref(routes);
	routes_unref(old);
	graph_unref(whole);
}

/* While another switch is away, so that the lanes come from the baseline alone. */
START_TEST(a_replacement_changes_no_lane)
{
	const struct routes *old = route(shape("torus:5,5,1,2"));
	struct graph_place away = whole_switch(old->graph, 3);
	struct graph *draft = graph_copy(old->graph);

	give_new_identity(draft, &draft->ends[5]);

	struct graph *whole = graph_sorted(draft);
	const struct routes *cut = repair(old, graph_without(whole, &away, 1));
	const struct routes *back = repair(cut, whole);

	ck_assert_uint_gt(old->lanes, 1);
	assert_same_lanes(old, cut);
	assert_same_lanes(old, back);
	routes_unref(back);
	routes_unref(cut);
	routes_unref(old);
	graph_unref(draft);
}

/* They come between the others by name, so a fresh start gives those other uplinks. */
START_TEST(a_few_late_hosts_move_no_route_until_the_second_review)
{
	struct graph *whole = shape("ft3:8");
	struct graph_place late[5];

	for (size_t i = 0; i < G_N_ELEMENTS(late); i++)
		late[i] = (struct graph_place){ whole->ends[5 + 21 * i].sw,
						whole->ends[5 + 21 * i].sw_port };

	const struct routes *old = route(graph_without(whole, late, G_N_ELEMENTS(late)));
	const struct routes *routes = reviewed(repair(old, whole), &defaults);

	ck_assert_uint_eq(moved_between(old, routes), 0);
	routes = calmed(routes, &defaults);
	ck_assert_uint_gt(moved_between(old, routes), 0);
	assert_as_good_as_fresh(routes, "ft3:8");
	routes_unref(routes);
	routes_unref(old);
}

START_TEST(a_replaced_adapter_inherits_its_routes)
{
	const struct routes *old = route(shape(swaps[_i].shape));
	struct graph *draft = graph_copy(old->graph);

	give_new_identity(draft, &draft->ends[5]);

	const struct routes *routes = calmed(repair(old, graph_sorted(draft)), &defaults);

	ck_assert_uint_eq(moved_between(old, routes), 0);
	for (uint32_t sw = 0; sw < draft->switch_count; sw++)
		ck_assert_uint_eq(routes->tables[sw][draft->ends[5].lid],
				  old->tables[sw][old->graph->ends[5].lid]);
	routes_unref(routes);
	routes_unref(old);
	graph_unref(draft);
}

/* A leaf, a cable to a spine, and one to a top switch. */
START_TEST(what_is_new_draws_only_its_share)
{
	struct graph *whole = shape("ft3:12");
	struct graph_place places[] = { whole_switch(whole, 71), cable(whole, 3, 74),
					cable(whole, 74, 157) };
	const struct routes *old = route(graph_without(whole, &places[_i], 1));
	const struct routes *routes = repair(old, graph_ref(whole));

	ck_assert_uint_le(routes->moved, whole->switch_count);
	routes = calmed(routes, &defaults);
	ck_assert_uint_le(moved_between(old, routes), whole->switch_count * whole->end_count / 50);
	assert_as_good_as_fresh(routes, "ft3:12");

	g_autofree uint64_t *loads = quality_loads(whole, routes->tables);

	for (uint32_t port = 0; port < whole->port_count; port++)
		ck_assert(whole->ports[port].peer == GRAPH_NONE || loads[port]);
	routes_unref(routes);
	routes_unref(old);
	graph_unref(whole);
}

START_TEST(a_cable_that_slows_down_sheds_routes)
{
	const struct routes *old = route(shape("ft2:12,6,24"));
	struct graph *graph = graph_copy(old->graph);
	struct graph_place place = cable(graph, 2, 13);
	struct graph_port *port = graph_port(graph, place.sw, place.port);

	port->mode.width = graph_port(graph, port->peer, port->peer_port)->mode.width = 2;

	const struct routes *routes = calmed(repair(old, graph), &defaults);

	const struct routes *fresh = route(graph_copy(routes->graph));

	ck_assert_uint_lt(figures_of(fresh).busiest, 2 * figures_of(old).busiest);
	ck_assert_uint_lt(figures_of(routes).busiest, 2 * figures_of(old).busiest);
	routes_unref(fresh);
	routes_unref(routes);
	routes_unref(old);
}

START_TEST(a_fault_is_undone_in_full_after_growth_meanwhile)
{
	struct graph *whole = shape("ft3:12");
	struct graph_place off[] = { whole_switch(whole, 71), whole_switch(whole, 150) };
	const struct routes *old = route(graph_without(whole, off, 1));
	const struct routes *cut = repair(old, graph_without(whole, off, 2));
	const struct routes *grown = repair(cut, graph_without(whole, off + 1, 1));
	const struct routes *back = repair(grown, whole);

	ck_assert_uint_eq(grown->moved, 0);
	ck_assert_uint_eq(moved_between(old, back), 0);
	routes_unref(back);
	routes_unref(grown);
	routes_unref(cut);
	routes_unref(old);
}

struct history {
	GRand *rand;
	struct graph *whole; /* with the stray cables */
	GArray *off;	     /* of struct graph_place */
	const struct routes *routes;
};

static void restart(struct history *history, struct graph *graph)
{
	const struct routes *old = history->routes;
	g_autoptr(GBytes) record = routes_record(old);
	g_autofree int32_t *was = graph_match_switches(graph, old->graph);
	g_auto(GStrv) tables = g_new0(char *, graph->switch_count + 1);
	size_t size = graph_table_size(graph);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		tables[sw] = memset(g_malloc(size), NO_ROUTE, size);
		if (was[sw] != GRAPH_NONE)
			memcpy(tables[sw], old->tables[was[sw]],
			       MIN(size, graph_table_size(old->graph)));
	}
	history->routes = routes_compute(
		&(struct routing_request){ graph, &one_lane, .record = record,
					   .inherited = (const uint8_t *const *)tables },
		NULL);
	ck_assert(history->routes);
	graph_unref(graph);
}

static void follow(struct history *history)
{
	const struct routes *old = history->routes;
	struct graph *graph = graph_without(
		history->whole, (struct graph_place *)history->off->data, history->off->len);

	if (old && !pick(history->rand, 12))
		restart(history, graph);
	else
		history->routes = route_on(graph, old, 1);
	routes_unref(old);
	if (history->routes->drift && !pick(history->rand, 40))
		history->routes = reviewed(history->routes, &one_lane);
}

static void switch_off(struct history *history, uint32_t sw, unsigned port)
{
	g_array_append_vals(history->off, &(struct graph_place){ sw, port }, 1);
}

static void switch_on_any(struct history *history)
{
	if (history->off->len)
		g_array_remove_index_fast(history->off, pick(history->rand, history->off->len));
}

/* Stray cables are plugged in at any time. Some parts never come, and others fail for good. */
START_TEST(calm_routes_are_as_good_as_fresh_ones_after_any_history)
{
	static const char *const shapes[] = { "ft3:6",	   "ft2:8,4,4",	   "ft3:8,3",
					      "dfp:4,3,3", "ft2:6,3,9,2",  "torus:4,3,1,2",
					      "ft3:4",	   "random:12,4,3" };
	const char *shape_name = shapes[_i % G_N_ELEMENTS(shapes)];
	g_autofree char *name = g_strdup_printf("SEEDS=%d (%s)", _i, shape_name);
	g_autoptr(GRand) rand = g_rand_new_with_seed(_i);
	g_autoptr(GArray) off = g_array_new(false, false, sizeof(struct graph_place));
	struct history history = { rand, shape(shape_name, .seed = _i), off };
	uint32_t size = history.whole->switch_count;

	for (unsigned strays = pick(rand, 3); strays; strays--) {
		unsigned a = pick(rand, size), b = (a + 1 + pick(rand, size - 1)) % size;
		int32_t sw = shape_switch(history.whole, a);

		history.whole = shape_with_cable(history.whole, a, b);
		switch_off(&history, sw, history.whole->switches[sw].port_count);
	}
	for (uint32_t e = 1, share = pick(rand, 4); e < history.whole->end_count; e++)
		if (history.whole->ends[e].sw && pick(rand, 3) < share)
			switch_off(&history, history.whole->ends[e].sw,
				   history.whole->ends[e].sw_port);
	follow(&history);
	for (unsigned never = pick(rand, 3); off->len > never; follow(&history))
		for (unsigned count = 1 + pick(rand, 4); count; count--)
			switch_on_any(&history);
	for (unsigned faults = pick(rand, 10); faults; faults--, follow(&history)) {
		uint32_t sw = pick(rand, size);

		if (pick(rand, 3))
			switch_off(&history, sw,
				   pick(rand, history.whole->switches[sw].port_count));
		else
			switch_on_any(&history);
	}
	history.routes = calmed(history.routes, &one_lane);
	assert_as_good_as_fresh(history.routes, name);
	routes_unref(history.routes);
	graph_unref(history.whole);
}

void add_growth_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_replaced_switch_inherits_all_routes, 0,
			    2 * G_N_ELEMENTS(swaps));
	tcase_add_loop_test(tests, a_replaced_adapter_inherits_its_routes, 0, G_N_ELEMENTS(swaps));
	tcase_add_loop_test(tests, what_is_new_draws_only_its_share, 0, 3);
	tcase_add_test(tests, a_replacement_changes_no_lane);
	tcase_add_test(tests, a_few_late_hosts_move_no_route_until_the_second_review);
	tcase_add_test(tests, a_cable_that_slows_down_sheds_routes);
	tcase_add_test(tests, a_fault_is_undone_in_full_after_growth_meanwhile);
	add_seeded_test(tests, calm_routes_are_as_good_as_fresh_ones_after_any_history, 24);
}
