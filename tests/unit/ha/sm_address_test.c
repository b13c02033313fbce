/* How hosts that are not asked to register learn a new master's address. */
#include "cluster.h"

enum { SPARE_KEY = 0x7ffe, WATCHED_HOST = 10 };

static unsigned key_at(struct sim_port *port, unsigned slot)
{
	return wire_get(sim_block(port, ATTR_PKEY_TABLE, slot / PKEY_BLOCK_SIZE),
			WIRE_BYTES(slot % PKEY_BLOCK_SIZE * 2, 2));
}

static unsigned last_key(struct sim_port *port)
{
	return key_at(port, port->node->spec.partition_cap - 1U);
}

static void assert_no_spare_keys(struct sim *sim)
{
	for (unsigned host = 0; host < HOSTS; host++)
		for (unsigned slot = 1; slot < sim_host(sim, host)->node->spec.partition_cap;
		     slot++)
			ck_assert_uint_eq(key_at(sim_host(sim, host), slot), 0);
}

/* Returns the master, of two managers with the same settings. */
static struct sim_manager *start_two(struct cluster *cluster, const char *yaml)
{
	struct sim_manager *master = add_manager(cluster, 0, yaml);

	add_manager(cluster, 1, yaml);
	join_all(cluster, 0);
	sim_run(cluster->sim, 3000);
	return master;
}

START_TEST(hosts_find_the_new_master_whatever_their_adapters_count_as_a_change)
{
	with_cluster(cluster, 1);

	cluster->sim->conditions.pkey_events = _i;
	sim_kill(start_two(cluster, ""));
	assert_recovers(cluster);
	assert_undisturbed(cluster);
	assert_no_spare_keys(cluster->sim);
}
END_TEST

START_TEST(the_spare_key_is_of_no_partition)
{
	with_cluster(cluster, 1);
	struct sim_port *host = sim_host(cluster->sim, WATCHED_HOST);

	sim_kill(start_two(cluster,
			   "partitions: [{name: Default, ipoib: true, members: {all: full}},"
			   "{name: a, pkey: 0x7ffe, members: {switches: full}},"
			   "{name: b, pkey: 0x7ffd, members: {switches: full}}]"));
	ck_assert(sim_wait(cluster->sim, 1000, last_key(host)));
	ck_assert_uint_eq(last_key(host), 0x7ffc);
}
END_TEST

START_TEST(a_spare_key_is_removed_by_whoever_follows_a_master_that_dies_over_it)
{
	with_cluster(cluster, 1);
	struct sim_port *host = sim_host(cluster->sim, WATCHED_HOST);
	struct sim_manager *first = start_two(cluster, "priority: 5");
	bool restarts = _i;

	if (!restarts)
		add_manager(cluster, 2, "priority: 1");
	sim_run(cluster->sim, 3000);
	sim_kill(first);
	ck_assert(sim_wait(cluster->sim, 1000, last_key(host) == SPARE_KEY));
	(restarts ? sim_restart : sim_kill)(sim_master(cluster->sim));
	assert_recovers(cluster);
	assert_no_spare_keys(cluster->sim);
}
END_TEST

START_TEST(a_spare_key_whose_removal_fails_is_removed_later)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "");
	struct sim_port *host = sim_host(cluster->sim, WATCHED_HOST);

	sim_reconfigure(master, "sm_sl: 1");
	ck_assert(sim_wait(cluster->sim, 1000, last_key(host) == SPARE_KEY));
	host->node->refuses_sets_of = ATTR_PKEY_TABLE;
	sim_run(cluster->sim, 50);
	ck_assert_uint_eq(last_key(host), SPARE_KEY);
	host->node->refuses_sets_of = 0;
	assert_recovers(cluster);
	assert_no_spare_keys(cluster->sim);
}
END_TEST

/* The policy fills two slots, of two or of three. */
START_TEST(only_a_port_with_no_free_slot_is_asked_to_register)
{
	with_cluster(cluster, 1);
	struct sim_port *host = sim_host(cluster->sim, WATCHED_HOST);
	bool full = _i;

	host->node->spec.partition_cap = full ? 2 : 3;
	sim_kill(start_two(cluster,
			   "partitions: [{name: Default, ipoib: true, members: {all: full}},"
			   "{name: a, pkey: 1, members: {all: full}}]"));
	assert_recovers(cluster);
	ck_assert_uint_eq(cluster->sim->counts.reregisters, full);
	ck_assert_uint_eq(key_at(host, 1), 0x8001);
}
END_TEST

void add_sm_address_tests(TCase *tests)
{
	tcase_add_loop_test(tests,
			    hosts_find_the_new_master_whatever_their_adapters_count_as_a_change, 0,
			    PKEY_EVENT_KINDS);
	tcase_add_test(tests, the_spare_key_is_of_no_partition);
	tcase_add_loop_test(
		tests, a_spare_key_is_removed_by_whoever_follows_a_master_that_dies_over_it, 0, 2);
	tcase_add_test(tests, a_spare_key_whose_removal_fails_is_removed_later);
	tcase_add_loop_test(tests, only_a_port_with_no_free_slot_is_asked_to_register, 0, 2);
}
