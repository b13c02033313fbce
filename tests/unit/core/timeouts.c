/*
 * Hardware drops an SMP in silence, so each one that is sent the wrong way or at the wrong moment
 * costs a timeout. Ordinary work must not wait for one.
 */
#include "core_test.h"

enum { TIMEOUT_MS = 200 };

static struct sim_node *any_far_switch(struct sim *sim)
{
	struct sim_node *node;

	do
		node = sim->switches->pdata[sim_random(sim, sim->switches->len)];
	while (node->off || node == sim_host(sim, 0)->peer->node);
	return node;
}

static void assert_done_within_a_timeout(struct sim *sim)
{
	sim_run(sim, TIMEOUT_MS - 1);

	uint64_t writes = sim->counts.writes;

	sim_run(sim, 15000); /* the periodic check finds nothing more */
	ck_assert_uint_eq(sim->counts.writes, writes);
	ck_assert_pstr_eq(sim_flaw(sim), NULL);
}

static struct sim *calm_fabric(const char *shape, uint64_t seed)
{
	struct sim *sim = sim_from_shape(shape, seed);

	bring_up(sim, "");
	sim_run(sim, 1100); /* between two ticks of the periodic check */
	return sim;
}

/* Some neighbours send their traps through the very switch that has died. */
START_TEST(dead_switches_are_routed_around_at_once)
{
	struct sim *sim = calm_fabric(_i % 4 < 2 ? "ft3:4" : "dfp:3,2,2", _i + 1);

	for (int i = 0; i <= _i % 2; i++)
		sim_power(any_far_switch(sim), false);
	assert_done_within_a_timeout(sim);
	sim_free(sim);
}

START_TEST(both_ends_of_a_dead_cable_are_read_at_once)
{
	struct sim *sim = calm_fabric("ft3:4", _i + 1);

	sim_unplug(&any_far_switch(sim)->ports[3 + _i % 2]);
	assert_done_within_a_timeout(sim);
	sim_free(sim);
}

/* A switch holds four SMPs, and has many more neighbours than that. */
START_TEST(probes_from_all_sides_overrun_no_switch)
{
	struct sim *sim = calm_fabric(_i % 2 ? "ft2:36,18,2" : "ft3:10", _i + 1);

	ck_assert_uint_eq(sim->vl15_drops, 0);
	sim_reboot(any_far_switch(sim));
	assert_done_within_a_timeout(sim);
	sim_free(sim);
}

START_TEST(a_fault_on_a_slow_fabric_puts_few_switches_in_doubt)
{
	struct sim *sim = calm_fabric("ft3:8", _i + 1);

	sim->conditions.service_us = 30000;
	sim->counts = (struct sim_counts){ 0 };
	sim_unplug(&any_far_switch(sim)->ports[5]);
	sim_assert_settles_in(sim, 20000);
	ck_assert_uint_lt(sim->counts.gets_of[ATTR_PORT_INFO], 3 * sim->switches->len);
	sim_free(sim);
}

enum { DEVICES_ARE_SLOW, SMPS_QUEUE, SMPS_GET_LOST, WINDOW_CASES };

/* Where SMPs queue, it tries twice the window now and then. */
START_TEST(the_window_grows_only_while_replies_come_no_slower)
{
	static const unsigned largest[WINDOW_CASES] = { 64, 32, 16 };
	struct sim *sim = sim_from_shape("ft3:12", 1);

	sim->conditions.service_us = 200;
	sim->conditions.shared_us = _i == SMPS_QUEUE ? 40 : 0;
	sim->conditions.loss_percent = _i == SMPS_GET_LOST ? 2 : 0;

	struct sim_manager *master = sim_start(sim_host(sim, 0), "");
	unsigned seen = 0;

	while (!sim_events(master, "subnet_up") && sim_step(sim, 60 * G_USEC_PER_SEC))
		seen = MAX(seen, mad_engine_counters(master->manager->sm.mad)->window);
	sim_assert_settles(sim);
	ck_assert_uint_eq(seen, largest[_i]);
	sim_free(sim);
}

void add_timeout_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_window_grows_only_while_replies_come_no_slower, 0,
			    WINDOW_CASES);
	tcase_add_loop_test(tests, dead_switches_are_routed_around_at_once, 0, 24);
	tcase_add_loop_test(tests, both_ends_of_a_dead_cable_are_read_at_once, 0, 8);
	tcase_add_loop_test(tests, a_fault_on_a_slow_fabric_puts_few_switches_in_doubt, 0, 3);
	tcase_add_loop_test(tests, probes_from_all_sides_overrun_no_switch, 0, 2);
}
