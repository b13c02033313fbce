/* M_Keys change without locking the manager out, and no protection lapses by accident. */
#include "core_test.h"

static uint64_t field(const struct sim_port *port, wire_field which)
{
	uint8_t info[PORT_INFO_SIZE];

	sim_port_info(port, info);
	return wire_get(info, which);
}

START_TEST(a_host_that_missed_two_changes_gets_the_new_key)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 1);
	g_autofree char *first = g_strdup_printf("m_key: 0x11\nm_key_protection: %d", _i);
	struct sim_manager *master = sim_start_with_state(sim_host(sim, 0), first);

	sim_assert_settles(sim);
	sim_unplug(sim_host(sim, 3));
	sim_reconfigure(master, "m_key: 0x22\nm_key_protection: 2");
	sim_run(sim, 1000);
	ck_assert_uint_eq(field(sim_port(sim, "s1", 0), PI_M_KEY), 0x22);

	sim_reconfigure(master, "m_key: 0x33\nm_key_protection: 2");
	sim_run_us(sim, 100); /* it dies with the change under way */
	sim_restart(master);
	sim_replug(sim_host(sim, 3));
	sim_assert_settles(sim);
	for (unsigned i = 0; i < sim->hosts->len; i++)
		ck_assert_uint_eq(field(sim_host(sim, i), PI_M_KEY), 0x33);
	sim_free(sim);
}

START_TEST(an_old_key_is_kept_while_an_absent_host_holds_it)
{
	struct sim *sim = sim_from_shape("star:3", 4);
	struct sim_manager *master = bring_up(sim, "m_key: 1\nm_key_protection: 2");

	sim_unplug(sim_host(sim, 2));
	for (int key = 2; key <= 20; key++) {
		g_autofree char *yaml = g_strdup_printf("m_key: %d\nm_key_protection: 2", key);

		sim_reconfigure(master, yaml);
		sim_assert_settles(sim);
	}
	ck_assert_uint_eq(master->manager->sm.m_keys->len, 8);
	sim_replug(sim_host(sim, 2));
	sim_assert_settles(sim);
	ck_assert_uint_eq(field(sim_host(sim, 2), PI_M_KEY), 20);
	sim_free(sim);
}

START_TEST(a_manager_without_the_key_to_its_own_port_says_so)
{
	struct sim *sim = sim_from_shape("star:3", 5);

	sim_kill(bring_up(sim, "m_key: 0x11\nm_key_protection: 2\nm_key_lease: 0"));

	struct sim_manager *keyless = sim_start(sim_host(sim, 0), "");

	sim_run(sim, 10000);
	assert_contains(status_of(keyless)->missing, "if it has an M_Key, configure it");
	sim_reconfigure(keyless, "m_key: 0x11\nm_key_protection: 2");
	sim_assert_settles(sim);
	sim_free(sim);
}

START_TEST(a_wrong_key_does_not_run_the_lease_out)
{
	struct sim *sim = sim_from_shape("star:3", 2);
	struct sim_port *victim = sim_host(sim, 2);
	uint8_t mad[MAD_SIZE] = { 1, CLASS_SMP_LID, 1, METHOD_GET };

	bring_up(sim, "m_key: 0x11\nm_key_protection: 2\nm_key_lease: 4s");
	sim->conditions.traps_lost = _i;
	wire_set(mad, MAD_ATTRIBUTE, ATTR_PORT_INFO);
	wire_set(mad, SMP_M_KEY, 0xbad);
	for (int attempt = 0; attempt < 20; attempt++)
		ck_assert_ptr_null(sim_call(sim_host(sim, 1), victim->lid, mad));
	ck_assert_uint_eq(field(victim, PI_M_KEY_VIOLATIONS) > 0, true);
	ck_assert_uint_eq(field(victim, PI_M_KEY_PROTECTION), 2);
	sim_free(sim);
}

START_TEST(a_restart_without_files_keeps_the_partitions)
{
	struct sim *sim = sim_from_shape("star:3", 3);
	struct sim_manager *master = sim_start_with_state(
		sim_host(sim, 0),
		"partitions: [{name: default, pkey: 0x7fff, members: {all: limited}}]");

	sim_assert_settles(sim);
	sim_kill(master);
	sim_reconfigure(master, "");
	sim_restart(master);
	sim_assert_settles(sim);
	assert_contains(sim_last_event(master, "config_warning"), "stay in force");
	ck_assert_uint_eq(
		wire_get(sim_block(sim_host(sim, 1), ATTR_PKEY_TABLE, 0), WIRE_BYTES(0, 2)),
		PKEY_DEFAULT);
	sim_free(sim);
}

void add_key_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_host_that_missed_two_changes_gets_the_new_key, 0, 4);
	tcase_add_test(tests, an_old_key_is_kept_while_an_absent_host_holds_it);
	tcase_add_test(tests, a_manager_without_the_key_to_its_own_port_says_so);
	tcase_add_test(tests, a_restart_without_files_keeps_the_partitions);
	tcase_add_loop_test(tests, a_wrong_key_does_not_run_the_lease_out, 0, 2);
}
