/* What a running manager does to its routes as the fabric grows, and once it is calm. */
#include "console_test.h"

enum { MINUTE_MS = 60 * 1000 };

static uint64_t table_writes(void)
{
	return sim->counts.sets_of[SIM_KIND(ATTR_LFT)];
}

static double shift_bandwidth(const char *when)
{
	return json_real_value(
		at(at(ask("{'command':'rebalance','dry_run':true}"), when), "shift_bandwidth"));
}

/* On ft3:6. Neighbours by name still share a leaf, but in an order that differs by leaf. */
static void shuffle_names(void)
{
	for (unsigned i = 0; i < sim->hosts->len; i++) {
		g_autofree char *name = g_strdup_printf("leaf%u-%u", i / 3, (i + i / 3) % 3);

		sim_rename(sim->hosts->pdata[i], name);
	}
	ask("{'command':'sweep'}");
}

/* The switches that a packet passes. */
static char *path_between(unsigned from, unsigned to)
{
	GString *path = g_string_new(NULL);

	for (struct sim_node *node = sim_host(sim, from)->peer->node;
	     node != sim_host(sim, to)->node;
	     node = node->ports[sim_route(node, sim_host(sim, to)->lid)].peer->node)
		g_string_append_printf(path, "%s ", node->name);
	return g_string_free(path, false);
}

START_TEST(routes_follow_late_names_once_and_then_rest)
{
	bring_up("ft3:6", "");
	shuffle_names();
	ck_assert_double_lt(shift_bandwidth("before"), 0.95 * shift_bandwidth("after"));
	sim_run(sim, 5000);
	ck_assert_uint_eq(sim_events(master, "routes_mended"), 1);
	ck_assert_double_eq(shift_bandwidth("before"), shift_bandwidth("after"));

	uint64_t writes = table_writes();

	sim_restart(master);
	sim_run(sim, 10 * MINUTE_MS);
	ck_assert_uint_eq(table_writes(), writes);
	sim_assert_settles(sim);
}

START_TEST(routes_are_not_mended_while_sweeps_are_off)
{
	bring_up("ft3:6", "");
	shuffle_names();
	ask("{'command':'sweep-off'}");

	uint64_t writes = table_writes();

	sim_run(sim, MINUTE_MS);
	ck_assert_uint_eq(table_writes(), writes);
	ask("{'command':'sweep-on'}");
	sim_run(sim, 5000);
	ck_assert_uint_eq(sim_events(master, "routes_mended"), 1);
}

START_TEST(mending_leaves_the_paths_of_running_jobs_alone)
{
	static const unsigned hosts[] = { 1, 12, 2, 30, 5, 13, 44, 31 };
	const unsigned count = G_N_ELEMENTS(hosts);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	bring_up("ft3:6", "");
	ask("{'command':'job-start','job':'a','hosts':'h[1,12,2,30,5,13,44,31]'}");
	for (unsigned pair = 0; pair < count * count; pair++)
		g_ptr_array_add(paths, path_between(hosts[pair / count], hosts[pair % count]));
	shuffle_names();
	sim_run(sim, 5000);
	ck_assert_uint_eq(sim_events(master, "routes_mended"), 1);
	for (unsigned pair = 0; pair < count * count; pair++) {
		g_autofree char *path = path_between(hosts[pair / count], hosts[pair % count]);

		ck_assert_str_eq(path, paths->pdata[pair]);
	}
	sim_assert_settles(sim);
}

START_TEST(a_stray_cable_is_named_and_leaves_the_tree_a_tree)
{
	bring_up("ft2:6,4,4", "");
	sim_unplug(sim_host(sim, 5));
	sim_unplug(sim_host(sim, 9));
	sim_assert_settles(sim);
	sim_plug(sim_host(sim, 5)->last_peer, sim_host(sim, 9)->last_peer);
	sim_run(sim, 10 * MINUTE_MS);
	assert_has(
		text_at(row_with(ask_rows("{'command':'doctor'}"), "kind", "odd_cable"), "problem"),
		"does not fit the tree");
	ck_assert_str_eq(text_at(ask("{'command':'status'}"), "routing.engine"), "tree");
	sim_assert_settles(sim);
}

static GBytes *routes_to_hosts(const struct sim_node *except)
{
	GByteArray *entries = g_byte_array_new();

	for (guint sw = 0; sw < sim->switches->len; sw++) {
		const struct sim_node *node = sim->switches->pdata[sw];

		for (guint i = 0; node != except && !node->off && i < sim->hosts->len; i++)
			g_byte_array_append(
				entries, &(uint8_t){ sim_route(node, sim_host(sim, i)->lid) }, 1);
	}
	return g_byte_array_free_to_bytes(entries);
}

/* A leaf or a spine. The hosts are in rails, so fresh routes without a leaf would be others. */
START_TEST(a_replaced_switch_moves_no_route_of_another)
{
	bring_up("ft3:6", "");
	for (unsigned i = 0; i < sim->hosts->len; i++) {
		g_autofree char *name = g_strdup_printf("pod%u-%u rail%u", i / 9, i % 3, i / 3 % 3);

		sim_rename(sim->hosts->pdata[i], name);
	}
	ask("{'command':'sweep'}");
	sim_run(sim, 6 * MINUTE_MS);

	struct sim_node *old = sim_node(sim, _i ? "s4" : "s22");
	g_autoptr(GBytes) before = routes_to_hosts(old);
	unsigned mendings = sim_events(master, "routes_mended");

	sim_power(old, false);
	sim_run(sim, 20 * MINUTE_MS);
	ck_assert_uint_eq(sim_events(master, "routes_mended"), mendings);

	struct sim_node *new =
		sim_add(sim, "new", .type = NODE_SWITCH, .port_count = old->spec.port_count);

	for (unsigned p = old->spec.port_count; p; p--) {
		struct sim_port *peer = old->ports[p].peer;

		sim_unplug(peer);
		sim_plug(peer, &new->ports[p]);
		sim_run(sim, 5000);
	}
	sim_run(sim, 6 * MINUTE_MS);
	sim_assert_settles(sim);

	g_autoptr(GBytes) after = routes_to_hosts(new);

	ck_assert(g_bytes_equal(before, after));
}

void add_calm_tests(TCase *tests)
{
	tcase_add_test(tests, routes_follow_late_names_once_and_then_rest);
	tcase_add_test(tests, routes_are_not_mended_while_sweeps_are_off);
	tcase_add_test(tests, mending_leaves_the_paths_of_running_jobs_alone);
	tcase_add_test(tests, a_stray_cable_is_named_and_leaves_the_tree_a_tree);
	tcase_add_loop_test(tests, a_replaced_switch_moves_no_route_of_another, 0, 2);
}
