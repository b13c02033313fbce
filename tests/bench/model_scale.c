/*
 * Brings up, repairs, restarts and takes over a large modelled fabric, and checks it after each
 * step. Prints the SMPs, and the time that they would take with the device times below.
 *
 *	model_scale [SHAPE [SETTINGS]]	(ft3:56 by default; SETTINGS is YAML for the managers)
 *
 * Processor time and memory are those of the model and all managers together.
 * With ATTRIBUTES=1 in the environment, the SMPs are also counted by attribute.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "manager/manager.h"
#include "sim/sim.h"

enum { SETTLE_MS = 600000, CATCH_UP_MS = 120000 };

/* Assumed, not measured. A device answers one SMP at a time. */
enum { DIRECTED_HOP_US = 10, ROUTED_HOP_US = 1, ADAPTER_US = 50, SWITCH_US = 200 };

static unsigned long long smps(const struct sim_counts *counts)
{
	return counts->gets + counts->sets;
}

static void print_attributes(const struct sim_counts *counts)
{
	for (unsigned kind = 0; kind < G_N_ELEMENTS(counts->gets_of); kind++)
		if (counts->gets_of[kind] || counts->sets_of[kind])
			printf("  0x%02x %16llu %10llu\n", kind,
			       (unsigned long long)counts->gets_of[kind],
			       (unsigned long long)counts->sets_of[kind]);
}

/* Counts the SMPs of `manager`. A step is up at its SUBNET UP if `awaits_up`, else at its end. */
static void step(struct sim_manager *manager, const char *name, bool awaits_up)
{
	struct sim *sim = manager->port->node->sim;
	struct sim_counts *counts = &manager->counts;
	unsigned ups = sim_events(manager, "subnet_up");
	uint64_t began_us = sim_now_us(sim);
	clock_t began = clock();
	struct rusage usage;

	*counts = (struct sim_counts){ .last_write_us = began_us };
	sim_wait(sim, SETTLE_MS, !awaits_up || sim_events(manager, "subnet_up") > ups);

	uint64_t up_us = sim_now_us(sim);
	unsigned long long until_up = smps(counts);

	sim_wait(sim, SETTLE_MS, sim_is_idle(manager) && !manager->manager->sm.passes.length);
	const char *flaw = sim_settle(sim, SETTLE_MS);

	if (flaw) {
		fprintf(stderr, "%s: %s\n", name, flaw);
		exit(EXIT_FAILURE);
	}
	getrusage(RUSAGE_SELF, &usage);
	printf("%-12s %10llu %10llu %10llu %10llu %9.3f %8.1f %8ld\n", name,
	       (unsigned long long)counts->gets, (unsigned long long)counts->sets,
	       (unsigned long long)counts->sets_of[ATTR_LFT], awaits_up ? until_up : smps(counts),
	       (double)((awaits_up ? up_us : counts->last_write_us) - began_us) / 1e6,
	       (double)(clock() - began) / CLOCKS_PER_SEC, usage.ru_maxrss / 1024);
	if (g_getenv("ATTRIBUTES"))
		print_attributes(counts);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct sim *sim = sim_from_shape(argc > 1 ? argv[1] : "ft3:56", 1);
	struct sim_port *host = sim_host(sim, sim->hosts->len / 2);
	struct sim_port *uplink = &host->peer->node->ports[host->peer->node->spec.port_count];
	const char *settings = argc > 2 ? argv[2] : "";
	g_autofree char *first = g_strconcat("priority: 5\n", settings, NULL);

	if (strstr(settings, "adaptive_routing"))
		sim_offer_adaptive(sim);
	sim->conditions.directed_hop_us = DIRECTED_HOP_US;
	sim->conditions.hop_us = ROUTED_HOP_US;
	for (guint i = 0; i < sim->nodes->len; i++) {
		struct sim_node *node = sim->nodes->pdata[i];

		node->service_us = node->spec.type == NODE_SWITCH ? SWITCH_US : ADAPTER_US;
	}
	printf("%-12s %10s %10s %10s %10s %9s %8s %8s\n", "step", "gets", "sets", "lft_sets",
	       "until_up", "device_s", "cpu_s", "peak_mb");
	struct sim_manager *master = sim_start_with_state(sim_host(sim, 0), first);

	step(master, "bring-up", true);
	sim_restart(master);
	step(master, "restart", true);

	struct sim_manager *standby = sim_start(sim_host(sim, sim->hosts->len - 1), settings);

	sim_run(sim, CATCH_UP_MS);
	sim_unplug(uplink);
	step(master, "cable down", false);
	sim_replug(uplink);
	step(master, "cable up", false);

	struct sim_port *above = &uplink->peer->node->ports[uplink->peer->node->spec.port_count];

	sim_unplug(above);
	step(master, "upper down", false);
	sim_replug(above);
	step(master, "upper up", false);
	sim_reboot(host->node);
	step(master, "host reboot", false);
	sim_reboot(uplink->peer->node);
	step(master, "spine reboot", false);
	sim_run(sim, CATCH_UP_MS);
	sim_kill(master);
	step(standby, "takeover", true);
	sim_free(sim);
	return EXIT_SUCCESS;
}
