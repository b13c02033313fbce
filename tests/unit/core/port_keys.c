/* An M_Key for each port: bringing up, restarts, takeovers and changes of the secret. */
#include "ib/sa.h"
#include "key_watch.h"

/* A Set from a host, which is answered only if the key is right. */
static bool can_write(struct sim_port *from, struct sim_port *to, uint64_t key)
{
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_SMP_LID, METHOD_SET, ATTR_PKEY_TABLE, 0);
	wire_set(mad, SMP_M_KEY, key);
	memcpy(mad + SMP_DATA, sim_block(to, ATTR_PKEY_TABLE, 0), SMP_DATA_SIZE);

	g_autoptr(GBytes) reply = sim_call(from, to->lid, mad);

	return reply;
}

START_TEST(a_hosts_key_opens_no_other_port)
{
	build(1);
	start(KEYS(FIRST));
	assert_keyed_by(FIRST);
	ck_assert_uint_eq(sim->wrong_m_keys, 0);

	struct sim_port *host = sim_host(sim, 1), *leaf = sim_port(sim, "s0", 0);

	ck_assert(g_hash_table_contains(g_hash_table_lookup(seen_by, host),
					&(uint64_t){ key_of(host) }));
	ck_assert(!can_write(host, leaf, key_of(host)) && !can_write(host, leaf, 0));
	for_each_sim_port (port)
		sim_trap(port, TRAP_LOCAL_CHANGE);
	sim_run(sim, 1000);
	for_each_sim_port (port)
		ck_assert_uint_eq(sim_unrepressed(port), 0);
	ck_assert_uint_eq(sim->wrong_m_keys, 2);
	sim->tap = NULL;
	ck_assert(can_write(host, leaf, key_of(leaf)));
	finish();
}

/* From Python's hmac. Another derivation would lock an upgraded manager out of its fabric. */
START_TEST(the_derivation_stays_as_it_is)
{
	sim = sim_new(1);

	struct sim_node *leaf = sim_add(sim, "leaf", .type = NODE_SWITCH, .guid = 0x100);
	struct sim_port *host = &sim_add(sim, "host", .guid = 0x200)->ports[1];

	sim_plug(host, &leaf->ports[7]);
	start(KEYS("0x000102030405060708090A0B0C0D0E0F"));
	ck_assert_uint_eq(key_of(leaf->ports), 0x3442c5419dc5d4c7);
	ck_assert_uint_eq(key_of(host), 0x8153df7cca27b8eb);
	sim_free(sim);
}

START_TEST(a_restart_finds_the_keys_with_or_without_a_store)
{
	build(2);

	struct sim_manager *master = start(KEYS(FIRST));

	sim->counts = (struct sim_counts){ 0 };
	if (_i) {
		sim_kill(master);
		sim_start(sim_host(sim, 0), KEYS(FIRST));
	} else {
		sim_restart(master);
	}
	assert_keyed_by(FIRST);
	ck_assert_uint_eq(sim->wrong_m_keys, 0);
	ck_assert(_i || !sim->counts.sets_of[SIM_KIND(ATTR_PORT_INFO)]);
	finish();
}

static uint64_t gets_of_a_restart(const char *yaml)
{
	build(2);

	struct sim_manager *master = start(yaml);

	sim->counts = (struct sim_counts){ 0 };
	sim_restart(master);
	sim_run(sim, 900);

	uint64_t gets = sim->counts.gets;

	finish();
	return gets;
}

START_TEST(a_restart_costs_one_more_get_for_each_sim_port)
{
	enum { END_PORTS = 11, FOR_OUR_OWN = 3 };
	uint64_t usual = gets_of_a_restart(""), keyed = gets_of_a_restart(KEYS(FIRST));

	ck_assert_uint_ge(keyed, usual + END_PORTS);
	ck_assert_uint_le(keyed, usual + END_PORTS + FOR_OUR_OWN);
}

START_TEST(the_keys_are_turned_on_and_off_on_a_running_fabric)
{
	const char *before = _i ? SHARED : "sm_key: 0x77";

	build(3);

	struct sim_manager *master = start(before), *standby = add_standby(before);
	struct sim_port *away = sim_host(sim, 3);

	sim->counts.link_resets = 0;
	sim_unplug(away);
	sim_reconfigure(standby, KEYS(FIRST));
	sim_reconfigure(master, KEYS(FIRST));
	assert_keyed_by(FIRST);
	sim_replug(away);
	assert_keyed_by(FIRST);

	sim_unplug(away);
	sim_reconfigure(standby, before);
	sim_reconfigure(master, before);
	sim_assert_settles(sim);
	sim_replug(away);
	sim_assert_settles(sim);
	for_each_sim_port (port)
		ck_assert_uint_eq(key_of(port), _i ? SHARED_KEY : 0);
	ck_assert_uint_eq(sim->counts.link_resets, 0);
	ck_assert_uint_eq(sim_events(standby, "became_master"), 0);
	finish();
}

START_TEST(a_standby_finishes_a_change_of_the_secret)
{
	build(4);

	struct sim_manager *master = start(KEYS(FIRST)), *standby = add_standby(KEYS(FIRST));
	struct sim_port *away = sim_host(sim, 3), *leaf = sim_port(sim, "s1", 0);

	sim_unplug(away);
	sim_reconfigure(standby, KEYS(SECOND));
	sim_assert_settles(sim);
	sim_reconfigure(master, KEYS(SECOND));
	ck_assert(sim_wait(sim, 1000, key_of(leaf) == expected_key(SECOND, leaf)));
	ck_assert(key_of(sim_host(sim, 4)) == expected_key(FIRST, sim_host(sim, 4)));
	sim_kill(master);
	assert_keyed_by(SECOND);
	sim_reconfigure(standby, KEYS(THIRD));
	assert_keyed_by(THIRD);
	sim_replug(away);
	assert_keyed_by(THIRD);
	ck_assert_uint_eq(sim_events(standby, "timeout"), 0);
	finish();
}

START_TEST(a_manager_without_a_store_needs_the_old_secret_listed)
{
	build(5);
	sim_kill(start(KEYS(FIRST)));

	struct sim_manager *master = sim_start(sim_host(sim, 0), KEYS(SECOND));

	sim_run(sim, 30000);
	assert_contains(sim_last_event(master, "m_key_unknown"), "m_key_secrets");
	sim_reconfigure(master, KEYS(SECOND "," FIRST));
	assert_keyed_by(SECOND);
	finish();
}

START_TEST(a_takeover_sends_no_wrong_key)
{
	build(6);

	struct sim_manager *master = start(KEYS(FIRST)), *standby = add_standby(KEYS(FIRST));

	if (_i)
		sim_stop(master);
	else
		sim_kill(master);
	assert_keyed_by(FIRST);
	assert_contains(sim_last_event(standby, "became_master"), _i ? "handed over" : "no host");
	ck_assert_uint_eq(sim->wrong_m_keys, 0);
	finish();
}

START_TEST(a_standby_without_the_secret_is_not_handed_the_subnet)
{
	build(7);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_manager *standby = add_standby("sm_key: 0x77\npriority: 9");
	g_autoptr(GError) error = NULL;

	sim_run(sim, 60000);
	ck_assert_ptr_eq(sim_master(sim), master);
	ck_assert(!ha_handover(master->manager->ha, standby->port->guid, NULL, NULL, &error));
	assert_contains(error->message, "m_key_secrets");
	if (_i) { /* it takes over all the same, and changes nothing */
		sim_kill(master);
		sim_run(sim, 60000);
		for_each_sim_port (port)
			ck_assert(key_of(port) == expected_key(FIRST, port));
	}
	sim_reconfigure(standby, KEYS(FIRST) "priority: 9");
	ck_assert(sim_wait(sim, 60000, sim_master(sim) == standby));
	assert_keyed_by(FIRST);
	finish();
}

START_TEST(a_tenants_manager_learns_no_key)
{
	build(13);

	struct sim_manager *master = start(KEYS(FIRST));
	struct sim_port *host = sim_host(sim, 2);
	struct transport *tenant = sim_open(host, true);
	uint8_t mad[MAD_SIZE];

	sim_run(sim, 5000);
	sim_close(tenant);
	mad_begin(mad, CLASS_SMP_LID, METHOD_GET, ATTR_SM_INFO, 0);
	wire_set(mad, SMP_M_KEY, key_of(host));

	g_autoptr(GBytes) reply = sim_call(host, master->port->lid, mad);
	const uint8_t *info = (const uint8_t *)g_bytes_get_data(reply, NULL) + SMP_DATA;

	ck_assert(wire_get(info, SMI_GUID) == master->port->guid && !wire_get(info, SMI_KEY));
	for_each_sim_port (port) {
		uint8_t record[SA_DATA_SIZE] = { 0 };

		wire_set(record, WIRE_BYTES(0, 2), port->lid);
		record[2] = port->number;
		sim_sa_mad(mad, METHOD_GET, SA_PORT_INFO_RECORD, 3, record, sizeof(record));
		wire_set(mad, SA_KEY, 1);

		g_autoptr(GBytes) answer = sim_call(host, 0, mad);

		ck_assert_uint_eq(wire_get(g_bytes_get_data(answer, NULL), MAD_STATUS), 0);
	}
	finish();
}

START_TEST(a_lease_that_ran_out_is_reported)
{
	build(14);

	struct sim_manager *master = start(KEYS(FIRST) "m_key_lease: 4s");

	sim->conditions.traps_lost = true;
	for (int i = 0; i < 10; i++)
		ck_assert(!can_write(sim_host(sim, 1), sim_host(sim, 3), 0xbad));
	ck_assert_uint_eq(wire_get(sim_host(sim, 3)->info, PI_M_KEY_PROTECTION), 1);
	ck_assert_uint_eq(sim_events(master, "m_key_exposed"), 0);
	sim_kill(master);
	ck_assert(!can_write(sim_host(sim, 1), sim_host(sim, 3), 0xbad));
	sim_run(sim, 5000);
	sim_restart(master);
	assert_keyed_by(FIRST);
	assert_contains(sim_last_event(master, "m_key_exposed"), "h3");
	finish();
}

START_TEST(no_key_leaks_through_random_faults)
{
	static const char *const secrets[] = { FIRST, SECOND, THIRD };
	static const char *const yamls[] = { KEYS(FIRST), KEYS(SECOND), KEYS(THIRD) };
	unsigned secret = 0;

	build(_i);

	struct sim_manager *managers[] = { start(yamls[0]),
					   sim_start_with_state(sim_host(sim, 5), yamls[0]) };

	sim_run(sim, 5000);
	sim->conditions.loss_percent = sim_random(sim, 2) * 3;
	for (int step = 0; step < 12; step++) {
		struct sim_port *host = sim_host(sim, 1 + sim_random(sim, 4));
		struct sim_node *sw = sim->switches->pdata[sim_random(sim, sim->switches->len)];

		switch (sim_random(sim, 5)) {
		case 0:
			secret = sim_random(sim, G_N_ELEMENTS(secrets));
			sim_reconfigure(managers[1], yamls[secret]);
			sim_reconfigure(managers[0], yamls[secret]);
			sim_run(sim, 20); /* for both stores */
			break;
		case 1:
			sim_restart(managers[sim_random(sim, 2)]);
			break;
		case 2:
			host->peer ? sim_unplug(host) : sim_replug(host);
			break;
		case 3:
			sim_reboot(host->node);
			break;
		default:
			sim_reboot(sw);
		}
		sim_run_us(sim, sim_random(sim, 1U << sim_random(sim, 23)));
	}
	sim->conditions.loss_percent = 0;
	for (guint i = 0; i < sim->hosts->len; i++)
		if (!sim_host(sim, i)->peer)
			sim_replug(sim_host(sim, i));
	assert_keyed_by(secrets[secret]);
	finish();
}

void add_port_key_tests(TCase *tests)
{
	int first = 1, last = 12;

	sim_seeds(&first, &last);
	tcase_add_test(tests, a_hosts_key_opens_no_other_port);
	tcase_add_test(tests, the_derivation_stays_as_it_is);
	tcase_add_loop_test(tests, a_restart_finds_the_keys_with_or_without_a_store, 0, 2);
	tcase_add_loop_test(tests, the_keys_are_turned_on_and_off_on_a_running_fabric, 0, 2);
	tcase_add_test(tests, a_standby_finishes_a_change_of_the_secret);
	tcase_add_test(tests, a_manager_without_a_store_needs_the_old_secret_listed);
	tcase_add_loop_test(tests, a_takeover_sends_no_wrong_key, 0, 2);
	tcase_add_loop_test(tests, a_standby_without_the_secret_is_not_handed_the_subnet, 0, 2);
	tcase_add_test(tests, a_restart_costs_one_more_get_for_each_sim_port);
	tcase_add_test(tests, a_tenants_manager_learns_no_key);
	tcase_add_test(tests, a_lease_that_ran_out_is_reported);
	tcase_add_loop_test(tests, no_key_leaks_through_random_faults, first, last + 1);
}
