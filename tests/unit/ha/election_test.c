/* Who becomes master among our own instances, and planned moves. */
#include "cluster.h"

START_TEST(of_three_that_start_together_only_the_best_writes)
{
	with_cluster(cluster, _i + 1);
	struct sim_manager *low = start_on(cluster, 0, "priority: 1");
	struct sim_manager *a = start_on(cluster, 1, "priority: 5");
	struct sim_manager *b = start_on(cluster, 2, "priority: 5");
	struct sim_manager *best = a->port->guid < b->port->guid ? a : b, *next = best == a ? b : a;

	ck_assert_ptr_eq(assert_recovers(cluster), best);
	ck_assert(sim_wait(cluster->sim, 2000, in_step(low) && in_step(next)));
	ck_assert_uint_eq(low->counts.sets + next->counts.sets, 0);
	sim_kill(best);
	ck_assert_ptr_eq(assert_recovers(cluster), next);
	ck_assert_uint_eq(low->counts.sets, 0);
	ck_assert(in_step(low));
}
END_TEST

START_TEST(a_better_newcomer_gets_the_subnet_with_its_state)
{
	with_cluster(cluster, 1);
	struct sim_manager *first = add_manager(cluster, 0, "priority: 1");

	join_all(cluster, 0);

	struct sim_manager *better = add_manager(cluster, 1, "priority: 9");

	ck_assert_ptr_eq(assert_recovers(cluster), better);
	assert_undisturbed(cluster);
	assert_event(first, "handed_over", "h3");
	ck_assert(in_step(first));
}
END_TEST

START_TEST(a_clean_stop_hands_over_at_once)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *worse = add_manager(cluster, 1, "priority: 1");
	struct sim_manager *heir = add_manager(cluster, 2, "priority: 5");

	join_all(cluster, 0);
	sim_stop(master);
	ck_assert(sim_wait(cluster->sim, 10, heir->manager->sm.serving && !master->manager));
	ck_assert_ptr_eq(assert_recovers(cluster), heir);
	assert_undisturbed(cluster);
	ck_assert_uint_eq(sim_events(worse, "became_master"), 0);
}
END_TEST

START_TEST(a_clean_stop_is_not_held_up_by_a_frozen_standby)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standby = add_manager(cluster, 1, "");

	sim_freeze(standby);
	join(cluster, 5, 0);
	sim_run(cluster->sim, 1);
	sim_stop(master);
	ck_assert(sim_wait(cluster->sim, 1000, !master->manager));
	sim_run(cluster->sim, 5000);
	sim_thaw(standby);
	ck_assert_ptr_eq(assert_recovers(cluster), standby);
}
END_TEST

static void note_outcome(void *outcome, const GError *error)
{
	*(int *)outcome = error ? -1 : 1;
}

START_TEST(a_chosen_standby_keeps_the_subnet_until_a_priority_changes)
{
	with_cluster(cluster, 1);
	struct sim_manager *first = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *middle = add_manager(cluster, 1, "priority: 5");
	struct sim_manager *chosen = add_manager(cluster, 2, "priority: 1");
	int outcome = 0;

	join_all(cluster, 0);
	ck_assert(
		ha_handover(first->manager->ha, chosen->port->guid, note_outcome, &outcome, NULL));
	sim_run(cluster->sim, 60000);
	ck_assert_int_eq(outcome, 1);
	ck_assert_ptr_eq(assert_recovers(cluster), chosen);

	ck_assert(ha_set_priority(middle->manager->ha, 12, NULL));
	ck_assert(sim_wait(cluster->sim, 500, state_of(middle) == SM_MASTER));
	sim_reconfigure(first, "priority: 15");
	ck_assert(sim_wait(cluster->sim, 2000, state_of(first) == SM_MASTER));
	ck_assert_ptr_eq(assert_recovers(cluster), first);
	assert_undisturbed(cluster);
}
END_TEST

static void assert_no_handover(struct sim_manager *from, uint64_t guid, const char *cause)
{
	g_autoptr(GError) error = NULL;

	ck_assert(!ha_handover(from->manager->ha, guid, NULL, NULL, &error));
	ck_assert_msg(strstr(error->message, cause), "%s", error->message);
}

START_TEST(an_impossible_move_is_refused_with_its_cause)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");

	assert_no_handover(master, 0, "no standby");
	assert_no_handover(master, 0x1234, "no other manager runs on");
	assert_no_handover(add_manager(cluster, 1, ""), 0, "not the master");
	ck_assert(!ha_set_priority(master->manager->ha, 16, NULL));
}
END_TEST

START_TEST(a_slow_master_is_not_replaced)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standby = add_manager(cluster, 1, "");

	join_all(cluster, 0);
	for (unsigned stall_ms = 100; stall_ms <= 3000; stall_ms += 290) {
		sim_freeze(master);
		sim_run(cluster->sim, stall_ms);
		sim_thaw(master);
		sim_run(cluster->sim, 200);
	}
	sim_freeze(standby);
	sim_run(cluster->sim, 60000);
	sim_thaw(standby);
	sim_run(cluster->sim, 2000);
	ck_assert_ptr_eq(assert_recovers(cluster), master);
	ck_assert_uint_eq(sim_events(standby, "became_master"), 0);
	ck_assert(in_step(standby));
	assert_undisturbed(cluster);
}
END_TEST

START_TEST(neither_loss_nor_a_broken_path_causes_a_takeover)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standby = add_manager(cluster, 1, "");

	cluster->sim->conditions.loss_percent = 15;
	for (unsigned group = 0; group < 8; group++) {
		join(cluster, group, group);
		sim_run(cluster->sim, 30000);
	}
	cluster->sim->conditions.loss_percent = 0;
	for (unsigned i = 0; i < 2; i++) {
		struct sim_node *spine = sim_node(cluster->sim, i ? "s5" : "s4");

		sim_power(spine, false);
		sim_run(cluster->sim, 15000);
		sim_power(spine, true);
		sim_run(cluster->sim, 15000);
	}
	ck_assert_ptr_eq(assert_recovers(cluster), master);
	ck_assert_uint_eq(sim_events(standby, "became_master"), 0);
}
END_TEST

START_TEST(two_masters_that_meet_become_one)
{
	with_cluster(cluster, 1);
	struct sim_manager *first = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *second = add_manager(cluster, 1, "");

	join_all(cluster, 0);
	isolate_leaf(cluster, _i, true);
	ck_assert(sim_wait(cluster->sim, 10000, second->manager->sm.serving));
	join_all(cluster, 1);
	ck_assert_int_eq(state_of(first), SM_MASTER);
	isolate_leaf(cluster, _i, false);
	ck_assert_ptr_eq(assert_recovers(cluster), first);
	ck_assert(sim_wait(cluster->sim, 2000, in_step(second)));
}
END_TEST

START_TEST(a_manager_with_another_key_neither_fights_nor_learns)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "sm_key: 0x77\npriority: 2");
	struct sim_manager *standby = add_manager(cluster, 1, "sm_key: 0x77");
	struct sim_manager *other = start_on(cluster, 2, "sm_key: 0x88\npriority: 15");

	join_all(cluster, 0);
	assert_event(master, "unknown_manager", "h6");
	assert_event(other, "sm_key_conflict", "h0");
	sim_kill(master);
	ck_assert_ptr_eq(assert_recovers(cluster), standby);
	ck_assert_uint_eq(other->counts.sets, 0);
	ck_assert_uint_eq(ledger_count(other->manager->sm.ledger, LEDGER_MEMBER), 0);
}
END_TEST

/* Each manager is the first to be reloaded in one run. */
START_TEST(a_new_key_is_reloaded_one_manager_at_a_time)
{
	with_cluster(cluster, 1);
	struct sim_manager *managers[3];

	for (unsigned i = 0; i < G_N_ELEMENTS(managers); i++)
		managers[i] = add_manager(cluster, i, "");
	join_all(cluster, 0);

	struct sim_manager *master = sim_master(cluster->sim);

	for (unsigned i = 0; i < G_N_ELEMENTS(managers); i++) {
		sim_reconfigure(managers[(_i + i) % G_N_ELEMENTS(managers)], "sm_key: 0x77");
		sim_run(cluster->sim, 30000);
		ck_assert_ptr_eq(sim_master(cluster->sim), master);
	}
	for (unsigned i = 0; i < G_N_ELEMENTS(managers); i++)
		ck_assert(managers[i] == master || in_step(managers[i]));
	assert_undisturbed(cluster);
}
END_TEST

START_TEST(standbys_whose_keys_differ_elect_one_master)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standbys[] = { add_manager(cluster, 1, ""),
					   add_manager(cluster, 2, "") };

	join_all(cluster, 0);
	sim_reconfigure(standbys[_i], "sm_key: 0x77");
	sim_run(cluster->sim, 5000);
	join_all(cluster, 1);
	sim_kill(master);
	assert_recovers(cluster);
}
END_TEST

START_TEST(the_allow_list_refuses_a_manager_until_it_is_added)
{
	with_cluster(cluster, 1);
	g_autofree char *alone = g_strdup_printf("allowed_managers: [0x%" PRIx64 "]",
						 first_host_of(cluster, 0)->guid);
	struct sim_manager *master = add_manager(cluster, 0, alone);
	struct sim_manager *other = start_on(cluster, 1, "priority: 15");

	join_all(cluster, 0);
	assert_event(master, "unknown_manager", "h3");
	ck_assert_int_eq(view_of(master, other->port).trust, MANAGER_NOT_ALLOWED);
	ck_assert_int_eq(state_of(other), SM_NOT_ACTIVE);
	ck_assert_uint_eq(ledger_count(other->manager->sm.ledger, LEDGER_MEMBER), 0);
	ck_assert_uint_eq(other->counts.sets, 0);

	sim_reconfigure(master, "");
	ck_assert(sim_wait(cluster->sim, 5000, state_of(other) == SM_MASTER));
	ck_assert_ptr_eq(assert_recovers(cluster), other);
}
END_TEST

void add_election_tests(TCase *tests)
{
	tcase_add_loop_test(tests, of_three_that_start_together_only_the_best_writes, 0, 3);
	tcase_add_test(tests, a_better_newcomer_gets_the_subnet_with_its_state);
	tcase_add_test(tests, a_clean_stop_hands_over_at_once);
	tcase_add_test(tests, a_clean_stop_is_not_held_up_by_a_frozen_standby);
	tcase_add_test(tests, a_chosen_standby_keeps_the_subnet_until_a_priority_changes);
	tcase_add_test(tests, an_impossible_move_is_refused_with_its_cause);
	tcase_add_test(tests, a_slow_master_is_not_replaced);
	tcase_add_test(tests, neither_loss_nor_a_broken_path_causes_a_takeover);
	tcase_add_loop_test(tests, two_masters_that_meet_become_one, 0, 2);
	tcase_add_test(tests, a_manager_with_another_key_neither_fights_nor_learns);
	tcase_add_loop_test(tests, a_new_key_is_reloaded_one_manager_at_a_time, 0, 3);
	tcase_add_loop_test(tests, standbys_whose_keys_differ_elect_one_master, 0, 2);
	tcase_add_test(tests, the_allow_list_refuses_a_manager_until_it_is_added);
}
