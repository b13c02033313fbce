/* What the fault scenarios share: a fabric, its one manager, and ways to look at both. */
#pragma once

#include <string.h>

#include "manager/manager.h"
#include "sim/sim.h"
#include "support/suite.h"
#include "sweep/sweeper.h"

/* Freed after each scenario. */
extern struct sim *sim;
extern struct sim_manager *master;

/* Starts the manager, waits until the fabric is whole, and zeroes the counts. */
void bring_up_from(struct sim_port *home, const char *yaml);
/* The same, on a shape's first host. */
void bring_up(const char *shape);

/* The nth port, from 0, of a switch whose cable leads to a switch. */
struct sim_port *trunk(const char *name, unsigned nth);
/* Whether any table sends a LID over this port's cable, either way. */
bool is_used(const struct sim_port *port);
/* Every LID and every table entry. */
GBytes *snapshot(void);
bool says_up(void);

#define assert_said(type, words)                                                              \
	ck_assert_msg(strstr(sim_last_event(master, type), words), "%s: \"%s\" lacks \"%s\"", \
		      type, sim_last_event(master, type), words)

#define assert_repaired_within(ms)                                                               \
	do {                                                                                     \
		sim_run(sim, ms);                                                                \
		ck_assert_msg(!sim_flaw(sim), "after %u ms: %s", (unsigned)(ms), sim_flaw(sim)); \
	} while (0)

void add_device_scenarios(TCase *tests);
void add_repair_scenarios(TCase *tests);
void add_trap_scenarios(TCase *tests);
