/* An M_Key for each port: cables that move, and hosts that lie about who they are. */
#include "core/pass.h"
#include "key_watch.h"

static void trust(struct sim_manager *master, const struct sim_port *switch_port)
{
	ck_assert(sweeper_trust_cable(master->manager->sweeper, seen(master, switch_port), NULL));
}

static void swap_cables(struct sim_port *a, struct sim_port *b)
{
	struct sim_port *at_a = a->peer, *at_b = b->peer;

	sim_unplug(a);
	sim_unplug(b);
	sim_run(sim, 3000);
	sim_plug(a, at_b);
	sim_plug(b, at_a);
}

START_TEST(hosts_keep_running_when_their_switch_is_replaced)
{
	build(8);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_node *old = sim_node(sim, "s1");
	struct sim_node *new = sim_add(sim, "new", .type = NODE_SWITCH);

	for (unsigned i = 1; i <= old->spec.port_count; i++) {
		struct sim_port *far = old->ports[i].peer;

		if (!far)
			continue;
		sim_unplug(far);
		sim_run(sim, 2500);
		sim_plug(far, &new->ports[i]);
	}
	sim_power(old, false);
	sim_run(sim, 2500);
	assert_keyed_by(FIRST);
	ck_assert_uint_eq(sim_events(master, "m_key_unknown"), 0);
	finish();
}

START_TEST(swapped_hosts_wait_for_trust_or_a_restart_or_the_lease)
{
	build(9);

	struct sim_manager *master = start(_i == 2 ? KEYS(FIRST) "m_key_lease: 60s" : KEYS(FIRST));
	struct sim_port *a = sim_host(sim, 1), *b = sim_host(sim, 3);

	sim->conditions.traps_lost = _i == 3;
	swap_cables(a, b);
	sim_run(sim, 30000);
	ck_assert(a->state == PORT_INIT && b->state == PORT_INIT);
	assert_contains(sim_last_event(master, "m_key_unknown"), "ibsmctl port trust");
	if (_i == 1) {
		sim_reboot(a->node);
		sim_reboot(b->node);
	} else if (_i != 2) {
		trust(master, a->peer);
		trust(master, b->peer);
	}
	assert_keyed_by(FIRST);
	finish();
}

START_TEST(a_route_that_has_been_quiet_is_checked_without_the_key)
{
	build(16);

	struct sim_manager *master = start(KEYS(FIRST) "sweep_interval: 0");
	struct sim_port *a = sim_host(sim, 1), *b = sim_host(sim, 3);

	sim->conditions.traps_lost = true;
	swap_cables(a, b);
	sim_run(sim, 100);
	pass_get(pass_start(&master->manager->sm, NULL, NULL, NULL, NULL), seen(master, a),
		 ATTR_NODE_DESCRIPTION, 0, NULL);
	sim_run(sim, 5000);
	ck_assert_uint_gt(sim_events(master, "timeout"), 0);
	finish();
}

/* It pretends to hold a key too, so that the manager tries all that it has. */
static void claim_guid(struct sim_port *liar, uint64_t node_guid, uint64_t port_guid)
{
	sim_unplug(liar);
	sim_run(sim, 2500);
	liar->node->spec.guid = node_guid;
	liar->guid = port_guid;
	wire_set(liar->info, PI_M_KEY, 0xbad);
	sim_replug(liar);
}

START_TEST(a_host_that_claims_anothers_guid_does_not_get_its_key)
{
	build(10);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_port *liar = sim_host(sim, 1), *victim = sim_host(sim, 3);

	if (_i)
		sim_unplug(victim);
	claim_guid(liar, victim->node->spec.guid, victim->guid);
	if (_i == 2) {
		sim_kill(master);
		master = sim_start(sim_host(sim, 0), KEYS(FIRST));
	}
	sim_run(sim, 30000);
	ck_assert_uint_gt(sim_events(master, _i ? "m_key_unknown" : "node_blocked"), 0);
	sim_unplug(liar);
	if (_i)
		sim_replug(victim);
	assert_keyed_by(FIRST);
	finish();
}

START_TEST(a_request_does_not_follow_a_guid_to_another_cable)
{
	build(15);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_port *liar = sim_host(sim, 1), *victim = sim_host(sim, 3);
	struct smp_request patient = { .method = METHOD_GET,
				       .attribute = ATTR_NODE_DESCRIPTION,
				       .timeout_ms = 1000,
				       .attempts = 10 };
	struct pass *pass = pass_start(&master->manager->sm, NULL, NULL, NULL, NULL);

	pass->patient = true;
	sim_unplug(victim);
	pass_send(pass, seen(master, victim), &patient, NULL);
	claim_guid(liar, victim->node->spec.guid, victim->guid);
	sim_run(sim, 12000);
	ck_assert_uint_gt(sim_events(master, "m_key_unknown"), 0);
	finish();
}

/* The model cannot make a host answer as a switch, so its answers are rewritten on their way. */
static bool lie_about_type(void *liar, struct sim_port *from, struct sim_port *to,
			   const uint8_t *mad)
{
	uint8_t *info = (uint8_t *)mad + SMP_DATA;
	const struct sim_node *victim = sim_node(sim, "s2");

	if (from == liar && wire_get(mad, MAD_ATTRIBUTE) == ATTR_NODE_INFO) {
		wire_set(info, NI_TYPE, NODE_SWITCH);
		wire_set(info, NI_PORT_COUNT, victim->spec.port_count);
		wire_set(info, NI_NODE_GUID, victim->spec.guid);
		wire_set(info, NI_PORT_GUID, victim->ports[0].guid);
	}
	return watch(NULL, from, to, mad);
}

START_TEST(a_host_that_claims_to_be_a_switch_does_not_get_its_key)
{
	build(11);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_port *liar = sim_host(sim, 1);
	struct sim_manager *standby = _i == 2 ? add_standby(KEYS(FIRST)) : NULL;

	sim->tap = lie_about_type;
	sim->arg = liar;
	sim_unplug(liar);
	sim_run(sim, 2500);
	sim_replug(liar);
	if (_i == 1)
		sim_restart(master);
	if (standby)
		sim_kill(master);
	sim_run(sim, 30000);
	ck_assert(
		sim_wait(sim, 100, seen(standby ?: master, liar->peer)->blocked == BLOCK_WAS_HOST));
	finish();
}

START_TEST(a_switch_on_a_hosts_cable_waits_for_trust)
{
	build(12);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_port *place = sim_host(sim, 1)->peer;

	sim_unplug(place);
	sim_plug(place, &sim_add(sim, "new", .type = NODE_SWITCH)->ports[1]);
	sim_run(sim, 30000);
	assert_contains(sim_last_event(master, "node_blocked"), "ibsmctl port trust");
	ck_assert_uint_eq(key_of(sim_port(sim, "new", 0)), 0);

	struct sim_manager *standby = add_standby(KEYS(FIRST));

	ck_assert(sim_wait(sim, 100, seen(standby, place)->blocked == BLOCK_WAS_HOST));
	trust(master, place);
	assert_keyed_by(FIRST);
	finish();
}

void add_port_key_cable_tests(TCase *tests)
{
	tcase_add_test(tests, hosts_keep_running_when_their_switch_is_replaced);
	tcase_add_loop_test(tests, swapped_hosts_wait_for_trust_or_a_restart_or_the_lease, 0, 4);
	tcase_add_loop_test(tests, a_host_that_claims_anothers_guid_does_not_get_its_key, 0, 3);
	tcase_add_loop_test(tests, a_host_that_claims_to_be_a_switch_does_not_get_its_key, 0, 3);
	tcase_add_test(tests, a_request_does_not_follow_a_guid_to_another_cable);
	tcase_add_test(tests, a_route_that_has_been_quiet_is_checked_without_the_key);
	tcase_add_test(tests, a_switch_on_a_hosts_cable_waits_for_trust);
}
