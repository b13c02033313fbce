/* Outages that outlast the hosts' retries, and managers that served while ours was away. */
#include "cluster.h"
#include "mcast/groups.h"

enum { LEAVER = 7, LATECOMER = 8, LONG_MS = 35000, REJOIN_MS = 31000 };

static unsigned memberships(const struct sim_manager *master)
{
	return groups_member_count(master->manager->groups);
}

static void thaw(struct cluster *cluster, struct sim_manager *master)
{
	sim_thaw(master);
}

static void freeze(struct cluster *cluster, struct sim_manager *master)
{
	sim_freeze(master);
}

static void kill_it(struct cluster *cluster, struct sim_manager *master)
{
	sim_kill(master);
}

static void stop(struct cluster *cluster, struct sim_manager *master)
{
	sim_stop(master);
}

static void restart(struct cluster *cluster, struct sim_manager *master)
{
	sim_restart(master);
}

/* Each start finds the last one to have ended a moment ago, but none of them has served. */
static void restart_in_vain(struct cluster *cluster, struct sim_manager *master)
{
	for (int i = 0; i < 3; i++) {
		sim_restart(master);
		sim_run_us(cluster->sim, 100);
	}
	sim_restart(master);
}

/* It becomes master in good time, and stalls before its SA answers. */
static void restart_slowly(struct cluster *cluster, struct sim_manager *master)
{
	sim_restart(master);
	ck_assert(sim_wait(cluster->sim, 1000, state_of(master) == SM_MASTER));
	ck_assert(!master->manager->sm.serving);
	sim_freeze(master);
}

static void cut_off(struct cluster *cluster, struct sim_manager *master)
{
	unplug_host(cluster, master->port);
}

static void replug(struct cluster *cluster, struct sim_manager *master)
{
	sim_replug(master->port);
}

static const struct {
	void (*begin)(struct cluster *cluster, struct sim_manager *master);
	void (*end)(struct cluster *cluster, struct sim_manager *master);
} outages[] = {
	{ kill_it, restart }, { stop, restart },	{ kill_it, restart_in_vain },
	{ freeze, thaw },     { restart_slowly, thaw }, { cut_off, replug },
};

static bool drop_sa_requests(void *arg, struct sim_port *from, struct sim_port *to,
			     const uint8_t *mad)
{
	return wire_get(mad, MAD_CLASS) != CLASS_SA;
}

/* One host leaves a group and another joins one, and neither gets through. */
static void give_up_requests(struct cluster *cluster)
{
	cluster->sim->tap = drop_sa_requests;
	cluster->gives_up = true;
	cluster->memberships[LEAVER][0].wanted = false;
	cluster->memberships[LEAVER][0].acknowledged = false;
	join(cluster, LATECOMER, 1);
}

static void assert_truth_is_restored(struct cluster *cluster)
{
	cluster->sim->tap = NULL;
	ck_assert(sim_wait(cluster->sim, 3000, cluster->memberships[LATECOMER][1].acknowledged));
	sim_run(cluster->sim, REJOIN_MS);
	ck_assert_uint_eq(memberships(assert_recovers(cluster)), HOSTS);
}

START_TEST(a_long_outage_ends_with_the_hosts_own_view)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "");

	join_all(cluster, 0);
	outages[_i].begin(cluster, master);
	give_up_requests(cluster);
	sim_run(cluster->sim, LONG_MS);
	outages[_i].end(cluster, master);
	assert_truth_is_restored(cluster);
	ck_assert_uint_eq(sim_events(master, "long_outage"), 1);
}
END_TEST

START_TEST(a_slow_takeover_is_an_outage_too)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standby = add_manager(cluster, 1, "");

	join_all(cluster, 0);
	give_up_requests(cluster);
	sim_kill(master);
	ck_assert(sim_wait(cluster->sim, 1000, state_of(standby) == SM_MASTER));
	assert_event(standby, "became_master", "no host needs to register again");
	sim_freeze(standby);
	sim_run(cluster->sim, LONG_MS);
	sim_thaw(standby);
	assert_truth_is_restored(cluster);
}
END_TEST

START_TEST(a_membership_that_was_given_up_does_not_reach_a_successor)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "");

	join_all(cluster, 0);
	sim_kill(master);
	give_up_requests(cluster);
	sim_run(cluster->sim, LONG_MS);
	cluster->sim->tap = NULL;
	sim_restart(master);
	assert_recovers(cluster);
	ck_assert_uint_eq(memberships(master), HOSTS + 1);
	sim_restart(master);
	ck_assert_uint_eq(memberships(assert_recovers(cluster)), HOSTS);
}
END_TEST

/* The store has not changed for a long time, and a host reboots meanwhile. */
START_TEST(a_short_outage_goes_unnoticed)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "");
	struct sim_port *rebooted = sim_host(cluster->sim, LEAVER);

	join_all(cluster, 0);
	sim_run(cluster->sim, 60000);
	rebooted->reregistrations = 0;
	outages[_i].begin(cluster, master);
	sim_run(cluster->sim, 5000);
	unplug_host(cluster, rebooted);
	sim_replug(rebooted);
	outages[_i].end(cluster, master);
	sim_run(cluster->sim, REJOIN_MS);
	ck_assert_uint_eq(memberships(assert_recovers(cluster)), HOSTS);
	ck_assert_uint_eq(cluster->sim->counts.reregisters, rebooted->reregistrations);
}
END_TEST

/* It has a store of its own, and is gone well before hosts would give anything up. */
START_TEST(another_manager_on_our_port_is_given_away_by_the_tables)
{
	with_cluster(cluster, _i + 1);
	struct sim_manager *master = add_manager(cluster, 0, "");

	join_all(cluster, 0);
	sim_kill(master);

	struct sim_manager *other = start_on(cluster, 0, "");

	join(cluster, LATECOMER, 1);
	ck_assert_ptr_eq(assert_recovers(cluster), other);
	sim_kill(other);
	cluster->sim->counts = (struct sim_counts){ 0 };
	sim_restart(master);
	ck_assert_ptr_eq(assert_recovers(cluster), master);
	ck_assert_uint_eq(sim_events(master, "long_outage"), 0);
	assert_event(master, "store_outdated", "h8");
	ck_assert_uint_ge(cluster->sim->counts.reregisters, HOSTS);
}
END_TEST

/* The tables lack joins that were acknowledged, and that is no sign of another manager. */
START_TEST(a_kill_amid_joins_asks_nobody)
{
	with_cluster(cluster, _i + 1);
	struct sim_manager *master = add_manager(cluster, 0, "");

	join_all(cluster, 0);
	for (unsigned host = 0; host < HOSTS; host++) {
		join(cluster, host, 1 + host % 3);
		sim_run_us(cluster->sim, sim_random(cluster->sim, 3000));
	}
	sim_restart(master);
	assert_recovers(cluster);
	assert_undisturbed(cluster);
}
END_TEST

void add_outage_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_long_outage_ends_with_the_hosts_own_view, 0,
			    G_N_ELEMENTS(outages));
	tcase_add_loop_test(tests, another_manager_on_our_port_is_given_away_by_the_tables, 0, 2);
	tcase_add_loop_test(tests, a_kill_amid_joins_asks_nobody, 0, 8);
	tcase_add_test(tests, a_slow_takeover_is_an_outage_too);
	tcase_add_test(tests, a_membership_that_was_given_up_does_not_reach_a_successor);
	tcase_add_loop_test(tests, a_short_outage_goes_unnoticed, 0, G_N_ELEMENTS(outages) - 1);
}
