/*
 * Seeded runs of three managers through kills, freezes and splits, while hosts come, go and join.
 * After each spell there must be one master, which knows and reaches every acknowledged member.
 *
 * SIM_SEEDS=17 replays one run, and SIM_SEEDS=1-10000 runs many; add SIM_LOG=1 to watch.
 */
#include "spells.h"

enum { QUICK_SEEDS = 25, SPELLS = 3 };

/* From microseconds, which falls within a takeover, to longer than any patience. */
static void pause_with_joins(struct run *run)
{
	unsigned span_us = 64U << roll(run, 18);

	for (unsigned i = 0; i < 4; i++) {
		join(run->cluster, roll(run, HOSTS), roll(run, GROUPS));
		sim_run_us(run->cluster->sim, roll(run, i == 3 ? 3000 : span_us / 2));
	}
}

START_TEST(three_managers_end_with_one_master_and_every_member)
{
	with_cluster(cluster, _i);
	struct run run = { cluster, pause_with_joins };

	start_managers(&run, "");
	for (unsigned i = 0; i < SPELLS; i++) {
		spell(&run);
		assert_recovers(cluster);
	}
}
END_TEST

START_TEST(a_master_that_dies_in_the_bring_up_is_replaced)
{
	with_cluster(cluster, _i);
	struct sim *sim = cluster->sim;
	struct sim_manager *first = start_on(cluster, 0, "priority: 1");

	sim_run_us(sim, sim_random(sim, 64U << sim_random(sim, 7)));
	sim->conditions.loss_percent = sim_random(sim, 2) * sim_random(sim, 10);
	start_on(cluster, 1, "");
	sim_run_us(sim, sim_random(sim, 1024U << sim_random(sim, 11)));
	sim_kill(first);
	sim_run(sim, 1000);
	sim->conditions.loss_percent = 0;
	assert_recovers(cluster);
}
END_TEST

/* The second reads a part of the blank fabric, and the rest when the first has set it up and died.
 */
START_TEST(a_newcomer_does_not_rely_on_what_it_read_under_a_dying_master)
{
	with_cluster(cluster, 1);
	struct sim *sim = cluster->sim;
	struct sim_manager *first = start_on(cluster, 0, "priority: 1");

	sim_run_us(sim, 600 + 200 * (_i / 4));

	struct sim_manager *second = start_on(cluster, 1, "");

	sim_run_us(sim, 200 + 200 * (_i % 4));
	sim_freeze(second);
	sim_run(sim, 10);
	sim_kill(first);
	sim_thaw(second);
	assert_recovers(cluster);
}
END_TEST

void add_random_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	sim_seeds(&first, &last);
	tcase_add_loop_test(tests, a_newcomer_does_not_rely_on_what_it_read_under_a_dying_master, 0,
			    24);
	tcase_add_loop_test(tests, a_master_that_dies_in_the_bring_up_is_replaced, first, last + 1);
	tcase_add_loop_test(tests, three_managers_end_with_one_master_and_every_member, first,
			    last + 1);
}
