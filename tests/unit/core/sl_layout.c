/* With QoS, an SL that a connection holds keeps its level and its lane. */
#include "core_test.h"
#include "sa/sa.h"

#define LEVEL_1 "qos: {rules: [{sl: 1}]}\n"

static unsigned sl_between(struct sim *sim, unsigned from, unsigned to)
{
	const struct sim_manager *master = sim_master(sim);
	struct sa_path path;

	ck_assert_ptr_null(sa_path(master->manager->sa,
				   port_endpoint(seen(master, sim_host(sim, from))),
				   port_endpoint(seen(master, sim_host(sim, to))), 0, &path));
	return path.sl;
}

static void power_last_row(struct sim *sim, bool on)
{
	for (unsigned i = 20; i < 25; i++)
		sim_power(sim_host(sim, i)->peer->node, on);
}

enum { GROWTH, RELOAD, RESTART, TAKEOVER, UPGRADE, QOS_OFF, STORIES };

/* Four rows of this torus need two lanes, and all five would take four. */
START_TEST(an_sl_keeps_its_meaning_while_the_lanes_change)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", _i + 1);
	unsigned sls[20];

	power_last_row(sim, false);

	struct sim_manager *master =
		sim_start_with_state(sim_host(sim, 0), "priority: 5\nmax_lanes: 8\n" LEVEL_1);

	sim_assert_settles(sim);
	ck_assert_uint_eq(master->manager->sm.routes->lanes, 2);
	for (unsigned i = 0; i < G_N_ELEMENTS(sls); i++)
		sls[i] = sl_between(sim, 0, i);

	if (_i == QOS_OFF || _i == RELOAD || _i == RESTART) {
		sim_reconfigure(master, _i == QOS_OFF ? "max_lanes: 8" : "max_lanes: 1\n" LEVEL_1);
		sim_assert_settles(sim);
	}
	if (_i == UPGRADE) { /* 0.2.0 stores its routes' memo alone */
		ledger_delete(master->manager->sm.ledger, LEDGER_ROUTING, "\1", 1);
		sim_run(sim, 100);
	}
	if (_i == TAKEOVER) {
		sim_start(sim_host(sim, 7), "max_lanes: 8\n" LEVEL_1);
		sim_run(sim, 5000);
		sim_kill(master);
	} else if (_i == RESTART || _i == UPGRADE || _i == QOS_OFF) {
		sim_restart(master);
	}
	sim_assert_settles(sim);
	power_last_row(sim, true);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_master(sim)->manager->sm.sl_stride, 2);
	for (unsigned i = 0; _i != QOS_OFF && i < G_N_ELEMENTS(sls); i++)
		ck_assert_uint_eq(sl_between(sim, 0, i) / 2, sls[i] / 2);
	sim_free(sim);
}

START_TEST(new_lanes_between_jobs_lay_the_sls_out_anew)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);

	power_last_row(sim, false);

	struct sim_manager *master = bring_up(sim, "max_lanes: 8\n" LEVEL_1);

	power_last_row(sim, true);
	sim_assert_settles(sim);
	sim_end_connections(sim);
	sweeper_rebalance(master->manager->sweeper, REBALANCE_LANES);
	ck_assert(sim_wait(sim, 5000, master->manager->sm.routes->lanes == 4));
	sim_assert_settles(sim);
	ck_assert_uint_eq(sl_between(sim, 0, 1) / 4, 1);
	sim_free(sim);
}

START_TEST(the_model_follows_each_sl_through_the_switches_tables)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);

	bring_up(sim, "max_lanes: 8\n" LEVEL_1);
	for (guint i = 0; i < sim->switches->len; i++)
		for (unsigned in = 1; in <= 5; in++)
			for (unsigned out = 2; out <= 5; out++) /* SLs 4 to 7 share VL 0 */
				memset(sim_block(&((struct sim_node *)sim->switches->pdata[i])
							  ->ports[out],
						 ATTR_SL2VL, in) +
					       2,
				       0, 2);
	assert_contains(sim_flaw(sim) ?: "", "credit loop");
	sim_free(sim);
}

START_TEST(a_switch_that_keeps_its_own_sl2vl_table_carries_no_lanes)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);
	struct sim_node *node = sim_host(sim, 12)->peer->node;

	node->ignores_sets_of = ATTR_SL2VL;
	for (unsigned in = 0; in <= 5; in++)
		for (unsigned out = 1; out <= 5; out++)
			memset(sim_block(&node->ports[out], ATTR_SL2VL, in), 0, SMP_DATA_SIZE);

	struct sim_manager *master = sim_start(sim_host(sim, 0), "max_lanes: 8");

	sim_run(sim, 10000);
	ck_assert_uint_gt(sim_events(master, "qos_table_refused"), 0);
	ck_assert_ptr_null(sim->violation);
	ck_assert_ptr_nonnull(sim_trace(sim_host(sim, 0), sim_host(sim, 24)->lid));
	sim_free(sim);
}

/* The tables are the same for one lane and for two, since the stride stays 2. */
START_TEST(a_table_that_was_refused_on_one_lane_is_needed_on_two)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);
	struct sim_node *node = sim_host(sim, 12)->peer->node;

	power_last_row(sim, false);

	struct sim_manager *master = bring_up(sim, "max_lanes: 8\n" LEVEL_1);
	const struct sm *sm = &master->manager->sm;

	sim_end_connections(sim);
	sim_reconfigure(master, "max_lanes: 1\n" LEVEL_1);
	sim_assert_settles(sim);
	node->refuses_sets_of = ATTR_SL2VL;
	sim_reboot(node);
	memset(sim_block(&node->ports[2], ATTR_SL2VL, 3), 0, SMP_DATA_SIZE);
	sim_assert_settles(sim);
	ck_assert(sm->routes->lanes == 1 && sm->sl_stride == 2);
	ck_assert_uint_gt(sim_events(master, "qos_table_refused"), 0);

	node->refuses_sets_of = 0;
	sim_reconfigure(master, "max_lanes: 8\n" LEVEL_1);
	sim_assert_settles(sim);
	sim_end_connections(sim);
	sweeper_rebalance(master->manager->sweeper, REBALANCE_LANES);
	ck_assert(sim_wait(sim, 5000, sm->routes->lanes == 2));
	sim_assert_settles(sim);
	ck_assert_mem_eq(sim_block(&node->ports[2], ATTR_SL2VL, 3), "\x01\x23\x45\x67", 4);
	sim_free(sim);
}

void add_sl_layout_tests(TCase *tests)
{
	tcase_add_test(tests, a_table_that_was_refused_on_one_lane_is_needed_on_two);
	tcase_add_test(tests, a_switch_that_keeps_its_own_sl2vl_table_carries_no_lanes);
	tcase_add_loop_test(tests, an_sl_keeps_its_meaning_while_the_lanes_change, 0, STORIES);
	tcase_add_test(tests, new_lanes_between_jobs_lay_the_sls_out_anew);
	tcase_add_test(tests, the_model_follows_each_sl_through_the_switches_tables);
}
