#include "spells.h"

enum { FAULTS_PER_SPELL = 8 };

bool is_awake(const struct run *run, unsigned which)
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
	isolate_leaf(run->cluster, roll(run, 4) && !run->keeps_a_ledger ? which : MANAGERS, true);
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

typedef void fault_fn(struct run *run, unsigned which);

static fault_fn *const faults[] = {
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

/* Whether the other managers can run the subnet without this one, and lack nothing. */
static bool can_spare(const struct run *run, unsigned which)
{
	unsigned masters = 0, standbys = 0;

	for (unsigned i = 0; i < MANAGERS; i++) {
		if (i == which || !is_awake(run, i) || !run->managers[i]->port->peer)
			continue;
		masters += ledger_standing(run->managers[i]->manager->sm.ledger) == LEDGER_MASTER;
		standbys += in_step(run->managers[i]);
	}
	if (is_awake(run, which) && state_of(run->managers[which]) == SM_MASTER)
		return standbys;
	return masters;
}

static void strike(struct run *run)
{
	unsigned which = choose_victim(run);
	fault_fn *fault = faults[roll(run, G_N_ELEMENTS(faults))];
	bool removes = fault == kill_one || fault == restart_one || fault == stop_one ||
		       fault == freeze_one || fault == unplug_one;

	if (!run->keeps_a_ledger || !removes || can_spare(run, which))
		fault(run, which);
}

/* No standby is left to take over, so the master starts again from its store. */
static void restart_master_alone(struct run *run)
{
	struct sim_manager *master = sim_master(run->cluster->sim);

	run->pause(run);
	for (unsigned i = 0; i < MANAGERS; i++)
		kill_one(run, i);
	run->pause(run);
	sim_restart(master);
}

void spell(struct run *run)
{
	struct sim *sim = run->cluster->sim;

	if (run->spells++ && sim->seed % 7 >= 5)
		restart_master_alone(run);
	for (unsigned i = 0; i < FAULTS_PER_SPELL; i++) {
		run->pause(run);
		strike(run);
	}
	run->pause(run);
	heal(run, 0);
	for (unsigned i = 0; i < MANAGERS; i++) {
		if (!bystander(run, i)->peer)
			toggle_host(run, i);
		revive_one(run, i);
		run->pause(run);
	}
	sim->conditions.loss_percent = 0;
	sim_assert_settles_in(sim, 300000);
	ck_assert_msg(sim_wait(sim, 60000, standbys_are_in_step(run)),
		      "seed %" PRIu64 ": a standby stays behind", sim->seed);
}

void start_managers(struct run *run, const char *settings)
{
	bool adaptive = run->cluster->sim->seed % 5 >= 3;

	if (adaptive)
		sim_offer_adaptive(run->cluster->sim);
	for (unsigned i = 0; i < MANAGERS; i++) {
		g_autofree char *yaml =
			g_strdup_printf("priority: %u\n%s%s", roll(run, 3),
					adaptive ? "adaptive_routing: true\n" : "", settings);

		if (roll(run, 2))
			toggle_host(run, i);
		run->managers[i] = start_on(run->cluster, i, yaml);
		run->pause(run);
	}
}
