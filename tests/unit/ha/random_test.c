/*
 * Seeded runs of three managers through kills, freezes and splits, while hosts come, go and join.
 * After each spell there must be one master, which knows and reaches every acknowledged member.
 *
 * SIM_SEEDS=17 replays one run, and SIM_SEEDS=1-10000 runs many; add SIM_LOG=1 to watch.
 */
#include "cluster.h"

enum { QUICK_SEEDS = 25, MANAGERS = 3, SPELLS = 3, FAULTS_PER_SPELL = 8 };

struct run {
	struct cluster *cluster;
	struct sim_manager *managers[MANAGERS];
	bool stopping[MANAGERS];
};

static unsigned roll(const struct run *run, unsigned bound)
{
	return sim_random(run->cluster->sim, bound);
}

/* From microseconds, which falls within a takeover, to longer than any patience. */
static void pause_with_joins(struct run *run)
{
	unsigned span_us = 64U << roll(run, 18);

	for (unsigned i = 0; i < 4; i++) {
		join(run->cluster, roll(run, HOSTS), roll(run, GROUPS));
		sim_run_us(run->cluster->sim, roll(run, i == 3 ? 3000 : span_us / 2));
	}
}

static bool is_awake(const struct run *run, unsigned which)
{
	return run->managers[which]->manager && !run->managers[which]->frozen &&
	       !run->stopping[which];
}

static void kill_one(struct run *run, unsigned which)
{
	sim_kill(run->managers[which]);
}

static void restart_one(struct run *run, unsigned which)
{
	sim_restart(run->managers[which]);
	run->stopping[which] = false;
}

static void stop_one(struct run *run, unsigned which)
{
	if (!is_awake(run, which))
		return;
	sim_stop(run->managers[which]);
	run->stopping[which] = true;
}

static void freeze_one(struct run *run, unsigned which)
{
	if (is_awake(run, which))
		sim_freeze(run->managers[which]);
}

static void revive_one(struct run *run, unsigned which)
{
	struct sim_manager *manager = run->managers[which];

	if (!manager->port->peer)
		sim_replug(manager->port);
	if (manager->frozen)
		sim_thaw(manager);
	else if (!is_awake(run, which))
		restart_one(run, which);
}

static void revive_any(struct run *run, unsigned unused)
{
	revive_one(run, roll(run, MANAGERS));
}

static void unplug_one(struct run *run, unsigned which)
{
	if (run->managers[which]->port->peer)
		unplug_host(run->cluster, run->managers[which]->port);
}

/* The last host of a leaf runs no manager. */
static struct sim_port *bystander(const struct run *run, unsigned leaf)
{
	return sim_host(run->cluster->sim, (leaf + 1) * HOSTS_PER_LEAF - 1);
}

static void toggle_host(struct run *run, unsigned leaf)
{
	if (bystander(run, leaf)->peer)
		unplug_host(run->cluster, bystander(run, leaf));
	else
		sim_replug(bystander(run, leaf));
}

static void split(struct run *run, unsigned which)
{
	isolate_leaf(run->cluster, roll(run, 4) ? which : MANAGERS, true);
}

static void heal(struct run *run, unsigned unused)
{
	for (unsigned leaf = 0; leaf < LEAVES; leaf++)
		isolate_leaf(run->cluster, leaf, false);
}

static void hand_over(struct run *run, unsigned which)
{
	if (is_awake(run, which))
		ha_handover(run->managers[which]->manager->ha, 0, NULL, NULL, NULL);
}

static void change_priority(struct run *run, unsigned which)
{
	if (is_awake(run, which))
		ha_set_priority(run->managers[which]->manager->ha, roll(run, 4), NULL);
}

static void change_loss(struct run *run, unsigned unused)
{
	run->cluster->sim->conditions.loss_percent = roll(run, 2) * roll(run, 10);
}

static void (*const faults[])(struct run *run, unsigned which) = {
	kill_one,   kill_one,	     restart_one, stop_one,    freeze_one,  freeze_one, revive_any,
	revive_any, revive_any,	     revive_any,  unplug_one,  split,	    heal,	heal,
	hand_over,  change_priority, change_loss, toggle_host, toggle_host,
};

/* Mostly a master, where the danger is. */
static unsigned choose_victim(const struct run *run)
{
	unsigned which = roll(run, MANAGERS);

	for (unsigned tries = 0; tries < 2; tries++)
		if (!is_awake(run, which) || state_of(run->managers[which]) != SM_MASTER)
			which = roll(run, MANAGERS);
	return which;
}

static bool standbys_are_in_step(const struct run *run)
{
	unsigned count = 0;

	for (unsigned i = 0; i < MANAGERS; i++)
		count += in_step(run->managers[i]);
	return count == MANAGERS - 1;
}

static void spell(struct run *run)
{
	struct sim *sim = run->cluster->sim;

	for (unsigned i = 0; i < FAULTS_PER_SPELL; i++) {
		pause_with_joins(run);
		faults[roll(run, G_N_ELEMENTS(faults))](run, choose_victim(run));
	}
	pause_with_joins(run);
	heal(run, 0);
	for (unsigned i = 0; i < MANAGERS; i++) {
		if (!bystander(run, i)->peer)
			toggle_host(run, i);
		revive_one(run, i);
		pause_with_joins(run);
	}
	sim->conditions.loss_percent = 0;
	sim_assert_settles_in(sim, 300000);
	ck_assert_msg(sim_wait(sim, 60000, standbys_are_in_step(run)),
		      "seed %" PRIu64 ": a standby stays behind", sim->seed);
	assert_recovers(run->cluster);
}

START_TEST(three_managers_end_with_one_master_and_every_member)
{
	with_cluster(cluster, _i);
	struct run run = { cluster };

	for (unsigned i = 0; i < MANAGERS; i++) {
		g_autofree char *yaml = g_strdup_printf("priority: %u", roll(&run, 3));

		if (roll(&run, 2))
			toggle_host(&run, i);
		run.managers[i] = start_on(cluster, i, yaml);
		pause_with_joins(&run);
	}
	for (unsigned i = 0; i < SPELLS; i++)
		spell(&run);
}
END_TEST

void add_random_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	sim_seeds(&first, &last);
	tcase_add_loop_test(tests, three_managers_end_with_one_master_and_every_member, first,
			    last + 1);
}
