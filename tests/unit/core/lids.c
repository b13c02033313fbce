/* Who keeps which LID, and what happens when there are too few. */
#include "core_test.h"

START_TEST(every_lmc_gives_aligned_ranges)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", _i + 1);
	g_autofree char *yaml = g_strdup_printf("lmc: %d", _i);

	bring_up(sim, yaml);
	for (unsigned i = 0; i < sim->hosts->len; i++) {
		struct sim_port *host = sim_host(sim, i);

		ck_assert_uint_eq(host->lmc, _i);
		ck_assert_uint_eq(host->lid % (1 << _i), 0);
		ck_assert_ptr_eq(sim_trace(sim_host(sim, !i), host->lid + (1 << _i) - 1), host);
	}
	ck_assert_uint_eq(sim_port(sim, "s0", 0)->lmc, 0);
	sim_free(sim);
}

START_TEST(valid_lids_are_kept_and_clashes_settled)
{
	struct sim *sim = sim_from_shape("star:5", 1);

	sim_host(sim, 1)->lid = 700;
	sim_host(sim, 2)->lid = sim_host(sim, 3)->lid = 33;
	sim_host(sim, 4)->lid = LID_MULTICAST_MIN;
	bring_up(sim, "");
	ck_assert_uint_eq(sim_host(sim, 0)->lid, 1);
	ck_assert_uint_eq(sim_host(sim, 1)->lid, 700);
	ck_assert_uint_eq(sim_host(sim, 2)->lid, 33);
	ck_assert_uint_eq(sim_host(sim, 3)->lid, 2);
	ck_assert_uint_eq(sim_host(sim, 4)->lid, 3);
	sim_free(sim);
}

START_TEST(lids_are_reassigned_on_request)
{
	struct sim *sim = sim_from_shape("star:3", 1);

	sim_host(sim, 1)->lid = 700;
	sim_kill(bring_up(sim, ""));

	struct sim_manager *master = bring_up(sim, "reassign_lids: true");

	ck_assert_uint_eq(sim_host(sim, 1)->lid, 2);
	assert_contains(sim_last_event(master, "lid_moved"), "as reassign_lids asks");
	sim_free(sim);
}

START_TEST(a_host_that_is_away_keeps_its_lid)
{
	struct sim *sim = sim_new(2);
	struct sim_node *sw = sim_add(sim, "leaf", .type = NODE_SWITCH);
	struct sim_manager *master = sim_start_with_state(sim_add_host(&sw->ports[1], "own"), "");
	struct sim_port *away = sim_add_host(&sw->ports[2], "away");

	sim_assert_settles(sim);

	unsigned lid = away->lid;

	sim_power(away->node, false);
	sim_assert_settles(sim);
	if (_i)
		sim_restart(master);

	struct sim_port *newcomer = sim_add_host(&sw->ports[3], "newcomer");

	newcomer->lid = lid; /* from another fabric */
	sim_assert_settles(sim);
	sim_power(away->node, true);
	sim_assert_settles(sim);
	ck_assert_uint_eq(away->lid, lid);
	sim_free(sim);
}

START_TEST(a_full_table_is_named_and_the_rest_comes_up)
{
	struct sim *sim = sim_new(3);
	struct sim_node *sw = sim_add(sim, "tiny", .type = NODE_SWITCH, .linear_cap = 64);

	for (unsigned i = 1; i <= 9; i++)
		sim_add_host(&sw->ports[i], (char[]){ 'h', (char)('0' + i), 0 });

	struct sim_manager *master = sim_start(sim_host(sim, 0), "lmc: 3");

	sim_run(sim, 5000);
	assert_contains(status_of(master)->missing, "out of LIDs for 2 port(s)");
	assert_contains(status_of(master)->missing, "table of tiny holds 63");
	ck_assert_ptr_eq(sim_trace(sim_host(sim, 0), sim_host(sim, 6)->lid), sim_host(sim, 6));
	ck_assert_uint_eq(sim_host(sim, 8)->state, PORT_INIT);

	/* The LIDs of hosts that have left go to those that wait. */
	sim_unplug(sim_host(sim, 1));
	sim_unplug(sim_host(sim, 2));
	sim_assert_settles(sim);
	ck_assert(status_of(master)->up);
	sim_free(sim);
}

START_TEST(a_switch_too_small_for_running_lids_is_left_out)
{
	struct sim *sim = sim_new(4);
	struct sim_node *sw = sim_add(sim, "leaf", .type = NODE_SWITCH);
	struct sim_node *tiny = sim_add(sim, "tiny", .type = NODE_SWITCH, .linear_cap = 64);

	sim_add_host(&sw->ports[1], "own");
	sim_add_host(&sw->ports[2], "high")->lid = 500;
	sim_power(tiny, false);
	sim_plug(&sw->ports[3], &tiny->ports[1]);

	struct sim_manager *master = bring_up(sim, "");

	sim_power(tiny, true);
	sim_run(sim, 5000);
	assert_contains(status_of(master)->missing, "too small a forwarding table");
	ck_assert_ptr_eq(sim_trace(sim_host(sim, 0), 500), sim_host(sim, 1));
	ck_assert_uint_eq(sim->violations, 0);
	sim_free(sim);
}

START_TEST(a_reload_changes_the_lmc)
{
	struct sim *sim = sim_from_shape("ft2:2,2,3", 5);
	struct sim_manager *master = bring_up(sim, "");

	sim_reconfigure(master, "lmc: 2");
	sim_run(sim, 10);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_host(sim, 5)->lmc, 2);
	sim_free(sim);
}

void add_lid_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_lmc_gives_aligned_ranges, 0, 8);
	tcase_add_test(tests, valid_lids_are_kept_and_clashes_settled);
	tcase_add_test(tests, lids_are_reassigned_on_request);
	tcase_add_loop_test(tests, a_host_that_is_away_keeps_its_lid, 0, 2);
	tcase_add_test(tests, a_full_table_is_named_and_the_rest_comes_up);
	tcase_add_test(tests, a_switch_too_small_for_running_lids_is_left_out);
	tcase_add_test(tests, a_reload_changes_the_lmc);
}
