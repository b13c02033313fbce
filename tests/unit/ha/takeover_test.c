/* Takeover and restart: what is kept, and when hosts must register again. */
#include "cluster.h"
#include "routing/routes.h"

#define assert_all_reregistered(cluster) \
	ck_assert_uint_ge((cluster)->sim->counts.reregisters, HOSTS)

struct pair {
	struct sim_manager *master, *standby;
};

static struct pair start_pair(struct cluster *cluster)
{
	struct pair pair = { .master = add_manager(cluster, 0, "priority: 9") };

	pair.standby = add_manager(cluster, 1, "priority: 5");
	join_all(cluster, 0);
	return pair;
}

/* The kill falls at a different point of the joins in each run. */
START_TEST(a_killed_master_is_replaced_unnoticed)
{
	with_cluster(cluster, _i + 1);
	struct pair pair = start_pair(cluster);

	for (unsigned host = 0; host < HOSTS; host++) {
		join(cluster, host, 1);
		sim_run_us(cluster->sim, sim_random(cluster->sim, 500));
	}
	sim_kill(pair.master);
	ck_assert(sim_wait(cluster->sim, 200, pair.standby->manager->sm.serving));
	ck_assert_ptr_eq(assert_recovers(cluster), pair.standby);
	assert_undisturbed(cluster);
}
END_TEST

START_TEST(a_port_that_served_a_third_master_is_asked_to_register)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);
	struct sim_port *strayed = first_host_of(cluster, 3);
	unsigned before = strayed->reregistrations;

	sim_run(cluster->sim, 3000);
	strayed->sm_lid = first_host_of(cluster, 2)->lid;
	sim_kill(pair.master);
	assert_recovers(cluster);
	ck_assert_uint_eq(strayed->reregistrations, before + 1);
	ck_assert_uint_eq(cluster->sim->counts.reregisters, 1);
}
END_TEST

START_TEST(a_new_master_is_a_full_member_before_hosts_are_pointed_at_it)
{
	static const char policy[] =
		"partitions: [{name: Default, ipoib: true, members: {all: limited, self: full}}]";
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, policy);
	struct sim_manager *standby = add_manager(cluster, 1, policy);
	const uint8_t *keys = sim_block(standby->port, ATTR_PKEY_TABLE, 0);

	sim_run(cluster->sim, 3000);
	ck_assert_uint_eq(wire_get(keys, WIRE_BYTES(0, 2)), PKEY_DEFAULT);
	sim_kill(master);
	ck_assert(sim_wait(cluster->sim, 1000,
			   first_host_of(cluster, 3)->sm_lid == standby->port->lid));
	ck_assert_uint_eq(wire_get(keys, WIRE_BYTES(0, 2)), PKEY_DEFAULT | PKEY_FULL);
}
END_TEST

START_TEST(a_master_whose_host_dies_is_replaced_unnoticed)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	for (unsigned group = 0; group < GROUPS; group++)
		cluster->memberships[0][group].wanted = false;
	sim_kill(pair.master);
	unplug_host(cluster, pair.master->port);
	ck_assert(sim_wait(cluster->sim, 1000, pair.standby->manager->sm.serving));
	ck_assert_ptr_eq(assert_recovers(cluster), pair.standby);
	ck_assert_uint_eq(cluster->sim->counts.reregisters, 0);
}
END_TEST

START_TEST(a_frozen_master_is_replaced_and_does_nothing_when_it_wakes)
{
	with_cluster(cluster, _i + 1);
	struct pair pair = start_pair(cluster);
	struct host_join *late = &cluster->memberships[7][1];

	sim_freeze(pair.master);
	sim_run(cluster->sim, 2500);
	join(cluster, 7, 1); /* waits in the frozen master's queue */
	ck_assert(sim_wait(cluster->sim, 1500, pair.standby->manager->sm.serving));
	ha_set_priority(pair.standby->manager->ha, 15, NULL);
	sim_run(cluster->sim, 500);
	pair.master->counts.writes = 0;
	sim_thaw(pair.master);
	ck_assert(sim_wait(cluster->sim, 10, state_of(pair.master) == SM_STANDBY));
	sim_run(cluster->sim, 100);
	ck_assert(!late->acknowledged);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.standby);
	ck_assert_uint_eq(pair.master->counts.writes, 0);
	assert_undisturbed(cluster);
}
END_TEST

START_TEST(a_frozen_master_notices_a_successor_that_came_and_went)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	sim_freeze(pair.master);
	ck_assert(sim_wait(cluster->sim, 5000, pair.standby->manager->sm.serving));
	join_all(cluster, 1);
	sim_kill(pair.standby);
	sim_thaw(pair.master);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.master);
	assert_all_reregistered(cluster);
}
END_TEST

/* The stall is shorter than the lease, and begins at each stage of a repair. */
START_TEST(a_master_that_was_replaced_in_a_short_stall_drops_its_writes)
{
	with_cluster(cluster, 1);
	struct sim *sim = cluster->sim;
	struct pair pair = start_pair(cluster);

	pair.master->counts.writes = 0;
	sim_unplug(sim_port(sim, "s3", HOSTS_PER_LEAF + 1));
	for (unsigned us = 0; pair.master->counts.writes <= (unsigned)_i * 2; us += 5) {
		ck_assert_uint_lt(us, 1000000);
		sim_run_us(sim, 5);
	}
	sim_freeze(pair.master);
	unplug_host(cluster, pair.master->port);
	ck_assert(sim_wait(sim, 1000, pair.standby->manager->sm.serving));
	sim_replug(pair.master->port);
	sim_run(sim, 500);
	pair.master->counts.writes = 0;
	sim_thaw(pair.master);
	ck_assert(sim_wait(sim, 2000, !mad_engine_may_write(pair.master->manager->sm.mad)));
	ck_assert_uint_eq(pair.master->counts.writes, 0);
	assert_recovers(cluster);
}
END_TEST

START_TEST(adaptive_routing_is_resumed_only_over_tables_that_were_read)
{
	with_cluster(cluster, 1);
	sim_offer_adaptive(cluster->sim);

	struct sim_manager *master = add_manager(cluster, 0, "priority: 9\nadaptive_routing: true");
	struct sim_manager *standby = add_manager(cluster, 1, "adaptive_routing: true");
	const struct node *leaf = standby->manager->sm.fabric->self->peer->node;

	sim_kill(master);
	ck_assert(sim_wait(cluster->sim, 5000, leaf->sw->adaptive == ADAPTIVE_OURS));
	ck_assert_uint_eq(sim_events(standby, "read_back"), 1);
}
END_TEST

START_TEST(a_master_that_was_cut_off_learns_before_it_leads_again)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	unplug_host(cluster, pair.master->port);
	ck_assert(sim_wait(cluster->sim, 1000, pair.standby->manager->sm.serving));
	join(cluster, 7, 1);
	sim_run(cluster->sim, 5000);
	pair.master->counts.writes = 0;
	sim_replug(pair.master->port);
	ck_assert(sim_wait(cluster->sim, 2000, state_of(pair.master) == SM_STANDBY));
	ck_assert_uint_eq(pair.master->counts.writes, 0);
	sim_run(cluster->sim, 5000);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.master);
	ck_assert_uint_le(cluster->sim->counts.reregisters, 1); /* its own port */
}
END_TEST

START_TEST(hosts_that_the_last_master_had_lost_are_asked_and_no_others)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	isolate_leaf(cluster, 3, true);
	sim_assert_settles(cluster->sim);
	sim_kill(pair.master);
	isolate_leaf(cluster, 3, false);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.standby);
	ck_assert_uint_eq(cluster->sim->counts.reregisters, HOSTS_PER_LEAF);
}
END_TEST

START_TEST(a_frozen_standby_delays_joins_briefly_and_knows_that_it_lags)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	sim_freeze(pair.standby);
	join(cluster, 7, 1);
	sim_run(cluster->sim, 1000);
	ck_assert(!cluster->memberships[7][1].acknowledged);
	ck_assert_uint_gt(view_of(pair.master, pair.standby->port).lag_records, 0);
	ck_assert(sim_wait(cluster->sim, 1100, cluster->memberships[7][1].acknowledged));
	assert_event(pair.master, "standby_behind", "h3");
	join(cluster, 8, 2);
	ck_assert(sim_wait(cluster->sim, 10, cluster->memberships[8][2].acknowledged));
	sim_kill(pair.master);
	sim_thaw(pair.standby);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.standby);
	assert_all_reregistered(cluster);
}
END_TEST

static bool drop_replication(void *arg, struct sim_port *from, struct sim_port *to,
			     const uint8_t *mad)
{
	return wire_get(mad, MAD_CLASS) != CLASS_REPLICATION;
}

START_TEST(a_standby_that_hears_heartbeats_but_no_state_knows_that_it_lags)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	cluster->sim->tap = drop_replication;
	join(cluster, 7, 1);
	ck_assert(sim_wait(cluster->sim, 2100, cluster->memberships[7][1].acknowledged));
	(_i ? sim_freeze : sim_kill)(pair.master);
	ck_assert(sim_wait(cluster->sim, 5000, state_of(pair.standby) == SM_MASTER));
	sim_kill(pair.master);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.standby);
	assert_all_reregistered(cluster);
}
END_TEST

START_TEST(a_dead_standby_hardly_delays_a_join)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	cluster->sim->conditions.traps_lost = true;
	sim_kill(pair.standby);
	join(cluster, 7, 1);
	ck_assert(sim_wait(cluster->sim, 300, cluster->memberships[7][1].acknowledged));
}
END_TEST

START_TEST(a_large_record_arrives_through_loss_and_no_key_travels)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct ledger *ledger = master->manager->sm.ledger;
	static uint8_t value[100000];
	size_t size = 0;

	for (size_t i = 0; i < sizeof(value); i++)
		value[i] = sim_random(cluster->sim, 256);
	ledger_put(ledger, LEDGER_M_KEY, "\0\0\0\0\0\0\0\7", 8, "", 1);

	struct ledger *copy = add_manager(cluster, 1, "")->manager->sm.ledger;

	cluster->sim->conditions.loss_percent = 10;
	cluster->sim->conditions.duplicate_percent = 10;
	ledger_put(ledger, LEDGER_SERVICE, "large", 5, value, sizeof(value));
	ck_assert(sim_wait(cluster->sim, 20000, ledger_count(copy, LEDGER_SERVICE)));
	ck_assert_mem_eq(ledger_get(copy, LEDGER_SERVICE, "large", 5, &size), value, sizeof(value));
	ck_assert_uint_eq(size, sizeof(value));
	ck_assert_uint_eq(ledger_count(copy, LEDGER_M_KEY), 0);
}
END_TEST

static void assert_knows_the_tables(struct sim *sim, const struct sim_manager *standby)
{
	const struct routes *routes = standby->manager->sm.routes;

	for (guint i = 0; i < sim->switches->len; i++) {
		const struct sim_node *real = sim->switches->pdata[i];
		const struct node *node = fabric_node(standby->manager->sm.fabric, real->spec.guid);

		ck_assert_uint_gt(node->sw->lft_size, real->linear_top);
		ck_assert(!memcmp(node->sw->lft, real->lft, real->linear_top + 1));
		ck_assert(
			!memcmp(routes->tables[node->sw->index], real->lft, real->linear_top + 1));
	}
}

/* High LIDs give each slice 20 blocks. The host that comes late raises the top into a new one. */
START_TEST(a_standby_reads_little_more_than_a_repair_wrote)
{
	struct sim *sim = sim_from_shape("ft3:8", 1);
	struct sim_port *late = sim_host(sim, 100), *cable = sim_port(sim, "s9", 6);

	for (unsigned i = 0; i < sim->hosts->len; i++)
		sim_host(sim, i)->lid = 20000 + i;
	late->lid = 20200;
	sim_unplug(late);

	struct sim_manager *master = sim_start(sim_host(sim, 0), "priority: 9");

	sim_assert_settles(sim);

	struct sim_manager *standby = sim_start(sim_host(sim, 127), "");

	sim_run(sim, 3000);
	master->counts = standby->counts = (struct sim_counts){ 0 };
	ck_assert(cable->peer->node->spec.type == NODE_SWITCH);
	sim_unplug(cable);
	sim_run(sim, 3000);
	assert_knows_the_tables(sim, standby);
	ck_assert_uint_le(standby->counts.gets_of[SIM_KIND(ATTR_LFT)],
			  8 * master->counts.sets_of[SIM_KIND(ATTR_LFT)]);

	standby->counts = (struct sim_counts){ 0 };
	sim_replug(late);
	sim_run(sim, 3000);
	ck_assert_uint_eq(late->lid, 20200);
	assert_knows_the_tables(sim, standby);
	ck_assert_uint_le(standby->counts.gets_of[SIM_KIND(ATTR_LFT)], 25 * sim->switches->len);
	sim_free(sim);
}
END_TEST

static bool in_partition(struct cluster *cluster, unsigned pkey)
{
	const uint8_t *table = sim_block(sim_host(cluster->sim, 7), ATTR_PKEY_TABLE, 0);

	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++)
		if ((wire_get(table, WIRE_BYTES(2 * i, 2)) & PKEY_BASE) == pkey)
			return true;
	return false;
}

#define PARTITIONS(pkey) "partitions: [{name: tenant, pkey: " #pkey ", members: {all: full}}]"

START_TEST(a_takeover_keeps_the_running_policy_until_a_reload)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9\n" PARTITIONS(0x11));
	struct sim_manager *standby = add_manager(cluster, 1, "priority: 5\n" PARTITIONS(0x22));
	struct sim_manager *last = add_manager(cluster, 2, "");

	assert_event(standby, "config_differs", "keeps the master's");
	assert_event(master, "standby_config_differs", "h6");
	ck_assert(view_of(master, standby->port).config_differs);
	join_all(cluster, 0);
	sim_kill(master);
	ck_assert_ptr_eq(assert_recovers(cluster), standby);
	ck_assert(in_partition(cluster, 0x11) && !in_partition(cluster, 0x22));
	sim_kill(standby);
	ck_assert_ptr_eq(assert_recovers(cluster), last);
	ck_assert(!in_partition(cluster, 0x22));
	ck_assert(in_partition(cluster, 0x11) && ha_self(last->manager->ha).config_differs);

	sim_reconfigure(last, PARTITIONS(0x22));
	assert_recovers(cluster);
	ck_assert(in_partition(cluster, 0x22) && !in_partition(cluster, 0x11));
	ck_assert(!ha_self(last->manager->ha).config_differs);
}
END_TEST

/* A new master's multicast writes SwitchInfo, where LinearFDBTop stands too. */
START_TEST(a_takeover_cuts_off_no_host_that_has_just_come)
{
	with_cluster(cluster, 1);
	struct sim_port *late = sim_host(cluster->sim, 7);

	sim_unplug(late);

	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standby = add_manager(cluster, 1, "");

	sim_replug(late);
	ck_assert(sim_wait(cluster->sim, 1000, late->state == PORT_ACTIVE));
	for (unsigned group = 0; group < GROUPS; group++)
		join(cluster, 7, group);
	sim_run(cluster->sim, 50);
	sim_kill(master);
	ck_assert(!sim_wait(cluster->sim, 2000, sim_trace(standby->port, late->lid) != late));
	assert_recovers(cluster);
}
END_TEST

static char *with_m_key(unsigned key, unsigned protection)
{
	return g_strdup_printf("m_key: %u\nm_key_protection: %u", key, protection);
}

/* The master dies before it is given the new key, so the ports still hold the old one. */
START_TEST(a_standby_that_has_a_new_m_key_first_can_still_take_over)
{
	with_cluster(cluster, 1);
	g_autofree char *old = with_m_key(7, 1 + _i / 2), *new = with_m_key(8, 1 + _i / 2);
	struct sim_manager *master = add_manager(cluster, 0, old);
	struct sim_manager *standby = add_manager(cluster, 1, old);

	join_all(cluster, 0);
	sim_reconfigure(standby, new);
	if (_i % 2)
		sim_restart(standby);
	sim_run(cluster->sim, 30000);
	ck_assert(in_step(standby));
	sim_kill(master);
	ck_assert_ptr_eq(assert_recovers(cluster), standby);
	ck_assert_uint_eq(wire_get(sim_host(cluster->sim, 7)->info, PI_M_KEY), 8);
}
END_TEST

START_TEST(a_standby_that_has_a_new_m_key_last_stays_one)
{
	with_cluster(cluster, 1);
	g_autofree char *old = with_m_key(7, 2 * _i), *new = with_m_key(8, 2 * _i);
	struct sim_manager *master = add_manager(cluster, 0, old);
	struct sim_manager *standby = add_manager(cluster, 1, old);

	join_all(cluster, 0);
	sim_reconfigure(master, new);
	sim_run(cluster->sim, 60000);
	sim_reconfigure(standby, new);
	ck_assert(sim_wait(cluster->sim, 30000, in_step(standby)));
	ck_assert_uint_eq(sim_events(standby, "became_master"), 0);
	ck_assert_ptr_eq(assert_recovers(cluster), master);
	assert_undisturbed(cluster);
}
END_TEST

START_TEST(a_restart_goes_unnoticed)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "");

	join_all(cluster, 0);
	if (_i) {
		sim_stop(master);
		sim_run(cluster->sim, 1000);
	}
	sim_restart(master);
	assert_recovers(cluster);
	assert_undisturbed(cluster);
}
END_TEST

START_TEST(a_restart_after_another_master_asks_hosts_to_register)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	sim_kill(pair.master);
	assert_recovers(cluster);
	join_all(cluster, 1);
	sim_kill(pair.standby);
	sim_restart(pair.master);
	assert_recovers(cluster);
	assert_all_reregistered(cluster);
}
END_TEST

START_TEST(a_master_that_restarts_quickly_leaves_the_subnet_to_the_standby_first)
{
	with_cluster(cluster, 1);
	struct pair pair = start_pair(cluster);

	sim_restart(pair.master);
	sim_run(cluster->sim, 5000);
	ck_assert_ptr_eq(assert_recovers(cluster), pair.master);
	ck_assert_uint_eq(sim_events(pair.master, "two_masters"), 0);
	assert_undisturbed(cluster);
}
END_TEST

void add_takeover_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_killed_master_is_replaced_unnoticed, 0, 4);
	tcase_add_test(tests, a_port_that_served_a_third_master_is_asked_to_register);
	tcase_add_test(tests, a_new_master_is_a_full_member_before_hosts_are_pointed_at_it);
	tcase_add_test(tests, a_master_whose_host_dies_is_replaced_unnoticed);
	tcase_add_loop_test(tests, a_frozen_master_is_replaced_and_does_nothing_when_it_wakes, 0,
			    4);
	tcase_add_test(tests, a_frozen_master_notices_a_successor_that_came_and_went);
	tcase_add_loop_test(tests, a_master_that_was_replaced_in_a_short_stall_drops_its_writes, 0,
			    4);
	tcase_add_test(tests, adaptive_routing_is_resumed_only_over_tables_that_were_read);
	tcase_add_test(tests, a_master_that_was_cut_off_learns_before_it_leads_again);
	tcase_add_test(tests, hosts_that_the_last_master_had_lost_are_asked_and_no_others);
	tcase_add_test(tests, a_frozen_standby_delays_joins_briefly_and_knows_that_it_lags);
	tcase_add_loop_test(tests, a_standby_that_hears_heartbeats_but_no_state_knows_that_it_lags,
			    0, 2);
	tcase_add_test(tests, a_dead_standby_hardly_delays_a_join);
	tcase_add_test(tests, a_large_record_arrives_through_loss_and_no_key_travels);
	tcase_add_test(tests, a_standby_reads_little_more_than_a_repair_wrote);
	tcase_add_test(tests, a_takeover_keeps_the_running_policy_until_a_reload);
	tcase_add_test(tests, a_takeover_cuts_off_no_host_that_has_just_come);
	tcase_add_loop_test(tests, a_standby_that_has_a_new_m_key_first_can_still_take_over, 0, 4);
	tcase_add_loop_test(tests, a_standby_that_has_a_new_m_key_last_stays_one, 0, 2);
	tcase_add_loop_test(tests, a_restart_goes_unnoticed, 0, 2);
	tcase_add_test(tests, a_restart_after_another_master_asks_hosts_to_register);
	tcase_add_test(tests,
		       a_master_that_restarts_quickly_leaves_the_subnet_to_the_standby_first);
}
