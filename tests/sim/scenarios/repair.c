/* Cables, hosts and switches that leave, return, move and reboot. */
#include "scenario.h"

static void assert_as_before(GBytes *before)
{
	g_autoptr(GBytes) now = snapshot();

	ck_assert_msg(g_bytes_equal(before, now), "LIDs or routes differ from those at the start");
}

START_TEST(a_cable_is_repaired_locally_and_its_routes_return)
{
	bring_up("ft3:8");
	g_autoptr(GBytes) before = snapshot();
	struct sim_port *port = trunk("s5", 1);
	g_autofree char *near = g_strdup_printf("s5 port %u", port->number);
	g_autofree char *far =
		g_strdup_printf("%s port %u", port->peer->node->name, port->peer->number);
	uint64_t bringup_smps = master->counts.gets + master->counts.sets;

	sim_unplug(port);
	assert_repaired_within(300);
	ck_assert_uint_lt(sim->counts.gets + sim->counts.sets, bringup_smps / 25);
	ck_assert_uint_eq(sim_events(master, "link_down"), 1);
	assert_said("link_down", near);
	assert_said("link_down", far);
	assert_said("link_down", "routes moved");
	sim_run(sim, 1000);
	sim_replug(port);
	assert_repaired_within(300);
	assert_as_before(before);
}

START_TEST(a_host_leaves_and_returns_without_a_table_write)
{
	bring_up("ft3:4");
	g_autoptr(GBytes) before = snapshot();
	struct sim_port *host = sim_host(sim, 9);

	sim_power(host->node, false);
	assert_repaired_within(1000);
	sim_power(host->node, true);
	assert_repaired_within(50);
	assert_as_before(before);
	ck_assert_uint_eq(sim->counts.sets_of[ATTR_LFT], 0);
}

START_TEST(hosts_that_swap_places_keep_their_lids)
{
	bring_up("ft3:4");
	struct sim_port *a = sim_host(sim, 3), *b = sim_host(sim, 12), *at_a = a->peer,
			*at_b = b->peer;
	unsigned lid = a->lid;

	sim->conditions.traps_lost = true;
	sim_unplug(a);
	sim_unplug(b);
	sim_reboot(a->node);
	sim_plug(a, at_b);
	sim_plug(b, at_a);
	sim_assert_settles(sim);
	ck_assert_uint_eq(a->lid, lid);
}

static const char *const switches[] = { "s1", "s9", "s17" };

START_TEST(a_switch_leaves_and_returns_blank)
{
	bring_up("ft3:4");
	g_autoptr(GBytes) before = snapshot();
	struct sim_node *node = sim_node(sim, switches[_i]);

	sim_power(node, false);
	assert_repaired_within(2000);
	assert_said("switch_down", node->name);
	sim->conditions.dirty_tables = true;
	sim_power(node, true);
	assert_repaired_within(2000);
	assert_as_before(before);
}

START_TEST(a_switch_reboots_between_two_looks)
{
	bring_up("ft3:4");
	g_autoptr(GBytes) before = snapshot();

	sim->conditions.traps_lost = true;
	sim_reboot(sim_node(sim, switches[_i]));
	sim_assert_settles(sim);
	assert_as_before(before);
}

START_TEST(a_switch_moves_with_its_hosts)
{
	bring_up("torus:6,1,1,2");
	struct sim_port *a = trunk("s2", 0), *b = trunk("s4", 1), *far_a = a->peer,
			*far_b = b->peer;

	sim_unplug(a);
	sim_unplug(b);
	sim_run(sim, 3000);
	sim_plug(a, far_b);
	sim_plug(b, far_a);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_events(master, "lid_moved"), 0);
}

START_TEST(a_fabric_splits_and_rejoins)
{
	bring_up("torus:6,1,1,2");
	struct sim_port *cuts[] = { trunk("s1", 1), trunk("s4", 1) };

	sim_unplug(cuts[0]);
	sim_unplug(cuts[1]);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_events(master, "switch_down"), 3);
	sim_replug(cuts[1]);
	sim_replug(cuts[0]);
	assert_repaired_within(2000);
	ck_assert_uint_eq(sim_events(master, "lid_moved") + sim->counts.link_resets, 0);
}

START_TEST(the_managers_own_link_drops_while_the_fabric_changes)
{
	bring_up("ft2:3,2,2");
	sim_unplug(master->port);
	sim_run(sim, 30000);
	ck_assert(!says_up());
	sim_unplug(trunk("s1", 0));
	sim_reboot(sim_node(sim, "s2"));
	sim_replug(master->port);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_events(master, "own_link_down"), 1);
	ck_assert_uint_eq(sim_events(master, "own_link_up"), 1);
}

static const unsigned uplinks[] = { 0, 1 };

/* One of the two carries the directed routes to all that lies beyond, and half of the traps. */
START_TEST(the_way_to_the_other_nodes_is_cut)
{
	bring_up("ft2:4,2,2");
	sim_unplug(trunk("s0", uplinks[_i]));
	assert_repaired_within(100);
	ck_assert_uint_eq(sim_events(master, "switch_down"), 0);
}

static unsigned writes_to_pass;

static bool cut_the_writer_off(void *victim, struct sim_port *from, struct sim_port *to,
			       const uint8_t *mad)
{
	if (wire_get(mad, MAD_METHOD) == METHOD_SET && !writes_to_pass--) {
		sim->tap = NULL;
		sim_reboot(victim);
	}
	return true;
}

START_TEST(a_spine_reboots_at_any_point_of_bring_up)
{
	for (unsigned writes = 0;; writes++) {
		sim = sim_from_shape("ft2:2,2,1", 1);
		writes_to_pass = writes;
		sim->tap = cut_the_writer_off;
		sim->arg = sim_node(sim, "s2");
		master = sim_start(sim_host(sim, 0), "");
		ck_assert_msg(!sim_settle(sim, 60000), "at write %u: %s", writes, sim_flaw(sim));
		if (sim->tap)
			break;
		sim_free(sim);
	}
}

START_TEST(a_rack_losing_power_is_a_few_repairs)
{
	bring_up("ft3:8");
	const struct sweeper_status *status = sweeper_status(master->manager->sweeper);
	uint64_t repairs = status->repairs;

	for (unsigned i = 0; i < 4; i++) {
		struct sim_port *port = sim_host(sim, 64 + 4 * i)->peer;

		sim_power(port->node->ports[port->node->spec.port_count - i].peer->node, false);
		sim_run(sim, 3);
		sim_power(port->node, false);
	}
	assert_repaired_within(3000);
	ck_assert_uint_le(status->repairs - repairs, 4);
}

START_TEST(a_thousand_booting_hosts_are_a_few_rounds)
{
	sim = sim_from_shape("ft3:16", 1);
	for (unsigned i = 24; i < 1024; i++)
		sim_power(sim_host(sim, i)->node, false);
	bring_up_from(sim_host(sim, 0), "");

	const struct sweeper_status *status = sweeper_status(master->manager->sweeper);
	uint64_t sweeps = status->sweeps;

	for (unsigned i = 24; i < 1024; i++) {
		sim_power(sim_host(sim, i)->node, true);
		sim_run(sim, 1);
	}
	assert_repaired_within(2000);
	ck_assert_uint_le(status->sweeps - sweeps, 20);
}

static void bounce(struct sim_port *port, unsigned times)
{
	for (; times; times--) {
		sim_unplug(port);
		sim_run(sim, 300);
		sim_replug(port);
		sim_run(sim, 300);
	}
}

static uint64_t wait_until_used(const struct sim_port *port)
{
	uint64_t began_us = sim_now_us(sim);

	ck_assert(sim_wait(sim, 1000000, is_used(port)));
	sim_assert_settles(sim);
	return sim_now_us(sim) - began_us;
}

START_TEST(a_flapping_cable_is_damped_for_longer_each_time)
{
	bring_up("ft2:4,2,2");
	g_autoptr(GBytes) before = snapshot();
	struct sim_port *port = trunk("s2", 0);

	bounce(port, 3);
	assert_said("link_damped", "s2 port");
	assert_said("link_down", "3rd time");
	uint64_t first_us = wait_until_used(port);

	bounce(port, 1);
	sim->counts = (struct sim_counts){ 0 };
	bounce(port, 2);
	ck_assert_uint_eq(sim->counts.sets_of[ATTR_LFT], 0);
	ck_assert_uint_gt(wait_until_used(port), 2 * first_us);
	assert_as_before(before);
}

START_TEST(a_cable_that_bounces_fast_is_routed_around_once)
{
	bring_up("ft2:4,4,4");
	struct sim_port *port = trunk("s2", 0);

	sim_unplug(port);
	sim_run(sim, 100);
	ck_assert_uint_gt(sim_events(master, "link_down"), 0);
	sim->counts = (struct sim_counts){ 0 };
	for (int i = 0; i < 10; i++) {
		sim_replug(port);
		sim_run(sim, 100);
		sim_unplug(port);
		sim_run(sim, 100);
	}
	ck_assert_uint_eq(sim->counts.sets_of[ATTR_LFT], 0);
	ck_assert_uint_eq(sim_events(master, "link_damped"), 1);
}

START_TEST(damping_never_cuts_off_a_host)
{
	bring_up("ft2:2,2,2");
	struct sim_port *flaky = trunk("s1", 0), *sound = trunk("s1", 1);

	bounce(flaky, 5);
	ck_assert(!is_used(flaky));
	sim_unplug(sound);
	assert_repaired_within(1000);
	bounce(flaky, 2);
	bounce(sim_host(sim, 3), 10);
	assert_repaired_within(500);
}

START_TEST(a_link_that_trains_low_is_reported_once)
{
	bring_up("ft2:2,2,2");
	sim_degrade(trunk("s1", 0), (struct link_mode){ 1, SPEED_EDR });
	assert_repaired_within(60000);
	ck_assert_uint_eq(sim_events(master, "link_degraded"), 1);
	assert_said("link_degraded", "1x EDR");
	assert_said("link_degraded", "4x HDR");
}

static void gather(void *log, const struct event *event)
{
	g_string_append_printf(log, "%s\n", event->text);
}

START_TEST(a_switch_that_falls_silent_is_named_and_routed_round)
{
	bring_up("ft2:3,2,2");
	g_autoptr(GString) log = g_string_new(NULL);

	events_listen(master->events, gather, log);
	sim_node(sim, "s3")->silent = true;
	sim_run(sim, 60000);
	events_unlisten(master->events, gather, log);
	ck_assert(!says_up());
	ck_assert_msg(strstr(log->str, "s3 does not answer"), "%s", log->str);
	sim_power(sim_node(sim, "s3"), false);
	ck_assert_ptr_null(sim_flaw(sim));
}

void add_repair_scenarios(TCase *tests)
{
	tcase_add_test(tests, a_cable_is_repaired_locally_and_its_routes_return);
	tcase_add_test(tests, a_host_leaves_and_returns_without_a_table_write);
	tcase_add_test(tests, hosts_that_swap_places_keep_their_lids);
	tcase_add_loop_test(tests, a_switch_leaves_and_returns_blank, 0, G_N_ELEMENTS(switches));
	tcase_add_loop_test(tests, a_switch_reboots_between_two_looks, 0, G_N_ELEMENTS(switches));
	tcase_add_test(tests, a_switch_moves_with_its_hosts);
	tcase_add_test(tests, a_fabric_splits_and_rejoins);
	tcase_add_test(tests, the_managers_own_link_drops_while_the_fabric_changes);
	tcase_add_loop_test(tests, the_way_to_the_other_nodes_is_cut, 0, G_N_ELEMENTS(uplinks));
	tcase_add_test(tests, a_spine_reboots_at_any_point_of_bring_up);
	tcase_add_test(tests, a_rack_losing_power_is_a_few_repairs);
	tcase_add_test(tests, a_thousand_booting_hosts_are_a_few_rounds);
	tcase_add_test(tests, a_flapping_cable_is_damped_for_longer_each_time);
	tcase_add_test(tests, a_cable_that_bounces_fast_is_routed_around_once);
	tcase_add_test(tests, damping_never_cuts_off_a_host);
	tcase_add_test(tests, a_link_that_trains_low_is_reported_once);
	tcase_add_test(tests, a_switch_that_falls_silent_is_named_and_routed_round);
}
