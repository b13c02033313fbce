/* Draining, and disabling, enabling and resetting ports. */
#include "core_test.h"

static bool all_pairs_routed(struct sim *sim)
{
	for (unsigned a = 0; a < sim->hosts->len; a++)
		for (unsigned b = 0; b < sim->hosts->len; b++)
			if (a != b &&
			    sim_trace(sim_host(sim, a), sim_host(sim, b)->lid) != sim_host(sim, b))
				return false;
	return true;
}

static unsigned host_routes_over(const struct sim_port *port)
{
	struct sim *sim = port->node->sim;
	unsigned count = 0;

	for (unsigned i = 0; i < sim->hosts->len; i++)
		count += sim_route(port->node, sim_host(sim, i)->lid) == port->number;
	return count;
}

START_TEST(draining_never_leaves_a_pair_unrouted)
{
	struct sim *sim = sim_from_shape("ft3:4", _i + 1);
	struct sim_manager *master = bring_up(sim, "");
	struct sim_port *cable = sim_port(sim, _i < 2 ? "s0" : "s5", 3 + _i % 2);
	struct port *place = seen(master, _i % 2 ? &cable->peer->node->ports[0] : cable);
	unsigned before = host_routes_over(cable);

	ck_assert(sweeper_drain(master->manager->sweeper, place, true, NULL));
	ck_assert(!sim_wait(sim, 500, !all_pairs_routed(sim)));
	if (_i % 2 == 0)
		ck_assert_uint_eq(host_routes_over(cable->peer), 0);
	ck_assert_uint_eq(host_routes_over(cable), 0);
	ck_assert_uint_eq(cable->state, PORT_ACTIVE);

	ck_assert(sweeper_drain(master->manager->sweeper, place, false, NULL));
	ck_assert(!sim_wait(sim, 500, !all_pairs_routed(sim)));
	ck_assert_uint_eq(host_routes_over(cable), before);
	sim_assert_settles(sim);
	sim_free(sim);
}

static void assert_drain_refused(struct sim_manager *master, struct sim_port *port, const char *why)
{
	g_autoptr(GError) error = NULL;

	ck_assert(!sweeper_drain(master->manager->sweeper, seen(master, port), true, &error));
	assert_contains(error->message, why);
}

START_TEST(a_drain_gives_way_to_reachability)
{
	struct sim *sim = sim_from_shape("ft2:3,2,2", 1);
	struct sim_manager *master = bring_up(sim, "");

	assert_drain_refused(master, sim_host(sim, 1), "only a switch");
	assert_drain_refused(master, sim_port(sim, "s1", 0), "hosts are cabled");
	ck_assert(sweeper_drain(master->manager->sweeper, seen(master, sim_port(sim, "s1", 3)),
				true, NULL));
	assert_drain_refused(master, sim_port(sim, "s1", 4), "no other cable");
	sim_run(sim, 500);

	sim_unplug(sim_port(sim, "s1", 4));
	sim_assert_settles(sim);
	ck_assert_uint_gt(host_routes_over(sim_port(sim, "s1", 3)), 0);
	sim_replug(sim_port(sim, "s1", 4));
	sim_assert_settles(sim);
	ck_assert_uint_eq(host_routes_over(sim_port(sim, "s1", 3)), 0);
	sim_free(sim);
}

static bool act(struct sim_manager *master, struct sim_port *port, enum port_action action)
{
	bool accepted =
		sweeper_port_action(master->manager->sweeper, seen(master, port), action, NULL);

	sim_run(port->node->sim, 3000);
	return accepted;
}

START_TEST(ports_are_disabled_enabled_and_reset)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 2);
	struct sim_manager *master = bring_up(sim, "");
	struct sim_port *port = _i ? sim_port(sim, "s1", 2 + _i) : sim_host(sim, 3);

	ck_assert(act(master, port, PORT_ACTION_DISABLE));
	ck_assert_uint_eq(port->state, PORT_DOWN);
	ck_assert(act(master, port, PORT_ACTION_ENABLE));
	ck_assert_uint_eq(port->state, PORT_ACTIVE);
	ck_assert(act(master, port, PORT_ACTION_RESET));
	ck_assert_uint_eq(sim_events(master, "link_down"), 2);
	ck_assert_uint_eq(sim_events(master, "port_action_failed"), 0);
	sim_assert_settles(sim);
	sim_free(sim);
}

START_TEST(a_disabled_host_is_enabled_after_a_rebalance)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 2);
	struct sim_manager *master = bring_up(sim, "");

	ck_assert(act(master, sim_host(sim, 3), PORT_ACTION_DISABLE));
	sweeper_rebalance(master->manager->sweeper, REBALANCE_ROUTES);
	sim_run(sim, 1000);
	ck_assert(act(master, sim_host(sim, 3), PORT_ACTION_ENABLE));
	ck_assert_uint_eq(sim_host(sim, 3)->state, PORT_ACTIVE);
	sim_free(sim);
}

START_TEST(acting_on_an_absent_host_spares_its_successor)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 2);
	struct sim_manager *master = bring_up(sim, "");
	struct sim_port *gone = sim_host(sim, 3), *place = gone->peer;

	sim_unplug(gone);

	struct sim_port *successor = sim_add_host(place, "successor");

	sim_assert_settles(sim);
	ck_assert(!act(master, gone, PORT_ACTION_DISABLE));
	ck_assert_uint_eq(successor->state, PORT_ACTIVE);
	sim_free(sim);
}

START_TEST(the_manager_is_not_cut_off)
{
	struct sim *sim = sim_from_shape("ft2:2,1,2", 3);
	struct sim_manager *master = bring_up(sim, "");
	uint64_t writes = sim->counts.writes;

	ck_assert(!act(master, sim_host(sim, 0), PORT_ACTION_DISABLE));
	ck_assert(!act(master, sim_host(sim, 0)->peer, PORT_ACTION_RESET));
	ck_assert(!act(master, sim_port(sim, "s1", 3), PORT_ACTION_DISABLE));
	ck_assert(!act(master, sim_port(sim, "s1", 0), PORT_ACTION_DISABLE));
	ck_assert_uint_eq(sim->counts.writes, writes);
	sim_free(sim);
}

void add_action_tests(TCase *tests)
{
	tcase_add_loop_test(tests, draining_never_leaves_a_pair_unrouted, 0, 4);
	tcase_add_test(tests, a_drain_gives_way_to_reachability);
	tcase_add_loop_test(tests, ports_are_disabled_enabled_and_reset, 0, 3);
	tcase_add_test(tests, a_disabled_host_is_enabled_after_a_rebalance);
	tcase_add_test(tests, acting_on_an_absent_host_spares_its_successor);
	tcase_add_test(tests, the_manager_is_not_cut_off);
}
