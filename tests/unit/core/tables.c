/* The model's copy of the forwarding tables is true, and takes no memory of its own at rest. */
#include "core_test.h"

static void assert_true_and_shared(struct sim *sim, const struct sim_manager *manager)
{
	const struct routes *routes = manager->manager->sm.routes;

	for (guint i = 0; i < sim->switches->len; i++) {
		const struct sim_node *real = sim->switches->pdata[i];
		const struct switch_state *sw = seen(manager, &real->ports[0])->node->sw;

		if (real->off)
			continue;
		ck_assert_ptr_eq(sw->lft, routes->tables[sw->index]);
		for (unsigned lid = 1; lid <= real->linear_top; lid++)
			ck_assert_uint_eq(sw->lft[lid], sim_route(real, lid));
	}
}

START_TEST(repairs_leave_one_copy_of_each_table)
{
	struct sim *sim = sim_from_shape("ft3:4", _i + 1);
	struct sim_manager *master = sim_start_with_state(sim_host(sim, 0), "");
	struct sim_node *spine = sim->switches->pdata[sim->switches->len - 1];

	sim->conditions.dirty_tables = true;
	sim_assert_settles(sim);
	assert_true_and_shared(sim, master);
	sim_unplug(sim_port(sim, "s1", 3));
	sim_power(spine, false);
	sim_assert_settles(sim);
	assert_true_and_shared(sim, master);
	sim_replug(sim_port(sim, "s1", 3));
	sim_power(spine, true);
	sim_assert_settles(sim);
	assert_true_and_shared(sim, master);
	sim_restart(master);
	sim_assert_settles(sim);
	assert_true_and_shared(sim, master);
	sim_free(sim);
}

/* The last leaf's hosts hold the highest LIDs, a block of them. */
START_TEST(tables_grow_and_shrink)
{
	struct sim *sim = sim_from_shape("ft2:3,2,4", _i + 1);

	sim->conditions.dirty_tables = true;

	struct sim_manager *master = bring_up(sim, "lmc: 4");
	struct sim_node *leaf = sim_node(sim, "s2");

	for (int turn = 0; turn < 2; turn++) {
		unsigned top = sim_node(sim, "s0")->linear_top;

		sim_power(leaf, false);
		sim_assert_settles(sim);
		ck_assert_uint_lt(sim_node(sim, "s0")->linear_top / LFT_BLOCK_SIZE,
				  top / LFT_BLOCK_SIZE);
		assert_true_and_shared(sim, master);
		sim_power(leaf, true);
		sim_assert_settles(sim);
		ck_assert_uint_eq(sim_node(sim, "s0")->linear_top, top);
		assert_true_and_shared(sim, master);
	}
	sim_free(sim);
}

void add_table_tests(TCase *tests)
{
	tcase_add_loop_test(tests, repairs_leave_one_copy_of_each_table, 0, 3);
	tcase_add_loop_test(tests, tables_grow_and_shrink, 0, 3);
}
