/* The M_Key and the SM_Key in SMInfo, and the allow-list. */
#include "cluster.h"
#include "ha/sminfo.h"

enum { M_KEY = 0x5ec4e7, NEW_M_KEY = 0x7e4ce5, SM_KEY = 0x77aa, LEVELS = 4, NO_ANSWER = -1 };

static char *keys_at(unsigned level, uint64_t m_key)
{
	return g_strdup_printf("sm_key: %d\nm_key: %" PRIu64 "\nm_key_protection: %u", SM_KEY,
			       m_key, level);
}

/* From a host without a manager. Returns the SM_Key in the answer, or NO_ANSWER. */
static int64_t ask(const struct sim_manager *to, unsigned method, uint64_t m_key)
{
	struct sim_port *host = sim_host(to->port->node->sim, HOSTS - 1);
	struct sm_info master = { .guid = host->guid, .key = SM_KEY, .state = SM_MASTER };
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_SMP_LID, method, ATTR_SM_INFO, method == METHOD_SET ? SM_DISABLE : 0);
	wire_set(mad, SMP_M_KEY, m_key);
	if (method == METHOD_SET)
		sm_info_write(&master, SM_INFO_REQUEST, mad + SMP_DATA);

	g_autoptr(GBytes) reply = sim_call(host, to->port->lid, mad);
	const uint8_t *bytes = reply ? g_bytes_get_data(reply, NULL) : NULL;

	return bytes ? (int64_t)wire_get(bytes + SMP_DATA, SMI_KEY) : NO_ANSWER;
}

static void assert_protected(struct sim_manager *manager, unsigned level, uint64_t right,
			     uint64_t wrong)
{
	static const int64_t without_key[LEVELS] = { SM_KEY, 0, NO_ANSWER, NO_ANSWER };

	ck_assert_int_eq(ask(manager, METHOD_GET, right), SM_KEY);
	ck_assert_int_eq(ask(manager, METHOD_GET, wrong), without_key[level]);
	ck_assert_int_eq(ask(manager, METHOD_SET, wrong), NO_ANSWER);
	ck_assert_int_ne(state_of(manager), SM_NOT_ACTIVE);
}

START_TEST(sminfo_needs_the_m_key_as_its_protection_level_says)
{
	with_cluster(cluster, 1);
	g_autofree char *keys = keys_at(_i, M_KEY);
	struct sim_manager *master = add_manager(cluster, 0, keys);
	struct sim_manager *standby = add_manager(cluster, 1, keys);

	assert_protected(master, _i, M_KEY, 0);
	assert_protected(standby, _i, M_KEY, 0);
	assert_event(standby, "command_refused", "h11");
	ck_assert_int_eq(ask(standby, METHOD_SET, M_KEY), SM_KEY);
	ck_assert_int_eq(state_of(standby), SM_NOT_ACTIVE);
}
END_TEST

/* At each level: a first key and a changed one, with the standby or the master reloaded first. */
START_TEST(managers_stay_together_through_a_change_of_the_m_key)
{
	with_cluster(cluster, 1);
	unsigned level = _i % 3, first = _i / 3 % 2;
	uint64_t old_key = _i / 6 ? M_KEY : 0;
	g_autofree char *before = keys_at(old_key ? level : 0, old_key);
	g_autofree char *after = keys_at(level, NEW_M_KEY);
	struct sim_manager *managers[2];

	for (unsigned i = 0; i < 2; i++)
		managers[i] = add_manager(cluster, i, before);
	join_all(cluster, 0);
	for (unsigned i = 0; i < 2; i++) {
		sim_reconfigure(managers[first ^ i], after);
		ck_assert(!sim_wait(cluster->sim, 8000, state_of(managers[1]) != SM_STANDBY));
	}
	sim_run(cluster->sim, 30000);
	ck_assert(in_step(managers[1]));
	for (unsigned i = 0; i < 2; i++)
		assert_protected(managers[i], level, NEW_M_KEY, old_key);
	sim_stop(managers[0]);
	sim_run(cluster->sim, 1000);
	assert_event(managers[1], "became_master", "handed over");
	ck_assert_ptr_eq(assert_recovers(cluster), managers[1]);
}
END_TEST

START_TEST(a_standby_that_restarts_with_the_next_m_key_finds_its_master)
{
	with_cluster(cluster, 1);
	g_autofree char *before = keys_at(_i, M_KEY), *after = keys_at(_i, NEW_M_KEY);
	struct sim_manager *master = add_manager(cluster, 0, before);
	struct sim_manager *standby = add_manager(cluster, 1, before);

	sim_kill(standby);
	sim_reconfigure(standby, after);
	sim_restart(standby);
	sim_run(cluster->sim, 30000);
	ck_assert(sim_master(cluster->sim) == master && in_step(standby));
}
END_TEST

static char *allowing(const char *settings, const struct sim_port *a, const struct sim_port *b)
{
	return g_strdup_printf("%s\nallowed_managers: [0x%" PRIx64 ", 0x%" PRIx64 "]", settings,
			       a->guid, b->guid);
}

static struct {
	struct sim_port *port;
	unsigned sminfos, leaks;
} watched;

static bool watch(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	if (to == watched.port && from != to && wire_get(mad, MAD_ATTRIBUTE) == ATTR_SM_INFO) {
		watched.sminfos++;
		watched.leaks += wire_get(mad, SMP_M_KEY) == M_KEY ||
				 wire_get(mad + SMP_DATA, SMI_KEY) == SM_KEY;
	}
	return true;
}

START_TEST(no_key_goes_to_a_manager_that_is_left_out)
{
	with_cluster(cluster, 1);
	g_autofree char *keys = _i ? keys_at(1, M_KEY) : g_strdup_printf("sm_key: %d", SM_KEY);
	g_autofree char *yaml =
		allowing(keys, first_host_of(cluster, 0), first_host_of(cluster, 1));
	struct sim_manager *master = add_manager(cluster, 0, yaml);
	struct sim_manager *standby = add_manager(cluster, 1, yaml);

	watched.port = first_host_of(cluster, 2);
	watched.sminfos = watched.leaks = 0;
	cluster->sim->tap = watch;

	struct sim_manager *stray = start_on(cluster, 2, "priority: 15");

	sim_run(cluster->sim, 30000);
	ck_assert_uint_gt(watched.sminfos, 0);
	ck_assert_uint_eq(watched.leaks, 0);
	ck_assert_uint_eq(stray->counts.writes, 0);
	ck_assert(sim_master(cluster->sim) == master && in_step(standby));
	ck_assert_int_eq(ask(master, METHOD_GET, M_KEY), 0);

	ck_assert_int_eq(ask(standby, METHOD_SET, M_KEY), 0);
	ck_assert_int_eq(state_of(standby), SM_STANDBY);
}
END_TEST

START_TEST(a_manager_that_is_left_out_but_has_the_keys_is_disabled)
{
	with_cluster(cluster, 1);
	g_autofree char *keys = keys_at(_i, M_KEY);
	g_autofree char *yaml =
		allowing(keys, first_host_of(cluster, 0), first_host_of(cluster, 1));
	struct sim_manager *master = add_manager(cluster, 0, yaml);
	struct sim_manager *other = start_on(cluster, 2, keys);

	sim_run(cluster->sim, 30000);
	ck_assert_ptr_eq(sim_master(cluster->sim), master);
	ck_assert_int_eq(state_of(other), SM_NOT_ACTIVE);
}
END_TEST

/* By a reload and by a restart, without an M_Key and with one. */
START_TEST(a_standby_whose_list_omits_the_master_waits_for_its_end)
{
	with_cluster(cluster, 1);
	g_autofree char *keys = _i / 2 ? keys_at(2, M_KEY) : g_strdup("");
	g_autofree char *yaml =
		allowing(keys, first_host_of(cluster, 1), first_host_of(cluster, 2));
	struct sim_manager *master = add_manager(cluster, 0, keys);
	struct sim_manager *standby = add_manager(cluster, 1, keys);

	sim_reconfigure(standby, yaml);
	if (_i % 2)
		sim_restart(standby);
	ck_assert(!sim_wait(cluster->sim, 60000, state_of(standby) == SM_MASTER));
	assert_event(standby, "master_not_allowed", "h0");
	sim_kill(master);
	ck_assert_ptr_eq(assert_recovers(cluster), standby);
}
END_TEST

void add_secret_tests(TCase *tests)
{
	tcase_add_loop_test(tests, sminfo_needs_the_m_key_as_its_protection_level_says, 0, LEVELS);
	tcase_add_loop_test(tests, managers_stay_together_through_a_change_of_the_m_key, 0, 12);
	tcase_add_loop_test(tests, a_standby_that_restarts_with_the_next_m_key_finds_its_master, 0,
			    3);
	tcase_add_loop_test(tests, no_key_goes_to_a_manager_that_is_left_out, 0, 2);
	tcase_add_loop_test(tests, a_manager_that_is_left_out_but_has_the_keys_is_disabled, 0, 3);
	tcase_add_loop_test(tests, a_standby_whose_list_omits_the_master_waits_for_its_end, 0, 4);
}
