/* What an administrator ordered outlasts reboots, restarts and failovers. */
#include "cluster.h"
#include "policy/access.h"
#include "sweep/sweeper.h"

enum { TENANT = 0x11, EVICTED = 7, STAYING = 8 };

static void order(struct sim_manager *master, const struct sim_port *port, enum port_action action)
{
	struct port *known =
		fabric_place(master->manager->sm.fabric, port->node->spec.guid, port->number);

	ck_assert(sweeper_port_action(master->manager->sweeper, known, action, NULL));
	sim_run(port->node->sim, 3000);
}

/* A host's cable and a spine's, each under the same master, a restarted one and a successor. */
START_TEST(a_disabled_port_stays_down_through_a_reboot_of_its_switch)
{
	with_cluster(cluster, 1);
	struct sim *sim = cluster->sim;
	struct sim_manager *master = add_manager(cluster, 0, "");
	struct sim_port *port = sim_port(sim, "s3", _i % 2 ? HOSTS_PER_LEAF + 1 : 2);

	order(master, port, PORT_ACTION_DISABLE);
	if (_i / 2 == 2) {
		struct sim_manager *standby = add_manager(cluster, 1, "");

		sim_kill(master);
		master = standby;
	} else if (_i / 2 == 1) {
		sim_kill(master);
	}
	sim_reboot(port->node);
	if (!master->manager)
		sim_restart(master);
	ck_assert(!sim_wait(sim, 30000, port->state > PORT_INIT));
	ck_assert(port->disabled);
	ck_assert_uint_eq(first_host_of(cluster, 3)->state, PORT_ACTIVE);
	assert_event(master, "port_kept_disabled", "s3");
	sim_assert_settles(sim);

	order(master, port, PORT_ACTION_ENABLE);
	ck_assert_uint_eq(port->state, PORT_ACTIVE);
	sim_reboot(port->node);
	sim_run(sim, 30000);
	ck_assert_uint_eq(port->state, PORT_ACTIVE);
}
END_TEST

static char *tenant_of(const char *settings, const char *members)
{
	return g_strdup_printf("%s\npartitions: [{name: tenant, pkey: %d, members: {%s}}]",
			       settings, TENANT, members);
}

static char *tenant_of_host(struct cluster *cluster, unsigned host)
{
	g_autofree char *member =
		g_strdup_printf("0x%" PRIx64 ": full", sim_host(cluster->sim, host)->guid);

	return tenant_of("", member);
}

static bool is_tenant(struct cluster *cluster, unsigned host)
{
	const uint8_t *keys = sim_block(sim_host(cluster->sim, host), ATTR_PKEY_TABLE, 0);

	for (unsigned at = 0; at < SMP_DATA_SIZE; at += 2)
		if ((wire_get(keys + at, WIRE_BYTES(0, 2)) & PKEY_BASE) == TENANT)
			return true;
	return false;
}

enum story { STOOD_BY, WAS_DOWN, IS_HANDED_THE_SUBNET, STORIES };

/* Returns a manager that is not running, and whose file predates another master's eviction. */
static struct sim_manager *miss_eviction(struct cluster *cluster, enum story story)
{
	g_autofree char *outdated = tenant_of("priority: 9", "all: full");
	g_autofree char *same = tenant_of("", "all: full");
	g_autofree char *evicting = tenant_of_host(cluster, STAYING);
	struct sim_manager *ours = add_manager(cluster, 0, outdated);
	struct sim_manager *other = add_manager(cluster, 1, same);

	if (story == STOOD_BY)
		ck_assert(ha_handover(ours->manager->ha, 0, NULL, NULL, NULL));
	else
		sim_kill(ours);
	sim_run(cluster->sim, 3000);
	sim_reconfigure(other, evicting);
	sim_run(cluster->sim, 3000);
	ck_assert(!is_tenant(cluster, EVICTED));
	sim_kill(ours);
	if (story != IS_HANDED_THE_SUBNET)
		sim_kill(other);
	return ours;
}

START_TEST(an_outdated_file_readmits_nobody_until_a_reload)
{
	with_cluster(cluster, 1);
	struct sim_manager *ours = miss_eviction(cluster, _i);

	for (int start = 0; start < 2; start++) {
		for (guint i = 0; start && i < cluster->sim->managers->len; i++)
			sim_kill(cluster->sim->managers->pdata[i]);
		sim_restart(ours);
		ck_assert(!sim_wait(cluster->sim, 20000, is_tenant(cluster, EVICTED)));
		ck_assert_ptr_eq(assert_recovers(cluster), ours);
		ck_assert(is_tenant(cluster, STAYING) && ha_self(ours->manager->ha).config_differs);
		assert_event(ours,
			     start || _i != IS_HANDED_THE_SUBNET ? "access_kept" :
								   "policy_inherited",
			     "ibsmctl reload");
	}
	ck_assert(manager_reload(ours->manager, "test", NULL));
	assert_recovers(cluster);
	ck_assert(is_tenant(cluster, EVICTED) && !ha_self(ours->manager->ha).config_differs);
}
END_TEST

START_TEST(only_a_change_of_its_partitions_makes_a_file_newer)
{
	with_cluster(cluster, 1);
	struct sim_manager *ours = miss_eviction(cluster, _i);
	g_autofree char *other_settings = tenant_of("subnet_timeout: 17", "all: full");
	g_autofree char *other_members = tenant_of("", "adapters: full");

	sim_reconfigure(ours, other_settings);
	sim_restart(ours);
	assert_recovers(cluster);
	ck_assert(!is_tenant(cluster, EVICTED));

	sim_kill(ours);
	sim_reconfigure(ours, other_members);
	sim_restart(ours);
	assert_recovers(cluster);
	ck_assert(is_tenant(cluster, EVICTED) && !ha_self(ours->manager->ha).config_differs);
}
END_TEST

START_TEST(partitions_return_after_another_master_has_opened_the_fabric)
{
	with_cluster(cluster, 1);
	g_autofree char *policy = tenant_of_host(cluster, STAYING);
	struct sim_manager *ours = add_manager(cluster, 0, policy);

	sim_kill(ours);
	sim_kill(add_manager(cluster, 1, ""));
	ck_assert(!is_tenant(cluster, STAYING));
	sim_restart(ours);
	assert_recovers(cluster);
	ck_assert(is_tenant(cluster, STAYING));
	ck_assert_uint_eq(sim_events(ours, "access_kept"), 0);
}
END_TEST

START_TEST(any_gain_of_a_membership_widens_access)
{
	static const struct {
		const char *last, *next;
		bool widens;
	} cases[] = {
		{ "0x5: full", "0x5: full", false },
		{ "0x5: full, 0x6: full", "0x5: limited", false },
		{ "all: full", "0x5: full", false },
		{ "0x5: limited", "0x5: full", true },
		{ "0x5: full", "0x6: limited", true },
		{ "0x5: full", "adapters: limited", true },
		{ "all: full, 0x5: limited", "all: full", true },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *last_text = tenant_of("", cases[i].last);
		g_autofree char *next_text = tenant_of("", cases[i].next);
		const struct config *last = config_from_yaml(last_text, NULL);
		const struct config *next = config_from_yaml(next_text, NULL);

		ck_assert_msg(access_widens(next->policy, last->policy) == cases[i].widens,
			      "from %s to %s", cases[i].last, cases[i].next);
		config_unref(last);
		config_unref(next);
	}
}
END_TEST

void add_access_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_disabled_port_stays_down_through_a_reboot_of_its_switch, 0, 6);
	tcase_add_loop_test(tests, an_outdated_file_readmits_nobody_until_a_reload, 0, STORIES);
	tcase_add_loop_test(tests, only_a_change_of_its_partitions_makes_a_file_newer, 0,
			    IS_HANDED_THE_SUBNET);
	tcase_add_test(tests, partitions_return_after_another_master_has_opened_the_fabric);
	tcase_add_test(tests, any_gain_of_a_membership_widens_access);
}
