/* How the policy is recorded: what a change costs, and what version 0.2.0 finds. */
#include "cluster.h"
#include "config/codec.h"
#include "core/policy_record.h"
#include "ha/sminfo.h"
#include "ledger/feed.h"
#include "policy/access.h"

enum { TENANTS = 100, MEMBERS = 50, FIRST_PKEY = 0x100, SM_INFO_FLAGS = SMP_DATA + 31 };

/* Some 53 kB when encoded. The first partition also has `newcomer`. */
static char *many_tenants(unsigned count, unsigned newcomer)
{
	GString *yaml = g_string_new("partitions:\n");

	for (unsigned i = 0; i < count; i++) {
		g_string_append_printf(yaml, "- {name: t%u, pkey: %u, members: {0x%x: full", i,
				       FIRST_PKEY + TENANTS - i, i ? 1 : newcomer);
		for (unsigned member = 1; member < MEMBERS; member++)
			g_string_append_printf(yaml, ", 0xabc%04x: full", i * MEMBERS + member);
		g_string_append(yaml, "}}\n");
	}
	return g_string_free(yaml, false);
}

static struct sim_manager *add_large_master(struct cluster *cluster)
{
	g_autofree char *yaml = many_tenants(TENANTS, 1);

	return add_manager(cluster, 0, yaml);
}

static void assert_recorded(const struct sim_manager *manager, const struct policy *expected)
{
	const struct policy *recorded = sm_recorded_policy(&manager->manager->sm);

	ck_assert(recorded && policy_equal(recorded, expected));
	policy_unref(recorded);
}

/* All that 0.2.0 reads. */
static const struct policy *whole_record(const struct sim_manager *manager)
{
	size_t size;
	const void *record = ledger_get(manager->manager->sm.ledger, LEDGER_POLICY, "", 1, &size);
	g_autoptr(GBytes) bytes = g_bytes_new(record, size);

	return policy_decode(bytes);
}

static void ignore(void *unused)
{
}

/* The bytes that each follower of the ledger is sent for it. */
static size_t cost_of_policy(struct sm *sm, const struct policy *policy)
{
	struct feed *feed = feed_new(sm->ledger, 0, ignore, NULL);

	sm_set_policy(sm, policy);

	g_autoptr(GBytes) batch = feed_take(feed);

	feed_free(feed);
	return g_bytes_get_size(batch);
}

/* Another member, and one partition fewer. */
START_TEST(a_change_costs_what_it_touches)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_large_master(cluster);
	struct sim_manager *standby = add_manager(cluster, 1, "");
	g_autofree char *yaml = many_tenants(TENANTS - _i, _i ? 1 : 2);
	const struct config *next = config_from_yaml(yaml, NULL);

	ck_assert_uint_lt(cost_of_policy(&master->manager->sm, next->policy), 600);
	sim_run(cluster->sim, 1000);
	ck_assert_uint_eq(ledger_count(standby->manager->sm.ledger, LEDGER_PARTITION),
			  TENANTS - _i + 1);
	sim_kill(master);
	assert_recovers(cluster);
	ck_assert(policy_equal(standby->manager->sm.policy, next->policy));
	config_unref(next);
}
END_TEST

START_TEST(a_large_policy_outlasts_a_restart_and_equal_files_do_not_differ)
{
	with_cluster(cluster, 1);
	g_autofree char *yaml = many_tenants(TENANTS, 1);
	struct sim_manager *master = add_manager(cluster, 0, yaml);
	struct sim_manager *standby = add_manager(cluster, 1, yaml);

	ck_assert_uint_eq(sim_events(standby, "config_differs"), 0);
	sim_kill(master);
	assert_recovers(cluster);
	sim_kill(standby);
	sim_reconfigure(standby, "");
	sim_restart(standby);
	assert_recovers(cluster);
	ck_assert(policy_equal(standby->manager->sm.policy, master->config->policy));
}
END_TEST

START_TEST(what_0_2_0_reads_has_no_range_and_gives_no_more)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(
		cluster, 0,
		"partitions: [{pkey: 1, members: {all: full, 0x10-0x1f: limited, 0x11: full}},"
		"             {pkey: 2, members: {all_vcas: full, 0x20-0x2f: full, 0x30: full}}]");
	const struct policy *old = whole_record(master);

	assert_recorded(master, master->config->policy);
	ck_assert(!access_widens(old, master->config->policy));

	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(old, &(struct policy_port){ 0x21, NODE_CA, .is_virtual = true }, keys);
	policy_pkeys(old, &(struct policy_port){ 0x30, NODE_CA }, keys);
	ck_assert_uint_eq(keys->len, 5);
	ck_assert(!memcmp(keys->data, ((uint16_t[]){ 0x7fff, 1, 0x7fff, 1, 0x8002 }), 10));
	policy_unref(old);
}
END_TEST

START_TEST(what_0_2_0_reads_of_a_large_policy_is_closed)
{
	with_cluster(cluster, 1);
	const struct policy *policy = whole_record(add_large_master(cluster));
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(policy, &(struct policy_port){ 1, NODE_CA }, keys);
	ck_assert(policy_isolates(policy));
	ck_assert(keys->len == 1 && g_array_index(keys, uint16_t, 0) == PKEY_DEFAULT);
	policy_unref(policy);
}
END_TEST

START_TEST(stale_parts_lose_to_a_whole_record_of_0_2_0)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_large_master(cluster);
	const struct config *newer = config_from_yaml("partitions: [{name: a, pkey: 5}]", NULL);
	g_autoptr(GBytes) bytes = policy_encode(newer->policy);

	ledger_put(master->manager->sm.ledger, LEDGER_POLICY, "", 1, g_bytes_get_data(bytes, NULL),
		   g_bytes_get_size(bytes));
	assert_recorded(master, newer->policy);
	config_unref(newer);
}
END_TEST

START_TEST(a_lost_record_closes_only_its_partition)
{
	with_cluster(cluster, 1);
	struct sm *sm = &add_large_master(cluster)->manager->sm;

	ledger_delete(sm->ledger, LEDGER_PARTITION, "\x01\x01", 2);
	ledger_put(sm->ledger, LEDGER_PARTITION, "\x01\x02", 2, "rubbish", 7);

	const struct policy *policy = sm_recorded_policy(sm);

	ck_assert_uint_eq(policy->partitions->len, TENANTS - 1);
	policy_unref(policy);
}
END_TEST

static typeof(((struct transport *)NULL)->send) real_send;

/* As 0.2.0 does, it says that its files differ, and not that it reads parts. */
static int send_as_0_2_0(struct transport *transport, const struct mad_address *to,
			 const uint8_t *mad, size_t length, unsigned timeout_ms, unsigned retries)
{
	g_autofree uint8_t *copy = g_memdup2(mad, length);

	if (wire_get(mad, MAD_ATTRIBUTE) == ATTR_SM_INFO)
		copy[SM_INFO_FLAGS] =
			(copy[SM_INFO_FLAGS] & ~SM_READS_POLICY_PARTS) | SM_CONFIG_DIFFERS;
	return real_send(transport, to, copy, length, timeout_ms, retries);
}

static struct sim_manager *start_as_0_2_0(struct cluster *cluster)
{
	struct sim_manager *standby = start_on(cluster, 1, "");

	real_send = standby->transport->send;
	standby->transport->send = send_as_0_2_0;
	return standby;
}

START_TEST(the_policy_is_whole_while_0_2_0_follows)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_large_master(cluster);
	struct sim_manager *standby = start_as_0_2_0(cluster);
	const struct ledger *copy = standby->manager->sm.ledger;

	ck_assert(sim_wait(cluster->sim, 5000, ledger_count(copy, LEDGER_POLICY)));

	const struct policy *first = whole_record(standby);

	ck_assert(policy_equal(first, master->config->policy));
	policy_unref(first);
	sim_kill(standby);
	sim_run(cluster->sim, 15000);
	ck_assert_uint_eq(ledger_count(master->manager->sm.ledger, LEDGER_PARTITION), TENANTS + 1);
}
END_TEST

START_TEST(the_word_of_0_2_0_on_its_files_counts_only_if_lanes_are_stated)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, _i ? "max_lanes: 1" : "");
	struct sim_manager *standby = start_as_0_2_0(cluster);

	sim_run(cluster->sim, 5000);
	ck_assert_int_eq(view_of(master, standby->port).config_differs, _i);
	ck_assert_uint_le(sim_events(master, "standby_config_differs"), _i);
}
END_TEST

static const struct {
	size_t size;
	bool successor_has_it, inherited;
} dumps[] = { { 100, false, true },
	      { 100000, false, true },
	      { 257 << 20, true, true },
	      { 257 << 20, false, false } };

START_TEST(no_table_dump_keeps_a_standby_out_of_step)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "");
	struct sim_manager *standby = add_manager(cluster, 1, "");
	GBytes *dump = g_bytes_new_take(g_malloc0(dumps[_i].size), dumps[_i].size);

	((struct policy *)master->config->policy)->routing.table_dump = dump;
	if (dumps[_i].successor_has_it)
		((struct policy *)standby->config->policy)->routing.table_dump = g_bytes_ref(dump);
	sm_record_policy(&master->manager->sm);
	sim_run(cluster->sim, 3000);
	ck_assert(in_step(standby));

	const struct policy *recorded = sm_recorded_policy(&standby->manager->sm);

	ck_assert_int_eq(policy_equal(recorded, master->config->policy), dumps[_i].inherited);
	policy_unref(recorded);
}
END_TEST

START_TEST(a_number_that_is_not_recorded_has_its_default)
{
	const struct config *config = config_from_yaml("subnet_timeout: 5\nlmc: 2", NULL);
	size_t size;
	char *data = g_bytes_unref_to_data(policy_encode(config->policy), &size);
	g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);

	*(char *)memmem(data, size, "subnet_timeout", strlen("subnet_timeout")) = '_';

	const struct policy *policy = policy_decode(bytes);

	ck_assert(policy->subnet_timeout == 18 && policy->lmc == 2);
	policy_unref(policy);
	config_unref(config);
}
END_TEST

void add_policy_record_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_change_costs_what_it_touches, 0, 2);
	tcase_add_test(tests, a_large_policy_outlasts_a_restart_and_equal_files_do_not_differ);
	tcase_add_test(tests, what_0_2_0_reads_of_a_large_policy_is_closed);
	tcase_add_test(tests, what_0_2_0_reads_has_no_range_and_gives_no_more);
	tcase_add_test(tests, stale_parts_lose_to_a_whole_record_of_0_2_0);
	tcase_add_test(tests, a_lost_record_closes_only_its_partition);
	tcase_add_test(tests, the_policy_is_whole_while_0_2_0_follows);
	tcase_add_loop_test(tests, the_word_of_0_2_0_on_its_files_counts_only_if_lanes_are_stated,
			    0, 2);
	tcase_add_loop_test(tests, no_table_dump_keeps_a_standby_out_of_step, 0,
			    G_N_ELEMENTS(dumps));
	tcase_add_test(tests, a_number_that_is_not_recorded_has_its_default);
}
