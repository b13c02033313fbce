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

void add_random_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	sim_seeds(&first, &last);
	tcase_add_loop_test(tests, three_managers_end_with_one_master_and_every_member, first,
			    last + 1);
}
